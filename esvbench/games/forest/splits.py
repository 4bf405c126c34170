"""A forest as one list of splits, for kernels that take a single row and so are bound by the memory that they read.

Each split has two *ends*, which are its children. Split s has the ends 2s + 1 and 2s + 2, and every root is end 0.
"""

from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import STEP, Paths

_OF_THE_LEFT_STEP = (
    "threshold",
    "feature",
    "player",
    "categories_start",
    "categories_size",
    "goes_left",
    "missing_left",
)
SPLIT = np.dtype(
    [
        *((field, STEP[field]) for field in _OF_THE_LEFT_STEP),
        ("slot", np.uint8),  # It is read only where there are few.
        ("above", np.uint32),  # The end at which it stands.
        ("earlier", np.uint32),  # The last end above it of a split on the same player, or else the root.
    ],
    align=True,
)


class Splits(NamedTuple):
    """Each comes after those above it."""

    tests: np.ndarray
    left_shares: np.ndarray
    values: np.ndarray  # By end. It is 0 where there is no leaf.
    tree_starts: np.ndarray
    is_member: np.ndarray
    largest_tree: int

    @classmethod
    def of(cls, paths: Paths) -> Splits:
        steps, ends = paths.steps, ends_of_steps(paths)
        lefts = np.flatnonzero(steps["goes_left"])
        left_steps, tests = steps.take(lefts), np.empty(lefts.size, SPLIT)
        for field in (*_OF_THE_LEFT_STEP, "slot"):
            tests[field] = left_steps[field]
        with_root = np.append(ends, 0)  # The step -1 stands for it.
        tests["above"], tests["earlier"] = with_root[left_steps["above"]], with_root[left_steps["earlier"]]
        values = np.zeros(steps.size + 1)
        values[ends] = steps["value"]
        starts = paths.tree_starts // 2
        return cls(
            tests, left_steps["share"].copy(), values, starts, paths.is_member, int(np.diff(starts).max(initial=0))
        )


def ends_of_steps(paths: Paths) -> np.ndarray:
    steps, starts = paths.steps, paths.tree_starts
    left_beside = np.where(steps["above"] < 0, np.repeat(starts[:-1], np.diff(starts)), steps["above"] + 1)
    return 2 * np.cumsum(steps["goes_left"])[left_beside] - steps["goes_left"]
