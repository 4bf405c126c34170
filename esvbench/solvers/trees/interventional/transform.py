"""A leaf's Shapley values for every mask at once, from a histogram of the background's (docs/methods.md)."""

from typing import NamedTuple

import numpy as np

from esvbench.solvers.structured.subsets import sum_over_bits
from esvbench.system.jit import subroutine
from esvbench.system.simd import LANES, load, popcount, store


class Scratch(NamedTuple):
    """By mask."""

    histogram: np.ndarray
    counts: np.ndarray
    table: np.ndarray  # For each set p of passed slots, Z(1, 0, p) at 2p, and Z(1, 0, p) + Z(0, 1, p) at 2p + 1.
    by_size: np.ndarray

    @classmethod
    def empty(cls, slots: int) -> Scratch:
        size = 1 << slots
        return cls(np.empty(size, np.int32), np.empty(size), np.empty(2 * size), np.empty((slots + 1, 2)))


@subroutine
def count_masks(background: np.ndarray, slots: int, scratch: Scratch) -> None:
    for mask in range(np.uint64(1 << slots)):
        scratch.histogram[mask] = 0
    for row in range(np.uint64(background.size)):
        scratch.histogram[background[row]] += 1


@subroutine
def transform(flipped: int, slots: int, share: float, weights: np.ndarray, scratch: Scratch) -> float:
    """Fills the table from the histogram, whose bits in `flipped` are inverted. Returns the leaf's part of the mean."""
    histogram, counts, table, by_size = scratch
    for mask in range(np.uint64(1 << slots)):
        counts[mask] = histogram[mask ^ np.uint64(flipped)]
    sum_over_bits(counts, 0, slots)  # Whole numbers this small are exact as floats, so the vector code serves.
    for size in range(slots + 1):
        by_size[size, 0] = share * weights[size - 1, slots - size] if size else 0.0
        by_size[size, 1] = by_size[size, 0] + (share * weights[size, slots - size - 1] if size < slots else 0.0)
    for present in range(1 << slots):
        members, count = np.uint64(popcount(present)), counts[np.uint64(present)]
        at = np.uint64(2 * present)
        table[at], table[at + np.uint64(1)] = count * by_size[members, 0], count * by_size[members, 1]
    sum_over_bits(table, 1, slots + 1)
    return share * counts[0]


@subroutine
def add_from_transform(table: np.ndarray, slots: int, failed: int, sums: np.ndarray, at: int) -> None:
    passed = (1 << slots) - 1 - failed
    whole = table[np.uint64(2 * passed)]
    for slot in range(slots):
        sums[np.uint64(at + slot)] += whole - table[np.uint64(2 * (passed & ~(1 << slot)) + 1)]


@subroutine
def add_for_rows(table: np.ndarray, slots: int, rows: np.ndarray, sums: np.ndarray) -> None:
    for row in range(rows.size):
        add_from_transform(table, slots, np.int64(rows[row]), sums[row], 0)


@subroutine
def list_by_mask(table: np.ndarray, flipped: int, slots: int, width: int, by_mask: np.ndarray) -> None:
    """Adds each mask's values, so that a row can take them a vector at a time."""
    for failed in range(1 << slots):
        add_from_transform(table, slots, failed ^ flipped, by_mask, failed * width)


@subroutine
def add_by_mask(by_mask: np.ndarray, width: int, rows: np.ndarray, sums: np.ndarray) -> None:
    stride = sums.shape[1]
    for row in range(rows.size):
        source, target = np.int64(rows[np.uint64(row)]) * width, row * stride
        store(sums, target, load(sums, target) + load(by_mask, source))
        if width > LANES:
            store(sums, target + LANES, load(sums, target + LANES) + load(by_mask, source + LANES))
            for lane in range(2 * LANES, width, LANES):
                store(sums, target + lane, load(sums, target + lane) + load(by_mask, source + lane))
