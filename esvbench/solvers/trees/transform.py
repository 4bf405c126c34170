"""A leaf's Shapley values for every mask at once, from a histogram of the background's (docs/methods.md)."""

import numpy as np

from esvbench.system.jit import inline, kernel
from esvbench.system.simd import LANES, load, popcount, store

_LANE_BITS = 2


@kernel
def count_subsets(histogram: np.ndarray, flipped: int, slots: int, counts: np.ndarray) -> None:
    """Counts the masks that lie within each set of slots, once their bits in `flipped` are inverted."""
    size = np.uint64(1 << slots)
    for mask in range(size):
        counts[mask] = histogram[mask ^ np.uint64(flipped)]
    # Whole numbers this small are exact as floats, so the table's vector code serves.
    _sum_over_subsets(counts, 0, slots)


@kernel
def _sum_over_subsets(table: np.ndarray, first_bit: int, stop_bit: int) -> None:
    """Sums in place, over those bits of the index. Two bits a pass halve the trips through memory."""
    size, bit = 1 << stop_bit, first_bit
    while bit < min(stop_bit, _LANE_BITS):
        run = np.uint64(1 << bit)
        for without in range(np.uint64(0), np.uint64(size), np.uint64(2) * run):
            table[without + run] += table[without]
            if bit:
                table[without + run + np.uint64(1)] += table[without + np.uint64(1)]
        bit += 1
    while bit + 1 < stop_bit:
        step = 1 << bit
        for start in range(0, size, 4 * step):
            for at in range(start, start + step, LANES):
                neither = load(table, at)
                first, second = load(table, at + step) + neither, load(table, at + 2 * step)
                store(table, at + step, first)
                store(table, at + 2 * step, second + neither)
                store(table, at + 3 * step, load(table, at + 3 * step) + second + first)
        bit += 2
    for at in range(0, size // 2 if bit < stop_bit else 0, LANES):
        store(table, at + size // 2, load(table, at + size // 2) + load(table, at))


@kernel
def transform(counts: np.ndarray, slots: int, share: float, weights: np.ndarray, table: np.ndarray) -> None:
    """For each set p of passed slots, writes Z(1, 0, p) at 2p, and Z(1, 0, p) + Z(0, 1, p) at 2p + 1."""
    by_size = np.empty((slots + 1, 2))
    for size in range(slots + 1):
        by_size[size, 0] = share * weights[size - 1, slots - size] if size else 0.0
        by_size[size, 1] = by_size[size, 0] + (share * weights[size, slots - size - 1] if size < slots else 0.0)
    for present in range(1 << slots):
        members, count = np.uint64(popcount(present)), counts[np.uint64(present)]
        at = np.uint64(2 * present)
        table[at], table[at + np.uint64(1)] = count * by_size[members, 0], count * by_size[members, 1]
    _sum_over_subsets(table, 1, slots + 1)


@inline
def add_from_transform(table: np.ndarray, slots: int, failed: int, sums: np.ndarray, at: int) -> None:
    passed = (1 << slots) - 1 - failed
    whole = table[np.uint64(2 * passed)]
    for slot in range(slots):
        sums[np.uint64(at + slot)] += whole - table[np.uint64(2 * (passed & ~(1 << slot)) + 1)]


@kernel
def add_for_rows(table: np.ndarray, slots: int, rows: np.ndarray, sums: np.ndarray) -> None:
    flat = sums.reshape(-1)
    for row in range(rows.size):
        add_from_transform(table, slots, np.int64(rows[row]), flat, row * sums.shape[1])


@kernel
def list_by_mask(table: np.ndarray, flipped: int, slots: int, by_mask: np.ndarray) -> None:
    """Adds each mask's values, so that a row can take them a vector at a time."""
    width = (slots + LANES - 1) // LANES * LANES
    for failed in range(1 << slots):
        add_from_transform(table, slots, failed ^ flipped, by_mask, failed * width)


@kernel
def add_by_mask(by_mask: np.ndarray, slots: int, rows: np.ndarray, sums: np.ndarray) -> None:
    flat, stride = sums.reshape(-1), sums.shape[1]
    width = (slots + LANES - 1) // LANES * LANES
    for row in range(rows.size):
        source, target = np.int64(rows[np.uint64(row)]) * width, row * stride
        store(flat, target, load(flat, target) + load(by_mask, source))
        if width > LANES:
            store(flat, target + LANES, load(flat, target + LANES) + load(by_mask, source + LANES))
            for lane in range(2 * LANES, width, LANES):
                store(flat, target + lane, load(flat, target + lane) + load(by_mask, source + lane))
