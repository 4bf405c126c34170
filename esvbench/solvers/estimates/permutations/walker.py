"""Sampling a mixture along random orders of its players.

A *walk* takes one component and one order, adds the players one at a time, then does the same in reverse
order. The mean of a player's two gains is an unbiased estimate of its Shapley value, and is exact when at
most two players interact at a time. Each walk has its own order, so errors average out over components.
"""

from typing import NamedTuple

import numpy as np

from esvbench.games.mixture import Mixture, positions_in
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory

_STEPS_PER_EVALUATION = 12  # Repeated coalitions are free, but this bounds the bookkeeping for them.
_BYTES_PER_STEP = 64


class Walks(NamedTuple):
    """One row per walk, and one column per player."""

    components: np.ndarray
    positions: np.ndarray
    mean_gains: np.ndarray  # Half the sum of the forward and the backward gain.
    gain_gaps: np.ndarray  # Half their difference.
    starts: np.ndarray  # The value of the empty coalition.


class _Routes(NamedTuple):
    components: np.ndarray
    orders: np.ndarray


class Walker:
    """Takes walks through some of a mixture's components in turn, each as often as its weight says.

    Attributes:
        walks: So far, for each output.
        rows: The evaluations that they took.
        is_complete: False if the budget did not cover one whole walk.
    """

    def __init__(self, game: Mixture, components: np.ndarray, random: np.random.Generator) -> None:
        self._game, self._random = game, random
        drawn = game.draw_components(int(game.counts.sum()), random)
        self._cycle = drawn if components.size == game.counts.size else drawn[np.isin(drawn, components)]
        self._rows_per_walk = 2 * game.varying_counts[components].mean()
        self.walks: list[Walks] = []
        self.rows, self.is_complete = 0, True

    def take(self, budget: int) -> bool:
        """As many more walks as that many distinct evaluations allow. Returns whether there are any."""
        routes, costs = self._draw_routes(budget)
        if count := int(np.searchsorted(costs, budget, side="right")):
            components, orders = routes.components[:count], routes.orders[:count]
            values = self._game.along_permutations(components, orders)
            # Walks that only repeat coalitions must count for something too, or the rounds would never end.
            self.rows += max(int(costs[count - 1]), 2 * orders.size // _STEPS_PER_EVALUATION)
        elif self.walks:
            return False
        else:
            components, orders = routes.components[:1], routes.orders[:1]
            values = _stride(self._game, components[0], orders[0], budget)
            self.rows, self.is_complete = budget, False
        positions = positions_in(orders)
        fresh = []
        for own in values:
            mean_gains, gain_gaps = _gains(own, orders)
            fresh.append(Walks(components, positions, mean_gains, gain_gaps, starts=own[:, 0, 0].copy()))
        self.walks = list(map(_joined, self.walks, fresh)) or fresh
        return True

    def _draw_routes(self, budget: int) -> tuple[_Routes, np.ndarray]:
        """More than enough, and what the first 1, 2, ... of them cost."""
        players, taken = self._game.players, len(self.walks[0].components) if self.walks else 0
        most = max(1, _STEPS_PER_EVALUATION * budget // (2 * players))
        count = min(most, 1 + int(1.1 * budget / self._rows_per_walk))
        orders = np.empty((0, players), np.int32)
        while True:
            require_memory(2.0 * _BYTES_PER_STEP * count * players, f"An estimate from {budget:,} model rows")
            orders = np.vstack([orders, _shuffled(self._random.random((count - len(orders), players)))])
            routes = _Routes(self._cycle[(taken + np.arange(count)) % self._cycle.size], orders)
            costs = self._game.permutation_costs(*routes)
            if costs[-1] >= budget or count == most:
                return routes, costs
            count = min(most, 1 + int(1.3 * count * budget / max(1, costs[-1])))


def rows_per_walk(game: Mixture) -> np.ndarray:
    """For each component, the budget that is sure to cover one walk."""
    return np.maximum(2 * game.varying_counts, -(-2 * game.players // _STEPS_PER_EVALUATION))


def _joined(first: Walks, second: Walks) -> Walks:
    return Walks(*map(np.concatenate, zip(first, second, strict=True)))


@kernel
def _shuffled(uniforms: np.ndarray) -> np.ndarray:
    """A random order for each row, by Fisher and Yates. NumPy's takes several times as long."""
    orders = np.empty(uniforms.shape, np.int32)
    for walk in range(len(orders)):
        for player in range(uniforms.shape[1]):
            place = np.uint64(uniforms[walk, player] * (player + 1))
            orders[walk, player] = orders[walk, place]
            orders[walk, place] = player
    return orders


@kernel
def _gains(values: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fields `mean_gains` and `gain_gaps`, from one output of `Mixture.along_permutations`."""
    means, gaps = np.empty(orders.shape), np.empty(orders.shape)
    for walk in range(len(orders)):
        for step in range(orders.shape[1]):
            forward = values[walk, 0, step + 1] - values[walk, 0, step]
            backward = values[walk, 1, step] - values[walk, 1, step + 1]
            player = np.uint64(orders[walk, step])
            means[walk, player], gaps[walk, player] = (forward + backward) / 2, (forward - backward) / 2
    return means, gaps


def _stride(game: Mixture, component: int, order: np.ndarray, budget: int) -> np.ndarray:
    """One forward permutation in long strides, whose players share each marginal contribution equally."""
    passed = np.r_[0, np.cumsum(game.varies_in[component, order])]
    stops = np.searchsorted(passed, np.linspace(0, passed[-1], min(budget, passed[-1]) + 1).round())
    known = game.mean_over(np.full((stops.size, 1), component), np.argsort(order) < stops[:, None])
    lines = [np.interp(passed, passed[stops], own) for own in known.T]
    return np.array([[[line, -line]] for line in lines])
