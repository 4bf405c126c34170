"""Fitting Linear-LIME into a row's budget."""

from typing import NamedTuple

import numpy as np

from esvbench.explaining.budget import RowBudget
from esvbench.explaining.request import LIME, Request
from esvbench.games.base import Game
from esvbench.games.mixture import Mixture
from esvbench.solvers import lime
from esvbench.solvers.answers import LimeAnswers, boxed
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.precision import growth_needed, next_rows

_WORTH_THE_WHOLE = 4  # The whole background is taken if it costs at most this many times the next round.
_MOST_BY_DEFAULT = 4  # Rows for each sample. Past that, most of the error is from the masks.
_MOST_RANKED_PLAYERS = 200
_SAMPLES_PER_RANK = 20


class _Lime(NamedTuple):
    fit: lime.LinearFit
    errors: np.ndarray
    rows_per_sample: int | None = None


def fit_lime(game: Game, outputs: list[int], request: Request, budget: RowBudget) -> list[LimeAnswers]:
    samples = request.samples
    if isinstance(samples, str):
        fits = [_Lime(fit, np.zeros(game.players)) for fit in lime.fit_every_mask(game, outputs, request.max_features)]
    else:
        if samples > budget.share + 1 and not budget.covers_table(game):
            samples = budget.share + 1
        fits = _sampled_lime(game, outputs, lime.draw_sample(game.players, samples, request.seed), request, budget)
    return [
        LimeAnswers.of_one_game(
            predictions=game.full_value[output],
            exact=samples == "all",
            varies=game.varies,
            model_rows=0,
            weights=own.fit.weights,
            errors=own.errors,
            intercepts=own.fit.intercept,
            r_squared=own.fit.r_squared,
            samples=boxed(samples),
            rows_per_sample=boxed(own.rows_per_sample),
        )
        for output, own in zip(outputs, fits, strict=True)
    ]


def _sampled_lime(
    game: Game, outputs: list[int], sample: lime.MaskSample, request: Request, budget: RowBudget
) -> list[_Lime]:
    """Each sample meets more and more background rows, until the precision is met or the whole is hardly dearer."""

    def fitted(own: lime.MaskSample, values: np.ndarray, rows_per_sample: int | None = None) -> list[_Lime]:
        fits = [lime.fit_values(own, values[:, output], game.varies, request.max_features) for output in outputs]
        errors = [lime.weight_errors(own, values[:, output], fit) for output, fit in zip(outputs, fits, strict=True)]
        return [_Lime(fit, error, rows_per_sample) for fit, error in zip(fits, errors, strict=True)]

    masks, draws = len(sample.counts) - 1, int(sample.counts.sum()) - 1  # The full mask is known.
    precision, meetings = request.stopping_precision(LIME), None
    is_default = request.precision is None and request.budget is None
    most = max(1, min(budget.share // draws, _MOST_BY_DEFAULT if is_default else budget.share))
    met, more = 0, most if precision is None else 1
    while more:
        worth = _WORTH_THE_WHOLE * more * draws  # Counting a table's cost beyond this would take longer than the fit.
        if precision is None or masks * game.call_cost <= worth or game.table_cost(worth) <= worth:
            budget.tabulate_if_better(game, usual=masks, most=masks)
            if not isinstance(game, Mixture) or masks * game.call_cost <= budget.share - met * draws:
                budget.calls.expect(masks * game.call_cost)
                return fitted(sample, game(sample.coalitions))
        assert isinstance(game, Mixture)
        budget.calls.expect(more * draws)
        meetings, met = meetings or _Meetings(game, sample.with_repeats(), request.seed), met + more
        fits = fitted(meetings.sample, meetings.values_after(more), met)
        growth = max(growth_needed(Measured(own.fit.weights, own.errors), precision) for own in fits)
        more = min(most - met, max(next_rows(met, growth), int(growth > 0)))
    return fits


class _Meetings:
    """Each sample with background rows of its own."""

    def __init__(self, game: Mixture, sample: lime.MaskSample, seed: int) -> None:
        self._game, self.sample, self._random = game, sample, np.random.default_rng(seed)
        self._count, self._sums, self._rank_sums, self._ranks = 0, np.zeros(1), np.zeros(1), None
        if game.ranks and game.players <= min(_MOST_RANKED_PLAYERS, sample.counts.size / _SAMPLES_PER_RANK):
            self._ranks = np.ascontiguousarray(game.ranks() - np.average(game.ranks(), axis=0, weights=game.counts))

    def values_after(self, more: int) -> np.ndarray:
        """With that many more rows for each sample."""
        coalitions = self.sample.coalitions
        components = self._game.draw_components(len(coalitions) * more, self._random).reshape(-1, more)
        self._count, self._sums = self._count + more, self._sums + more * self._game.mean_over(components, coalitions)
        if self._ranks is None:
            return self._sums / self._count
        self._rank_sums = sum((self._ranks[own] for own in components.T), self._rank_sums)
        return lime.with_control_variates(self.sample, self._sums / self._count, self._rank_sums * ~coalitions)
