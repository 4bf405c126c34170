"""Shapley values of symmetric trees, such as CatBoost's, which make one test at each depth.

Rows that agree on a tree's few tests get the same values from it. So each tree is solved once for every *pattern* of
outcomes, and each row looks its pattern up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths, follows
from esvbench.solvers.quadrature import Quadrature
from esvbench.solvers.trees.path_dependent.terms import set_terms
from esvbench.system.jit import scratch_kernel
from esvbench.system.threads import available_cores, in_order

_MOST_DEPTH = 8  # Its patterns cost as much as the fewest rows that come here.
_ROWS_AT_ONCE = 512


class PatternTables(NamedTuple):
    tests: np.ndarray  # trees x depths of a left step for each.
    values: np.ndarray  # trees x depths x patterns: what the test's player gets.
    is_member: np.ndarray

    @classmethod
    def of(cls, paths: Paths, rule: Quadrature) -> PatternTables | None:
        """None unless the trees are symmetric and shallow."""
        tests = _tests_by_depth(paths)
        if tests is None:
            return None
        trees, depth = tests.shape
        # In a pattern, feature d is the outcome of the test at depth d. Each test gets a player of its own.
        steps = paths.steps.copy()
        steps["feature"], steps["threshold"] = steps["depth"], 0.5
        steps["player"] = np.repeat(np.arange(trees) * depth, np.diff(paths.tree_starts)) + steps["depth"]
        patterns = np.arange(1 << depth) >> np.arange(depth)[:, None] & 1
        terms = set_terms(paths._replace(steps=steps), range(trees), patterns, rule, np.arange(trees * depth), size=1)
        return cls(tests, np.ascontiguousarray(terms).reshape(trees, depth, -1), paths.is_member)

    def shapley_values(self, rows: np.ndarray, players: int, on_progress: Callable[[float], None]) -> np.ndarray:
        """Returns rows x players."""

        def solve(start: int) -> np.ndarray:
            cells = np.ascontiguousarray(rows[:, start : start + _ROWS_AT_ONCE], np.float64)
            values = np.zeros((players, cells.shape[1]))
            _look_up(self.tests, self.is_member, self.values, cells, np.empty(cells.shape[1], np.uint16), values)
            return values

        starts, blocks = range(0, rows.shape[1], _ROWS_AT_ONCE), []
        for block in in_order(solve, starts, min(len(starts), available_cores())):
            blocks.append(block)
            on_progress(len(blocks) / len(starts))
        return np.hstack(blocks).T


def _tests_by_depth(paths: Paths) -> np.ndarray | None:
    steps, sizes = paths.steps, np.diff(paths.tree_starts)
    depth = paths.depth
    if not steps.size or depth > _MOST_DEPTH or (steps["categories_size"] >= 0).any():
        return None
    trees, depths = np.repeat(np.arange(sizes.size), sizes), steps["depth"]
    # A tree's first steps go left all the way down. Any depth that they do not reach gets a test that is never used.
    tests = steps.take(paths.tree_starts[:-1, None] + np.arange(depth), mode="clip")
    fields = ("feature", "threshold", "missing_left", "depth")
    is_symmetric = all(np.array_equal(tests[field][trees, depths], steps[field]) for field in fields)
    return tests if is_symmetric else None


@scratch_kernel
def _look_up(
    tests: np.ndarray,
    is_member: np.ndarray,
    by_pattern: np.ndarray,
    cells: np.ndarray,
    patterns: np.ndarray,
    values: np.ndarray,
) -> None:
    rows = np.uint64(patterns.size)
    for tree in range(tests.shape[0]):
        for row in range(rows):
            patterns[row] = 0
        for depth in range(tests.shape[1]):
            test = tests[tree, depth]
            feature = cells[test.feature]
            for row in range(rows):
                patterns[row] |= (not follows(test, feature[row], is_member)) << depth
        for depth in range(tests.shape[1]):
            of_test, of_player = by_pattern[tree, depth], values[tests[tree, depth].player]
            for row in range(rows):
                of_player[row] += of_test[patterns[row]]
