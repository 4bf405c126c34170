"""Numbering the sets of some players, in kernels."""

from functools import lru_cache
from math import comb

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, Paths
from esvbench.system.jit import subroutine


@lru_cache(maxsize=32)
def binomials(players: int, order: int) -> np.ndarray:
    """Entry [k, n] is C(n, k). A set with the members a < b < c has the index C(a, 1) + C(b, 2) + C(c, 3)."""
    return np.array([[comb(n, k) for n in range(max(players, MOST_SLOTS) + 1)] for k in range(order + 1)], np.int64)


def ranks_in(pool: np.ndarray, paths: Paths) -> np.ndarray:
    """Returns each player's rank in the pool, or -1."""
    ranks = np.full(max(pool.max(initial=0), paths.steps["player"].max(initial=0)) + 1, -1)
    ranks[pool] = np.arange(pool.size)
    return ranks


@subroutine
def next_subset(chosen: np.ndarray, size: int) -> bool:
    """Advances ascending numbers below `size` to the set with the next index. Returns False after the last."""
    for member in range(chosen.size):
        if chosen[member] + 1 < (chosen[member + 1] if member + 1 < chosen.size else size):
            chosen[member] += 1
            for lower in range(member):
                chosen[lower] = lower
            return True
    return False
