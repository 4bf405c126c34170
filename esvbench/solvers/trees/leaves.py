"""Shapley values and pair interactions of many rows, a leaf at a time.

The kernels' rows are the background's, and then the explained ones. A background row that fails the slots A and an
explained row that fails B reach a leaf together only if A and B are disjoint.
"""

from math import factorial

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, take_step
from esvbench.system.jit import inline, kernel
from esvbench.system.simd import LANES, load, popcount, splat, store

# [a, b]: the chance that a given players come before another, and b given players after it.
WEIGHTS = np.array(
    [[factorial(a) * factorial(b) / factorial(a + b + 1) for b in range(MOST_SLOTS + 1)] for a in range(MOST_SLOTS + 1)]
)
_NIBBLE_FLAGS = (np.arange(16)[:, None] >> np.arange(LANES) & 1).astype(float).ravel()  # A lane for each bit.
_MOST_TABLE_SLOTS = 16
_PAIR_COST = 3.0  # Of one step for a pair of rows, in steps of a table's transform.


@inline
def _lowest_slot(mask: np.uint64) -> int:
    return popcount(np.int64((mask & (~mask + np.uint64(1))) - np.uint64(1)))


@inline
def _size(mask: np.uint64) -> int:
    return popcount(np.int64(mask))


@kernel
def _distinct_masks(masks: np.ndarray, slots: int, seen: np.ndarray, distinct: np.ndarray, counts: np.ndarray) -> int:
    """Writes them and their counts, and returns how many there are. Masks too wide for `seen` are not merged."""
    found = 0
    for mask in masks:
        if slots <= _MOST_TABLE_SLOTS and seen[mask]:
            counts[seen[mask] - 1] += 1
        else:
            distinct[found], counts[found], found = mask, 1, found + 1
            if slots <= _MOST_TABLE_SLOTS:
                seen[mask] = found
    for place in range(found if slots <= _MOST_TABLE_SLOTS else 0):
        seen[distinct[place]] = 0
    return found


@kernel
def _index_masks(distinct: np.ndarray, slots: int, clashing: np.ndarray) -> None:
    """[nibble, bits, word] gets a bit for each of the masks that shares one of those bits in that nibble."""
    words, nibbles = (distinct.size + 63) // 64, (slots + 3) // 4
    clashing[:nibbles, :, :words] = 0
    for place in range(distinct.size):
        for slot in range(slots):
            clashing[slot >> 2, 1 << (slot & 3), place >> 6] |= (
                distinct[place] >> np.uint64(slot) & np.uint64(1)
            ) << np.uint64(place & 63)
    for nibble in range(nibbles):
        for bits in range(3, 16):
            for word in range(words):
                clashing[nibble, bits, word] = (
                    clashing[nibble, bits & (bits - 1), word] | clashing[nibble, bits & -bits, word]
                )


@inline
def _nibble(mask: np.uint64, nibble: int) -> np.uint64:
    return mask >> np.uint64(4 * nibble) & np.uint64(15)


