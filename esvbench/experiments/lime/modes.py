"""The two ways to spread Linear-LIME and MP-LIME over workers. Both hand games to the library's own solvers.

`paper` makes one model call per sample, and spreads one instance's calls. `fast` evaluates each distinct
mask once, in batches, and spreads the instances.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.classes import HIGHEST_SCORE
from esvbench.experiments.lime.games import FunctionGames
from esvbench.experiments.lime.models import PaperModel
from esvbench.experiments.settings import LimeSettings
from esvbench.games.base import Games
from esvbench.solvers.lime import draw_sample, fit_values
from esvbench.solvers.patterns.search import PatternSearch, run_stage, start_searches
from esvbench.system.workers import Pool

_MAX_FEATURES = 10
_EXPLAINED_CLASS = 1
_INSTANCES_PER_TASK = {"linear": 8, "mp": 64}
_SLICES_PER_WORKER = 4  # Evens out workers of unequal speed.

Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Instances and coalitions to class probabilities.


class Outcome(NamedTuple):
    explanations: list[Any]  # Each instance's weights or patterns.
    model_rows: int


def in_paper_mode(
    predict: Predict, players: int, settings: LimeSettings, method: str, instances: np.ndarray
) -> Outcome:
    """`predict` spreads its calls over the workers, as `predict_one_by_one` does."""
    tasks = np.array_split(instances, instances.size)
    return _joined([_explain(settings, method, "paper", predict, players, task) for task in tasks])


def in_fast_mode(pool: Pool, settings: LimeSettings, method: str, instances: np.ndarray) -> Outcome:
    rounds = math.ceil(instances.size / (_INSTANCES_PER_TASK[method] * pool.size))
    tasks = np.array_split(instances, min(instances.size, rounds * pool.size))
    return _joined(list(pool.map(partial(_explain_in_batches, settings, method), tasks)))


def _joined(outcomes: list[Outcome]) -> Outcome:
    explanations = [explanation for outcome in outcomes for explanation in outcome.explanations]
    return Outcome(explanations, sum(outcome.model_rows for outcome in outcomes))


def _explain_in_batches(settings: LimeSettings, method: str, model: PaperModel, instances: np.ndarray) -> Outcome:
    return _explain(settings, method, "fast", model.probabilities, model.players, instances)


def _explain(
    settings: LimeSettings, method: str, mode: str, predict: Predict, players: int, instances: np.ndarray
) -> Outcome:
    rows = 0

    def counted(numbers: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        nonlocal rows
        rows += len(coalitions)
        return predict(instances[numbers], coalitions)

    games = FunctionGames(counted, instances.size, players, outputs=2)
    if method == "mp":
        return Outcome(_published_patterns(games, settings.limit), rows)
    weights = []
    for game, instance in zip(games, instances.tolist(), strict=True):
        sample = draw_sample(players, settings.samples, settings.seed + instance)
        if mode == "paper":
            sample = sample.with_repeats()
        values = game(sample.coalitions)[:, _EXPLAINED_CLASS]
        weights.append(fit_values(sample, values, game.varies, _MAX_FEATURES).weights)
    return Outcome(weights, rows)


def _published_patterns(games: Games, limit: int) -> list[list[int]]:
    """The search's first stage alone, which is where the paper stops."""
    full_values = games(np.arange(len(games)), np.ones((len(games), games[0].players), bool))
    searches = start_searches(games, HIGHEST_SCORE(full_values), full_values, limit)
    run_stage(games, HIGHEST_SCORE, searches, PatternSearch.from_everyone)
    return [search.found for search in searches]


def predict_one_by_one(pool: Pool, instances: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    count = min(len(coalitions), pool.size * (_SLICES_PER_WORKER if len(coalitions) > 100 else 1))
    slices = [(instances[0], part) for part in np.array_split(coalitions, count)]
    return np.concatenate(list(pool.map(_call_each, slices)))


def _call_each(model: PaperModel, task: tuple[int, np.ndarray]) -> np.ndarray:
    instance, coalitions = task
    return np.concatenate([model.probabilities(instance, coalition[None]) for coalition in coalitions])
