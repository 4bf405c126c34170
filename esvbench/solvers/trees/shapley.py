"""Shapley values of many rows, a leaf at a time.

The kernels' rows are the background's, and then the explained ones.
"""

import numpy as np

from esvbench.games.forest.paths import take_step
from esvbench.solvers.trees.masks import Background, find_distinct, index_distinct, partners_in_word, size_of
from esvbench.solvers.trees.transform import add_by_mask, add_for_rows, count_subsets, list_by_mask, transform
from esvbench.system.jit import kernel
from esvbench.system.simd import LANES
from esvbench.system.wide import RUN, add_to_run, first_lane

_MOST_TABLE_SLOTS = 20
_SAMPLE = 32
_QUEUE = 1 << 11
_MATCH = np.dtype([("partners", np.uint64), ("row", np.uint64)])
# In nanoseconds, though only their ratios matter.
_TRANSFORM_STEP, _LOOK_UP, _WORD, _PAIR = 0.2, 0.6, 1.5, 3.0


@kernel
def _add_by_pairs(
    background: Background,
    count: int,
    slots: int,
    share: float,
    weights: np.ndarray,
    rows: np.ndarray,
    queue: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A row goes round a queue once for each of its partners. A loop over those would be mispredicted."""
    distinct, counts, clashing, _ = background
    stride, flat, last = sums.shape[1], sums.reshape(-1), np.uint64(_QUEUE - 1)
    for word in range((count + 63) // 64):
        for start in range(0, rows.size, _QUEUE // 2):
            head = tail = np.uint64(0)
            for row in range(np.uint64(start), np.uint64(min(start + _QUEUE // 2, rows.size))):
                match, partners = queue[tail], partners_in_word(np.uint64(rows[row]), slots, clashing, word)
                match.partners, match.row = partners, row
                tail += np.uint64(partners != 0)
            while head < tail:
                partners, row = queue[head & last].partners, queue[head & last].row
                partner, rest = np.uint64(64 * word) + first_lane(partners), partners & (partners - np.uint64(1))
                queue[tail & last].partners, queue[tail & last].row = rest, row
                head, tail = head + np.uint64(1), tail + np.uint64(rest != 0)

                present, absent, value = distinct[partner], np.uint64(rows[row]), share * counts[partner]
                gain = value * weights[size_of(present) - 1, size_of(absent)]  # Unused where the index is -1.
                loss = value * weights[size_of(present), size_of(absent) - 1]
                for slot in range(0, slots, RUN):
                    shift = np.uint64(slot)
                    add_to_run(flat, np.int64(row) * stride + slot, present >> shift, gain, absent >> shift, -loss)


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
    searching = rows.size * _WORD * (1 + masks // 64) + masks * slots
    if by_table <= searching:
        return True
    partners, sampled_rows, sampled_background = 0, min(rows.size, _SAMPLE), min(background.size, _SAMPLE)
    for row in range(sampled_rows):
        for other in range(sampled_background):
            partners += not rows[row] & background[other]
    return by_table <= searching + _PAIR * rows.size * masks * partners / (sampled_rows * sampled_background)


@kernel
def add_shapley_values(
    steps: np.ndarray,
    leaf_values: np.ndarray,
    is_member: np.ndarray,
    cells: np.ndarray,
    room: Background,
    most_slots: int,
    masks: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
) -> float:
    """Into players x explained rows. Returns the trees' mean over the background.

    A row's values gather by slot, and move to the slot's player only when another takes the slot.
    """
    count, size, table_size = values.shape[1], room.masks.size, 1 << min(most_slots, _MOST_TABLE_SLOTS)
    width = (most_slots + RUN - 1) // RUN * RUN
    sums, holders = np.zeros((count, width)), np.full(most_slots, -1)
    histogram, subsets, table = np.empty(table_size, np.int32), np.empty(table_size), np.empty(2 * table_size)
    by_mask, queue = np.empty(min(count, table_size) * width), np.empty(_QUEUE, _MATCH)
    mean, done_leaf = 0.0, -1
    for step in steps:
        if step.leaf >= 0 and step.leaf == done_leaf:
            continue
        take_step(step, cells, is_member, masks)
        if holders[step.slot] != step.player:
            if holders[step.slot] >= 0:
                _flush(sums, step.slot, values[holders[step.slot]])
            holders[step.slot] = step.player
        if step.leaf < 0 or leaf_values[step.leaf] == 0:
            continue
        slots, share = step.slots, leaf_values[step.leaf] / size
        background, rows = masks[step.depth + 1, :size], masks[step.depth + 1, size:]
        if not _is_table_cheaper(slots, background, rows):
            found = find_distinct(background, slots, room)
            for place in range(found):
                mean += share * room.counts[place] * (room.masks[place] == 0)
            index_distinct(found, slots, room)
            _add_by_pairs(room, found, slots, share, weights, rows, queue, sums)
            continue
        histogram[: 1 << slots] = 0
        for mask in background:
            histogram[mask] += 1
        count_subsets(histogram, 0, slots, subsets)
        transform(subsets, slots, share, weights, table)
        mean += share * subsets[0]
        if count < 1 << slots:
            add_for_rows(table, slots, rows, sums)
            continue
        by_mask[: (slots + LANES - 1) // LANES * LANES << slots] = 0
        list_by_mask(table, 0, slots, by_mask)
        if step.twin >= 0:  # One pass over the rows serves both leaves.
            share, done_leaf = leaf_values[step.twin] / size, step.twin
            count_subsets(histogram, 1 << step.slot, slots, subsets)
            transform(subsets, slots, share, weights, table)
            list_by_mask(table, 1 << step.slot, slots, by_mask)
            mean += share * subsets[0]
        add_by_mask(by_mask, slots, rows, sums)
    for slot, player in enumerate(holders):
        if player >= 0:
            _flush(sums, slot, values[player])
    return mean
