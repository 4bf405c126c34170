"""Interventional TreeSHAP for a few rows, by trying each against the background's masks. It is quick to compile.

The kernel's rows are the background's, and then the explained ones.
"""

import numpy as np

from esvbench.games.forest.paths import Paths, take_step
from esvbench.solvers.structured.base import Values
from esvbench.solvers.trees.interventional.masks import WEIGHTS, DistinctMasks, count_distinct, size_of
from esvbench.system.jit import scratch_kernel
from esvbench.system.wide import first_lane


def by_scanning(paths: Paths, cells: np.ndarray, background_size: int, players: int) -> Values:
    values = np.zeros((cells.shape[1] - background_size, players))
    distinct, masks = DistinctMasks.empty(background_size, paths.slots), paths.masks(cells.shape[1])
    mean = _add_leaves(paths, cells, distinct, masks, WEIGHTS, np.empty(paths.slots, np.uint64), values)
    return Values(values, mean)


@scratch_kernel
def _add_leaves(
    paths: Paths,
    cells: np.ndarray,
    distinct: DistinctMasks,
    masks: np.ndarray,
    weights: np.ndarray,
    slot_players: np.ndarray,
    values: np.ndarray,
) -> float:
    """Adds to explained rows x players, and returns the trees' mean over the background."""
    background_size, mean = distinct.masks.size, 0.0
    for index in range(paths.steps.size):
        step = paths.steps[index]
        take_step(step, cells, paths.is_member, masks)
        slot_players[step.slot] = step.player
        if step.value == 0:
            continue
        at_leaf = masks[step.depth + 1]
        for other in range(count_distinct(at_leaf[:background_size], step.slots, distinct)):
            present, value = distinct.masks[other], step.value * distinct.counts[other] / background_size
            mean += value * (present == 0)
            for row in range(values.shape[0]):
                absent = np.uint64(at_leaf[background_size + row])
                if present & absent:
                    continue
                rise = value * weights[size_of(present) - 1, size_of(absent)]  # Unused where the index is -1.
                fall = value * weights[size_of(present), size_of(absent) - 1]
                slots = present | absent
                while slots:
                    slot = first_lane(slots)
                    values[row, slot_players[slot]] += rise if present >> slot & np.uint64(1) else -fall
                    slots &= slots - np.uint64(1)
    return mean
