"""What the shortcuts share: the model's parts, each read once, and the record of those that were dropped."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from esvbench.adapters.base import Adapter, LastStep
from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.output import Kind, Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data
from esvbench.data.encoding import encode
from esvbench.errors import describe
from esvbench.explaining.budget import MOST_CHECK_ROWS
from esvbench.explaining.checks.model import CheckedModel, check_model
from esvbench.explaining.checks.shortcut import Disagreement, ShortcutCheck
from esvbench.explaining.request import Request
from esvbench.games.base import Games

T = TypeVar("T")

LINEAR, TREES, PIPELINE = "linear", "trees", "pipeline"
# Where all rows are solved at once, a mixed row costs as much as an explained one. Otherwise it costs next to nothing.
MIXES_PER_BATCHED_ROW, MIXES_PER_SINGLE_ROW = 1 / 32, 16


class ReadGames(NamedTuple):
    """All the rows' games, read off the model's own structure."""

    games: Games
    targets: np.ndarray  # rows x targets of columns.
    check: ShortcutCheck
    is_worth_spreading: bool = True  # Over workers.


class DroppedShortcuts(dict[str, str]):
    """The reason for each, by its name."""

    def attempt(self, name: str, prepare: Callable[[], T | None]) -> T | None:
        """What `prepare` gives, unless that shortcut has been dropped or now has to be."""
        if name in self:
            return None
        try:
            return prepare()
        except (Unreadable, Disagreement) as reason:
            self[name] = str(reason)
            return None


class ModelParts:
    """Of one of the model's outputs."""

    def __init__(self, adapter: Adapter, output: Output, aligned: Aligned) -> None:
        self.adapter, self.output, self.aligned = adapter, output, aligned

    @cached_property
    def last_step(self) -> LastStep:
        """The model behind any wrappers and per-column steps; else the whole model."""
        return self.adapter.last_step(self.output) or LastStep(None, self.adapter, self.output)

    @cached_property
    def data_at_last_step(self) -> Data:
        if self.last_step.encoder is None:
            return self.aligned.data
        try:
            return encode(self.aligned.data, self.last_step.encoder).detached()
        except Exception as error:  # If the data is at fault, the whole model will say so when it is called.
            raise Unreadable(f"the pipeline's steps could not be applied by themselves ({describe(error)})") from error

    @cached_property
    def forest(self) -> Forest | None:
        _, adapter, output = self.last_step
        if output.kind == Kind.VOTE:
            return None
        try:
            forest = adapter.forest(output)
        except Unreadable:
            raise
        except Exception as error:  # A library has changed its form, and its model can still be called.
            raise Unreadable(f"the trees could not be read ({describe(error)})") from error
        if forest and not adapter.is_stock_class:
            raise Unreadable(f"{adapter.name} is a subclass, which may predict in its own way")
        return forest if forest and forest.trees else None

    def checked_for_reading(self, request: Request) -> CheckedModel:
        """The check of a model whose structure will give the answer, which no budget limits."""
        return check_model(self.adapter, self.output, self.aligned, request, MOST_CHECK_ROWS, has_shortcut=True)
