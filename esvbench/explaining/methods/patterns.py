"""Minimal patterns (MP-LIME), within a row's budget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from esvbench.errors import whole_number
from esvbench.explaining.budget import Ledger
from esvbench.explaining.methods.base import Method
from esvbench.explaining.problem import Problem
from esvbench.games.base import Game, GameList
from esvbench.games.mixture import as_mixture
from esvbench.results.patterns import PatternResults
from esvbench.solvers.answers import PatternAnswers, boxed
from esvbench.solvers.groups.base import LARGEST_RANKED
from esvbench.solvers.patterns.search import PatternSearch, run_stage, start_searches
from esvbench.solvers.patterns.table import Rule, all_patterns
from esvbench.views.methods.patterns import PATTERN_VIEWS

_MOST_SETS_AT_ONCE = 4096


@dataclass(frozen=True)
class Patterns(Method):
    name = "patterns"
    answers_class = PatternAnswers
    results_class = PatternResults
    views = PATTERN_VIEWS
    explains_predicted_class = True

    limit: int | None = 4

    def __post_init__(self) -> None:
        if self.limit is not None:
            whole_number("limit", self.limit)

    def before_any_method(self, problem: Problem) -> None:
        if self.limit is None:
            problem.require_table("limit=None")

    def answer(self, problem: Problem) -> list[PatternAnswers]:
        game, rule, kept_class = problem.game, problem.class_rule, problem.predicted_class
        assert rule is not None
        searched, strict, finished = game, None, True
        if self.limit is None:
            masks, scores, strict = all_patterns(game, rule, kept_class)
        else:
            searched = _affordable_game(problem, self.limit)
            (search,) = start_searches(GameList([searched]), np.array([kept_class]), game.full_value[None], self.limit)
            finished = _run_search(search, searched, rule, problem.ledger)
            masks, scores = search.found, np.array([search.scores[mask] for mask in search.found])
        answers = PatternAnswers.of_output(
            game,
            kept_class,
            exact=searched is game,
            masks=boxed(masks),
            scores=boxed(scores),
            strict=boxed(strict),
            finished=finished,
        )
        return [answers]


def _affordable_game(problem: Problem, limit: int) -> Game:
    """The game itself or, if the search might not fit the budget, that of a sample of the background."""
    game, ledger = problem.game, problem.ledger
    varying = int(game.varies.sum())
    sets_per_pattern = varying * (varying + 1) // 2  # At most.
    most_sets = limit * sets_per_pattern
    problem.tabulate_if_better(sets_per_pattern, most_sets)
    if game.call_cost > 1 and most_sets * game.call_cost > ledger.remaining:
        background_rows = max(1, ledger.remaining // most_sets)
        game = as_mixture(game).sample(background_rows, np.random.default_rng(problem.request.seed))
    ledger.expect(most_sets * game.call_cost)
    return game


def _run_search(search: PatternSearch, game: Game, rule: Rule, ledger: Ledger) -> bool:
    """Go on until the limit or a proof that no pattern is left. Returns False if the budget ends first."""
    run = partial(run_stage, GameList([game]), rule, [search])
    within = partial(_allowing, game, ledger)
    table_cost = game.table_cost(ledger.remaining)
    table_is_small = game.varies.sum() <= max(LARGEST_RANKED, np.log2(max(1, 4 * table_cost)))

    # A model may keep its class for any odd set, so only the whole table proves that none is left.
    if table_cost <= ledger.remaining and table_is_small:
        run(PatternSearch.from_everyone, within(ledger.remaining - table_cost))
        if table_cost:
            run(PatternSearch.from_breaking_sets, within(min(table_cost, ledger.remaining - table_cost)))
        if not search.is_full:
            ledger.expect(game.table_cost(ledger.remaining))
            search.add(all_patterns(game, rule, search.kept_class))
        return True

    run(PatternSearch.from_everyone, within(ledger.remaining))
    rows = min(ledger.remaining, ledger.sample_rows)
    can_afford = within(rows)
    ledger.expect(rows)
    batch_size = int(np.clip(rows // (4 * max(1, game.call_cost)), 1, _MOST_SETS_AT_ONCE))
    every_set = partial(PatternSearch.through_every_set, batch_size=batch_size)
    return run(PatternSearch.from_breaking_sets, can_afford) and run(every_set, can_afford)


def _allowing(game: Game, ledger: Ledger, rows: float) -> Callable[[int], bool]:
    """A test that allows that many more model rows. A tabulated game takes none, so there each set counts as one."""
    floor = ledger.remaining - rows
    sets_left = rows if game.call_cost else max(rows, ledger.sample_rows)

    def can_afford(coalitions: int) -> bool:
        nonlocal sets_left
        sets_left -= coalitions
        return sets_left >= 0 and ledger.remaining - coalitions * game.call_cost >= floor

    return can_afford
