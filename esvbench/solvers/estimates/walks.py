"""Sampling a mixture along random orders of its players.

A *walk* takes one component and one order, adds the players one at a time, then does the same in reverse
order. The mean of a player's two gains is an unbiased estimate of its Shapley value, and is exact when at
most two players interact at a time. Each walk has its own order, so errors average out over components.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.games.mixtures import draw_components
from esvbench.games.protocol import Mixture
from esvbench.system.memory import require_memory

_STEPS_PER_EVALUATION = 12  # Repeated coalitions are free, but this bounds the bookkeeping for them.
_BYTES_PER_STEP = 64


class Walks(NamedTuple):
    """One row per walk, sorted by component, and one column per player."""

    components: np.ndarray
    positions: np.ndarray
    mean_gains: np.ndarray  # Half the sum of the forward and the backward gain.
    gain_gaps: np.ndarray  # Half their difference.
    starts: np.ndarray  # The value of the empty coalition.
    complete: bool = True  # False if the budget did not cover one whole walk.


def take_walks(game: Mixture, output: int, components: np.ndarray, budget: int, random: np.random.Generator) -> Walks:
    """As many walks through the given components as `budget` distinct evaluations allow."""
    players = game.tokens.shape[1]
    drawn = draw_components(game, int(game.counts.sum()), random)
    cycle = drawn[np.isin(drawn, components)]
    most = max(1, _STEPS_PER_EVALUATION * budget // (2 * players))
    count = min(most, 1 + int(1.1 * budget / (2 * np.count_nonzero(game.tokens[components], axis=1).mean())))
    orders = np.empty((0, players), np.int32)
    while True:
        require_memory(2.0 * _BYTES_PER_STEP * count * players, f"An estimate from {budget:,} model rows")
        fresh = np.tile(np.arange(players, dtype=np.int32), (count - len(orders), 1))
        orders = np.vstack([orders, random.permuted(fresh, axis=1)])
        walked = np.resize(cycle, count)
        keys = _walk_keys(game.tokens[walked[:, None], orders])
        # Codes count up in order of appearance. Key 0, which is free, is in every walk.
        costs = np.maximum.accumulate(pd.factorize(keys.ravel())[0].reshape(count, -1).max(axis=1))
        if costs[-1] >= budget or count == most:
            break
        count = min(most, 1 + int(1.3 * count * budget / max(1, costs[-1])))

    affordable = int(np.searchsorted(costs, budget, side="right"))
    kept = np.argsort(walked[: max(1, affordable)], kind="stable")
    walked, keys, positions = walked[kept], keys[kept], np.argsort(orders[kept], axis=1).astype(np.int32)

    def describe(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        walk, backward, step = np.unravel_index(places, keys.shape)
        return walked[walk], (positions[walk] < step[:, None].astype(np.int32)) ^ (backward == 1)[:, None]

    if affordable:
        values = game.evaluate(keys.ravel(), describe)[:, output].reshape(keys.shape)
    else:
        # One forward walk in long strides, whose gain the players of each stride share equally.
        passed = np.r_[0, np.cumsum(keys[0, 0, 1:] != keys[0, 0, :-1])]
        stops = np.searchsorted(passed, np.linspace(0, passed[-1], min(budget, passed[-1]) + 1).round())
        known = game.evaluate(keys[0, 0, stops], lambda places: describe(stops[places]))[:, output]
        line = np.interp(passed, passed[stops], known)
        values = np.array([[line, -line]])
    gains = np.take_along_axis(np.diff(values, axis=2), positions[:, None], axis=2)
    forward, backward = gains[:, 0], -gains[:, 1]
    return Walks(walked, positions, (forward + backward) / 2, (forward - backward) / 2, values[:, 0, 0], affordable > 0)


def _walk_keys(ordered_tokens: np.ndarray) -> np.ndarray:
    """[walk, 0, t] is the key with the first t players present, and [walk, 1, t] with them absent."""
    keys = np.zeros((len(ordered_tokens), 2, ordered_tokens.shape[1] + 1), np.uint64)
    np.cumsum(ordered_tokens, axis=1, out=keys[:, 1, 1:])
    keys[:, 0] = keys[:, 1, -1:] - keys[:, 1]
    return keys
