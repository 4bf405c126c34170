"""Sampling a mixture along random orders of its players.

A *walk* takes one component and one order, adds the players one at a time, then does the same in reverse
order. The mean of a player's two gains is an unbiased estimate of its Shapley value, and is exact when at
most two players interact at a time. Each walk has its own order, so errors average out over components.
"""

from typing import NamedTuple

import numpy as np

from esvbench.games.mixture import Mixture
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


class _Routes(NamedTuple):
    components: np.ndarray
    orders: np.ndarray


def take_walks(game: Mixture, components: np.ndarray, budget: int, random: np.random.Generator) -> list[Walks]:
    """For each output, as many walks through the given components as `budget` distinct evaluations allow."""
    routes, affordable = _draw_routes(game, components, budget, random)
    kept = np.argsort(routes.components[: max(1, affordable)], kind="stable")
    walked, orders = routes.components[kept], routes.orders[kept]
    values = game.walk(walked, orders) if affordable else _stride(game, walked[0], orders[0], budget)
    positions = np.argsort(orders, axis=1).astype(np.int32)
    walks = []
    for own in np.moveaxis(values, 3, 0):
        gains = np.take_along_axis(np.diff(own, axis=2), positions[:, None], axis=2)
        forward, backward = gains[:, 0], -gains[:, 1]
        mean_gains, gain_gaps = (forward + backward) / 2, (forward - backward) / 2
        walks.append(Walks(walked, positions, mean_gains, gain_gaps, own[:, 0, 0], complete=affordable > 0))
    return walks


def _draw_routes(
    game: Mixture, components: np.ndarray, budget: int, random: np.random.Generator
) -> tuple[_Routes, int]:
    """More than enough, and how many of them the budget covers."""
    players = game.players
    drawn = game.draw_components(int(game.counts.sum()), random)
    cycle = drawn[np.isin(drawn, components)]
    most = max(1, _STEPS_PER_EVALUATION * budget // (2 * players))
    count = min(most, 1 + int(1.1 * budget / (2 * game.varies_in[components].sum(axis=1).mean())))
    orders = np.empty((0, players), np.int32)
    while True:
        require_memory(2.0 * _BYTES_PER_STEP * count * players, f"An estimate from {budget:,} model rows")
        fresh = np.tile(np.arange(players, dtype=np.int32), (count - len(orders), 1))
        orders = np.vstack([orders, random.permuted(fresh, axis=1)])
        routes = _Routes(np.resize(cycle, count), orders)
        costs = game.walk_costs(*routes)
        if costs[-1] >= budget or count == most:
            return routes, int(np.searchsorted(costs, budget, side="right"))
        count = min(most, 1 + int(1.3 * count * budget / max(1, costs[-1])))


def _stride(game: Mixture, component: int, order: np.ndarray, budget: int) -> np.ndarray:
    """In the form of `Mixture.walk`: one forward walk in long strides, whose players share each gain equally."""
    passed = np.r_[0, np.cumsum(game.varies_in[component, order])]
    stops = np.searchsorted(passed, np.linspace(0, passed[-1], min(budget, passed[-1]) + 1).round())
    known = game.mean_over(np.full((stops.size, 1), component), np.argsort(order) < stops[:, None])
    line = np.column_stack([np.interp(passed, passed[stops], own) for own in known.T])
    return np.array([[line, -line]])
