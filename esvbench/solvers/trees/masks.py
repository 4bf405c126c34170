"""The masks of rows at a leaf, and which of them reach it together.

A background row that fails the slots A and an explained row that fails B reach a leaf together only if A and B are
disjoint. They are then *partners*.
"""

from math import factorial
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS
from esvbench.system.jit import inline, kernel
from esvbench.system.simd import popcount

# [a, b]: the chance that a given players come before another, and b given players after it.
WEIGHTS = np.array(
    [[factorial(a) * factorial(b) / factorial(a + b + 1) for b in range(MOST_SLOTS + 1)] for a in range(MOST_SLOTS + 1)]
)
MOST_MERGED_SLOTS = 16  # Equal masks are found through a table of all masks.


class Background(NamedTuple):
    """Room for the background's distinct masks at one leaf."""

    masks: np.ndarray
    counts: np.ndarray
    clashing: np.ndarray  # [nibble, bits, word] has a bit for each mask that shares one of those bits in that nibble.
    seen: np.ndarray  # By mask; all 0 between uses.

    @classmethod
    def empty(cls, size: int, slots: int) -> "Background":
        clashing = np.empty((slots // 4 + 1, 16, size // 64 + 1), np.uint64)
        seen = np.zeros(1 << min(slots, MOST_MERGED_SLOTS), np.int32)
        return cls(np.empty(size, np.uint64), np.empty(size), clashing, seen)


@inline
def size_of(mask: np.uint64) -> int:
    return popcount(np.int64(mask))


@kernel
def find_distinct(masks: np.ndarray, slots: int, room: Background) -> int:
    """Writes them and their counts, and returns how many there are."""
    distinct, counts, _, seen = room
    if slots > MOST_MERGED_SLOTS:
        for place, mask in enumerate(masks):
            distinct[place], counts[place] = mask, 1
        return masks.size
    found = 0
    for mask in masks:
        if seen[mask]:
            counts[seen[mask] - 1] += 1
        else:
            distinct[found], counts[found], found = mask, 1, found + 1
            seen[mask] = found
    for place in range(found):
        seen[distinct[place]] = 0
    return found


@kernel
def index_distinct(count: int, slots: int, room: Background) -> None:
    """Places past the last mask clash with everything."""
    distinct, _, clashing, _ = room
    words, nibbles = (count + 63) // 64, (slots + 3) // 4
    clashing[:nibbles, :, :words] = 0
    for place in range(count):
        for slot in range(slots):
            bit = distinct[place] >> np.uint64(slot) & np.uint64(1)
            clashing[slot >> 2, 1 << (slot & 3), place >> 6] |= bit << np.uint64(place & 63)
    for nibble in range(nibbles):
        for bits in range(3, 16):
            for word in range(words):
                rest, lowest = clashing[nibble, bits & (bits - 1), word], clashing[nibble, bits & -bits, word]
                clashing[nibble, bits, word] = rest | lowest
    for bits in range(16 if count & 63 else 0):
        clashing[0, bits, words - 1] |= ~np.uint64(0) << np.uint64(count & 63)


@kernel
def partners_in_word(own: np.uint64, slots: int, clashing: np.ndarray, word: int) -> np.uint64:
    """A bit for each of 64 indexed masks that is disjoint from `own`."""
    clashes = np.uint64(0)
    for nibble in range(np.uint64((slots + 3) // 4)):
        clashes |= clashing[nibble, own >> np.uint64(4) * nibble & np.uint64(15), np.uint64(word)]
    return ~clashes
