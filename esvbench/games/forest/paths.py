"""A forest as one list of steps, each from a node to a child, in depth-first order.

The players tested on the way to a node take the *slots* 0, 1, ... in turn. A row *fails* a player if it leaves the
way at one of that player's tests, and its *mask* has a bit for each slot that it fails.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from esvbench.games.forest.nodes import Nodes
from esvbench.system.jit import scratch_kernel, subroutine

MOST_SLOTS = 64
STEP = np.dtype(
    [
        ("threshold", np.float64),
        ("share", np.float64),  # Of the training data's cover at the split, the share that took this step.
        ("value", np.float64),  # Of the leaf that it ends at, or else 0.
        ("above", np.int32),  # The step before it on the way from the root, or -1.
        ("earlier", np.int32),  # The last step before it on that way that tests the same player, or -1.
        ("feature", np.int32),  # Among the features that the forest uses.
        ("player", np.int32),
        ("depth", np.int32),  # Of the node that it starts from.
        ("slot", np.int32),
        ("node", np.int32),  # That it ends at.
        ("slots", np.int32),  # How many are in use where it ends.
        ("categories_start", np.int32),
        ("categories_size", np.int32),  # -1 for a threshold.
        ("has_twin", np.bool_),  # Whether it and the next step end at leaves whose masks differ just in the last slot.
        ("goes_left", np.bool_),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Paths(NamedTuple):
    """The trees of one score."""

    steps: np.ndarray
    tree_starts: np.ndarray  # Where each tree's steps start, and where the last one's end.
    is_member: np.ndarray
    depth: int
    slots: int

    @classmethod
    def of(cls, nodes: Nodes, score: int, owners: np.ndarray) -> Paths:
        """`owners` has the player of each used feature."""
        roots = nodes.roots_of(score)
        most_steps = np.diff(nodes.roots, append=nodes.left.size)[nodes.roots.searchsorted(roots)].sum()
        steps, starts = np.empty(most_steps, STEP), np.zeros(roots.size + 1, np.int64)
        split_of_step = np.empty(most_steps, np.int64)
        _list_steps(
            roots, nodes.left, nodes.right, owners.take(nodes.features, mode="clip"), steps, split_of_step, starts
        )
        steps, splits = steps[: starts[-1]], split_of_step[: starts[-1]]

        children = steps["node"].astype(np.int64)
        is_leaf = nodes.left[children] < 0
        steps["value"] = np.where(is_leaf, nodes.values_of(score)[children], 0)
        steps["share"] = nodes.shares[children]
        steps["has_twin"] = is_leaf & np.roll(is_leaf, -1) & steps["goes_left"] & (steps["earlier"] < 0)
        steps["feature"], steps["threshold"] = nodes.features[splits], nodes.thresholds[splits]
        steps["missing_left"] = nodes.missing_left[splits]
        steps["categories_start"] = nodes.categories_start[splits]
        steps["categories_size"] = nodes.categories_size[splits]
        return cls._measured(steps, starts, nodes.is_member)

    def masks(self, rows: int) -> np.ndarray:
        """Returns scratch space for the rows' masks at each depth, in the narrowest type, which is the fastest."""
        return np.zeros((self.depth + 1, rows), np.min_scalar_type((1 << max(16, self.slots)) - 1))

    def of_trees(self, is_chosen: np.ndarray) -> Paths:
        """The paths of those of its trees."""
        sizes = np.diff(self.tree_starts)
        kept = np.flatnonzero(np.repeat(is_chosen, sizes))
        steps, moves = self.steps[kept], kept - np.arange(kept.size)
        for field in ("above", "earlier"):
            steps[field] = np.where(steps[field] < 0, -1, steps[field] - moves)
        return self._measured(steps, np.append(0, np.cumsum(sizes[is_chosen])), self.is_member)

    @classmethod
    def _measured(cls, steps: np.ndarray, tree_starts: np.ndarray, is_member: np.ndarray) -> Paths:
        depth, slots = int(steps["depth"].max(initial=0)) + 1, int(steps["slots"].max(initial=0))
        return cls(steps, tree_starts, is_member, depth, slots)

    def runs(self, count: int) -> list[Paths]:
        """Cuts the steps into about that many equal runs. One that starts within a tree first takes the way there.

        A run is only for taking its steps in order: its `tree_starts`, `above` and `earlier` mean nothing.
        """
        steps = self.steps
        if not len(steps):
            return []
        cuts = set()
        for run in range(count):
            cut = len(steps) * run // count
            cuts.add(cut - 1 if steps["has_twin"][cut - 1] else cut)
        runs = []
        for start, stop in pairwise([*sorted(cuts), len(steps)]):
            root = self.tree_starts[self.tree_starts.searchsorted(start, side="right") - 1]
            # Going back from the start, each step that is shallower than all since is on the way there.
            shallowest = np.minimum.accumulate(steps["depth"][root : start + 1][::-1])
            way = start - 1 - np.flatnonzero(np.diff(shallowest))[::-1]
            runs.append(steps.take(np.append(way, np.arange(start, stop))) if way.size else steps[start:stop])
        return [self._replace(steps=run) for run in runs]


