"""The two scales of a group's value: ESV(D) = G(D) * (n - d + 1) / C(n, d)."""

from functools import cache
from math import comb

import numpy as np

from esvbench.games.tables import player_count
from esvbench.system.jit import kernel
from esvbench.system.simd import popcount
from esvbench.system.threads import over_blocks


def extended_scale(players: int, size: int) -> float:
    """The chance that a group's members stand together in a random order."""
    return (players - size + 1) / comb(players, size)


@cache
def extended_scales(players: int) -> np.ndarray:
    return np.array([extended_scale(players, size) for size in range(players + 1)])


def to_extended_scale(values: np.ndarray, threads: int = 1) -> np.ndarray:
    """Turn group values into extended Shapley values, in place."""
    return multiply_by_size(values, extended_scales(player_count(values)), threads)


def to_group_scale(values: np.ndarray, threads: int = 1) -> np.ndarray:
    """Turn extended Shapley values into group values, in place."""
    return multiply_by_size(values, 1 / extended_scales(player_count(values)), threads)


def multiply_by_size(values: np.ndarray, factors: np.ndarray, threads: int) -> np.ndarray:
    over_blocks(_multiply_by_size, values.size, threads, values, factors)
    return values


@kernel
def _multiply_by_size(values: np.ndarray, factors: np.ndarray, start: int, stop: int) -> None:
    for group in range(start, stop):
        values[np.uint64(group)] *= factors[np.uint64(popcount(group))]
