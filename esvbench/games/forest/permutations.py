"""The sum of trees at every step of many permutations from background rows to one explained row, 64 at a time.

In a permutation each player has a *time*, from which on it has the explained row's values. A node is reached during
one span of time. At a split where the two rows part, the explained row's side gets the span from the player's time on,
and the other side gets the span before it. So a leaf adds its value where its span starts, and takes it away where
the span ends. Most leaves have an empty span, and no step is evaluated by itself. Each permutation is a vector's lane.
"""

from typing import NamedTuple

import numpy as np

from esvbench.games.forest.mixes import Trees, goes_left
from esvbench.system.jit import kernel
from esvbench.system.memory import aligned_empty
from esvbench.system.wide import WIDTH, at_most, below, first_lane, larger, load_row, only_where, smaller, store_row

DIRECTIONS = 2
# A span's start and end are rows of `bounds`, each followed by its row for the other direction. The first are those
# of the whole permutation. A split makes one new start and one new end, and hands the old ones on.
_WHOLE_START, _WHOLE_END, _ROWS_PER_SPLIT = 0, DIRECTIONS, 2 * DIRECTIONS
_SPAN = [("start", np.uint32), ("end", np.uint32)]
_PENDING = np.dtype([("node", np.uint32), *_SPAN])
_SPLIT = np.dtype([("node", np.uint32), *_SPAN, ("row_goes_left", np.int32)])  # -1, which has every bit, or 0.
LEAF = np.dtype([("value", np.float64), *_SPAN])
_TREE = np.dtype([("first_split", np.int64), ("first_leaf", np.int64)])  # One more marks the end of the last.
HIT = np.dtype([("lanes", np.uint64), ("leaf", np.uint64)])


class _RowPlan(NamedTuple):
    """The trees as the explained row sees them."""

    splits: np.ndarray  # Parents come first.
    leaves: np.ndarray  # The row's leaf is left out, and the others' values are relative to it.
    firsts: np.ndarray  # Each tree's first split and first leaf.
    row_sum: float  # The sum of the row's leaves, which every permutation reaches.


