"""What a model takes in each column, so that a file can be read as the model expects."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple


class Column(NamedTuple):
    """What the model takes in a column, so that a text file can be read as it expects."""

    kind: Literal["number", "text", "category", "boolean", "date"]
    categories: tuple[Any, ...] = ()
    as_categorical: bool = False  # Whether the model needs pandas' category dtype.
    as_float: bool = False  # Whether it needs whole numbers as floats too.


NUMBER, TEXT = Column("number"), Column("text")


class FileColumn(NamedTuple):
    name: str
    may_hold: Callable[[Sequence[Any]], bool]  # Whether the file's values could be those categories.
