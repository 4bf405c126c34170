"""A sum over cubes for each set of two or more players in many rows, a leaf at a time.

What a cube gives to a set within its players depends only on how many present and absent players the cube and the
set have. So interactions of any kind and order differ only in a table of weights, by the cube's present players,
its absent players, and the set's absent players.
"""

from functools import lru_cache
from math import comb

import numpy as np

from esvbench.games.forest.paths import MOST_SLOTS, take_step
from esvbench.solvers.trees.masks import (
    MOST_MERGED_SLOTS,
    WEIGHTS,
    Background,
    empty_index,
    find_distinct,
    index_masks,
    partners_in_word,
    size_of,
)
from esvbench.system.jit import kernel
from esvbench.system.wide import first_lane


def joint_weights(slots: int, order: int) -> np.ndarray:
    """For what a set adds to a group's value beyond what its subsets do, so that G(D) is the sum over subsets of D."""
    present, absent, of_absent = np.indices((slots + 1, slots + 1, order + 1))
    choices, weights = binomials(order, order), np.zeros(present.shape)
    for size in range(1, order + 1):  # Only subsets on one side of the cube have a value.
        gains = choices[size, order - of_absent] * WEIGHTS[present - size, absent]
        losses = choices[size, of_absent] * WEIGHTS[present, absent - size]
        weights += (-1) ** (order - size) * (gains - losses)
    return weights


@lru_cache(maxsize=32)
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
def _list_sets(ranks: np.ndarray, places: np.ndarray, sets: np.ndarray, targets: np.ndarray) -> int:
    """Each set of a leaf's slots as a mask, and its place. `ranks` has each slot's player's in the pool, or -1."""
    chosen, slots = np.arange(len(places) - 1), np.argsort(ranks)[(ranks < 0).sum() :]
    for number in range(places[-1, slots.size]):
        sets[number] = targets[number] = 0
        for member, place in enumerate(chosen):
            sets[number] |= np.uint64(1) << np.uint64(slots[place])
            targets[number] += places[member + 1, ranks[slots[place]]]
        _next_subset(chosen, slots.size)
    return places[-1, slots.size]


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
    ranks: np.ndarray,
    places: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Into explained rows x sets of a pool of players. `ranks` has each player's in that pool, or -1."""
    distinct, counts, seen = room
    clashing = empty_index(distinct.size, most_slots)
    count, size, order, most_sets = (
        len(terms),
        distinct.size,
        len(places) - 1,
        min(places[-1, most_slots], terms.shape[1]),
    )
    holders, sets, targets = (
        np.empty(most_slots, np.int64),
        np.empty(most_sets, np.uint64),
        np.empty(most_sets, np.int64),
    )
    by_mask, reaches = np.empty((count, most_sets)), np.empty(count, np.bool_)
    for step in steps:
        take_step(step, cells, is_member, masks)
        holders[step.slot], slots = ranks[step.player], step.slots
        if step.leaf < 0 or leaf_values[step.leaf] == 0 or slots < order:
            continue
        share, rows = leaf_values[step.leaf] / size, masks[step.depth + 1, size:]
        set_count = _list_sets(holders[:slots], places, sets, targets)
        if not set_count:
            continue
        found = find_distinct(masks[step.depth + 1, :size], slots, room)
        index_masks(distinct[:found], slots, clashing)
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
