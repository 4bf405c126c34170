"""Interventional TreeSHAP for many rows, a leaf at a time.

The kernels' rows are the background's, and then the explained ones.
"""

import numpy as np

from esvbench.games.forest.paths import Paths, take_step
from esvbench.solvers.trees.masks import DistinctMasks, count_distinct, empty_index, index_masks, size_of
from esvbench.solvers.trees.transform import add_by_mask, add_for_rows, count_subsets, list_by_mask, transform
from esvbench.system.jit import inline, kernel
from esvbench.system.simd import LANES, load, splat, store
from esvbench.system.wide import first_lane

_MOST_TABLE_SLOTS = 20
_SAMPLE = 32
_BYTE = 8
_BITS = (np.arange(1 << _BYTE)[:, None] >> np.arange(_BYTE) & 1).astype(float)  # The bits of each byte, as floats.
# These are the costs of a leaf's two ways in nanoseconds, though only their ratios matter.
_TRANSFORM_STEP, _LOOK_UP, _INDEXING, _WORD, _PARTNER = 0.2, 0.6, 0.1, 1.0, 4.0


@kernel
def _add_by_partners(
    background: DistinctMasks,
    count: int,
    slots: int,
    share: float,
    weights: np.ndarray,
    rows: np.ndarray,
    clashing: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds a cube for each of the background's masks and each of its partners. `clashing` indexes the rows."""
    flat, stride = sums.reshape(-1), sums.shape[1]
    words = np.uint64((rows.size + 63) // 64)
    clashes, open_words = np.empty(words, np.uint64), np.empty(words, np.uint64)
    for index in range(count):
        present, value = background.masks[index], share * background.counts[index]
        for word in range(words):
            clashes[word] = 0
        for nibble in range(np.uint64((slots + 3) // 4)):
            bits = present >> np.uint64(4) * nibble & np.uint64(15)
            for word in range(words):
                clashes[word] |= clashing[nibble, bits, word]
        found = np.uint64(0)
        for word in range(words):  # A branch on each word would be mispredicted.
            open_words[found] = word
            found += np.uint64(~clashes[word] != 0)
        for number in range(found):
            word = open_words[number]
            partners = ~clashes[word]
            while partners:
                row = np.uint64(64) * word + first_lane(partners)
                partners &= partners - np.uint64(1)
                _add_cube(value, present, np.uint64(rows[row]), weights, flat, np.int64(row) * stride, slots)


@inline
def _add_cube(
    value: float, present: np.uint64, absent: np.uint64, weights: np.ndarray, sums: np.ndarray, start: int, slots: int
) -> None:
    """Adds the cube's Shapley values to the slots that begin at `start`."""
    rise = splat(value * weights[size_of(present) - 1, size_of(absent)])  # Unused where the index is -1.
    fall = splat(value * weights[size_of(present), size_of(absent) - 1])
    for at in range(start, start + slots, _BYTE):
        rising, falling = _BYTE * np.int64(np.uint8(present)), _BYTE * np.int64(np.uint8(absent))
        for lane in range(0, _BYTE, LANES):
            risen = load(sums, at + lane) + rise * load(_BITS, rising + lane)
            store(sums, at + lane, risen - fall * load(_BITS, falling + lane))
        present, absent = present >> np.uint64(_BYTE), absent >> np.uint64(_BYTE)


@kernel
def _flush(sums: np.ndarray, slot: int, values: np.ndarray) -> None:
    for row in range(np.uint64(values.size)):
        values[row] += sums[row, slot]
        sums[row, slot] = 0


@kernel
def _is_table_cheaper(slots: int, background: np.ndarray, rows: np.ndarray) -> bool:
    if slots > _MOST_TABLE_SLOTS:
        return False
    masks = min(background.size, 1 << slots)
    by_table = slots * (_TRANSFORM_STEP * (1 << slots) + _LOOK_UP * min(rows.size, 1 << slots))
    searching = masks * _WORD * (4 + rows.size // 64) + _INDEXING * rows.size * slots
    if by_table <= searching:
        return True
    sampled_rows, sampled_background = min(rows.size, _SAMPLE), min(background.size, _SAMPLE)
    partners = 0
    for row in range(sampled_rows):
        for other in range(sampled_background):
            partners += not rows[row] & background[other]
    return by_table <= searching + _PARTNER * rows.size * masks * partners / (sampled_rows * sampled_background)


@kernel
def add_shapley_values(
    paths: Paths, cells: np.ndarray, distinct: DistinctMasks, masks: np.ndarray, weights: np.ndarray, values: np.ndarray
) -> float:
    """Adds to `values`, which is players x explained rows. Returns the trees' mean over the background.

    A row's values gather by slot, and move to the slot's player only when another takes the slot.
    """
    leaf_values, is_member = paths.leaf_values, paths.is_member
    row_count, background_size = values.shape[1], distinct.masks.size
    width = (paths.slots + _BYTE - 1) // _BYTE * _BYTE
    sums, slot_players = np.zeros((row_count, width)), np.full(paths.slots, -1)
    table_size = 1 << min(paths.slots, _MOST_TABLE_SLOTS)
    histogram, subsets, table = np.empty(table_size, np.int32), np.empty(table_size), np.empty(2 * table_size)
    by_mask = np.empty(min(row_count, table_size) * width)
    clashing = empty_index(row_count, paths.slots)
    mean, done_leaf = 0.0, -1
    for step in paths.steps:
        if step.leaf >= 0 and step.leaf == done_leaf:
            continue
        take_step(step, cells, is_member, masks)
        if slot_players[step.slot] != step.player:
            if slot_players[step.slot] >= 0:
                _flush(sums, step.slot, values[slot_players[step.slot]])
            slot_players[step.slot] = step.player
        if step.leaf < 0 or leaf_values[step.leaf] == 0:
            continue
        slots, share = step.slots, leaf_values[step.leaf] / background_size
        background, rows = masks[step.depth + 1, :background_size], masks[step.depth + 1, background_size:]
        if not _is_table_cheaper(slots, background, rows):
            found = count_distinct(background, slots, distinct)
            for index in range(found):
                mean += share * distinct.counts[index] * (distinct.masks[index] == 0)
            index_masks(rows, slots, clashing)
            _add_by_partners(distinct, found, slots, share, weights, rows, clashing, sums)
            continue
        histogram[: 1 << slots] = 0
        for mask in background:
            histogram[mask] += 1
        count_subsets(histogram, 0, slots, subsets)
        transform(subsets, slots, share, weights, table)
        mean += share * subsets[0]
        if row_count < 1 << slots:
            add_for_rows(table, slots, rows, sums)
            continue
        by_mask[: (slots + LANES - 1) // LANES * LANES << slots] = 0
        list_by_mask(table, 0, slots, by_mask)
        if step.twin >= 0:  # One pass over the rows serves both leaves.
            done_leaf = step.twin
            share = leaf_values[step.twin] / background_size
            count_subsets(histogram, 1 << step.slot, slots, subsets)
            transform(subsets, slots, share, weights, table)
            list_by_mask(table, 1 << step.slot, slots, by_mask)
            mean += share * subsets[0]
        add_by_mask(by_mask, slots, rows, sums)
    for slot, player in enumerate(slot_players):
        if player >= 0:
            _flush(sums, slot, values[player])
    return mean
