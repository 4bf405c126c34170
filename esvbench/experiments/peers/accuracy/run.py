"""Each estimator's error on each game, at equal model rows."""

import time
from collections.abc import Callable, Collection
from functools import cache, partial
from math import comb
from typing import Any

import numpy as np

from esvbench import explain
from esvbench.experiments.peers import libraries
from esvbench.experiments.peers.accuracy.benchmark import GAMES, HELD_OUT, BenchmarkGame
from esvbench.experiments.peers.accuracy.estimators import ESTIMATORS
from esvbench.experiments.peers.accuracy.problems import GROUP_SIZES, QUANTITIES, Problem, errors_of, values_of
from esvbench.experiments.peers.speed import guarded
from esvbench.experiments.records import OURS, Run, Steps

_CALLS, _QUICK_CALLS = (300, 2000, 10_000), (300,)
_ROWS_PER_CALL = 100  # At most. It is the background that shap keeps by default.
_BACKGROUND_SAMPLES = (100, 1000)  # Of a larger background, another library gets whichever suits it better.
_SEEDS, _FEWEST_SEEDS = 10, 2
_OUR_SECONDS, _THEIR_SECONDS = 4.0, 0.5  # After these, a cell starts no further seed.
_MOST_PAIRS_TIMES_CALLS = 2_500_000  # Past this, SVARM-IQ takes minutes.
_MOST_PLAYERS_FOR_SHAPLEIG = 20
_TAKES_HOURS = {("voting, 51 players", 10_000, "ProxySPEX")}  # It cross-validates a fit of 8,400 terms.
_TOO_SLOW = {"status": "skipped", "note": "it is too slow at this size"}


def run_accuracy(run: Run, names: Collection[str], quick: bool) -> Steps:
    """Measure and save the missing cells."""
    for game in GAMES:
        if game.name in names:
            yield game.description, None
            with libraries.quietly():
                problem = game.build()
            for calls in _QUICK_CALLS if quick else _CALLS:
                budget = calls * min(len(problem.background), _ROWS_PER_CALL)
                yield from _run_at_budget(run, game, problem, budget, quick)


def _run_at_budget(run: Run, game: BenchmarkGame, problem: Problem, budget: int, quick: bool) -> Steps:
    our_cells = cache(partial(_measure_ours, problem, budget))  # One estimate of ours gives every quantity.

    def measure(quantity: str, library: str) -> dict[str, Any]:
        if (game.description, budget, library) in _TAKES_HOURS or (quick and library == "ShaplEIG"):
            return _TOO_SLOW
        return our_cells()[quantity] if library == OURS else _measure_theirs(problem, budget, quantity, library)

    for quantity in QUANTITIES:
        for library in (OURS, *ESTIMATORS.get(quantity, ())):
            if not run.has(game.description, budget, quantity, library):
                yield f"{game.description}: {library}", None
                cell = {"game": game.description, "budget": budget, "quantity": quantity, "library": library}
                run.add(cell | {"held_out": game in HELD_OUT} | guarded(partial(measure, quantity, library)))


class _CountedModel:
    def __init__(self, problem: Problem) -> None:
        self._model = problem.model
        self.rows = 0

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        self.rows += len(batch)
        return self._model(batch)


def _over_seeds(estimate: Callable[[Any, int], Any], problem: Problem, patience: float) -> tuple[list, dict[str, Any]]:
    """An estimate from each seed, and the cell's mean costs."""
    model = _CountedModel(problem)
    estimates: list[Any] = []
    start = time.perf_counter()
    while len(estimates) < _FEWEST_SEEDS or (len(estimates) < _SEEDS and time.perf_counter() < start + patience):
        estimates.append(estimate(model, len(estimates)))
    seconds = time.perf_counter() - start
    seeds = len(estimates)
    return estimates, {"status": "ok", "seconds": seconds / seeds, "repeats": seeds, "model_rows": model.rows / seeds}


def _measure_ours(problem: Problem, budget: int) -> dict[str, dict[str, Any]]:
    def estimate(model: Any, seed: int) -> Any:
        options: dict[str, Any] = {"budget": budget, "seed": seed, "max_group_size": max(GROUP_SIZES)}
        result = explain(model, problem.row, problem.background, progress=False, **options)
        return values_of(result), errors_of(result)

    estimates, cell = _over_seeds(estimate, problem, _OUR_SECONDS)
    cells = {}
    for quantity, truth in problem.truth.items():
        deviations = np.array([values[quantity] - truth for values, _ in estimates])
        covered = np.abs(deviations) <= 1.96 * np.array([errors[quantity] for _, errors in estimates]) + 1e-12
        cells[quantity] = cell | {"squared_error": np.mean(deviations**2), "coverage": covered.mean()}
    return cells


def _is_too_slow(name: str, players: int, calls: int) -> bool:
    if name == "ShaplEIG":  # It takes minutes for each seed even within these limits.
        return calls > min(_CALLS) or players > _MOST_PLAYERS_FOR_SHAPLEIG
    return name == "SVARM-IQ" and comb(players, 2) * calls > _MOST_PAIRS_TIMES_CALLS


def _measure_theirs(problem: Problem, budget: int, quantity: str, name: str) -> dict[str, Any]:
    players = problem.row.size
    sizes = sorted({min(len(problem.background), size) for size in _BACKGROUND_SAMPLES})
    if _is_too_slow(name, players, calls=budget // sizes[0]):
        return _TOO_SLOW

    def estimate(size: int, model: Any, seed: int) -> np.ndarray:
        background = np.random.default_rng(seed).permutation(problem.background)[:size]
        return ESTIMATORS[quantity][name](model, problem.row, background, budget // size, seed)

    cells = []
    for size in [size for size in sizes if size == sizes[0] or budget // size > 4 * players]:
        estimates, cell = _over_seeds(partial(estimate, size), problem, _THEIR_SECONDS)
        cells.append(cell | {"squared_error": np.mean((np.array(estimates) - problem.truth[quantity]) ** 2)})
    return min(cells, key=lambda cell: cell["squared_error"])
