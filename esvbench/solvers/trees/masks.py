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
    seen: np.ndarray  # By mask; all 0 between uses.

    @classmethod
    def empty(cls, size: int, slots: int) -> "Background":
        seen = np.zeros(1 << min(slots, MOST_MERGED_SLOTS), np.int32)
        return cls(np.empty(size, np.uint64), np.empty(size), seen)


@inline
def size_of(mask: np.uint64) -> int:
    return popcount(np.int64(mask))


@kernel
def find_distinct(masks: np.ndarray, slots: int, room: Background) -> int:
    """Writes them and their counts, and returns how many there are."""
    distinct, counts, seen = room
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
def empty_index(masks: int, slots: int) -> np.ndarray:
    """[nibble, bits, word] will have a bit for each mask that shares one of those bits in that nibble."""
    return np.empty((slots // 4 + 1, 16, masks // 64 + 1), np.uint64)


@kernel
def index_masks(masks: np.ndarray, slots: int, clashing: np.ndarray) -> None:
    """Places past the last mask clash with everything."""
    words, nibbles = np.uint64((masks.size + 63) // 64), np.uint64((slots + 3) // 4)
    for nibble in range(nibbles):
        by_bits = clashing[nibble]
        for word in range(words):
            first = second = third = fourth = np.uint64(0)
            start = np.uint64(64) * word
            for lane in range(min(np.uint64(64), np.uint64(masks.size) - start)):
                own, one = np.uint64(masks[start + lane]) >> np.uint64(4) * nibble, np.uint64(1)
                first |= (own & one) << lane
                second |= (own >> one & one) << lane
                third |= (own >> np.uint64(2) & one) << lane
                fourth |= (own >> np.uint64(3) & one) << lane
            by_bits[0, word] = 0
            by_bits[1, word], by_bits[2, word], by_bits[4, word], by_bits[8, word] = first, second, third, fourth
        for bits in range(3, 16):
            rest, lowest = np.uint64(bits & (bits - 1)), np.uint64(bits & -bits)
            for word in range(words):
                by_bits[bits, word] = by_bits[rest, word] | by_bits[lowest, word]
    for bits in range(16 if masks.size & 63 else 0):
        clashing[0, bits, masks.size // 64] |= ~np.uint64(0) << np.uint64(masks.size & 63)


@kernel
def partners_in_word(own: np.uint64, slots: int, clashing: np.ndarray, word: int) -> np.uint64:
    """A bit for each of 64 indexed masks that is disjoint from `own`."""
    clashes = np.uint64(0)
    for nibble in range(np.uint64((slots + 3) // 4)):
        clashes |= clashing[nibble, own >> np.uint64(4) * nibble & np.uint64(15), np.uint64(word)]
    return ~clashes