@scratch_kernel
def _list_steps(
    roots: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    players: np.ndarray,
    steps: np.ndarray,
    splits: np.ndarray,
    tree_starts: np.ndarray,
) -> None:
    """Fills in how the steps hang together, and the split that each starts from. `players` has each split's player."""
    count = 0
    for tree in range(roots.size):
        split, goes_left, above = roots[tree], True, -1
        while left[split] >= 0:
            step, earlier = steps[count], above
            while earlier >= 0 and steps[earlier].player != players[split]:
                earlier = steps[earlier].above
            slots_above = steps[above].slots if above >= 0 else 0
            step.slot = steps[earlier].slot if earlier >= 0 else slots_above
            step.slots = slots_above + (earlier < 0)
            step.depth = steps[above].depth + 1 if above >= 0 else 0
            step.node = left[split] if goes_left else right[split]
            step.above, step.earlier, step.player, step.goes_left = above, earlier, players[split], goes_left
            splits[count], last = split, count
            count += 1
            if left[step.node] >= 0:
                split, goes_left, above = step.node, True, last
                continue
            while last >= 0 and not steps[last].goes_left:  # Back up to the last split whose right side is still open.
                last = steps[last].above
            if last < 0:
                break
            split, goes_left, above = splits[last], False, steps[last].above
        tree_starts[tree + 1] = count


@subroutine
def follows(step: Any, cell: float, is_member: np.ndarray) -> bool:
    """Whether a row with that value of the step's feature takes the step."""
    if cell != cell:
        return step.missing_left == step.goes_left
    if step.categories_size < 0:
        return (cell <= step.threshold) == step.goes_left
    is_left = 0 <= cell < step.categories_size and is_member[step.categories_start + np.int64(cell)]
    return is_left == step.goes_left


@subroutine
def take_step(step: Any, cells: np.ndarray, is_member: np.ndarray, masks: np.ndarray) -> None:
    """Fills the masks below the step from those at its depth. `cells` is features x rows."""
    above, below = np.uint64(step.depth), np.uint64(step.depth + 1)
    feature, rows = np.uint64(step.feature), np.uint64(cells.shape[1])
    bit, nothing = masks.dtype.type(np.uint64(1) << np.uint64(step.slot)), masks.dtype.type(0)
    if step.categories_size >= 0:
        for row in range(rows):
            masks[below, row] = masks[above, row] | (nothing if follows(step, cells[feature, row], is_member) else bit)
        return
    # The same test as in `follows`, in a form that takes a vector of rows at a time.
    threshold = cells.dtype.type(step.threshold)
    if threshold > step.threshold:  # Rounding it to the cells' type must not let a value through.
        threshold = np.nextafter(threshold, cells.dtype.type(-np.inf))
    if_left, if_right = (nothing, bit) if step.goes_left else (bit, nothing)
    if_missing = if_left if step.missing_left else if_right
    for row in range(rows):
        cell = cells[feature, row]
        failed = if_left if cell <= threshold else if_right if cell > threshold else if_missing
        masks[below, row] = masks[above, row] | failed
