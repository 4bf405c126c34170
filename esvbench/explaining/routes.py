"""The route that each method takes for one row, within the budget."""

from typing import Any

import numpy as np

from esvbench.explaining.explanation import Explanation
from esvbench.explaining.lime_results import LimeExplanation, PatternExplanation
from esvbench.explaining.request import DEFAULT_ESTIMATE_ROWS
from esvbench.explaining.result import Result
from esvbench.explaining.row import CHECK_ROWS, RowGame
from esvbench.games.mixtures import draw_components
from esvbench.games.sums import TableSum, spread
from esvbench.games.tables import masks_to_coalitions
from esvbench.solvers import lime as linear
from esvbench.solvers import patterns
from esvbench.solvers.solution import Solution

_DECISIONS_AT_ONCE = 1 << 16


def answer(row: RowGame) -> list[Result]:
    """Shapley values go first, since their table makes the other methods free."""
    routes = {"shapley": _shapley, "lime": _lime, "patterns": _patterns}
    return [route(row) for method, route in routes.items() if method in row.request.methods]


def _shapley(row: RowGame) -> Explanation:
    size, players = row.request.max_group_size, row.players
    if row.linear_form:
        additive = row.linear_form.contributions(row.number, row.target[0])
        base = float(row.scores[row.target[0]] - additive.sum())
        solution = Solution(TableSum(players, []), additive, size, offset=base)
        return Explanation(**row.header(row.target, True, additive != 0), solution=solution)
    if row.table_cost <= row.budget:
        solution = Solution(row.tabulate()[row.target_place], np.zeros(players), size)
    else:
        from esvbench.solvers.estimates.summary import estimate

        rows = row.share if row.request.budget else DEFAULT_ESTIMATE_ROWS
        spare = min(CHECK_ROWS, rows // 500)
        row.game.expect(rows - spare, spare)
        solution = estimate(row.game, row.target_place, rows - spare, size, row.request.seed)
    return Explanation(**row.header(row.target, solution.sampled is None), solution=solution)


def _lime(row: RowGame) -> LimeExplanation:
    samples, rows_per_sample = row.request.samples, None
    if isinstance(samples, str):
        moments = linear.exact_moments(row.whole_table("samples='all'", row.target_place), row.players)
    else:
        samples = samples if row.table_cost <= row.budget else min(samples, row.share + 1)
        sample = linear.draw_sample(row.players, samples, row.request.seed)
        masks = len(sample.counts) - 1  # The full one is known.
        components = None
        if not row.prefer_table(masks, masks) and masks * len(row.game.counts) > row.share:
            rows_per_sample = row.share // masks
            random = np.random.default_rng(row.request.seed)
            components = draw_components(row.game, (masks + 1) * rows_per_sample, random).reshape(masks + 1, -1)
        row.expect_rows(masks * (rows_per_sample or len(row.game.counts)))
        values = row.values(sample.coalitions, components)[:, row.target_place]
        moments = linear.sample_moments(sample, values)
    fit = linear.fit(moments, np.flatnonzero(row.varies), row.request.max_features)
    return LimeExplanation(
        **row.header(row.target, samples == "all"),
        coefficients=fit.weights,
        intercept=fit.intercept,
        r_squared=fit.r_squared,
        samples=samples,
        rows_per_sample=rows_per_sample,
    )


def _patterns(row: RowGame) -> PatternExplanation:
    predictor, limit = row.subject.predictor, row.request.limit
    column = int(predictor.decide(row.scores[None])[0])
    target = predictor.choose_target(row.scores, (predictor.labels(row.scores.size) or ())[column])
    if limit is None:
        return _all_patterns(row, target)

    varying = np.flatnonzero(row.varies).tolist()
    descent = len(varying) * (len(varying) + 1) // 2  # The most sets that one pattern can take.
    components, width = None, len(row.game.counts)
    if not row.prefer_table(descent, limit * descent) and width > 1 and limit * descent * width > row.share:
        width = max(1, row.share // (limit * descent))
        components = draw_components(row.game, width, np.random.default_rng(row.request.seed))
    row.expect_rows(limit * descent * width)
    last_row = row.game.model_rows + row.share
    known = {sum(1 << player for player in varying): float(row.scores[column])}

    def score(_: list[int], masks: list[int]) -> np.ndarray | None:
        if row.tables is None and row.game.model_rows + len(masks) * width + row.game.spare_rows > last_row:
            return None
        rows = None if components is None else np.tile(components, (len(masks), 1))
        values = row.values(masks_to_coalitions(masks, row.players), rows)
        known.update(zip(masks, values[:, column].tolist(), strict=True))
        return patterns.class_scores(values[:, column], predictor.decide(values) == column)

    found: list[int] = []
    finished = patterns.run_searches([patterns.search(next(iter(known)), limit, found)], score)
    scores = np.array([known[mask] for mask in found])
    header = row.header(target, components is None)
    return PatternExplanation(**header, masks=found, scores=scores, strict=None, finished=finished)


def _all_patterns(row: RowGame, target: tuple[int, Any, str]) -> PatternExplanation:
    parts = [row.whole_table("limit=None", place) for place in range(row.game.outputs)]
    players = np.unique(np.concatenate([part.players for part in parts]))
    tables = [spread(part, players) for part in parts]
    keeps = np.empty(tables[0].size, bool)
    for start in range(0, keeps.size, _DECISIONS_AT_ONCE):
        block = slice(start, start + _DECISIONS_AT_ONCE)
        keeps[block] = row.subject.predictor.decide(np.array([table[block] for table in tables]).T) == target[0]
    keeps[-1] = True
    local, strict = patterns.all_patterns(keeps)
    masks = np.zeros(local.size, np.int64 if row.players < 63 else object)
    for bit, player in enumerate(players.tolist()):
        masks += (local >> bit & 1).astype(masks.dtype) << player
    scores, header = tables[target[0]][local], row.header(target, True)
    return PatternExplanation(**header, masks=masks.tolist(), scores=scores, strict=strict, finished=True)
