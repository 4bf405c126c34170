"""Explaining a game that the user gives."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.adapters.classes import ClassRule
from esvbench.errors import InputError
from esvbench.explaining.advice import Spelling, game_advice, in_python
from esvbench.explaining.budget import DEFAULT_BUDGET, CountedCalls, RowBudget
from esvbench.explaining.given_games import GivenGame, given_game
from esvbench.explaining.methods import AnswersByMethod, Question, answer_methods
from esvbench.explaining.planner import allowed_solvers
from esvbench.explaining.repeats import Callers, check_steady, measure_noise, repeat_count
from esvbench.explaining.request import PATTERNS, SHAPLEY, Request
from esvbench.files.cache import open_cache
from esvbench.games.base import Game
from esvbench.games.called import CalledGame, Caller
from esvbench.games.function import TableGame
from esvbench.results.base import Result
from esvbench.results.methods import RESULT_TYPES
from esvbench.results.rows import Rows, Sources
from esvbench.results.shapley import Explanation
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.groups.noisy import with_noise
from esvbench.system.workers import Pool, check_workers
from esvbench.views.progress import progress_bar


class Calling(NamedTuple):
    """How to call a game that is a function, and when a coalition wins."""

    workers: Any = 1
    cache: str | os.PathLike[str] | None = None
    noisy: bool = False
    threshold: float | None = None
    progress: bool = True
    spell: Spelling = in_python


def solve(
    table: Any,
    names: Sequence[Any] | None = None,
    *,
    players: int | None = None,
    budget: int | None = None,
    precision: float | None = None,
    workers: Any = 1,
    cache: str | os.PathLike[str] | None = None,
    noisy: bool = False,
    seed: int = 0,
    solver: str = "auto",
    max_group_size: int = 2,
    progress: bool = True,
) -> Explanation:
    """Shapley values, interactions and group values of a game. Other arguments are as for `explain`.

    Args:
        table: The game. 2^n values, where bit i of an index means that player i is present; a function from a
            boolean array of coalitions x players to a value for each; a dict from tuples of players to values;
            a `shapiq.Game`; or the path of a file.
        names: The players' names; 0, 1, ... by default.
        players: Their number, for a function with no `names`.
        budget: The most coalitions to evaluate. The answer is exact if that covers them all.
        cache: An SQLite file that keeps each finished call. It is refused if the game's code or data changes.
        noisy: Whether the function's answers are random. The result is then never exact.
    """
    request = Request(
        (SHAPLEY,), solver=solver, seed=seed, budget=budget, precision=precision, max_group_size=max_group_size
    )
    (result,) = analyse_game(given_game(table, names, players), request, Calling(workers, cache, noisy, None, progress))
    assert isinstance(result, Explanation)
    return result


def analyse_game(given: GivenGame, request: Request, calling: Calling) -> list[Result]:
    """A result for each of the request's methods."""
    allowed_solvers(request.solver)
    check_workers(calling.workers)
    if given.table is None:
        answers = _answer_function(given, request, calling)
    elif calling.noisy or calling.cache is not None:
        raise InputError("`noisy` and `cache` are for a game that is a function.")
    else:
        if PATTERNS in request.methods and calling.threshold is None:
            _check_simple(given.table)
        answers = _answer(TableGame(given.table), request, calling, CountedCalls(), None, lambda: 0)
    sources = Sources(model="A game" if given.function is None else f"The game {_name_of(given.function)}")
    rows = Rows(pd.Index([None]), given.names, None, boxed("Value of all players"), boxed(None), sources)
    return [RESULT_TYPES[method](rows, own)[0] for method, (own,) in answers.items()]


def is_exact(given: GivenGame, request: Request, noisy: bool) -> bool:
    """Whether its Shapley values will be."""
    fits = given.table is not None or 1 << len(given.names) <= (request.budget or DEFAULT_BUDGET)
    return fits and request.solver != "estimate" and not noisy


def _answer_function(given: GivenGame, request: Request, calling: Calling) -> AnswersByMethod:
    function, players, noisy = given.function, len(given.names), bool(calling.noisy)
    # A noisy game cannot be told by its answers.
    about = {"players": players, "noisy": noisy} | ({"function": _name_of(function)} if noisy else {})
    if PATTERNS in request.methods and calling.threshold is None:
        function = partial(_simple_values, function)
    with (
        nullcontext() if calling.cache is None else open_cache(calling.cache, about, given.function) as cache,
        Pool(calling.workers, function) as pool,
        progress_bar("Solving", calling.progress) as show,
    ):
        show.advice = partial(game_advice, request, pool.is_serial, cache is not None, calling.spell)
        show.watch_first_step()
        pool.pack_context()
        here = Caller(Pool(1, function))
        callers = Callers(here, workers=here if pool.is_serial else Caller(pool))
        game, calls = CalledGame(callers.workers, players, cache), CountedCalls(on_progress=show)
        check = measure_noise if noisy else check_steady
        checked = check(game, callers, cache, repeat_count(players, request.budget, noisy))
        game.on_used = calls.add
        left = request.budget and request.budget - checked.calls + 1  # A budget counts the full coalition itself.
        answers = _answer(game, request, calling, calls, left, lambda: checked.calls + calls.rows)
    if not noisy:
        return answers
    widened = {
        method: with_noise(own, checked.deviation, request.max_group_size) if isinstance(own, ShapleyAnswers) else own
        for method, (own,) in answers.items()
    }
    return {method: [replace(own, exact=np.array([False]))] for method, own in widened.items()}


def _answer(
    game: Game, request: Request, calling: Calling, calls: CountedCalls, left: int | None, count: Callable[[], int]
) -> AnswersByMethod:
    budget, threshold = RowBudget(calls, left, 0, len(request.methods)), calling.threshold
    if budget.covers_table(game) and request.solver != "estimate":  # It then keeps every group when it is saved.
        request = replace(request, max_group_size=max(1, game.players))
    wins = ClassRule(column=0, cutoff=1 if threshold is None else threshold)
    if PATTERNS in request.methods and wins(game.full_value[None])[0] != 0:
        raise InputError(f"All the players together are worth {game.full_value[0]:g}, which does not win.")
    return answer_methods(game, request, Question([0], wins, kept_class=0), budget, count)


def _name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _simple_values(function: Any, coalitions: np.ndarray) -> Any:
    _check_simple(values := np.asarray(function(coalitions)))
    return values


def _check_simple(values: np.ndarray) -> None:
    if ((values != 0) & (values != 1)).any():
        raise InputError("This game has values other than 0 and 1; give the `threshold` at which a coalition wins.")
