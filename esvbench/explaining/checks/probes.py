"""The few rows on which a model is checked."""

from functools import lru_cache

import numpy as np

from esvbench.data.base import Mixes

MOST_PROBES = 8


def probe_mixes(rows: np.ndarray, background_rows: np.ndarray, players: int, most: int) -> Mixes:
    """The first of those explained rows, then the background rows, then different mixes of both kinds."""
    indices, present = _patterns(players, background_rows.size, most)
    return Mixes(rows[np.arange(indices.size) % rows.size], np.append(background_rows, 0)[indices], present)


@lru_cache(maxsize=4)
def _patterns(players: int, background_rows: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's index among the background rows, and its present players."""
    indices = np.r_[0, np.arange(most - 1) % max(1, background_rows)]
    present = np.random.default_rng(0).random((most, players)) < 0.5
    present[0], present[1 : 1 + background_rows] = True, False
    firsts: dict[tuple[int, bytes], int] = {}
    for probe in range(most):
        firsts.setdefault((0 if present[probe].all() else indices[probe], present[probe].tobytes()), probe)
    kept = list(firsts.values())
    return indices[kept], present[kept]
