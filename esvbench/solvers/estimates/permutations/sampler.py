"""Sampling a mixture along antithetic permutations of its players.

A permutation takes one component and one order, adds the players one at a time, and then does the same in reverse
order. The mean of a player's two marginal contributions is an unbiased estimate of its Shapley value, and is exact
when at most two players interact at a time. Each permutation has a new order, so errors average out over components.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from esvbench.games.mixture import Mixture, positions_in
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory

_STEPS_PER_EVALUATION = 12  # Repeated coalitions are free, but this bounds the bookkeeping for them.
_BYTES_PER_STEP = 64


class PermutationSample(NamedTuple):
    """The permutations taken for one output. Each is a row of these arrays, and each player is a column."""

    components: np.ndarray
    positions: np.ndarray
    marginals: np.ndarray  # The mean of the forward and the backward marginal contribution.
    asymmetries: np.ndarray  # Half their difference, which comes from interactions.
    empty_values: np.ndarray

    def joined(self, later: PermutationSample) -> PermutationSample:
        return PermutationSample._make(map(np.concatenate, zip(self, later, strict=True)))


class _Proposal(NamedTuple):
    """Permutations that are drawn, but not yet evaluated."""

    components: np.ndarray
    orders: np.ndarray
    costs: np.ndarray  # The evaluations that the first 1, 2, ... of them take together.


class PermutationSampler:
    """Takes permutations in some of a mixture's components in turn, each as often as its weight says.

    Attributes:
        samples: The permutations so far, for each output.
        rows: The evaluations that they took.
        is_complete: False if the budget did not cover one whole permutation.
    """

    def __init__(self, game: Mixture, components: np.ndarray, random: np.random.Generator) -> None:
        self._game, self._random = game, random
        drawn = game.draw_components(int(game.counts.sum()), random)
        self._cycle = drawn if components.size == game.counts.size else drawn[np.isin(drawn, components)]
        self._usual_cost = 2 * game.varying_counts[components].mean()
        self.samples: list[PermutationSample] = []
        self.rows = 0
        self.is_complete = True

    def take(self, budget: int) -> bool:
        """Takes as many more permutations as that many distinct evaluations allow. Returns False if that is none."""
        proposal = self._propose(budget)
        if count := int(np.searchsorted(proposal.costs, budget, side="right")):
            components, orders = proposal.components[:count], proposal.orders[:count]
            values = self._game.along_permutations(components, orders)
            # Permutations that only repeat coalitions must count for something too, or the rounds would never end.
            self.rows += max(int(proposal.costs[count - 1]), 2 * orders.size // _STEPS_PER_EVALUATION)
        elif self.samples:
            return False
        else:
            components, orders = proposal.components[:1], proposal.orders[:1]
            values = _in_strides(self._game, components[0], orders[0], budget)
            self.rows = budget
            self.is_complete = False
        positions = positions_in(orders)
        new = []
        for of_output in values:
            marginals, asymmetries = marginal_contributions(np.ascontiguousarray(of_output), orders)
            new.append(
                PermutationSample(components, positions, marginals, asymmetries, empty_values=of_output[:, 0, 0].copy())
            )
        self.samples = list(map(PermutationSample.joined, self.samples, new, strict=False)) if self.samples else new
        return True

    def _propose(self, budget: int) -> _Proposal:
        """Draws more permutations than the budget covers."""
        players = self._game.players
        taken = len(self.samples[0].components) if self.samples else 0
        most = max(1, _STEPS_PER_EVALUATION * budget // (2 * players))
        count = min(most, 1 + int(1.1 * budget / self._usual_cost))
        orders = np.empty((0, players), np.int32)
        while True:
            require_memory(2.0 * _BYTES_PER_STEP * count * players, f"An estimate from {budget:,} model rows")
            orders = np.vstack([orders, shuffled(self._random.random((count - len(orders), players)))])
            components = self._cycle[(taken + np.arange(count)) % self._cycle.size]
            costs = self._game.permutation_costs(components, orders)
            if costs[-1] >= budget or count == most:
                return _Proposal(components, orders, costs)
            count = min(most, 1 + int(1.3 * count * budget / max(1, costs[-1])))


def rows_per_permutation(game: Mixture) -> np.ndarray:
    """Returns, for each component, a budget that is sure to cover one permutation."""
    return np.maximum(2 * game.varying_counts, ceil(2 * game.players / _STEPS_PER_EVALUATION))


@kernel
def shuffled(uniforms: np.ndarray) -> np.ndarray:
    """Returns a random order for each row, by Fisher and Yates. NumPy's shuffle takes several times as long."""
    orders = np.empty(uniforms.shape, np.int32)
    for permutation in range(len(orders)):
        for player in range(uniforms.shape[1]):
            other = np.uint64(uniforms[permutation, player] * (player + 1))
            orders[permutation, player] = orders[permutation, other]
            orders[permutation, other] = player
    return orders


@kernel
def marginal_contributions(values: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the fields `marginals` and `asymmetries`, from one output of `Mixture.along_permutations`."""
    marginals, asymmetries = np.empty(orders.shape), np.empty(orders.shape)
    for permutation in range(len(orders)):
        for step in range(orders.shape[1]):
            forward = values[permutation, 0, step + 1] - values[permutation, 0, step]
            backward = values[permutation, 1, step] - values[permutation, 1, step + 1]
            player = np.uint64(orders[permutation, step])
            marginals[permutation, player] = (forward + backward) / 2
            asymmetries[permutation, player] = (forward - backward) / 2
    return marginals, asymmetries


def _in_strides(game: Mixture, component: int, order: np.ndarray, budget: int) -> np.ndarray:
    """Takes one forward permutation in long strides, whose players share each marginal contribution equally."""
    passed = np.r_[0, np.cumsum(game.varies_in[component, order])]  # The varying players before each step.
    stops = np.searchsorted(passed, np.linspace(0, passed[-1], min(budget, passed[-1]) + 1).round())
    known = game.mean_over(np.full((stops.size, 1), component), np.argsort(order) < stops[:, None])
    lines = [np.interp(passed, passed[stops], of_output) for of_output in known.T]
    return np.array([[[line, -line]] for line in lines])  # The backward direction repeats the same contributions.
