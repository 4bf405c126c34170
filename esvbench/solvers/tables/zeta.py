"""The paper's Algorithms 2 to 4: two zeta transforms that keep one layer per distance."""

from math import factorial

import numpy as np

from esvbench.games.tables import player_count
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory


def zeta_bytes(players: int) -> int:
    return 8 * (players + 5) << players


def zeta(table: np.ndarray) -> np.ndarray:
    """Extended Shapley values as d! * (alpha(D) - beta(P - D))."""
    players = player_count(table)
    require_memory(zeta_bytes(players), f"zeta on {players} players")
    factorials = np.array([float(factorial(k)) for k in range(players + 1)])
    sizes = np.bitwise_count(np.arange(table.size))
    weights = (factorials[::-1] / factorials[-1])[sizes]
    layers = np.empty((players + 1, table.size))
    # Reversing a table complements its indices, which turns beta's subset sum into alpha's superset sum.
    # Removing v(empty) changes no value, and keeps a large offset from swamping the difference.
    values = _superset_sums((table - table[0]) * weights, layers)
    values -= _superset_sums((table[::-1] - table[0]) * weights, layers)
    values *= factorials[sizes]
    return values


def _superset_sums(terms: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """For each S, the sum of |T - S|! * terms[T] over supersets T."""
    layers[0], layers[1:] = terms, 0
    for player in range(len(layers) - 1):
        add_player(layers, player)
    return layers.sum(axis=0, out=terms)


def add_player(layers: np.ndarray, player: int) -> None:
    """One stage of the transform, after those of all lower players."""
    for distance in range(1, player + 2):  # Further layers are still empty.
        _add_supersets(layers[distance], layers[distance - 1], distance, 1 << player)


@kernel
def _add_supersets(layer: np.ndarray, nearer: np.ndarray, distance: int, bit: int) -> None:
    for start in range(0, layer.size, 2 * bit):
        for offset in range(bit):
            layer[np.uint64(start + offset)] += distance * nearer[np.uint64(start + bit + offset)]
