"""The sum of trees at every step of many walks from background rows to one explained row, 64 walks at a time.

In a walk each player has a *time*, from which on it has the explained row's values. A node is reached during one
span of time. At a split where the two rows part, the explained row's side gets the span from the player's time on,
and the other side gets the span before it. So a leaf adds its value where its span starts, and takes it away where
the span ends. Most leaves have an empty span, and no step is evaluated by itself.
"""

import numpy as np

from esvbench.games.forest.mixes import Trees, goes_left
from esvbench.system.jit import kernel
from esvbench.system.memory import aligned_empty
from esvbench.system.wide import WIDTH, at_most, below, first_lane, larger, load_row, only_where, smaller, store_row

_DIRECTIONS = 2
# A span's start and end are rows of `bounds`, each followed by its row for the other direction. The first are those
# of the whole walk. A split makes one new start and one new end, and hands the old ones on.
_WHOLE_START, _WHOLE_END, _ROWS_PER_SPLIT = 0, _DIRECTIONS, 2 * _DIRECTIONS
_SPAN = [("start", np.uint32), ("end", np.uint32)]
_PENDING = np.dtype([("node", np.uint32), *_SPAN])
_SPLIT = np.dtype([("node", np.uint32), *_SPAN, ("row_goes_left", np.int32)])  # -1, which has every bit, or 0.
_LEAF = np.dtype([("value", np.float64), *_SPAN])
_TREE = np.dtype([("first_split", np.int64), ("first_leaf", np.int64)])  # One more marks the end of the last.
_HIT = np.dtype([("walks", np.uint64), ("leaf", np.uint64)])


