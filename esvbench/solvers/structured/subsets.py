"""Sums over subsets, which turn Möbius terms into a table, and joint terms into group values."""

import numpy as np

from esvbench.system.jit import scratch_kernel, subroutine
from esvbench.system.simd import LANES, load, store

_LANE_BITS = 2


def small_group_values(joint_terms: list[np.ndarray]) -> list[np.ndarray]:
    """Adds to each set's term those of its subsets. Takes the terms of the sets of 1, 2 and up to 3 players."""
    singles, pairs, triples = [*joint_terms, np.zeros(0), np.zeros(0)][:3]
    _add_smaller_terms(singles, pairs, triples)
    return joint_terms


@scratch_kernel
def _add_smaller_terms(singles: np.ndarray, pairs: np.ndarray, triples: np.ndarray) -> None:
    at = 0
    for c in range(singles.size if triples.size else 0):
        for b in range(c):
            with_a_c, with_a_b = c * (c - 1) // 2, b * (b - 1) // 2
            without_a = singles[b] + singles[c] + pairs[with_a_c + b]
            for a in range(b):
                triples[at] += without_a + singles[a] + pairs[with_a_b + a] + pairs[with_a_c + a]
                at += 1
    for b in range(singles.size if pairs.size else 0):
        for a in range(b):
            pairs[b * (b - 1) // 2 + a] += singles[a] + singles[b]


@scratch_kernel
def sum_over_subsets(table: np.ndarray, players: int) -> None:
    sum_over_bits(table, 0, players)


@subroutine
def sum_over_bits(table: np.ndarray, first_bit: int, stop_bit: int) -> None:
    """Sums in place, over those bits of the index. Two bits a pass halve the trips through memory."""
    size, bit = 1 << stop_bit, first_bit
    while bit < stop_bit and bit < _LANE_BITS:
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
