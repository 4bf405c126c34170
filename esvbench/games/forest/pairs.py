"""The method of `permutations.py`, where each permutation has an explained row of its own.

Nothing can then be planned for one row, so each end of each split gets a span in every lane.
"""

from typing import Any, NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths, follows
from esvbench.games.forest.permutations import DIRECTIONS, HIT, LEAF, add_leaves, empty_bounds
from esvbench.games.forest.splits import Splits
from esvbench.system.jit import kernel, subroutine
from esvbench.system.wide import WIDTH, at_most, either, larger, load_row, only_where, smaller, store_row

# The rows of `bounds` for one end of a split: its span's start in each direction, and then its end in each.
_END, _ROWS_PER_END = DIRECTIONS, 2 * DIRECTIONS


class PairPlan(NamedTuple):
    """One score's trees."""

    splits: Splits
    leaves: np.ndarray
    first_leaves: np.ndarray  # Of each tree, and where the last one's end.

    @classmethod
    def of(cls, paths: Paths) -> PairPlan:
        splits = Splits.of(paths)
        ends = np.flatnonzero(splits.values)
        first_leaves = ends.searchsorted(2 * splits.tree_starts, side="right")
        leaves = np.empty(ends.size, LEAF)
        leaves["value"] = splits.values[ends]
        leaves["start"] = _ROWS_PER_END * (ends - np.repeat(2 * splits.tree_starts[:-1], np.diff(first_leaves)))
        leaves["end"] = leaves["start"] + _END
        return cls(splits, leaves, first_leaves)


def pair_sums(plan: PairPlan, rows: np.ndarray, others: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """As `permutation_sums`. The rows are permutations x used features."""
    players = positions.shape[1]
    bounds = empty_bounds((2 * plan.splits.largest_tree + 1) * _ROWS_PER_END, players)
    bounds[:_END], bounds[_END:_ROWS_PER_END] = 0, players + 1
    sums = np.empty((len(positions), DIRECTIONS, players + 1))
    _fill_sums(plan, np.stack([rows, others], dtype=np.float64), positions, bounds, sums)
    return sums


@kernel
def _fill_sums(plan: PairPlan, pairs: np.ndarray, positions: np.ndarray, bounds: np.ndarray, sums: np.ndarray) -> None:
    tests, tree_starts, is_member = plan.splits.tests, plan.splits.tree_starts, plan.splits.is_member
    players = positions.shape[1]
    cells, missing = (
        np.zeros((2 * pairs.shape[2], WIDTH)),
        np.empty(2 * pairs.shape[2], np.uint64),
    )  # A feature's two rows.
    times = np.zeros((DIRECTIONS * players, WIDTH), bounds.dtype)
    changes, hits = np.empty((DIRECTIONS, players + 2, WIDTH)), np.empty((players + 2) * WIDTH, HIT)
    for first in range(0, len(positions), WIDTH):
        count = min(WIDTH, len(positions) - first)
        missing[:], changes[:] = 0, 0
        for lane in range(count):
            for index in range(missing.size):
                cell = cells[index, lane] = pairs[index % 2, first + lane, index // 2]
                missing[index] |= np.uint64(np.isnan(cell)) << np.uint64(lane)
            for player in range(players):
                times[DIRECTIONS * player, lane] = positions[first + lane, player] + 1
                times[DIRECTIONS * player + 1, lane] = players - positions[first + lane, player]

        for tree in range(tree_starts.size - 1):
            _divide_spans(tests, tree_starts[tree], tree_starts[tree + 1], is_member, cells, missing, times, bounds)
            leaves = plan.leaves[plan.first_leaves[tree] : plan.first_leaves[tree + 1]]
            for direction in range(DIRECTIONS):
                add_leaves(leaves, bounds, direction, hits, changes[direction])

        for lane in range(count):
            forward = backward = 0.0
            for time in range(players + 1):
                forward, backward = forward + changes[0, time, lane], backward + changes[1, time, lane]
                sums[first + lane, 0, time], sums[first + lane, 1, players - time] = forward, backward


@subroutine
def _divide_spans(
    tests: np.ndarray,
    first: int,
    stop: int,
    is_member: np.ndarray,
    cells: np.ndarray,
    missing: np.ndarray,
    times: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """For one tree's splits. Where the two rows go the same way, the other side gets an empty span."""
    for split in range(first, stop):
        test = tests[np.uint64(split)]
        row_goes_left = _going_left(test, 2 * test.feature, is_member, cells, missing)
        parting = row_goes_left ^ _going_left(test, 2 * test.feature + 1, is_member, cells, missing)
        above = _ROWS_PER_END * (np.int64(test.above) - 2 * first) if test.above else 0
        left = _ROWS_PER_END * (2 * (split - first) + 1)
        right = left + _ROWS_PER_END
        for direction in range(DIRECTIONS):
            time = only_where(parting, load_row(times, DIRECTIONS * test.player + direction))
            start, end = load_row(bounds, above + direction), load_row(bounds, above + _END + direction)
            rows_start, others_end = larger(start, time), smaller(end, time)
            store_row(bounds, left + direction, either(row_goes_left, rows_start, start))
            store_row(bounds, left + _END + direction, either(row_goes_left, end, others_end))
            store_row(bounds, right + direction, either(row_goes_left, start, rows_start))
            store_row(bounds, right + _END + direction, either(row_goes_left, others_end, end))


@subroutine
def _going_left(test: Any, index: int, is_member: np.ndarray, cells: np.ndarray, missing: np.ndarray) -> np.uint64:
    """A flag for each lane of that row of the cells."""
    if test.categories_size < 0:
        return at_most(load_row(cells, index), test.threshold) | missing[index] * np.uint64(test.missing_left)
    flags = np.uint64(0)
    for lane in range(WIDTH):
        flags |= np.uint64(follows(test, cells[index, lane], is_member)) << np.uint64(lane)
    return flags
