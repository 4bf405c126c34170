"""Interventional TreeSHAP for many rows, a leaf at a time.

The kernels' rows are the background's, and then the explained ones.
"""

from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths, take_step
from esvbench.solvers.structured.base import Values
from esvbench.solvers.trees.interventional.masks import (
    WEIGHTS,
    DistinctMasks,
    count_distinct,
    empty_index,
    index_masks,
    size_of,
)
from esvbench.solvers.trees.interventional.transform import (
    Scratch,
    add_by_mask,
    add_for_rows,
    count_masks,
    list_by_mask,
    transform,
)
from esvbench.system.jit import scratch_kernel, subroutine
from esvbench.system.simd import LANES, load, splat, store
from esvbench.system.wide import first_lane

_ALWAYS_TABLE_SLOTS = 8
_MOST_TABLE_SLOTS = 20
_SAMPLE = 32
_BYTE = 8
_BITS = (np.arange(1 << _BYTE)[:, None] >> np.arange(_BYTE) & 1).astype(float)  # The bits of each byte, as floats.
# These are the costs of a leaf's two ways in nanoseconds, though only their ratios matter.
_TRANSFORM_STEP, _LOOK_UP, _INDEXING, _WORD, _PARTNER = 0.2, 0.6, 0.1, 1.0, 4.0


class _Search(NamedTuple):
    """Scratch space for finding the partners at a deep leaf."""

    distinct: DistinctMasks
    clashing: np.ndarray  # An index of the explained rows' masks.
    clashes: np.ndarray
    open_words: np.ndarray


def by_leaves(paths: Paths, cells: np.ndarray, background_size: int, players: int) -> Values:
    row_count, table_slots = cells.shape[1] - background_size, min(paths.slots, _MOST_TABLE_SLOTS)
    width = (paths.slots + _BYTE - 1) // _BYTE * _BYTE
    search = None  # Numba then compiles nothing for it.
    if paths.slots > _ALWAYS_TABLE_SLOTS:
        clashes, open_words = np.empty((2, row_count // 64 + 1), np.uint64)
        distinct, clashing = DistinctMasks.empty(background_size, paths.slots), empty_index(row_count, paths.slots)
        search = _Search(distinct, clashing, clashes, open_words)
    values = np.zeros((players + 1, row_count))  # The last takes the empty sums of a slot that has had no player.
    sums, slot_players = np.zeros((row_count, width)), np.full(paths.slots, players)
    masks, by_mask = paths.masks(cells.shape[1]), np.empty(min(row_count, 1 << table_slots) * width)
    scratch = Scratch.empty(table_slots)
    mean = _add_leaves(paths, cells, masks, WEIGHTS, scratch, search, by_mask, slot_players, sums, values)
    np.add.at(values, slot_players, sums.T[: paths.slots])
    return Values(values[:players].T, mean)


@subroutine
def _add_by_partners(
    background: np.ndarray,
    rows: np.ndarray,
    slots: int,
    share: float,
    weights: np.ndarray,
    search: _Search,
    sums: np.ndarray,
) -> float:
    """Adds a cube for each of the background's masks and each of its partners. Returns the leaf's part of the mean."""
    distinct, clashing, clashes, open_words = search
    stride, words, mean = sums.shape[1], np.uint64((rows.size + 63) // 64), 0.0
    index_masks(rows, slots, clashing)
    for index in range(count_distinct(background, slots, distinct)):
        present, value = distinct.masks[index], share * distinct.counts[index]
        mean += value * (present == 0)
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
                _add_cube(value, present, np.uint64(rows[row]), weights, sums, np.int64(row) * stride, slots)
    return mean


@subroutine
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


@subroutine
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


@scratch_kernel
def _add_leaves(
    paths: Paths,
    cells: np.ndarray,
    masks: np.ndarray,
    weights: np.ndarray,
    scratch: Scratch,
    search: _Search | None,
    by_mask: np.ndarray,
    slot_players: np.ndarray,
    sums: np.ndarray,
    values: np.ndarray,
) -> float:
    """Returns the trees' mean over the background.

    A row's `sums` gather by slot, and move to the `values` of the slot's player only when another takes the slot.
    """
    steps, row_count = paths.steps, values.shape[1]
    background_size = cells.shape[1] - row_count
    mean, done_twin = 0.0, -1
    for index in range(steps.size):
        step = steps[index]
        if index == done_twin:
            continue
        take_step(step, cells, paths.is_member, masks)
        if slot_players[step.slot] != step.player:
            player, slot = np.uint64(slot_players[step.slot]), np.uint64(step.slot)
            for row in range(np.uint64(row_count)):
                values[player, row] += sums[row, slot]
                sums[row, slot] = 0
            slot_players[slot] = step.player
        if step.value == 0:
            continue
        slots, share = np.int64(step.slots), step.value / background_size
        background, rows = masks[step.depth + 1, :background_size], masks[step.depth + 1, background_size:]
        if search is not None:  # noqa: SIM102  # Numba drops a branch only for a test that stands alone.
            if not _is_table_cheaper(slots, background, rows):
                mean += _add_by_partners(background, rows, slots, share, weights, search, sums)
                continue
        count_masks(background, slots, scratch)
        mean += transform(0, slots, share, weights, scratch)
        if row_count < 1 << slots:
            add_for_rows(scratch.table, slots, rows, sums)
            continue
        width = (slots + LANES - 1) // LANES * LANES
        for entry in range(np.uint64(width << slots)):
            by_mask[entry] = 0
        list_by_mask(scratch.table, 0, slots, width, by_mask)
        if step.has_twin:  # One pass over the rows serves both leaves.
            done_twin = index + 1
            mean += transform(1 << step.slot, slots, steps[done_twin].value / background_size, weights, scratch)
            list_by_mask(scratch.table, 1 << step.slot, slots, width, by_mask)
        add_by_mask(by_mask, width, rows, sums)
    return mean
