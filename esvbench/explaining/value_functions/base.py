"""What a value function provides. Only `row_games` is required; the defaults offer no shortcut."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from esvbench.adapters.base import Adapter, LastStep
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data
from esvbench.data.containers import Container
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import Disagreement, ShortcutCheck
from esvbench.explaining.checks.witnesses import Witnesses
from esvbench.explaining.request import Request
from esvbench.games.base import Games
from esvbench.games.tabular import TabularModel


class DroppedShortcuts(dict[str, str]):
    """The reason for which each shortcut was dropped, by its name.

    Args:
        may_be_refitted: Whether the model was read in an earlier call. A disagreement may then only mean that it has
            changed since, so it is left to the `Explainer`, which reads the model again.
    """

    def __init__(self, may_be_refitted: bool = False) -> None:
        self._may_be_refitted = may_be_refitted

    def attempt[T](self, name: str, prepare: Callable[[], T | None]) -> T | None:
        """What `prepare` gives, unless that shortcut has been dropped or now has to be."""
        if name in self:
            return None
        try:
            return prepare()
        except (Unreadable, Disagreement) as reason:
            self.drop(name, reason)
            return None

    def drop(self, name: str, reason: Exception) -> None:
        if self._may_be_refitted and isinstance(reason, Disagreement):
            raise reason
        self[name] = str(reason)


@dataclass(frozen=True)
class Call:
    """The rows of one call, with what is asked of them."""

    aligned: Aligned
    request: Request
    dropped: DroppedShortcuts


class MoreRows(NamedTuple):
    """The way from other rows of the same form to their games, with nothing read again."""

    last_step: LastStep
    games_of: Callable[[Container, np.ndarray], Games]  # From the rows as they reach the last step, and their targets.
    witnesses: Callable[[], Witnesses | None]  # Of the last step. None if an edit would be noticed without them.
    has_local_edits: bool = True  # Whether an edit can change only a few rows, which takes many witnesses to notice.


class Batch(NamedTuple):
    """The games of all the rows, with a structure that a solver can use."""

    shortcut: str
    games: Games
    targets: np.ndarray  # rows x targets of columns of the scores.
    check: ShortcutCheck
    more_rows: MoreRows | None = None


class StandIn(NamedTuple):
    """A faster way than the whole model to the same games."""

    shortcut: str
    model: TabularModel
    check: ShortcutCheck
    check_rows: int = 0  # The model rows that its check takes of one row's budget.


class ValueFunction(ABC):
    """For one output of a model. It lives as long as its `Explainer`, so it may keep what it has read."""

    name: ClassVar[str]
    takes_background: ClassVar[bool] = True

    def __init__(self, adapter: Adapter, output: Output) -> None:
        self.adapter, self.output = adapter, output

    @classmethod
    def for_model(cls, adapter: Adapter, model_output: str) -> Self:
        """For the output that the user chose. It raises an `InputError` if it does not apply to the model."""
        return cls(adapter, adapter.raw_output() if model_output == "raw" else adapter.output())

    @abstractmethod
    def row_games(self, output: Output, data: Data) -> TabularModel:
        """What makes each row's game from calls of the model."""

    def batch(self, call: Call, structure: type[Games]) -> Batch | None:
        """All the rows' games in that structure, if the model has it."""
        return None

    def has_stand_in(self, call: Call) -> bool:
        """Whether `stand_in` is likely to give one, whose own check makes some of the model's unnecessary."""
        return False

    def stand_in(self, call: Call, checked: CheckedModel, has_base_value: bool) -> StandIn | None:
        """`has_base_value` tells whether the answers will have one, which must then be checked too."""
        return None

    def check_of_answers(self, call: Call, checked: CheckedModel) -> ShortcutCheck | None:
        """A check of Shapley values that come from calling the whole model, where one is needed."""
        return None
