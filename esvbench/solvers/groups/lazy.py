"""Dropping a row's tables or samples to save memory, and computing them again when a group is asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from esvbench.errors import ModelError
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.groups.base import Groups
from esvbench.solvers.groups.listed import UNLISTED, DeferredGroups, ListedGroups, RetabulatedGroups, lightened


def with_compact_groups(answers: ShapleyAnswers, total_rows: int, is_cheap_to_repeat: bool) -> ShapleyAnswers:
    """For the answers of one game, among that many."""
    if is_cheap_to_repeat and not answers.exact[0]:
        return replace(answers, groups=boxed(UNLISTED))
    if total_rows == 1 or answers.groups[0] is None:
        return answers
    return replace(answers, groups=boxed(lightened(answers.groups[0], total_rows)))


def with_lazy_groups(
    answers: ShapleyAnswers, solve_again: Callable[[int], ShapleyAnswers], max_size: int
) -> ShapleyAnswers:
    """`solve_again` takes a row's index among the answers. The same seed gives it the same permutations."""

    @lru_cache(maxsize=1)
    def tabulate(index: int) -> Groups:
        again, values = solve_again(index), answers.values[index]
        if np.abs(again.values[0] - values).max() > 1e-4 * np.abs(values).max():
            raise ModelError("This needs the model again, and it has changed since; explain the row again.")
        return again.groups[0]

    def estimate(index: int) -> Groups:
        return ListedGroups.of(solve_again(index).groups[0], ranked=False)

    groups = answers.groups.copy()
    for index, stored in enumerate(groups):
        if isinstance(stored, ListedGroups) and answers.exact[index]:
            groups[index] = RetabulatedGroups(stored, partial(tabulate, index))
        elif isinstance(stored, ListedGroups) and stored.max_size == UNLISTED.max_size:  # A worker's is only a copy.
            groups[index] = DeferredGroups(partial(estimate, index), max_size)
    return replace(answers, groups=groups)
