"""What an adapter tells of a model. Only `output` is required; the defaults claim to know nothing."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from esvbench.adapters.classes import HIGHEST_SCORE, ClassRule
from esvbench.adapters.columns import Column, FileColumn
from esvbench.adapters.combination import Combination
from esvbench.adapters.fitted import held_objects
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import Output
from esvbench.adapters.products import Products
from esvbench.data.alignment import ModelColumns
from esvbench.data.encoding import Encoder
from esvbench.errors import InputError

METHODS = ("predict", "predict_proba", "decision_function")


class LastStep(NamedTuple):
    """An output, as steps that each read one column, and the output of the model behind them."""

    encoder: Encoder | None  # None if there are no steps.
    adapter: Adapter
    output: Output


class UnreadStep(NamedTuple):
    """A pipeline's step that is not known to read one column at a time, and the model behind all the steps."""

    name: str
    adapter: Adapter
    output: Output


class Adapter(ABC):
    """
    Args:
        method: The method that the user passed in place of the model, if they did.

    Attributes:
        takes_matrix: Whether a matrix of a frame's numbers gets the same answer as the frame, with no warning.
        has_editable_leaves: Whether the library lets users change a single leaf, which takes many rows to notice.
    """

    library: ClassVar[str] = ""  # Its top-level package.
    takes_matrix: ClassVar[bool] = False
    has_editable_leaves: ClassVar[bool] = True

    def __init__(self, model: Any, method: str | None = None) -> None:
        self.model, self.method = model, method

    @abstractmethod
    def output(self) -> Output:
        """What is explained by default."""

    def raw_output(self) -> Output:
        """The library's own score, before any link function."""
        raise InputError(
            f"This {type(self.model).__name__} has no raw score; leave model_output out, "
            "or pass a function that returns what you want explained."
        )

    def deciding_output(self) -> Output:
        """An output whose `rule` gives the class that the model predicts."""
        return self.output()

    def rule_of(self, method: str) -> ClassRule | None:
        """How the class follows from that method's scores, when the model stands inside a wrapper."""
        return HIGHEST_SCORE

    def columns(self) -> ModelColumns:
        return ModelColumns()

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        """What the model takes in each of a file's columns. Those that it says nothing about are left out."""
        return {}

    @property
    def is_stock_class(self) -> bool:
        """Whether the model's class is that of the adapter's library, and no subclass, which could do anything."""
        return type(self.model).__module__.partition(".")[0] == self.library

    def fitted_state(self) -> list[Any]:
        """Objects and numbers of which some are replaced when the model is fitted again. It must be quick."""
        return held_objects(self.model)

    def is_rowwise(self) -> bool:
        """Whether the model is known to predict each row by itself, with no user's code and no random numbers."""
        return False

    def may_change_input(self) -> bool:
        """Whether the model might write to a batch, so that it must be given a copy of the user's rows."""
        return not self.is_rowwise()

    def last_step(self, output: Output) -> LastStep | None:
        """The last step of a pipeline whose other steps each read one column. It is checked before it is used."""
        return None

    def unread_step(self, output: Output) -> UnreadStep | None:
        """What keeps `last_step` from being used."""
        return None

    def combination(self, output: Output) -> Combination | None:
        """The models from whose outputs that one follows, if it is a wrapper. It is checked before it is used."""
        return None

    def products(self, output: Output) -> Products | None:
        """The kernel machine behind that output, if the model is one. It is checked before it is used."""
        return None

    def forest(self, output: Output) -> Forest | None:
        """The trees behind that output, if the model has any. They are checked against the model before use.

        Raises:
            Unreadable: If it has trees that the reader does not know, or an output that does not follow from them.
        """
        return None

    @property
    def name(self) -> str:
        """What a report calls the model."""
        return getattr(self.model, "__name__", type(self.model).__name__)
