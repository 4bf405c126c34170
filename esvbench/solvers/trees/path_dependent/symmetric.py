"""Shapley values of symmetric trees, such as CatBoost's, which make one test at each depth.

Rows that agree on a tree's few tests get the same values from it. So each tree is solved once for every *pattern* of
outcomes, and each row looks its pattern up.
"""

import numpy as np

from esvbench.games.forest.paths import Paths, follows
from esvbench.solvers.quadrature import Quadrature
from esvbench.solvers.trees.path_dependent.terms import set_terms
from esvbench.system.jit import scratch_kernel
from esvbench.system.threads import available_cores, run_stages

_MOST_DEPTH = 8  # Its patterns cost as much as the fewest rows that come here.
_ROWS_AT_ONCE = 512


def tests_by_depth(paths: Paths) -> np.ndarray | None:
    """Returns trees x depths of a left step for each, if the trees are symmetric and shallow."""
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


def shapley_values(paths: Paths, tests: np.ndarray, rows: np.ndarray, rule: Quadrature, players: int) -> np.ndarray:
    """Returns rows x players."""
    trees, depth = tests.shape
    # In a pattern, feature d is the outcome of the test at depth d. Each test gets a player of its own.
    steps = paths.steps.copy()
    steps["feature"], steps["threshold"] = steps["depth"], 0.5
    steps["player"] = np.repeat(np.arange(trees) * depth, np.diff(paths.tree_starts)) + steps["depth"]
    patterns = np.arange(1 << depth) >> np.arange(depth)[:, None] & 1
    terms = set_terms(paths._replace(steps=steps), range(trees), patterns, rule, np.arange(trees * depth), size=1)
    by_pattern = np.ascontiguousarray(terms).reshape(trees, depth, -1)

    def solve(start: int) -> np.ndarray:
        cells = np.ascontiguousarray(rows[:, start : start + _ROWS_AT_ONCE], np.float64)
        values = np.zeros((players, cells.shape[1]))
        _look_up(tests, paths.is_member, by_pattern, cells, np.empty(cells.shape[1], np.uint16), values)
        return values

    return np.hstack(run_stages(solve, [range(0, rows.shape[1], _ROWS_AT_ONCE)], available_cores())).T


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