def permutation_sums(
    trees: Trees, score: int, row: np.ndarray, background: np.ndarray, others: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """[walk, 0, t] has the first t players of the walk's order present, and [walk, 1, t] has them absent.

    Args:
        others: Each walk's row of the background.
        positions: walks x players of places in the order.
    """
    width, players = trees.values.shape[1], positions.shape[1]
    roots = trees.roots[trees.nodes["first_score"][trees.roots] == score - score % width]
    splits, leaves = np.empty(trees.nodes.size // 2, _SPLIT), np.empty(trees.nodes.size // 2, _LEAF)
    firsts = np.zeros(roots.size + 1, _TREE)
    values = np.ascontiguousarray(trees.values[:, score % width])
    own_sum = _plan(trees.nodes, roots, values, trees.is_member, row, splits, leaves, firsts)

    most_splits = int(np.diff(firsts["first_split"]).max())
    bounds = _aligned(((most_splits + 1) * _ROWS_PER_SPLIT, WIDTH), np.min_scalar_type(players + 1))
    sums = np.empty((len(others), _DIRECTIONS, players + 1))
    plan = (splits, leaves, firsts, own_sum)
    _walk(trees.nodes, trees.is_member, trees.owners, *plan, background, others, positions, bounds, sums)
    return sums


def _aligned(shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    return aligned_empty(shape[0] * shape[1] * dtype.itemsize // 8).view(dtype).reshape(shape)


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
    """Lists each tree's splits, parents first, and its leaves. Returns the sum of the explained row's own leaves.

    Values are taken relative to the row's own leaf, which every walk reaches and which can then be left out.
    """
    split_count = leaf_count = 0
    own_sum, pending = 0.0, np.empty(nodes.size + 1, _PENDING)
    for tree, root in enumerate(roots):
        waiting, own_value = _push(pending, 0, root, _WHOLE_START, _WHOLE_END), 0.0
        while waiting:
            waiting -= 1
            number, start, end = pending[waiting].node, pending[waiting].start, pending[waiting].end
            node = nodes[number]
            if node.children[0] >= 0:
                split, is_left = splits[split_count], int(goes_left(node, row[node.feature], is_member))
                split.node, split.start, split.end, split.row_goes_left = number, start, end, -is_left
                split_count += 1
                made = _ROWS_PER_SPLIT * (split_count - firsts[tree].first_split)
                waiting = _push(pending, waiting, node.children[1 - is_left], start, made + _DIRECTIONS)
                waiting = _push(pending, waiting, node.children[is_left], made, end)
            elif end == _WHOLE_END:  # No split has ended its span, so this is the row's own. It comes first.
                own_value = values[number]
            else:
                leaf = leaves[leaf_count]
                leaf.value, leaf.start, leaf.end = values[number] - own_value, start, end
                leaf_count += 1
        firsts[tree + 1].first_split, firsts[tree + 1].first_leaf = split_count, leaf_count
        own_sum += own_value
    return own_sum


@kernel
def _walk(
    nodes: np.ndarray,
    is_member: np.ndarray,
    owners: np.ndarray,
    splits: np.ndarray,
    leaves: np.ndarray,
    firsts: np.ndarray,
    own_sum: float,
    background: np.ndarray,
    others: np.ndarray,
    positions: np.ndarray,
    bounds: np.ndarray,
    sums: np.ndarray,
) -> None:
    players = positions.shape[1]
    cells = np.zeros((owners.size, WIDTH), background.dtype)
    gaps = np.empty((owners.size, 2), np.uint64)  # The walks that go left for a gap, by whether gaps go left.
    times = np.zeros((owners.size * _DIRECTIONS, WIDTH), bounds.dtype)
    changes = np.empty((_DIRECTIONS, players + 1, WIDTH))
    hits = np.empty((players + 2) * WIDTH, _HIT)  # A walk meets a leaf of each tree at each time.
    for first in range(0, len(others), WIDTH):
        count = min(WIDTH, len(others) - first)
        gaps[:], changes[:] = 0, 0
        for lane in range(count):
            for feature in range(owners.size):
                cell, position = background[others[first + lane], feature], positions[first + lane, owners[feature]]
                cells[feature, lane] = cell
                gaps[feature, 1] |= np.uint64(np.isnan(cell)) << np.uint64(lane)
                times[_DIRECTIONS * feature, lane] = position + 1
                times[_DIRECTIONS * feature + 1, lane] = players - position
        bounds[_WHOLE_START:_WHOLE_END], bounds[_WHOLE_END:_ROWS_PER_SPLIT] = 0, players + 1

        for tree in range(len(firsts) - 1):
            own, following = firsts[tree], firsts[tree + 1]
            _narrow_spans(nodes, is_member, splits[own.first_split : following.first_split], cells, gaps, times, bounds)
            for direction in range(_DIRECTIONS):
                _add_leaves(leaves[own.first_leaf : following.first_leaf], bounds, direction, hits, changes[direction])

        for lane in range(count):
            forward = backward = own_sum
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
    gaps: np.ndarray,
    times: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for place in range(splits.size):
        split = splits[place]
        node, made = nodes[split.node], _ROWS_PER_SPLIT * (place + 1)
        if node.categories_size < 0:
            left = at_most(load_row(cells, node.feature), node.threshold)
            left |= gaps[node.feature, np.uint64(node.missing_left)]
        else:
            left = np.uint64(0)
            for lane in range(WIDTH):
                left |= np.uint64(goes_left(node, cells[node.feature, lane], is_member)) << np.uint64(lane)
        parting = left ^ np.uint64(split.row_goes_left)
        for direction in range(_DIRECTIONS):
            time = only_where(parting, load_row(times, _DIRECTIONS * node.feature + direction))
            store_row(bounds, made + direction, larger(load_row(bounds, split.start + direction), time))
            store_row(bounds, made + _DIRECTIONS + direction, smaller(load_row(bounds, split.end + direction), time))


@kernel
def _add_leaves(leaves: np.ndarray, bounds: np.ndarray, direction: int, hits: np.ndarray, changes: np.ndarray) -> None:
    """The leaves that no walk reaches are dropped first, without a branch that would be mispredicted."""
    count = np.uint64(0)
    for place, leaf in enumerate(leaves):
        walks = below(load_row(bounds, leaf.start + direction), load_row(bounds, leaf.end + direction))
        hits[count].walks, hits[count].leaf = walks, place
        count += np.uint64(walks != 0)
    for number in range(count):
        walks, leaf = hits[number].walks, leaves[hits[number].leaf]
        start, end, value = np.uint64(leaf.start + direction), np.uint64(leaf.end + direction), leaf.value
        while walks:
            lane = first_lane(walks)
            walks &= walks - np.uint64(1)
            changes[bounds[start, lane], lane] += value
            changes[bounds[end, lane], lane] -= value
