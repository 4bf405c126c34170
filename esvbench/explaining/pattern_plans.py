"""Fitting the pattern search into a row's budget."""

from collections.abc import Callable
from functools import partial

import numpy as np

from esvbench.explaining.budget import RowBudget
from esvbench.explaining.request import Request
from esvbench.games.base import Game, GameList
from esvbench.games.mixture import as_mixture
from esvbench.solvers.answers import PatternAnswers, boxed
from esvbench.solvers.groups.base import LARGEST_RANKED
from esvbench.solvers.patterns.search import PatternSearch, run_stage, start_searches
from esvbench.solvers.patterns.table import Rule, all_patterns

_MOST_SETS_AT_ONCE = 4096


def find_patterns(game: Game, rule: Rule, kept_class: int, request: Request, budget: RowBudget) -> PatternAnswers:
    searched, strict, finished = game, None, True
    if request.limit is None:
        masks, scores, strict = all_patterns(game, rule, kept_class)
    else:
        searched = _affordable_game(game, request.limit, request.seed, budget)
        (search,) = start_searches(GameList([searched]), np.array([kept_class]), game.full_value[None], request.limit)
        finished = _search(searched, rule, search, budget)
        masks, scores = search.found, np.array([search.scores[mask] for mask in search.found])
    return PatternAnswers.of_one_game(
        predictions=game.full_value[kept_class],
        exact=searched is game,
        varies=game.varies,
        model_rows=0,
        masks=boxed(masks),
        scores=boxed(scores),
        strict=boxed(strict),
        finished=finished,
    )


def _affordable_game(game: Game, limit: int, seed: int, budget: RowBudget) -> Game:
    """The game itself or, if the search might not fit, that of a sample of the background."""
    varying = int(game.varies.sum())
    descent = varying * (varying + 1) // 2  # The most sets that one pattern can take.
    budget.tabulate_if_better(game, usual=descent, most=limit * descent)
    if game.call_cost > 1 and limit * descent * game.call_cost > budget.left:
        game = as_mixture(game).sample(max(1, budget.left // (limit * descent)), np.random.default_rng(seed))
    budget.calls.expect(limit * descent * game.call_cost)
    return game


def _search(game: Game, rule: Rule, search: PatternSearch, budget: RowBudget) -> bool:
    """Go on until the limit or a proof that no pattern is left. Returns False if the budget ends first."""
    run = partial(run_stage, GameList([game]), rule, [search])
    table_cost = game.table_cost(budget.left)
    # A model may keep its class for any odd set, so only the whole table proves that none is left.
    if table_cost <= budget.left and 2.0 ** min(500, game.varies.sum()) <= max(2**LARGEST_RANKED, 4 * table_cost):
        run(PatternSearch.from_everyone, _within(game, budget, budget.left - table_cost))
        if table_cost:
            run(PatternSearch.from_breaking_sets, _within(game, budget, min(table_cost, budget.left - table_cost)))
        if not search.is_full:
            budget.tabulate(game)
            search.add(all_patterns(game, rule, search.kept_class))
        return True
    run(PatternSearch.from_everyone, _within(game, budget, budget.left))
    rows = min(budget.left, budget.sample_rows)
    can_afford = _within(game, budget, rows)
    budget.calls.expect(rows)
    batch_size = int(np.clip(rows // (4 * max(1, game.call_cost)), 1, _MOST_SETS_AT_ONCE))
    every_set = partial(PatternSearch.through_every_set, batch_size=batch_size)
    return run(PatternSearch.from_breaking_sets, can_afford) and run(every_set, can_afford)


def _within(game: Game, budget: RowBudget, rows: float) -> Callable[[int], bool]:
    """Allows that many more model rows. A tabulated game takes none, so there each set counts as one."""
    floor, sets_left = budget.left - rows, max(rows, 0 if game.call_cost else budget.sample_rows)

    def can_afford(coalitions: int) -> bool:
        nonlocal sets_left
        sets_left -= coalitions
        return sets_left >= 0 and budget.left - coalitions * game.call_cost >= floor

    return can_afford
