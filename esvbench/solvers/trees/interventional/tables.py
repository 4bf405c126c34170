"""Each shallow leaf's Shapley values for every mask, worked out once, so that a single row only looks them up."""

from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths, follows, take_step
from esvbench.games.forest.splits import Splits, ends_of_steps
from esvbench.solvers.trees.interventional.masks import WEIGHTS
from esvbench.solvers.trees.interventional.transform import Scratch, count_masks, list_by_mask, transform
from esvbench.system.jit import scratch_kernel

_MOST_SLOTS = 12


class LeafTables(NamedTuple):
    """Twin leaves share one table."""

    splits: Splits
    ends: np.ndarray  # Of each leaf that has a table.
    starts: np.ndarray  # Where each table starts among the `entries`.
    players: np.ndarray  # leaves x slots. A leaf with fewer slots has entries of 0 for the others.
    entries: np.ndarray  # For each leaf, masks x slots.
    mean: float

    @classmethod
    def of(cls, paths: Paths, background: np.ndarray) -> LeafTables:
        leaves = _leaves_with_tables(paths)
        sizes = paths.slots << paths.steps["slots"][leaves].astype(np.int64)
        ends, starts = ends_of_steps(paths)[leaves].astype(np.uint32), (np.cumsum(sizes) - sizes).astype(np.uint32)
        players = np.zeros((leaves.size, paths.slots), np.uint32)
        tables = cls(Splits.of(paths), ends, starts, players, np.zeros(sizes.sum()), mean=0.0)
        masks, slot_players = paths.masks(background.shape[1]), np.zeros(paths.slots, np.uint32)
        background, scratch = np.ascontiguousarray(background), Scratch.empty(paths.slots)
        return tables._replace(mean=_fill(paths, leaves, background, masks, WEIGHTS, scratch, slot_players, tables))

    def shapley_values(self, row: np.ndarray, players: int) -> np.ndarray:
        values = np.zeros(players)
        _look_up(self, row.astype(np.float64), np.zeros(self.splits.values.size, np.uint16), values)
        return values


def trees_that_fit(paths: Paths, most_bytes: int) -> np.ndarray:
    """Flags the trees whose tables take at most that much memory together. The smallest go first."""
    leaves, trees = _leaves_with_tables(paths), paths.tree_starts.size - 1
    tree_of_leaf = paths.tree_starts.searchsorted(leaves, side="right") - 1
    slots = paths.steps["slots"][leaves]
    bytes_per_mask = 8 * min(paths.slots, _MOST_SLOTS)
    sizes = np.bincount(tree_of_leaf, np.where(slots > _MOST_SLOTS, np.inf, bytes_per_mask * 2.0**slots), trees)
    order = np.argsort(sizes, kind="stable")
    return np.isin(np.arange(trees), order[np.cumsum(sizes[order]) <= most_bytes])


def _leaves_with_tables(paths: Paths) -> np.ndarray:
    has_twin = paths.steps["has_twin"]
    return np.flatnonzero(has_twin | ((paths.steps["value"] != 0) & ~np.roll(has_twin, 1)))


@scratch_kernel
def _fill(
    paths: Paths,
    leaves: np.ndarray,
    background: np.ndarray,
    masks: np.ndarray,
    weights: np.ndarray,
    scratch: Scratch,
    slot_players: np.ndarray,
    tables: LeafTables,
) -> float:
    """Returns the trees' mean over the background."""
    steps, width, mean, leaf = paths.steps, paths.slots, 0.0, 0
    for index in range(steps.size):
        step = steps[index]
        take_step(step, background, paths.is_member, masks)
        slot_players[step.slot] = step.player
        if leaf == leaves.size or leaves[leaf] != index:
            continue
        slots, entries = np.int64(step.slots), tables.entries[tables.starts[leaf] :]
        for slot in range(width):
            tables.players[leaf, slot] = slot_players[slot]
        count_masks(masks[step.depth + 1], slots, scratch)
        for twin in range(1 + step.has_twin):
            flipped, share = twin << step.slot, steps[index + twin].value / background.shape[1]
            mean += transform(flipped, slots, share, weights, scratch)
            list_by_mask(scratch.table, flipped, slots, width, entries)
        leaf += 1
    return mean


@scratch_kernel
def _look_up(tables: LeafTables, row: np.ndarray, masks: np.ndarray, values: np.ndarray) -> None:
    """All the masks are found first, so that the processor can then fetch many entries at once."""
    tests, width = tables.splits.tests, np.uint64(tables.players.shape[1])
    for split in range(tests.size):
        test = tests[np.uint64(split)]
        goes_left, above = follows(test, row[np.uint64(test.feature)], tables.splits.is_member), masks[test.above]
        masks[np.uint64(2 * split + 1)] = above | (not goes_left) << test.slot
        masks[np.uint64(2 * split + 2)] = above | goes_left << test.slot
    for leaf in range(np.uint64(tables.ends.size)):
        start = tables.starts[leaf] + width * masks[tables.ends[leaf]]
        for slot in range(width):
            values[tables.players[leaf, slot]] += tables.entries[start + slot]
