"""A sum over cubes for each set of two or more players in many rows, a leaf at a time.

What a cube gives to a set within its players depends only on how many present and absent players the cube and the
set have. So interactions of any kind and order differ only in a table of weights.
"""

from math import comb

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, take_step
from esvbench.solvers.trees.masks import (
    MOST_MERGED_SLOTS,
    Background,
    find_distinct,
    index_distinct,
    partners_in_word,
    size_of,
)
from esvbench.system.jit import kernel
from esvbench.system.wide import first_lane


def binomials(players: int, order: int) -> np.ndarray:
    """[k, n] is C(n, k). A set with the members a < b < c has the place C(a, 1) + C(b, 2) + C(c, 3)."""
    return np.array([[comb(n, k) for n in range(max(players, MOST_SLOTS) + 1)] for k in range(order + 1)], np.int64)


@kernel
def _next_subset(chosen: np.ndarray, size: int) -> bool:
    """Of ascending numbers below `size`, in the order of their places. Returns False after the last."""
    for member in range(chosen.size):
        if chosen[member] + 1 < (chosen[member + 1] if member + 1 < chosen.size else size):
            chosen[member] += 1
            for lower in range(member):
                chosen[lower] = lower
            return True
    return False


@kernel
def _list_sets(holders: np.ndarray, places: np.ndarray, sets: np.ndarray, targets: np.ndarray) -> None:
    """Each set of a leaf's slots as a mask, and its players' place."""
    chosen, by_player = np.arange(len(places) - 1), np.argsort(holders)
    for number in range(places[-1, holders.size]):
        sets[number] = targets[number] = 0
        for rank, member in enumerate(chosen):
            sets[number] |= np.uint64(1) << np.uint64(by_player[member])
            targets[number] += places[rank + 1, holders[by_player[member]]]
        _next_subset(chosen, holders.size)


@kernel
def add_terms(
    steps: np.ndarray,
    leaf_values: np.ndarray,
    is_member: np.ndarray,
    cells: np.ndarray,
    room: Background,
    most_slots: int,
    masks: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Into explained rows x sets. `weights` is by the cube's present and absent players, and the set's absent ones."""
    distinct, counts, clashing, seen = room
    count, size, order, most_sets = len(terms), distinct.size, len(places) - 1, places[-1, most_slots]
    holders, sets, targets = (
        np.empty(most_slots, np.int64),
        np.empty(most_sets, np.uint64),
        np.empty(most_sets, np.int64),
    )
    by_mask, reaches = np.empty((count, most_sets)), np.empty(count, np.bool_)
    for step in steps:
        take_step(step, cells, is_member, masks)
        holders[step.slot], slots = step.player, step.slots
        if step.leaf < 0 or leaf_values[step.leaf] == 0 or slots < order:
            continue
        share, rows, set_count = leaf_values[step.leaf] / size, masks[step.depth + 1, size:], places[order, slots]
        _list_sets(holders[:slots], places, sets, targets)
        found = find_distinct(masks[step.depth + 1, :size], slots, room)
        index_distinct(found, slots, room)
        merges = slots <= MOST_MERGED_SLOTS
        for row in range(count):
            own = np.uint64(rows[row])
            like = seen[own] - 1 if merges and seen[own] else row  # The first row with this mask.
            if like == row:
                if merges:
                    seen[own] = row + 1
                reaches[row] = False
                for word in range((found + 63) // 64):
                    partners = partners_in_word(own, slots, clashing, word)
                    if partners and not reaches[row]:
                        reaches[row], by_mask[row, :set_count] = True, 0
                    while partners:
                        partner = np.uint64(64 * word) + first_lane(partners)
                        partners &= partners - np.uint64(1)
                        ignored, value = ~(own | distinct[partner]), share * counts[partner]
                        present, absent = np.uint64(size_of(distinct[partner])), np.uint64(size_of(own))
                        for number in range(np.uint64(set_count)):
                            weight = weights[present, absent, np.uint64(size_of(sets[number] & own))]
                            by_mask[row, number] += 0.0 if sets[number] & ignored else value * weight
            for number in range(np.uint64(set_count * reaches[like])):
                terms[row, np.uint64(targets[number])] += by_mask[np.uint64(like), number]
        for row in range(count if merges else 0):
            seen[rows[row]] = 0
