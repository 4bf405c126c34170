"""A forest as one list of steps, each from a node to a child, in depth-first order.

The players tested on the way to a node take the *slots* 0, 1, ... in turn. A row *fails* a player if it leaves the
way at one of that player's tests, and its *mask* has a bit for each slot that it fails.
"""

from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.forest import Tree, Unreadable
from esvbench.system.jit import kernel

MOST_SLOTS = 64
STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("feature", np.int32),  # Among the features that the forest uses.
        ("player", np.int32),
        ("depth", np.int32),  # Of the node that it starts from.
        ("slot", np.int32),
        ("leaf", np.int32),  # The node that it ends at if that is a leaf, or else -1.
        ("slots", np.int32),  # How many are in use where it ends.
        ("categories_start", np.int32),
        ("categories_size", np.int32),  # -1 for a threshold.
        ("twin", np.int32),  # The leaf beside it, if its masks are this one's with the last slot inverted; or -1.
        ("goes_left", np.bool_),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class _Splits(NamedTuple):
    """The fields of `Nodes` that `_list_steps` reads. A kernel cannot take its dict."""

    left: np.ndarray
    right: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_left: np.ndarray
    categories_start: np.ndarray
    categories_size: np.ndarray


class _CategoryFlags(NamedTuple):
    """The sets of categories, as `Nodes` keeps them. Going by ranks keeps them small where the codes are large."""

    starts: np.ndarray
    sizes: np.ndarray
    is_member: np.ndarray
    codes: dict[int, np.ndarray]

    @classmethod
    def of(cls, sets: dict[int, np.ndarray], features: np.ndarray) -> "_CategoryFlags":
        """Takes the codes that go left at some nodes, and every node's feature."""
        by_feature = defaultdict(list)
        for node, members in sets.items():
            by_feature[int(features[node])].append(members)
        codes = {feature: np.unique(np.concatenate(members)) for feature, members in by_feature.items()}
        starts, sizes = np.zeros(features.size, np.int64), np.full(features.size, -1)
        flags, start = [np.zeros(0, bool)], 0
        for node, members in sets.items():
            flags.append(np.bincount(codes[features[node]].searchsorted(members)) > 0)
            starts[node], sizes[node] = start, flags[-1].size
            start += flags[-1].size
        return cls(starts, sizes, np.concatenate(flags), codes)


class Nodes(NamedTuple):
    """Every tree's nodes, end to end."""

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    features: np.ndarray  # Indices in `used_features`.
    thresholds: np.ndarray
    missing_left: np.ndarray
    categories_start: np.ndarray
    categories_size: np.ndarray
    is_member: np.ndarray  # For each set of categories in turn, a flag for each rank among its feature's `codes`.
    values: np.ndarray
    first_scores: np.ndarray  # For each tree.
    used_features: np.ndarray
    codes: dict[int, np.ndarray]  # For each used feature that has categories, those in any of its sets, ascending.

    @classmethod
    def of(cls, trees: list[Tree]) -> "Nodes":
        sizes = [tree.left.size for tree in trees]
        roots = np.cumsum(sizes) - sizes

        def joined(name: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees], dtype=dtype)

        is_split = joined("left", np.int64) >= 0
        offsets = np.repeat(roots, sizes)
        left, right = (np.where(is_split, joined(side, np.int64) + offsets, -1) for side in ("left", "right"))
        features = joined("features", np.int64)
        # The kernels need a feature to look at, even where no tree has a split.
        used = np.flatnonzero(np.bincount(features[is_split])) if is_split.any() else np.zeros(1, np.int64)
        features = used.searchsorted(features)
        sets = {
            root + node: np.asarray(members, np.int64)
            for root, tree in zip(roots.tolist(), trees, strict=True)
            for node, members in tree.categories.items()
        }
        flags = _CategoryFlags.of(sets, features)
        if np.isin(features[is_split & (flags.sizes < 0)], list(flags.codes)).any():
            raise Unreadable("the trees test one feature both against thresholds and as a category")
        values = joined("values", np.float64)
        values[roots[~is_split[roots]]] = 0  # A tree of one leaf is part of the constant.
        return cls(
            roots=roots,
            left=left,
            right=right,
            features=features,
            thresholds=joined("thresholds", np.float64),
            missing_left=joined("missing_left", bool),
            categories_start=flags.starts,
            categories_size=flags.sizes,
            is_member=flags.is_member,
            values=values,
            first_scores=np.array([tree.first_score for tree in trees]),
            used_features=used,
            codes=flags.codes,
        )

    def with_category_ranks(self, cells: np.ndarray) -> np.ndarray:
        """Replaces each category in used features x rows by its rank among the `codes`, or by -1."""
        for feature, codes in self.codes.items():
            whole = np.trunc(cells[feature])
            ranks = np.where(np.isin(whole, codes), codes.searchsorted(whole), -1)
            cells[feature] = np.where(np.isnan(whole), np.nan, ranks)
        return cells

    @property
    def scores(self) -> int:
        return int(self.first_scores.max()) + self.values.shape[1]