@inline
def _find_partners(own: np.uint64, slots: int, clashing: np.ndarray, count: int, partners: np.ndarray) -> int:
    """Writes the places of the indexed masks that are disjoint from `own`, and returns how many there are."""
    found = 0
    for word in range((count + 63) // 64):
        left = ~np.uint64(0) >> np.uint64(max(0, 64 * (word + 1) - count))
        for nibble in range((slots + 3) // 4):
            left &= ~clashing[np.uint64(nibble), _nibble(own, nibble), np.uint64(word)]
        while left:
            partners[np.uint64(found)], found = 64 * word + _lowest_slot(left), found + 1
            left &= left - np.uint64(1)
    return found


@kernel
def _sum_over_subsets(table: np.ndarray, slots: int) -> None:
    """In place. Each entry is a pair of numbers."""
    size = 1 << slots
    for slot in range(slots):
        run = np.uint64(2 << slot)
        for start in range(np.uint64(0), np.uint64(2 * size), np.uint64(2) * run):
            if slot == 0:
                table[start + np.uint64(2)] += table[start]
                table[start + np.uint64(3)] += table[start + np.uint64(1)]
            else:
                for at in range(np.int64(start), np.int64(start + run), LANES):
                    store(table, at + np.int64(run), load(table, at + np.int64(run)) + load(table, at))


@kernel
def _transform(
    histogram: np.ndarray, turned: int, slots: int, share: float, weights: np.ndarray, table: np.ndarray
) -> None:
    """For each set p of passed slots: Z(1, 0, p) at 2p, and Z(1, 0, p) + Z(0, 1, p) at 2p + 1.

    The background's masks are read with the bits of `turned` turned over.
    """
    for mask in range(1 << slots):
        table[np.uint64(2 * mask)], table[np.uint64(2 * mask + 1)] = share * histogram[np.uint64(mask ^ turned)], 0
    _sum_over_subsets(table, slots)
    for present in range(1 << slots):
        size, value = popcount(present), table[2 * present]
        inside = value * weights[size - 1, slots - size] if size else 0.0
        table[2 * present] = inside
        table[2 * present + 1] = inside + (value * weights[size, slots - size - 1] if size < slots else 0.0)
    _sum_over_subsets(table, slots)


@inline
def _add_from_transform(table: np.ndarray, slots: int, failed: int, sums: np.ndarray, at: int) -> None:
    passed = (1 << slots) - 1 - failed
    for slot in range(slots):
        sums[np.uint64(at + slot)] += table[np.uint64(2 * passed)] - table[np.uint64(2 * (passed & ~(1 << slot)) + 1)]


@kernel
def _list_by_mask(table: np.ndarray, turned: int, slots: int, by_mask: np.ndarray) -> None:
    """Adds each mask's values, so that a row can take them a vector at a time."""
    width = (slots + LANES - 1) // LANES * LANES
    for failed in range(1 << slots):
        _add_from_transform(table, slots, failed ^ turned, by_mask, failed * width)


@kernel
def _add_by_mask(by_mask: np.ndarray, slots: int, rows: np.ndarray, sums: np.ndarray) -> None:
    stride, flat, width = sums.shape[1], sums.reshape(-1), (slots + LANES - 1) // LANES * LANES
    for row in range(rows.size):
        source, target = np.int64(rows[np.uint64(row)]) * width, row * stride
        store(flat, target, load(flat, target) + load(by_mask, source))
        if width > LANES:
            store(flat, target + LANES, load(flat, target + LANES) + load(by_mask, source + LANES))
            for lane in range(2 * LANES, width, LANES):
                store(flat, target + lane, load(flat, target + lane) + load(by_mask, source + lane))


@kernel
def _add_by_pairs(
    distinct: np.ndarray,
    shares: np.ndarray,
    slots: int,
    clashing: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`shares` is each background mask's part of the leaf's value."""
    stride, flat, flags = sums.shape[1], sums.reshape(-1), _NIBBLE_FLAGS.copy()
    partners, others, gains = (
        np.empty(distinct.size, np.uint64),
        np.empty(distinct.size, np.uint64),
        np.empty(distinct.size),
    )
    for row in range(rows.size):
        own = np.uint64(rows[np.uint64(row)])
        found = np.uint64(_find_partners(own, slots, clashing, distinct.size, partners))
        if not found:
            continue
        own_size, loss = _size(own), 0.0
        for partner in range(found):
            others[partner], share = distinct[partners[partner]], shares[partners[partner]]
            size = _size(others[partner])
            gains[partner] = share * weights[np.uint64(max(size - 1, 0)), np.uint64(own_size)]
            loss += share * weights[np.uint64(size), np.uint64(max(own_size - 1, 0))]
        for nibble in range((slots + 3) // 4):
            at = row * stride + LANES * nibble
            total = load(flat, at) - splat(loss) * load(flags, LANES * np.int64(_nibble(own, nibble)))
            for partner in range(found):
                total = total + splat(gains[partner]) * load(flags, LANES * np.int64(_nibble(others[partner], nibble)))
            store(flat, at, total)


@kernel
def _flush(sums: np.ndarray, slot: int, values: np.ndarray) -> None:
    for row in range(np.uint64(values.size)):
        values[row] += sums[row, slot]
        sums[row, slot] = 0


@inline
def _is_table_cheaper(slots: int, rows: int, background_size: int) -> bool:
    masks = min(background_size, 1 << min(slots, _MOST_TABLE_SLOTS))
    pair_steps = (
        _PAIR_COST * rows * slots * (1 + masks / 256 + masks * 0.75**slots / 8)
    )  # Each slot keeps 3 pairs in 4.
    return slots <= _MOST_TABLE_SLOTS and slots * ((1 << slots) + rows) <= pair_steps


@kernel
def add_shapley_values(
    steps: np.ndarray,
    leaf_values: np.ndarray,
    is_member: np.ndarray,
    cells: np.ndarray,
    background_size: int,
    most_slots: int,
    masks: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
) -> float:
    """Into players x explained rows. Returns the trees' mean over the background.

    A row's values gather by slot, and move to the slot's player only when another takes the slot.
    """
    count, table_slots = values.shape[1], min(most_slots, _MOST_TABLE_SLOTS)
    sums, holders = np.zeros((count, (most_slots + LANES - 1) // LANES * LANES)), np.full(most_slots, -1)
    table, by_mask = np.empty(2 << table_slots), np.empty(min(count, 1 << table_slots) * sums.shape[1])
    seen, distinct, counts = (
        np.zeros(1 << table_slots, np.int32),
        np.empty(background_size, np.uint64),
        np.empty(background_size),
    )
    clashing = np.empty((most_slots // 4 + 1, 16, background_size // 64 + 1), np.uint64)
    histogram, mean, done_leaf = np.empty(1 << table_slots, np.int32), 0.0, -1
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
        slots, share = step.slots, leaf_values[step.leaf] / background_size
        background, rows = masks[step.depth + 1, :background_size], masks[step.depth + 1, background_size:]
        if not _is_table_cheaper(slots, count, background_size):
            found = _distinct_masks(background, slots, seen, distinct, counts)
            for place in range(found):
                counts[place] *= share
                mean += counts[place] * (distinct[place] == 0)
            _index_masks(distinct[:found], slots, clashing)
            _add_by_pairs(distinct[:found], counts, slots, clashing, weights, rows, sums)
            continue
        histogram[: 1 << slots] = 0
        for mask in background:
            histogram[mask] += 1
        _transform(histogram, 0, slots, share, weights, table)
        mean += table[1] * slots  # Only the masks that fail nothing count at the empty set.
        if count < 2 << slots:
            for row in range(count):
                _add_from_transform(table, slots, np.int64(rows[row]), sums.reshape(-1), row * sums.shape[1])
            continue
        by_mask[: sums.shape[1] << slots] = 0
        _list_by_mask(table, 0, slots, by_mask)
        if step.twin >= 0:  # One pass over the rows serves both leaves.
            _transform(histogram, 1 << step.slot, slots, leaf_values[step.twin] / background_size, weights, table)
            _list_by_mask(table, 1 << step.slot, slots, by_mask)
            mean, done_leaf = mean + table[1] * slots, step.twin
        _add_by_mask(by_mask, slots, rows, sums)
    for slot, player in enumerate(holders):
        if player >= 0:
            _flush(sums, slot, values[player])
    return mean


@inline
def _add_cube_pairs(own: np.uint64, other: np.uint64, value: float, weights: np.ndarray, sums: np.ndarray) -> None:
    """By pair of slots. `own` is the explained row's mask."""
    a, b = _size(other), _size(own)
    later = own | other
    while later:
        second = _lowest_slot(later)
        later &= later - np.uint64(1)
        earlier = (own | other) & ((np.uint64(1) << np.uint64(second)) - np.uint64(1))
        while earlier:
            first = _lowest_slot(earlier)
            earlier &= earlier - np.uint64(1)
            absent = np.int64(own >> np.uint64(first) & np.uint64(1)) + np.int64(
                own >> np.uint64(second) & np.uint64(1)
            )
            sums[second * (second - 1) // 2 + first] += (
                (1 - 2 * (absent & 1)) * value * weights[a - 2 + absent, b - absent]
            )


@kernel
def add_interactions(
    steps: np.ndarray,
    leaf_values: np.ndarray,
    is_member: np.ndarray,
    cells: np.ndarray,
    background_size: int,
    most_slots: int,
    masks: np.ndarray,
    weights: np.ndarray,
    interactions: np.ndarray,
) -> None:
    """Into explained rows x pairs of players, with the pair i < j at j (j - 1) / 2 + i."""
    count, most_pairs, table_slots = (
        len(interactions),
        most_slots * (most_slots - 1) // 2,
        min(most_slots, _MOST_TABLE_SLOTS),
    )
    seen, distinct, counts = (
        np.zeros(1 << table_slots, np.int32),
        np.empty(background_size, np.uint64),
        np.empty(background_size),
    )
    clashing, partners = (
        np.empty((most_slots // 4 + 1, 16, background_size // 64 + 1), np.uint64),
        np.empty(background_size, np.int64),
    )
    holders, targets = np.empty(most_slots, np.int64), np.empty(most_pairs, np.uint64)
    by_mask, reaches = np.empty((count, most_pairs)), np.empty(count, np.bool_)
    for step in steps:
        take_step(step, cells, is_member, masks)
        holders[step.slot], slots = step.player, step.slots
        if step.leaf < 0 or leaf_values[step.leaf] == 0 or slots < 2:
            continue
        share, rows, pairs = (
            leaf_values[step.leaf] / background_size,
            masks[step.depth + 1, background_size:],
            slots * (slots - 1) // 2,
        )
        for second in range(slots):
            for first in range(second):
                low, high = min(holders[first], holders[second]), max(holders[first], holders[second])
                targets[second * (second - 1) // 2 + first] = high * (high - 1) // 2 + low
        found = _distinct_masks(masks[step.depth + 1, :background_size], slots, seen, distinct, counts)
        _index_masks(distinct[:found], slots, clashing)
        for row in range(count):
            own = np.uint64(rows[row])
            like = seen[own] - 1 if slots <= _MOST_TABLE_SLOTS and seen[own] else row  # The first row with this mask.
            if like == row:
                if slots <= _MOST_TABLE_SLOTS:
                    seen[own] = row + 1
                partner_count = _find_partners(own, slots, clashing, found, partners)
                reaches[row] = partner_count > 0
                by_mask[row, : pairs * reaches[row]] = 0
                for partner in partners[:partner_count]:
                    _add_cube_pairs(own, distinct[partner], share * counts[partner], weights, by_mask[row])
            for pair in range(np.uint64(pairs * reaches[like])):
                interactions[row, targets[pair]] += by_mask[np.uint64(like), pair]
        for row in range(count if slots <= _MOST_TABLE_SLOTS else 0):
            seen[rows[row]] = 0


@kernel
def list_cubes(
    steps: np.ndarray,
    leaf_values: np.ndarray,
    is_member: np.ndarray,
    cells: np.ndarray,
    most_slots: int,
    masks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `Cubes`, for the one explained row that follows the background."""
    size = cells.shape[1] - 1
    seen, distinct, counts = (
        np.zeros(1 << min(most_slots, _MOST_TABLE_SLOTS), np.int32),
        np.empty(size, np.uint64),
        np.empty(size),
    )
    holders, values, present_counts, starts, members = (
        np.empty(most_slots, np.int32),
        [0.0][:0],
        [0][:0],
        [0],
        [np.int32(0)][:0],
    )
    for step in steps:
        take_step(step, cells, is_member, masks)
        holders[step.slot] = step.player
        if step.leaf < 0 or leaf_values[step.leaf] == 0:
            continue
        own = np.uint64(masks[step.depth + 1, size])
        for place in range(_distinct_masks(masks[step.depth + 1, :size], step.slots, seen, distinct, counts)):
            if not distinct[place] & own:
                for failed in (distinct[place], own):
                    mask = failed
                    while mask:
                        members.append(holders[_lowest_slot(mask)])
                        mask &= mask - np.uint64(1)
                values.append(leaf_values[step.leaf] * counts[place] / size)
                present_counts.append(_size(distinct[place]))
                starts.append(len(members))
    return np.array(values), np.array(starts), np.array(present_counts), np.array(members)
