"""Explaining a game that the user gives. It joins the way of a model's rows as a ready-made problem."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.classes import ClassRule
from esvbench.errors import InputError
from esvbench.explaining.advice import Spelling, game_advice, in_python
from esvbench.explaining.budget import DEFAULT_BUDGET, CheckRows, Ledger
from esvbench.explaining.checks.repeats import Callers, check_steady, measure_noise, repeat_count
from esvbench.explaining.driver import answer_problem
from esvbench.explaining.given_games.forms import GivenGame, given_game
from esvbench.explaining.methods.base import Method
from esvbench.explaining.methods.shapley import Shapley
from esvbench.explaining.problem import Problem
from esvbench.explaining.request import Request
from esvbench.files.cache import open_cache
from esvbench.games.base import Game
from esvbench.games.called import CalledGame, Caller
from esvbench.games.function import TableGame
from esvbench.results.base import Result
from esvbench.results.rows import Rows
from esvbench.results.shapley import Explanation
from esvbench.solvers.answers import Answers, ShapleyAnswers
from esvbench.solvers.groups.noisy import with_noise
from esvbench.system.signatures import public
from esvbench.system.workers import Pool, check_workers
from esvbench.views.progress import progress_bar


class GameOptions(NamedTuple):
    """How to call a game that is a function, and the value at which a coalition wins."""

    workers: Any = 1
    cache: str | os.PathLike[str] | None = None
    noisy: bool = False
    threshold: float | None = None
    progress: bool = True
    spell: Spelling = in_python


@public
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
    """Shapley values, interactions and group values of a cooperative game.

    Args:
        table: The game. It is 2^n values, where bit i of an index means that player i is present; a function from a
            boolean array of coalitions x players to a value for each; a dict from tuples of players to values;
            a `shapiq.Game`; or the path of a file.
        names: The players' names. The default is 0, 1, and so on.
        players: Their number, for a function with no `names`.
        budget: The most coalitions to evaluate. The answer is exact if that covers them all.
        cache: An SQLite file that keeps each finished call. It is refused if the game's code or data changes.
        noisy: Whether the function's answers are random. The result is then never exact.

    The other arguments are those of `Explainer`.

    Returns:
        An `Explanation`, whose prediction is the value of all the players together.

    Example:
        >>> import esvbench
        >>> esvbench.solve([0, 1, 2, 5], names=["Ann", "Bob"]).shapley.to_dict()
        {'Ann': 2.0, 'Bob': 3.0}
    """
    request = Request(seed=seed, budget=budget, precision=precision)
    options = GameOptions(workers, cache, noisy, progress=progress)
    (result,) = analyse_game(given_game(table, names, players), [Shapley(solver, max_group_size)], request, options)
    assert isinstance(result, Explanation)
    return result


def analyse_game(given: GivenGame, methods: Sequence[Method], request: Request, options: GameOptions) -> list[Result]:
    """A result for each of the methods."""
    request.check_budget(len(methods))
    check_workers(options.workers)
    needs_wins = options.threshold is None and any(method.explains_predicted_class for method in methods)
    if given.table is None:
        answers = _answer_function(given, methods, request, options, needs_wins)
    elif options.noisy or options.cache is not None:
        raise InputError("`noisy` and `cache` are for a game that is a function.")
    else:
        if needs_wins:
            _check_simple(given.table)
        ledger = Ledger(None, len(methods))
        ledger.check = CheckRows(reserved=1, used=0)
        answers = _answer(TableGame(given.table), methods, request, ledger, options.threshold)
    rows = Rows.of_game(given.names, "A game" if given.function is None else f"The game {_name_of(given.function)}")
    return [method.make_results(rows, answered)[0] for method, answered in zip(methods, answers, strict=True)]


def is_exact(given: GivenGame, request: Request, solver: str, noisy: bool) -> bool:
    """Whether the game's Shapley values will be exact."""
    fits = given.table is not None or 1 << len(given.names) <= (request.budget or DEFAULT_BUDGET)
    return fits and solver != "estimate" and not noisy


def _answer_function(
    given: GivenGame, methods: Sequence[Method], request: Request, options: GameOptions, needs_wins: bool
) -> list[Answers]:
    players, noisy = len(given.names), bool(options.noisy)
    about: dict[str, Any] = {"players": players, "noisy": noisy}
    if noisy:  # Its answers cannot tell it from another game.
        about["function"] = _name_of(given.function)
    function = partial(_simple_values, given.function) if needs_wins else given.function
    with (
        nullcontext() if options.cache is None else open_cache(options.cache, about, given.function) as cache,
        Pool(options.workers, function) as pool,
        progress_bar("Solving", options.progress) as show,
    ):
        show.advice = partial(game_advice, request, pool.is_serial, cache is not None, options.spell)
        show.watch_first_step()
        pool.pack_context()
        here = Caller(Pool(1, function))
        callers = Callers(here, workers=here if pool.is_serial else Caller(pool))
        game = CalledGame(callers.workers, players, cache)
        check = measure_noise if noisy else check_steady
        checked = check(game, callers, cache, repeat_count(players, request.budget, noisy))

        ledger = Ledger(request.budget, len(methods), show)
        ledger.check = CheckRows(reserved=checked.calls, used=checked.calls)
        game.on_used = ledger.spend
        answers = _answer(game, methods, request, ledger, options.threshold)
    if not noisy:
        return answers
    return [_as_noisy(answered, method, checked.deviation) for method, answered in zip(methods, answers, strict=True)]


def _answer(
    game: Game, methods: Sequence[Method], request: Request, ledger: Ledger, threshold: float | None
) -> list[Answers]:
    wins = ClassRule(column=0, cutoff=1 if threshold is None else threshold)
    if any(method.explains_predicted_class for method in methods) and wins(game.full_value[None])[0] != 0:
        raise InputError(f"All the players together are worth {game.full_value[0]:g}, which does not win.")
    problem = Problem(game, [0], request, ledger, wins, predicted_class=0)
    if problem.affords_table:
        methods = [_with_every_group(method, game.players) for method in methods]
    return [answers for (answers,) in answer_problem(problem, methods).values()]


def _with_every_group(method: Method, players: int) -> Method:
    """An exact game keeps the value of every group when it is saved."""
    if isinstance(method, Shapley) and method.solver != "estimate":
        return replace(method, max_group_size=max(1, players))
    return method


def _as_noisy(answers: Answers, method: Method, deviation: float) -> Answers:
    if isinstance(answers, ShapleyAnswers):
        answers = with_noise(answers, deviation, method.max_group_size)
    return replace(answers, exact=np.array([False]))


def _name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _simple_values(function: Any, coalitions: np.ndarray) -> np.ndarray:
    values = np.asarray(function(coalitions))
    _check_simple(values)
    return values


def _check_simple(values: np.ndarray) -> None:
    if ((values != 0) & (values != 1)).any():
        raise InputError("This game has values other than 0 and 1; give the `threshold` at which a coalition wins.")
