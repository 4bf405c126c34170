"""Every minimal pattern, from the whole table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esvbench.games.base import Game
from esvbench.games.sums import spread
from esvbench.system.jit import kernel

Rule = Callable[[np.ndarray], np.ndarray]  # From coalitions x class scores to each coalition's class.

_DECISIONS_AT_ONCE = 1 << 16


class AllPatterns(NamedTuple):
    masks: list[int]  # Smallest first.
    scores: np.ndarray
    strict: np.ndarray  # Whether no subset at all keeps the class.


def all_patterns(game: Game, rule: Rule, kept_class: int) -> AllPatterns:
    """Finds them in O(n 2^n), for the n players that are not null."""
    parts = [tables.merged() for tables in game.tabulate()]
    players = np.unique(np.concatenate([part.players for part in parts]))
    tables = [spread(part, players) for part in parts]
    keeps = np.empty(1 << players.size, bool)
    for start in range(0, keeps.size, _DECISIONS_AT_ONCE):
        block = slice(start, start + _DECISIONS_AT_ONCE)
        keeps[block] = rule(np.array([table[block] for table in tables]).T) == kept_class
    keeps[-1] = True  # The full coalition keeps its class, however the model broke a tie.

    smaller_keeps, subset_keeps = np.zeros_like(keeps), np.zeros_like(keeps)
    for bit in range(players.size):
        _look_below(keeps, smaller_keeps, subset_keeps, 1 << bit)
    found = np.flatnonzero(keeps & ~smaller_keeps)
    found = found[np.argsort(np.bitwise_count(found), kind="stable")]
    masks = np.zeros(found.size, np.int64 if game.players < 63 else object)
    for bit, player in enumerate(players.tolist()):
        masks += (found >> bit & 1).astype(masks.dtype) << player
    return AllPatterns(masks.tolist(), tables[kept_class][found], ~subset_keeps[found])


@kernel
def _look_below(keeps: np.ndarray, smaller_keeps: np.ndarray, subset_keeps: np.ndarray, bit: int) -> None:
    """Marks the sets with that player for which the set without it, or any subset of that, keeps the class."""
    for start in range(0, keeps.size, 2 * bit):
        for offset in range(bit):
            without, including = np.uint64(start + offset), np.uint64(start + bit + offset)
            smaller_keeps[including] |= keeps[without]
            subset_keeps[including] |= keeps[without] | subset_keeps[without]