def permutation_sums(
    trees: Trees, score: int, row: np.ndarray, background: np.ndarray, others: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Entry [permutation, 0, t] has the order's first t players present, and [permutation, 1, t] has them absent.

    Args:
        others: Each permutation's row of the background.
        positions: Each player's position in each permutation.
    """
    width, players = trees.values.shape[1], positions.shape[1]
    roots = trees.roots[trees.nodes["first_score"][trees.roots] == score - score % width]
    values = np.ascontiguousarray(trees.values[:, score % width])
    splits, leaves = np.empty(trees.nodes.size // 2, _SPLIT), np.empty(trees.nodes.size // 2, LEAF)
    firsts = np.zeros(roots.size + 1, _TREE)
    row_sum = _plan(trees.nodes, roots, values, trees.is_member, row, splits, leaves, firsts)

    bound_rows = (int(np.diff(firsts["first_split"]).max()) + 1) * _ROWS_PER_SPLIT
    bounds = empty_bounds(bound_rows, players)
    sums = np.empty((len(others), DIRECTIONS, players + 1))
    _fill_sums(trees, _RowPlan(splits, leaves, firsts, row_sum), background, others, positions, bounds, sums)
    return sums


def empty_bounds(rows: int, players: int) -> np.ndarray:
    time_type = np.min_scalar_type(players + 1)
    return aligned_empty(rows * WIDTH * time_type.itemsize // 8).view(time_type).reshape(rows, WIDTH)


@kernel
def _push(pending: np.ndarray, count: int, node: int, start: int, end: int) -> int:
    pending[count].node, pending[count].start, pending[count].end = node, start, end
    return count + 1


@kernel
def _plan(
    nodes: np.ndarray,
    roots: np.ndarray,
    values: np.ndarray,
    is_member: np.ndarray,
    row: np.ndarray,
    splits: np.ndarray,
    leaves: np.ndarray,
    firsts: np.ndarray,
) -> float:
    """Fills the arrays of a `_RowPlan`, and returns its `row_sum`."""
    split_count = leaf_count = 0
    row_sum = 0.0
    pending = np.empty(nodes.size + 1, _PENDING)
    for tree, root in enumerate(roots):
        waiting, row_value = _push(pending, 0, root, _WHOLE_START, _WHOLE_END), 0.0
        while waiting:
            waiting -= 1
            number, start, end = pending[waiting].node, pending[waiting].start, pending[waiting].end
            node = nodes[number]
            if node.children[0] >= 0:
                split, is_left = splits[split_count], int(goes_left(node, row[node.feature], is_member))
                split.node, split.start, split.end, split.row_goes_left = number, start, end, -is_left
                split_count += 1
                made = _ROWS_PER_SPLIT * (split_count - firsts[tree].first_split)
                waiting = _push(pending, waiting, node.children[1 - is_left], start, made + DIRECTIONS)
                waiting = _push(pending, waiting, node.children[is_left], made, end)
            elif end == _WHOLE_END:  # No split has ended its span, so this is the row's leaf. It comes first.
                row_value = values[number]
            else:
                leaf = leaves[leaf_count]
                leaf.value, leaf.start, leaf.end = values[number] - row_value, start, end
                leaf_count += 1
        firsts[tree + 1].first_split, firsts[tree + 1].first_leaf = split_count, leaf_count
        row_sum += row_value
    return row_sum


@kernel
def _fill_sums(
    trees: Trees,
    plan: _RowPlan,
    background: np.ndarray,
    others: np.ndarray,
    positions: np.ndarray,
    bounds: np.ndarray,
    sums: np.ndarray,
) -> None:
    nodes, is_member, owners = trees.nodes, trees.is_member, trees.owners
    splits, leaves, firsts, row_sum = plan
    players = positions.shape[1]
    cells = np.zeros((owners.size, WIDTH), background.dtype)
    missing = np.empty((owners.size, 2), np.uint64)  # The lanes that go left for a missing value, by `missing_left`.
    times = np.zeros((owners.size * DIRECTIONS, WIDTH), bounds.dtype)
    changes = np.empty((DIRECTIONS, players + 1, WIDTH))
    hits = np.empty((players + 2) * WIDTH, HIT)  # A permutation meets a leaf of each tree at each time.
    for first in range(0, len(others), WIDTH):
        count = min(WIDTH, len(others) - first)
        missing[:], changes[:] = 0, 0
        for lane in range(count):
            for feature in range(owners.size):
                cell, position = background[others[first + lane], feature], positions[first + lane, owners[feature]]
                cells[feature, lane] = cell
                missing[feature, 1] |= np.uint64(np.isnan(cell)) << np.uint64(lane)
                times[DIRECTIONS * feature, lane] = position + 1
                times[DIRECTIONS * feature + 1, lane] = players - position
        bounds[_WHOLE_START:_WHOLE_END], bounds[_WHOLE_END:_ROWS_PER_SPLIT] = 0, players + 1

        for tree in range(len(firsts) - 1):
            tree_splits = splits[firsts[tree].first_split : firsts[tree + 1].first_split]
            tree_leaves = leaves[firsts[tree].first_leaf : firsts[tree + 1].first_leaf]
            _narrow_spans(nodes, is_member, tree_splits, cells, missing, times, bounds)
            for direction in range(DIRECTIONS):
                add_leaves(tree_leaves, bounds, direction, hits, changes[direction])

        for lane in range(count):
            forward = backward = row_sum
            for time in range(players, -1, -1):
                sums[first + lane, 0, time], sums[first + lane, 1, players - time] = forward, backward
                forward -= changes[0, time, lane]
                backward -= changes[1, time, lane]


@kernel
def _narrow_spans(
    nodes: np.ndarray,
    is_member: np.ndarray,
    splits: np.ndarray,
    cells: np.ndarray,
    missing: np.ndarray,
    times: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Writes into `bounds` the new start and the new end that each of one tree's splits makes."""
    for index in range(splits.size):
        split = splits[index]
        node, made = nodes[split.node], _ROWS_PER_SPLIT * (index + 1)
        if node.categories_size < 0:
            left = at_most(load_row(cells, node.feature), node.threshold)
            left |= missing[node.feature, np.uint64(node.missing_left)]
        else:
            left = np.uint64(0)
            for lane in range(WIDTH):
                left |= np.uint64(goes_left(node, cells[node.feature, lane], is_member)) << np.uint64(lane)
        parting = left ^ np.uint64(split.row_goes_left)
        for direction in range(DIRECTIONS):
            time = only_where(parting, load_row(times, DIRECTIONS * node.feature + direction))
            store_row(bounds, made + direction, larger(load_row(bounds, split.start + direction), time))
            store_row(bounds, made + DIRECTIONS + direction, smaller(load_row(bounds, split.end + direction), time))


@kernel
def add_leaves(leaves: np.ndarray, bounds: np.ndarray, direction: int, hits: np.ndarray, changes: np.ndarray) -> None:
    """The leaves that no lane reaches are dropped first, without a branch that would be mispredicted."""
    count = np.uint64(0)
    for index, leaf in enumerate(leaves):
        lanes = below(load_row(bounds, leaf.start + direction), load_row(bounds, leaf.end + direction))
        hits[count].lanes, hits[count].leaf = lanes, index
        count += np.uint64(lanes != 0)
    for number in range(count):
        lanes, leaf = hits[number].lanes, leaves[hits[number].leaf]
        start, end, value = np.uint64(leaf.start + direction), np.uint64(leaf.end + direction), leaf.value
        while lanes:
            lane = first_lane(lanes)
            lanes &= lanes - np.uint64(1)
            changes[bounds[start, lane], lane] += value
            changes[bounds[end, lane], lane] -= value
