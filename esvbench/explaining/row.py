"""One explained row's game, and the budget of model rows for it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from esvbench.errors import InputError, TooLargeError
from esvbench.explaining.request import DEFAULT_BUDGET, Request
from esvbench.games.mixtures import mean_values, table_cost, table_costs, tabulate
from esvbench.games.sums import Part, TableSum
from esvbench.models.linear import LinearForm
from esvbench.models.masked import MaskedModel, Subject
from esvbench.system.memory import require_memory
from esvbench.system.workers import Pool

CHECK_ROWS = 16  # The most that are spent on checking that the model repeats its answer.


class RowGame:
    """Methods share one table of model outputs when there is one, and otherwise split the budget."""

    def __init__(
        self,
        subject: Subject,
        request: Request,
        linear_form: LinearForm | None,
        number: int,
        pool: Pool,
        on_progress: Callable[[float], None],
    ) -> None:
        self.subject, self.request, self.linear_form = subject, request, linear_form
        self._pool, self._on_progress = pool, on_progress
        self.number, self.players = number, len(subject.inputs.players)
        self.budget = (request.budget or DEFAULT_BUDGET) - 1  # The row itself takes one.
        self.share = self.budget // len(request.methods)
        self.tables: list[TableSum] | None = None
        self._keeps_all_classes = "patterns" in request.methods
        if self._keeps_all_classes and subject.predictor.labels(self.scores.size) is None:
            raise InputError(
                "Minimal patterns need a classifier, and this model is a regressor; "
                "a function must return one column of scores per class."
            )

    @cached_property
    def game(self) -> MaskedModel:
        predictor, target = self.subject.predictor, self.request.target
        choose = None if self._keeps_all_classes else lambda scores: predictor.choose_target(scores, target)[0]
        return MaskedModel(self.subject, self._row, choose, self._pool, self._on_progress)

    @property
    def _row(self) -> int:
        return self.subject.inputs.background_size + self.number

    @cached_property
    def scores(self) -> np.ndarray:
        return self.linear_form.scores(self.number) if self.linear_form else self.game.scores

    @cached_property
    def target(self) -> tuple[int, Any, str]:
        return self.subject.predictor.choose_target(self.scores, self.request.target)

    @property
    def target_place(self) -> int:
        """Among the game's outputs."""
        return self.target[0] if self._keeps_all_classes else 0

    @property
    def _rows_left(self) -> int:
        return self.budget + 1 - self.game.model_rows

    @cached_property
    def varies(self) -> np.ndarray:
        return self.game.tokens.any(axis=0)

    @cached_property
    def table_cost(self) -> float:
        return table_cost(self.game, self.budget)

    def tabulate(self) -> list[TableSum]:
        if self.tables is None:
            self.game.expect(table_costs(self.game).sum(), int(min(CHECK_ROWS, self._rows_left - self.table_cost)))
            self.tables = tabulate(self.game, np.arange(len(self.game.counts)))
        return self.tables

    def prefer_table(self, usual: int, most: int) -> bool:
        """Tabulate if that is the cheaper way to the usual number of coalitions, or the only exact way to the most."""
        width = len(self.game.counts)
        cheaper = self.table_cost <= usual * width or most * width > self.share
        if cheaper and self.table_cost <= self._rows_left:
            self.tabulate()
        return self.tables is not None

    def whole_table(self, option: str, place: int) -> Part:
        if self.tables is None and self.table_cost > self._rows_left:
            raise TooLargeError(
                f"{option} needs up to {self.table_cost + 1:,.6g} model rows, more than the budget of "
                f"{self.budget + 1:,}; raise the budget, join features with groups, or give a number."
            )
        require_memory(16 * self.game.outputs * 2.0 ** min(500, self.varies.sum()), option)
        return self.tabulate()[place].merged()

    def expect_rows(self, rows: int) -> None:
        if self.tables is None:
            self.game.expect(min(rows, self.share), max(0, min(CHECK_ROWS, self.share - rows)))

    def values(self, coalitions: np.ndarray, components: np.ndarray | None) -> np.ndarray:
        if self.tables is None:
            return mean_values(self.game, coalitions, components)
        return np.column_stack([table(coalitions) for table in self.tables])

    def header(self, target: tuple[int, Any, str], exact: bool, varies: np.ndarray | None = None) -> dict[str, Any]:
        column, label, output = target
        return {
            "row": self.subject.inputs.row_labels[self.number],
            "features": self.subject.inputs.players,
            "feature_values": self.subject.inputs.shown_values(self._row),
            "varies": self.varies if varies is None else varies,
            "output": output,
            "target": label,
            "prediction": float(self.scores[column]),
            "model_rows": self.game.model_rows if varies is None else 0,
            "exact": exact,
        }
