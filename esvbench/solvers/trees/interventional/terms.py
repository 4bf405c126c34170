"""A sum over cubes for each set of two or more players in many rows, a leaf at a time.

What a cube gives to a set within its players depends only on how many present and absent players the cube and the
set have. So interactions of any kind and order differ only in a table of weights, by the cube's present players,
its absent players, and the set's absent players.
"""

from functools import lru_cache

import numpy as np

from esvbench.games.forest.paths import Paths, take_step
from esvbench.solvers.structured.sets import binomials, next_subset
from esvbench.solvers.trees.interventional.masks import (
    MOST_MERGED_SLOTS,
    WEIGHTS,
    DistinctMasks,
    count_distinct,
    index_masks,
    partners_in_word,
    size_of,
    value_in_cube,
)
from esvbench.system.jit import inline, kernel
from esvbench.system.wide import first_lane


@lru_cache(maxsize=32)
def joint_weights(slots: int, order: int) -> np.ndarray:
    """Returns weights for what a set adds beyond its subsets, so that G(D) is the sum over the subsets of D."""
    present, absent, of_absent = np.indices((slots + 1, slots + 1, order + 1))
    choices, weights = binomials(order, order), np.zeros(present.shape)
    for size in range(1, order + 1):  # Only subsets on one side of the cube have a value.
        if_present = choices[size, order - of_absent] * WEIGHTS[present - size, absent]
        if_absent = choices[size, of_absent] * WEIGHTS[present, absent - size]
        weights += (-1) ** (order - size) * (if_present - if_absent)
    return weights


@kernel
def _list_sets(ranks: np.ndarray, choices: np.ndarray, sets: np.ndarray, indices: np.ndarray) -> int:
    """Writes the mask and the index of each set of a leaf's slots, and returns how many there are."""
    slots = np.argsort(ranks)[(ranks < 0).sum() :]  # Those whose player is in the pool, by its rank there.
    chosen = np.arange(len(choices) - 1)
    for number in range(choices[-1, slots.size]):
        sets[number] = indices[number] = 0
        for member, choice in enumerate(chosen):
            sets[number] |= np.uint64(1) << np.uint64(slots[choice])
            indices[number] += choices[member + 1, ranks[slots[choice]]]
        next_subset(chosen, slots.size)
    return choices[-1, slots.size]


@inline
def _add_gains(
    value: float, present: np.uint64, absent: np.uint64, joining: np.ndarray, weights: np.ndarray, gains: np.ndarray
) -> None:
    """Adds the change in a group's value in one cube, as the players in `joining` join it in turn."""
    members, earlier = np.uint64(0), 0.0
    for number in range(np.uint64(joining.size)):
        members |= joining[number]
        of_present, of_absent = size_of(members & present), size_of(members & absent)
        now = value_in_cube(weights, size_of(present), size_of(absent), of_present, of_absent)
        gains[number] += value * (now - earlier)
        earlier = now


@kernel
def add_terms(
    paths: Paths,
    cells: np.ndarray,
    distinct: DistinctMasks,
    masks: np.ndarray,
    weights: np.ndarray,
    ranks: np.ndarray,
    choices: np.ndarray,
    clashing: np.ndarray,
    is_nested: bool,
    terms: np.ndarray,
) -> None:
    """Adds to explained rows x sets of a pool of players. `ranks` has each player's rank in the pool, or -1.

    With `is_nested`, the sets are single players, and each gets what it adds to the group of those before it.
    """
    background, counts, seen = distinct
    row_count, background_size = len(terms), background.size
    order = len(choices) - 1
    most_sets = min(choices[-1, paths.slots], terms.shape[1])
    sets, indices = np.empty(most_sets, np.uint64), np.empty(most_sets, np.int64)
    by_mask, reaches = np.empty((row_count, most_sets)), np.empty(row_count, np.bool_)
    slot_ranks = np.empty(paths.slots, np.int64)
    for step in paths.steps:
        take_step(step, cells, paths.is_member, masks)
        slot_ranks[step.slot] = ranks[step.player]
        slots = step.slots
        if step.value == 0 or slots < order:
            continue
        set_count = _list_sets(slot_ranks[:slots], choices, sets, indices)
        if not set_count:
            continue
        share = step.value / background_size
        rows = masks[step.depth + 1, background_size:]
        found = count_distinct(masks[step.depth + 1, :background_size], slots, distinct)
        index_masks(background[:found], slots, clashing)
        merges = slots <= MOST_MERGED_SLOTS
        for row in range(row_count):
            mask = np.uint64(rows[row])
            first_alike = seen[mask] - 1 if merges and seen[mask] else row
            if first_alike == row:
                if merges:
                    seen[mask] = row + 1
                reaches[row] = False
                for word in range((found + 63) // 64):
                    partners = partners_in_word(mask, slots, clashing, word)
                    if partners and not reaches[row]:
                        reaches[row] = True
                        by_mask[row, :set_count] = 0
                    while partners:
                        partner = np.uint64(64 * word) + first_lane(partners)
                        partners &= partners - np.uint64(1)
                        ignored, value = ~(mask | background[partner]), share * counts[partner]
                        present, absent = np.uint64(size_of(background[partner])), np.uint64(size_of(mask))
                        if is_nested:
                            _add_gains(value, background[partner], mask, sets[:set_count], weights[0], by_mask[row])
                            continue
                        for number in range(np.uint64(set_count)):
                            weight = weights[present, absent, np.uint64(size_of(sets[number] & mask))]
                            by_mask[row, number] += 0.0 if sets[number] & ignored else value * weight
            for number in range(np.uint64(set_count if reaches[first_alike] else 0)):
                terms[row, np.uint64(indices[number])] += by_mask[np.uint64(first_alike), number]
        if merges:
            for row in range(row_count):
                seen[rows[row]] = 0
