"""The paper's Algorithm 1: the defining sum for each group in turn, 3^n terms in all."""

from collections.abc import Callable
from functools import cache
from math import factorial
from typing import Any

import numpy as np

from esvbench.games.network import Network, coalition_value
from esvbench.games.tables import player_count
from esvbench.system.jit import kernel
from esvbench.system.memory import empty_table
from esvbench.system.simd import LANES, popcount

_GROUPS_PER_CALL = 128  # Short calls let Ctrl-C through.


def naive_on_table(table: np.ndarray) -> np.ndarray:
    """Extended Shapley values, looking v up."""
    return _all_groups(_sum_from_table, table, player_count(table))


def naive_on_network(network: Network) -> np.ndarray:
    """Extended Shapley values, calling v afresh on both sides of every term, as the paper costs it."""
    return _all_groups(_sum_from_network, network.packed(), len(network.weights))


def _all_groups(summation: Callable[..., None], game: Any, players: int) -> np.ndarray:
    values = empty_table(1 << players)
    for start in range(0, values.size, _GROUPS_PER_CALL):
        summation(game, _weights(players), values, start, min(start + _GROUPS_PER_CALL, values.size))
    return values


@cache
def _weights(n: int) -> np.ndarray:
    """[d, s] = s! d! (n - s - d)! / n!"""
    weights = np.zeros((n + 1, n + 1))
    for d in range(n + 1):
        for s in range(n - d + 1):
            weights[d, s] = factorial(s) * factorial(d) * factorial(n - s - d) / factorial(n)
    return weights


@kernel
def _sum_from_table(table: np.ndarray, weights: np.ndarray, values: np.ndarray, start: int, stop: int) -> None:
    for group in range(start, stop):
        by_size = weights[popcount(group)]
        others = subset = values.size - 1 - group
        total = 0.0
        for _ in range(1 << popcount(others)):
            marginal = table[np.uint64(subset | group)] - table[np.uint64(subset)]
            total += by_size[np.uint64(popcount(subset))] * marginal
            subset = (subset - 1) & others
        values[group] = total


@kernel
def _sum_from_network(layers: np.ndarray, weights: np.ndarray, values: np.ndarray, start: int, stop: int) -> None:
    lanes = np.empty(LANES)
    for group in range(start, stop):
        others = subset = values.size - 1 - group
        total = 0.0
        for _ in range(1 << popcount(others)):
            marginal = coalition_value(layers, subset | group, lanes) - coalition_value(layers, subset, lanes)
            total += weights[popcount(group), popcount(subset)] * marginal
            subset = (subset - 1) & others
        values[group] = total
