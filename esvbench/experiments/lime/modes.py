"""The two ways to spread Linear-LIME and MP-LIME over workers.

`paper` makes one model call per sample, and spreads one instance's calls. `fast` evaluates each distinct
mask once, in batches, and spreads the instances. Both return each instance's explanation and model rows.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from esvbench.experiments.adult import PaperModel
from esvbench.experiments.settings import LimeSettings
from esvbench.games.tables import masks_to_coalitions
from esvbench.solvers import lime as linear
from esvbench.solvers import patterns
from esvbench.system.workers import Pool

_MAX_FEATURES = 10
_INSTANCES_PER_TASK = {"linear": 8, "mp": 64}
_SLICES_PER_WORKER = 4  # Evens out workers of unequal speed.

Ask = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Instances and coalitions to class probabilities.
Outcome = tuple[list[Any], int]


def explain_instances(
    pool: Pool, model: PaperModel, settings: LimeSettings, method: str, mode: str, instances: np.ndarray
) -> Outcome:
    if mode == "paper":
        outcomes = [
            _explain(settings, method, partial(_ask_one_by_one, pool), True, model, one) for one in instances[:, None]
        ]
    else:
        rounds = -(-instances.size // (_INSTANCES_PER_TASK[method] * pool.size))
        tasks = np.array_split(instances, min(instances.size, rounds * pool.size))
        outcomes = list(pool.map(partial(_explain, settings, method, None, False), tasks))
    return [one for explanations, _ in outcomes for one in explanations], sum(rows for _, rows in outcomes)


def _explain(
    settings: LimeSettings,
    method: str,
    ask: Ask | None,
    every_sample: bool,
    model: PaperModel,
    instances: np.ndarray,
) -> Outcome:
    rows = 0

    def counted(asked: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        nonlocal rows
        rows += len(coalitions)
        return (ask or model.probabilities)(asked, coalitions)

    if method == "mp":
        return _minimal_patterns(counted, model.players, instances, settings.limit), rows
    return [_linear_weights(counted, model.players, int(one), settings, every_sample) for one in instances], rows


def _linear_weights(ask: Ask, players: int, instance: int, settings: LimeSettings, every_sample: bool) -> np.ndarray:
    sample = linear.draw_sample(players, settings.samples, settings.seed + instance)
    copies = sample.counts if every_sample else np.ones_like(sample.counts)
    coalitions = np.repeat(sample.coalitions, copies, axis=0)
    values = ask(np.full(len(coalitions), instance), coalitions)[np.cumsum(copies) - 1, 1]
    return linear.fit(linear.sample_moments(sample, values), np.arange(players), _MAX_FEATURES).weights


def _minimal_patterns(ask: Ask, players: int, instances: np.ndarray, limit: int) -> list[list[int]]:
    classes = ask(instances, np.ones((instances.size, players), bool)).argmax(axis=1)

    def score(numbers: list[int], masks: list[int]) -> np.ndarray:
        searches = np.array(numbers)
        probabilities = ask(instances[searches], masks_to_coalitions(masks, players))
        own = probabilities[np.arange(len(masks)), classes[searches]]
        return patterns.class_scores(own, probabilities.argmax(axis=1) == classes[searches])

    found: list[list[int]] = [[] for _ in instances]
    patterns.run_searches([patterns.search((1 << players) - 1, limit, own) for own in found], score)
    return found


def _ask_one_by_one(pool: Pool, instances: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    count = min(len(coalitions), pool.size * (_SLICES_PER_WORKER if len(coalitions) > 100 else 1))
    slices = [(instances[0], part) for part in np.array_split(coalitions, count)]
    return np.concatenate(list(pool.map(_call_each, slices)))


def _call_each(model: PaperModel, task: tuple[int, np.ndarray]) -> np.ndarray:
    instance, coalitions = task
    return np.concatenate([model.probabilities(instance, coalition[None]) for coalition in coalitions])
