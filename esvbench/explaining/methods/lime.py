"""Linear-LIME, within a row's budget."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from esvbench.errors import InputError, whole_number
from esvbench.explaining.methods.base import Method
from esvbench.explaining.problem import Problem
from esvbench.games.mixture import Mixture, as_mixture
from esvbench.results.lime import LimeResults
from esvbench.solvers import lime
from esvbench.solvers.answers import LimeAnswers, boxed
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.precision import growth_needed, next_rows
from esvbench.views.methods.lime import LIME_VIEWS

DEFAULT_PRECISION = 0.02  # LIME's weights are those of a rough fit in any case.
_WORTH_THE_WHOLE = 4  # The whole background is taken if it costs at most this many times the next round.
_MOST_ROWS_BY_DEFAULT = 4  # Background rows for each mask. Past that, most of the error is from the masks.
_MOST_RANKED_PLAYERS = 200
_MASKS_PER_RANK = 20


class _FitWithErrors(NamedTuple):
    fit: lime.LinearFit
    errors: np.ndarray
    rows_per_sample: int | None = None  # None if each mask met the whole background.


@dataclass(frozen=True)
class Lime(Method):
    name = "lime"
    effect_name = "weight"
    answers_class = LimeAnswers
    results_class = LimeResults
    views = LIME_VIEWS

    samples: int | str = 4000
    max_features: int | None = 10

    def __post_init__(self) -> None:
        if not isinstance(self.samples, str):
            whole_number("samples", self.samples, 2)
        elif self.samples != "all":
            raise InputError(f"samples must be a whole number or 'all', not {self.samples!r}.")
        if self.max_features is not None:
            whole_number("max_features", self.max_features)

    def before_any_method(self, problem: Problem) -> None:
        if self.samples == "all":
            problem.require_table("samples='all'")

    def answer(self, problem: Problem) -> list[LimeAnswers]:
        game, samples = problem.game, self.samples
        if isinstance(samples, str):
            exact_fits = lime.fit_every_mask(game, problem.outputs, self.max_features)
            fits = [_FitWithErrors(fit, np.zeros(game.players)) for fit in exact_fits]
        else:
            affordable = problem.ledger.per_method + 1  # The full mask is already known.
            if samples > affordable and not problem.affords_table:
                samples = affordable
            fits = self._fit_in_rounds(problem, lime.draw_sample(game.players, samples, problem.request.seed))
        return [
            LimeAnswers.of_output(
                game,
                output,
                exact=samples == "all",
                weights=fit.weights,
                errors=errors,
                intercepts=fit.intercept,
                r_squared=fit.r_squared,
                samples=boxed(samples),
                rows_per_sample=boxed(rows_per_sample),
            )
            for output, (fit, errors, rows_per_sample) in zip(problem.outputs, fits, strict=True)
        ]

    def _fit_in_rounds(self, problem: Problem, sample: lime.MaskSample) -> list[_FitWithErrors]:
        """Each mask meets more and more background rows, until the precision is met or all cost hardly more."""
        game, request, ledger = problem.game, problem.request, problem.ledger
        distinct_masks, masks = len(sample.counts) - 1, int(sample.counts.sum()) - 1  # Without the full mask.
        precision = request.stopping_precision(DEFAULT_PRECISION)
        most_rows = max(1, ledger.per_method // masks)
        if request.precision is None and request.budget is None:
            most_rows = min(most_rows, _MOST_ROWS_BY_DEFAULT)

        sampler = None
        rows = 0
        more_rows = most_rows if precision is None else 1
        while more_rows:
            # Counting a table's cost beyond this limit would take longer than the fit.
            limit = _WORTH_THE_WHOLE * more_rows * masks
            if precision is None or distinct_masks * game.call_cost <= limit or game.table_cost(limit) <= limit:
                problem.tabulate_if_better(distinct_masks, distinct_masks)
                whole_cost = distinct_masks * game.call_cost
                if game.call_cost <= 1 or whole_cost <= ledger.per_method - rows * masks:
                    ledger.expect(whole_cost)
                    return self._fit(problem, sample, game(sample.coalitions))
            ledger.expect(more_rows * masks)
            sampler = sampler or _BackgroundSampler(as_mixture(game), sample.with_repeats(), request.seed)
            rows += more_rows
            fits = self._fit(problem, sampler.sample, sampler.values_after(more_rows), rows)
            growth = max(growth_needed(Measured(fit.weights, errors), precision) for fit, errors, _ in fits)
            more_rows = min(most_rows - rows, max(next_rows(rows, growth), int(growth > 0)))
        return fits

    def _fit(
        self, problem: Problem, sample: lime.MaskSample, values: np.ndarray, rows_per_sample: int | None = None
    ) -> list[_FitWithErrors]:
        fits = []
        for output in problem.outputs:
            fit = lime.fit_values(sample, values[:, output], problem.game.varies, self.max_features)
            fits.append(_FitWithErrors(fit, lime.weight_errors(sample, values[:, output], fit), rows_per_sample))
        return fits


class _BackgroundSampler:
    """Draws background rows for each mask. The ranks of their values serve as control variates."""

    def __init__(self, game: Mixture, sample: lime.MaskSample, seed: int) -> None:
        self._game = game
        self.sample = sample
        self._random = np.random.default_rng(seed)
        self._rows = 0
        self._sums, self._rank_sums = np.zeros(1), np.zeros(1)
        self._ranks = None
        if game.ranks and game.players <= min(_MOST_RANKED_PLAYERS, sample.counts.size / _MASKS_PER_RANK):
            self._ranks = np.ascontiguousarray(game.ranks() - np.average(game.ranks(), axis=0, weights=game.counts))

    def values_after(self, more_rows: int) -> np.ndarray:
        """Each mask's estimated value, once it has met that many more rows."""
        masks = self.sample.coalitions
        drawn = self._game.draw_components(len(masks) * more_rows, self._random).reshape(-1, more_rows)
        self._rows += more_rows
        self._sums = self._sums + more_rows * self._game.mean_over(drawn, masks)
        means = self._sums / self._rows
        if self._ranks is None:
            return means
        self._rank_sums = sum((self._ranks[rows] for rows in drawn.T), self._rank_sums)
        return lime.with_control_variates(self.sample, means, self._rank_sums * ~masks)