class Paths(NamedTuple):
    """The trees of one score."""

    steps: np.ndarray
    tree_starts: np.ndarray  # Where each tree's steps start, and where the last one's end.
    leaf_values: np.ndarray  # By node.
    is_member: np.ndarray
    depth: int
    slots: int

    @classmethod
    def of(cls, nodes: Nodes, score: int, owners: np.ndarray) -> "Paths":
        """`owners` has the player of each used feature."""
        width = nodes.values.shape[1]
        roots = nodes.roots[nodes.first_scores == score - score % width]
        steps, starts = np.empty(nodes.left.size, STEP), np.zeros(roots.size + 1, np.int64)
        splits = _Splits._make(getattr(nodes, field) for field in _Splits._fields)
        _list_steps(roots, splits, owners, steps, starts)
        steps = steps[: starts[-1]].copy()
        depth, slots = int(steps["depth"].max(initial=0)) + 1, int(steps["slots"].max(initial=0))
        return cls(steps, starts, np.ascontiguousarray(nodes.values[:, score % width]), nodes.is_member, depth, slots)

    def masks(self, rows: int) -> np.ndarray:
        """Returns scratch space for the rows' masks at each depth, in the narrowest type, which is the fastest."""
        return np.zeros((self.depth + 1, rows), np.min_scalar_type((1 << max(16, self.slots)) - 1))

    def runs(self, count: int) -> list["Paths"]:
        """Cuts the steps into about that many equal runs. One that starts within a tree first takes the way there."""
        steps = self.steps
        if not len(steps):
            return []
        cuts = set()
        for run in range(count):
            cut = len(steps) * run // count
            parts_twins = steps["leaf"][cut] >= 0 and steps["twin"][cut - 1] == steps["leaf"][cut]
            cuts.add(cut - 1 if parts_twins else cut)
        runs = []
        for start, stop in pairwise([*sorted(cuts), len(steps)]):
            root = self.tree_starts[self.tree_starts.searchsorted(start, side="right") - 1]
            # Going back from the start, each step that is shallower than all since is on the way there.
            shallowest = np.minimum.accumulate(steps["depth"][root : start + 1][::-1])
            way = start - 1 - np.flatnonzero(np.diff(shallowest))[::-1]
            runs.append(steps.take(np.append(way, np.arange(start, stop))) if way.size else steps[start:stop])
        return [self._replace(steps=run) for run in runs]


@kernel
def _list_steps(
    roots: np.ndarray, splits: _Splits, owners: np.ndarray, steps: np.ndarray, tree_starts: np.ndarray
) -> None:
    left, right, features, thresholds, missing_left, categories_start, categories_size = splits
    slot_players = np.empty(owners.size + 1, np.int64)
    count = 0
    for tree, root in enumerate(roots):
        # Each entry is a node, the side to leave it by, its depth, and the slots in use above it.
        pending = [(root, False, 0, 0), (root, True, 0, 0)]
        while pending and left[root] >= 0:
            node, goes_left, depth, slots = pending.pop()
            child = left[node] if goes_left else right[node]
            player, slot = owners[features[node]], 0
            while slot < slots and slot_players[slot] != player:
                slot += 1
            step = steps[count]
            step.twin = right[node] if goes_left and slot == slots and left[child] < 0 and left[right[node]] < 0 else -1
            slot_players[slot] = player
            slots = max(slots, slot + 1)
            step.feature, step.threshold, step.missing_left = features[node], thresholds[node], missing_left[node]
            step.categories_start, step.categories_size = categories_start[node], categories_size[node]
            step.goes_left, step.depth, step.player, step.slot, step.slots = goes_left, depth, player, slot, slots
            step.leaf = child if left[child] < 0 else -1
            count += 1
            if left[child] >= 0:
                pending.append((child, False, depth + 1, slots))
                pending.append((child, True, depth + 1, slots))
        tree_starts[tree + 1] = count


@kernel
def take_step(step: Any, cells: np.ndarray, is_member: np.ndarray, masks: np.ndarray) -> None:
    """Fills the masks below the step from those at its depth. `cells` is features x rows."""
    above, below = np.uint64(step.depth), np.uint64(step.depth + 1)
    feature, threshold, missing_left = np.uint64(step.feature), cells.dtype.type(step.threshold), step.missing_left
    rows = np.uint64(cells.shape[1])
    if threshold > step.threshold:  # Rounding it to the cells' type must not let a value through.
        threshold = np.nextafter(threshold, cells.dtype.type(-np.inf))
    bit, nothing = masks.dtype.type(np.uint64(1) << np.uint64(step.slot)), masks.dtype.type(0)
    if_left, if_right = (nothing, bit) if step.goes_left else (bit, nothing)
    start, size = step.categories_start, step.categories_size
    if size >= 0:
        for row in range(rows):
            code = cells[feature, row]
            is_left = missing_left if np.isnan(code) else -1 < code < size and is_member[start + int(code)]
            masks[below, row] = masks[above, row] | (if_left if is_left else if_right)
    elif missing_left:
        for row in range(rows):
            masks[below, row] = masks[above, row] | (if_right if cells[feature, row] > threshold else if_left)
    else:
        for row in range(rows):
            masks[below, row] = masks[above, row] | (if_left if cells[feature, row] <= threshold else if_right)


def tree_sums(paths: Paths, cells: np.ndarray) -> np.ndarray:
    """Returns the score of each row, less the forest's constant."""
    return _tree_sums(paths, cells, paths.masks(cells.shape[1]))


@kernel
def _tree_sums(paths: Paths, cells: np.ndarray, masks: np.ndarray) -> np.ndarray:
    sums = np.zeros(cells.shape[1])
    for step in paths.steps:
        take_step(step, cells, paths.is_member, masks)
        if step.leaf >= 0:
            depth, value = np.uint64(step.depth + 1), paths.leaf_values[step.leaf]
            for row in range(np.uint64(sums.size)):
                sums[row] += value if masks[depth, row] == 0 else 0.0
    return sums
