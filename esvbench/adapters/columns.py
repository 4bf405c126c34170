"""What a model takes in each column, so that a file can be read as the model expects."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, NamedTuple


class Vocabulary(NamedTuple):
    """Categories that a model can recognise, as text.

    Attributes:
        known_among: Gives those of some texts that the model was trained on.
        is_complete: Whether it recognises every category of its training data.
        is_direct: Whether cells reach the model as they are. If not, a step that may change them comes first.
    """

    known_among: Callable[[Collection[str]], set[str]]
    is_complete: bool = False
    is_direct: bool = False
    takes_missing: bool = False  # Whether an imputer comes first.


class Column(NamedTuple):
    """What the model takes in a column. The kind "any" leaves it to the content, and to the vocabulary."""

    kind: Literal["number", "text", "category", "boolean", "date", "any"]
    categories: tuple[Any, ...] = ()
    as_categorical: bool = False  # Whether the model needs pandas' category dtype.
    as_float: bool = False  # Whether it needs whole numbers as floats too.
    as_objects: bool = False  # Whether it needs the dtype object, even for numbers.
    as_pandas: bool = False  # Whether text keeps its spaces, and NA is missing, as in `pandas.read_csv`.
    date_format: str | None = None  # That by which the model itself parses dates.
    vocabulary: Vocabulary | None = None

    @property
    def is_hashed(self) -> bool:
        """Whether the model hashes each cell's exact text, as CatBoost does."""
        return self.vocabulary is not None and self.vocabulary.is_direct


NUMBER, TEXT, ANY = Column("number"), Column("text"), Column("any")
PANDAS_TEXT = Column("text", as_pandas=True)


class FileColumn(NamedTuple):
    name: str
    may_hold: Callable[[Sequence[Any]], bool]  # Whether the file's values could be those categories.
    distinct_texts: Callable[[], set[str]] = set
    is_plain_number: bool = False  # By the user's word.


MADE_BY_A_STEP = FileColumn("", lambda categories: False)  # Stands for a column that is not the file's.
