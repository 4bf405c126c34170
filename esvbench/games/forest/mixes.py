"""The sums of trees for mixes of an explained row and a background row, 64 mixes of the same two rows at a time.

Such mixes part ways only at the nodes where the two rows do, so together they visit few more nodes than one does.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from esvbench.data.base import Mixes
from esvbench.games.forest.nodes import Nodes
from esvbench.system.jit import kernel
from esvbench.system.threads import available_cores, run_stages
from esvbench.system.wide import WIDTH, add_where, load_row, store_row

NODE = np.dtype(
    [
        ("threshold", np.float64),  # A value of the cells' own type; NaN for categories.
        ("children", np.int32, 2),  # Right, then left, so that `goes_left` is the index. -1 at a leaf.
        ("feature", np.uint32),
        ("categories_start", np.int32),
        ("categories_size", np.int32),  # -1 for a threshold.
        ("first_score", np.uint16),
        ("missing_left", np.bool_),
    ],
    align=True,
)
_MIXES_PER_THREAD = 1 << 12


class Trees(NamedTuple):
    """`Nodes` with each node's fields side by side, for visiting them in any order."""

    nodes: np.ndarray
    roots: np.ndarray
    values: np.ndarray
    is_member: np.ndarray
    owners: np.ndarray  # The player of each used feature.
    scores: int

    @classmethod
    def of(cls, nodes: Nodes, owners: np.ndarray, cell_type: np.dtype) -> Trees:
        packed = np.empty(nodes.left.size, NODE)
        packed["children"] = np.column_stack([nodes.right, nodes.left])
        for field in ("categories_start", "categories_size", "missing_left"):
            packed[field] = getattr(nodes, field)
        packed["feature"] = np.where(nodes.left < 0, 0, nodes.features)
        packed["first_score"] = np.repeat(nodes.first_scores, np.diff(nodes.roots, append=packed.size))
        with np.errstate(over="ignore"):
            rounded = nodes.thresholds.astype(cell_type)
            # Rounding must not let a value through.
            packed["threshold"] = np.where(rounded > nodes.thresholds, np.nextafter(rounded, -np.inf), rounded)
        packed["threshold"][nodes.categories_size >= 0] = np.nan
        return cls(packed, nodes.roots, nodes.values, np.append(nodes.is_member, False), owners, nodes.scores)


@kernel
def _category_index(node: Any, cell: float) -> int:
    """Returns the category's index in `is_member`, or -1 for that array's last flag, which is off."""
    is_listed = node.categories_size > 0 and -1 < cell < node.categories_size
    return node.categories_start + int(cell) if is_listed else -1


@kernel
def goes_left(node: Any, cell: float, is_member: np.ndarray) -> bool:
    """This has no branch, or Numba would count references to the array in every call."""
    return (cell <= node.threshold) | (np.isnan(cell) & node.missing_left) | is_member[_category_index(node, cell)]


def mixed_sums(trees: Trees, rows: np.ndarray, background: np.ndarray, mixes: Mixes) -> np.ndarray:
    """Returns mixes x scores. `rows` and `background` are rows x used features."""
    order = np.argsort(mixes.background_rows, kind="stable")
    sums = np.empty((order.size, trees.scores))
    shares = np.array_split(order, max(1, min(available_cores(), order.size // _MIXES_PER_THREAD)))
    fill = partial(_fill_sums, trees, rows, background, mixes, sums)
    run_stages(lambda share: fill(shares[share]), [range(len(shares))], len(shares))
    return sums


@kernel
def _fill_sums(
    trees: Trees, rows: np.ndarray, background: np.ndarray, mixes: Mixes, sums: np.ndarray, order: np.ndarray
) -> None:
    """Fills the sums of the mixes in `order`. Each bit of a 64-bit word, or *lane*, stands for one mix."""
    nodes, roots, values, is_member, owners, _ = trees
    row_numbers, background_numbers, present = mixes.rows, mixes.background_rows, mixes.present
    by_player = np.empty(present.shape[1], np.uint64)
    by_feature = np.zeros((owners.size, 2), np.uint64)  # The mixes that leave the row's side, by whether the rows part.
    reached, reached_by = np.empty(nodes.size + 2, np.uint32), np.empty(nodes.size + 2, np.uint64)
    lanes = np.empty((sums.shape[1], WIDTH))
    start = 0
    while start < order.size:
        row, other = row_numbers[order[start]], background_numbers[order[start]]
        by_player[:] = 0
        count = 0
        for mix in order[start : start + WIDTH]:
            if row_numbers[mix] != row or background_numbers[mix] != other:
                break
            for player in range(by_player.size):
                by_player[player] |= np.uint64(present[mix, player]) << np.uint64(count)
            count += 1
        for feature in range(owners.size):
            by_feature[feature, 1] = ~by_player[owners[feature]]

        reached[: roots.size], reached_by[: roots.size] = roots, ~np.uint64(0) >> np.uint64(WIDTH - count)
        leaves = _descend(nodes, is_member, rows[row], background[other], by_feature, reached, reached_by, roots.size)
        lanes[:] = 0
        for index in range(leaves):
            leaf = reached[index]
            for column in range(values.shape[1]):
                score = nodes[leaf].first_score + column
                store_row(lanes, score, add_where(reached_by[index], load_row(lanes, score), values[leaf, column]))
        for lane in range(count):
            for score in range(len(lanes)):
                sums[order[start + lane], score] = lanes[score, lane]
        start += count


@kernel
def _descend(
    nodes: np.ndarray,
    is_member: np.ndarray,
    row: np.ndarray,
    other: np.ndarray,
    takes_other: np.ndarray,
    reached: np.ndarray,
    reached_by: np.ndarray,
    count: int,
) -> int:
    """Replaces the first `count` nodes in `reached` by the leaves below them. Returns how many leaves there are.

    A queue over all the trees, written always and advanced only sometimes, leaves no branch to mispredict.
    """
    head, tail, leaves = np.uint64(0), np.uint64(count), np.uint64(0)
    while head < tail:
        number, mixes = reached[head], reached_by[head]
        node = nodes[number]
        is_split = node.children[0] >= 0
        reached[leaves], reached_by[leaves] = number, mixes
        leaves += np.uint64(not is_split)

        rows_side = np.uint64(goes_left(node, row[node.feature], is_member))
        rows_part = rows_side ^ np.uint64(goes_left(node, other[node.feature], is_member))
        leaving = mixes & takes_other[node.feature, rows_part]
        reached[tail], reached_by[tail] = node.children[rows_side], mixes ^ leaving
        tail += np.uint64(is_split & (mixes != leaving))
        reached[tail], reached_by[tail] = node.children[rows_side ^ np.uint64(1)], leaving
        tail += np.uint64(is_split & (leaving != 0))
        head += np.uint64(1)
    return int(leaves)
