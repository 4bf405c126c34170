"""Answering a request for one row: which route each method takes within the budget."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from esvbench.errors import InputError, TooLargeError
from esvbench.explaining.explanation import Explanation
from esvbench.explaining.lime_results import LimeExplanation, PatternExplanation
from esvbench.explaining.request import DEFAULT_BUDGET, DEFAULT_ESTIMATE_ROWS, Request
from esvbench.explaining.result import Result
from esvbench.games.mixtures import draw_components, mean_values, table_cost, table_costs, tabulate
from esvbench.games.sums import Part, TableSum, spread
from esvbench.games.tables import masks_to_coalitions
from esvbench.lime import linear, patterns
from esvbench.models.linear import LinearForm
from esvbench.models.masked import MaskedModel, Subject
from esvbench.shapley.solution import Solution
from esvbench.system.memory import require_memory
from esvbench.system.workers import Pool

_CHECK_ROWS = 16
_DECISIONS_AT_ONCE = 1 << 16


class RowAnalysis:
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
        self._subject, self._request, self._linear_form = subject, request, linear_form
        self._pool, self._on_progress = pool, on_progress
        self._number, self._players = number, len(subject.inputs.players)
        self._budget = (request.budget or DEFAULT_BUDGET) - 1  # The row itself takes one.
        self._share = self._budget // len(request.methods)
        self._tables: list[TableSum] | None = None
        self._keeps_all_classes = "patterns" in request.methods
        if self._keeps_all_classes and subject.predictor.labels(self._scores.size) is None:
            raise InputError(
                "Minimal patterns need a classifier, and this model is a regressor; "
                "a function must return one column of scores per class."
            )

    def results(self) -> list[Result]:
        steps = {"shapley": self._shapley, "lime": self._lime, "patterns": self._patterns}
        # Shapley values go first, since their table makes the other methods free.
        results = {method: step() for method, step in steps.items() if method in self._request.methods}
        return [results[method] for method in self._request.methods]

    def _shapley(self) -> Explanation:
        size, players = self._request.max_group_size, self._players
        if self._linear_form:
            additive = self._linear_form.contributions(self._number, self._target[0])
            base = float(self._scores[self._target[0]] - additive.sum())
            solution = Solution(TableSum(players, []), additive, size, offset=base)
            return Explanation(**self._header(self._target, True, additive != 0), solution=solution)
        if self._table_cost <= self._budget:
            solution = Solution(self._tabulate()[self._target_place], np.zeros(players), size)
        else:
            from esvbench.shapley.estimates import estimate

            rows = self._share if self._request.budget else DEFAULT_ESTIMATE_ROWS
            spare = min(_CHECK_ROWS, rows // 500)
            self._game.expect(rows - spare, spare)
            solution = estimate(self._game, self._target_place, rows - spare, size, self._request.seed)
        return Explanation(**self._header(self._target, solution.sampled is None), solution=solution)

    def _lime(self) -> LimeExplanation:
        samples, rows_per_sample = self._request.samples, None
        if isinstance(samples, str):
            moments = linear.exact_moments(self._whole_table("samples='all'", self._target_place), self._players)
        else:
            samples = samples if self._table_cost <= self._budget else min(samples, self._share + 1)
            sample = linear.draw_sample(self._players, samples, self._request.seed)
            masks = len(sample.counts) - 1  # The full one is known.
            components = None
            if not self._prefer_table(masks) and masks * len(self._game.counts) > self._share:
                rows_per_sample = self._share // masks
                random = np.random.default_rng(self._request.seed)
                components = draw_components(self._game, (masks + 1) * rows_per_sample, random).reshape(masks + 1, -1)
            self._expect_rows(masks * (rows_per_sample or len(self._game.counts)))
            values = self._values(sample.coalitions, components)[:, self._target_place]
            moments = linear.sample_moments(sample, values)
        fit = linear.fit(moments, np.flatnonzero(self._varies), self._request.max_features)
        return LimeExplanation(
            **self._header(self._target, samples == "all"),
            coefficients=fit.weights,
            intercept=fit.intercept,
            r_squared=fit.r_squared,
            samples=samples,
            rows_per_sample=rows_per_sample,
        )

    def _patterns(self) -> PatternExplanation:
        predictor, limit = self._subject.predictor, self._request.limit
        column = int(predictor.decide(self._scores[None])[0])
        target = predictor.choose_target(self._scores, (predictor.labels(self._scores.size) or ())[column])
        if limit is None:
            return self._all_patterns(target)

        varying = np.flatnonzero(self._varies).tolist()
        descent = len(varying) * (len(varying) + 1) // 2  # The most sets that one pattern can take.
        components, width = None, len(self._game.counts)
        if not self._prefer_table(descent) and width > 1 and limit * descent * width > self._share:
            width = max(1, self._share // (limit * descent))
            components = draw_components(self._game, width, np.random.default_rng(self._request.seed))
        self._expect_rows(limit * descent * width)
        last_row = self._game.model_rows + self._share
        known = {sum(1 << player for player in varying): float(self._scores[column])}

        def score(_: list[int], masks: list[int]) -> np.ndarray | None:
            if self._tables is None and self._game.model_rows + len(masks) * width + self._game.spare_rows > last_row:
                return None
            rows = None if components is None else np.tile(components, (len(masks), 1))
            values = self._values(masks_to_coalitions(masks, self._players), rows)
            known.update(zip(masks, values[:, column].tolist(), strict=True))
            return patterns.class_scores(values[:, column], predictor.decide(values) == column)

        found: list[int] = []
        finished = patterns.run_searches([patterns.search(next(iter(known)), limit, found)], score)
        scores = np.array([known[mask] for mask in found])
        header = self._header(target, components is None)
        return PatternExplanation(**header, masks=found, scores=scores, strict=None, finished=finished)

    def _all_patterns(self, target: tuple[int, Any, str]) -> PatternExplanation:
        parts = [self._whole_table("limit=None", place) for place in range(self._game.outputs)]
        players = np.unique(np.concatenate([part.players for part in parts]))
        tables = [spread(part, players) for part in parts]
        keeps = np.empty(tables[0].size, bool)
        for start in range(0, keeps.size, _DECISIONS_AT_ONCE):
            block = slice(start, start + _DECISIONS_AT_ONCE)
            keeps[block] = self._subject.predictor.decide(np.array([table[block] for table in tables]).T) == target[0]
        keeps[-1] = True
        local, strict = patterns.all_patterns(keeps)
        masks = np.zeros(local.size, np.int64 if self._players < 63 else object)
        for bit, player in enumerate(players.tolist()):
            masks += (local >> bit & 1).astype(masks.dtype) << player
        scores, header = tables[target[0]][local], self._header(target, True)
        return PatternExplanation(**header, masks=masks.tolist(), scores=scores, strict=strict, finished=True)

    @cached_property
    def _game(self) -> MaskedModel:
        predictor, target = self._subject.predictor, self._request.target
        choose = None if self._keeps_all_classes else lambda scores: predictor.choose_target(scores, target)[0]
        return MaskedModel(self._subject, self._row, choose, self._pool, self._on_progress)

    @property
    def _row(self) -> int:
        return self._subject.inputs.background_size + self._number

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._linear_form.scores(self._number) if self._linear_form else self._game.scores

    @cached_property
    def _target(self) -> tuple[int, Any, str]:
        return self._subject.predictor.choose_target(self._scores, self._request.target)

    @property
    def _target_place(self) -> int:
        """Among the game's outputs."""
        return self._target[0] if self._keeps_all_classes else 0

    @property
    def _rows_left(self) -> int:
        return self._budget + 1 - self._game.model_rows

    @cached_property
    def _varies(self) -> np.ndarray:
        return self._game.tokens.any(axis=0)

    @cached_property
    def _table_cost(self) -> float:
        return table_cost(self._game, self._budget)

    def _tabulate(self) -> list[TableSum]:
        if self._tables is None:
            self._game.expect(table_costs(self._game).sum(), int(min(_CHECK_ROWS, self._budget - self._table_cost)))
            self._tables = tabulate(self._game, np.arange(len(self._game.counts)))
        return self._tables

    def _prefer_table(self, coalitions: int) -> bool:
        """Tabulate if that is the cheaper way to this many coalitions, or the only exact one."""
        direct_cost = coalitions * len(self._game.counts)
        cheaper = self._table_cost <= direct_cost or direct_cost > self._share
        if cheaper and self._table_cost <= self._rows_left:
            self._tabulate()
        return self._tables is not None

    def _whole_table(self, option: str, place: int) -> Part:
        if self._tables is None and self._table_cost > self._rows_left:
            raise TooLargeError(
                f"{option} needs up to {self._table_cost + 1:,.6g} model rows, more than the budget of "
                f"{self._budget + 1:,}; raise the budget, join features with groups, or give a number."
            )
        require_memory(16 * self._game.outputs * 2.0 ** min(500, self._varies.sum()), option)
        return self._tabulate()[place].merged()

    def _expect_rows(self, rows: int) -> None:
        if self._tables is None:
            self._game.expect(min(rows, self._share), max(0, min(_CHECK_ROWS, self._share - rows)))

    def _values(self, coalitions: np.ndarray, components: np.ndarray | None) -> np.ndarray:
        if self._tables is None:
            return mean_values(self._game, coalitions, components)
        return np.column_stack([table(coalitions) for table in self._tables])

    def _header(self, target: tuple[int, Any, str], exact: bool, varies: np.ndarray | None = None) -> dict[str, Any]:
        column, label, output = target
        return {
            "row": self._subject.inputs.row_labels[self._number],
            "features": self._subject.inputs.players,
            "feature_values": self._subject.inputs.shown_values(self._row),
            "varies": self._varies if varies is None else varies,
            "output": output,
            "target": label,
            "prediction": float(self._scores[column]),
            "model_rows": self._game.model_rows if varies is None else 0,
            "exact": exact,
        }
