"""The masks of rows at a leaf, and which of them reach it together.

A background row that fails the slots A and an explained row that fails B reach a leaf together only if A and B are
disjoint. They are then *partners*.
"""

from math import factorial
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS
from esvbench.system.jit import inline, subroutine
from esvbench.system.simd import popcount

# [a, b]: the chance that a given players come before another, and b given players after it.
WEIGHTS = np.array(
    [[factorial(a) * factorial(b) / factorial(a + b + 1) for b in range(MOST_SLOTS + 1)] for a in range(MOST_SLOTS + 1)]
)
MOST_MERGED_SLOTS = 16  # Equal masks are found through a table of all masks.


class DistinctMasks(NamedTuple):
    """Scratch space for the background's distinct masks at one leaf."""

    masks: np.ndarray
    counts: np.ndarray
    seen: np.ndarray  # By mask; all 0 between uses.

    @classmethod
    def empty(cls, size: int, slots: int) -> DistinctMasks:
        seen = np.zeros(1 << min(slots, MOST_MERGED_SLOTS), np.int32)
        return cls(np.empty(size, np.uint64), np.empty(size), seen)


@inline
def size_of(mask: np.uint64) -> int:
    return popcount(np.int64(mask))


@inline
def value_in_cube(weights: np.ndarray, present: int, absent: int, of_present: int, of_absent: int) -> float:
    """Returns the value, in a cube worth 1, of a group with that many of its present and its absent players."""
    sign = int(of_present > 0) - int(of_absent > 0)
    return sign * weights[present - max(of_present, 0), absent - max(of_absent, 0)]


@subroutine
def count_distinct(masks: np.ndarray, slots: int, into: DistinctMasks) -> int:
    """Writes the distinct masks and their counts, and returns how many there are."""
    distinct, counts, seen = into
    if slots > MOST_MERGED_SLOTS:
        for row in range(masks.size):
            distinct[row], counts[row] = masks[row], 1
        return masks.size
    found = 0
    for row in range(masks.size):
        mask = masks[row]
        if seen[mask]:
            counts[seen[mask] - 1] += 1
        else:
            distinct[found], counts[found] = mask, 1
            found += 1
            seen[mask] = found
    for index in range(found):
        seen[distinct[index]] = 0
    return found


def empty_index(masks: int, slots: int) -> np.ndarray:
    """Entry [nibble, bits, word] will have a bit for each mask that shares one of those bits in that nibble."""
    return np.empty((slots // 4 + 1, 16, masks // 64 + 1), np.uint64)


@subroutine
def index_masks(masks: np.ndarray, slots: int, clashing: np.ndarray) -> None:
    """Fills an `empty_index`. The bits past the last mask clash with everything."""
    one = np.uint64(1)
    words, nibbles = np.uint64((masks.size + 63) // 64), np.uint64((slots + 3) // 4)
    for nibble in range(nibbles):
        by_bits = clashing[nibble]
        for word in range(words):
            first = second = third = fourth = np.uint64(0)
            start = np.uint64(64) * word
            for lane in range(np.uint64(64) if word + one < words else np.uint64(masks.size) - start):
                in_nibble = np.uint64(masks[start + lane]) >> np.uint64(4) * nibble
                first |= (in_nibble & one) << lane
                second |= (in_nibble >> one & one) << lane
                third |= (in_nibble >> np.uint64(2) & one) << lane
                fourth |= (in_nibble >> np.uint64(3) & one) << lane
            by_bits[0, word] = 0
            by_bits[1, word], by_bits[2, word], by_bits[4, word], by_bits[8, word] = first, second, third, fourth
        for bits in range(3, 16):
            rest, lowest = np.uint64(bits & (bits - 1)), np.uint64(bits & -bits)
            for word in range(words):
                by_bits[bits, word] = by_bits[rest, word] | by_bits[lowest, word]
    for bits in range(16 if masks.size & 63 else 0):
        clashing[0, bits, masks.size // 64] |= ~np.uint64(0) << np.uint64(masks.size & 63)


@subroutine
def partners_in_word(mask: np.uint64, slots: int, clashing: np.ndarray, word: int) -> np.uint64:
    """Returns a bit for each of 64 indexed masks that is disjoint from `mask`."""
    clashes = np.uint64(0)
    for nibble in range(np.uint64((slots + 3) // 4)):
        clashes |= clashing[nibble, mask >> np.uint64(4) * nibble & np.uint64(15), np.uint64(word)]
    return ~clashes
