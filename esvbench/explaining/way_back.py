"""Letting a row whose tables were dropped, or whose groups were not listed, still give their values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from esvbench.errors import ModelError
from esvbench.solvers.answers import Answers, ShapleyAnswers
from esvbench.solvers.groups.base import Groups
from esvbench.solvers.groups.listed import UNLISTED, DeferredGroups, ListedGroups, RetabulatedGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups


def with_way_back(
    answers: Answers, tabulate: Callable[[int], TabulatedGroups], estimate: Callable[[int], Groups], max_size: int
) -> ShapleyAnswers:
    """Both functions take a row's place among the answers."""
    assert isinstance(answers, ShapleyAnswers)

    def checked(place: int) -> TabulatedGroups:
        groups, values = tabulate(place), answers.values[place]
        if np.abs(groups.shapley_values() - values).max() > 1e-4 * np.abs(values).max():
            raise ModelError("This needs the model again, and it has changed since; explain the row again.")
        return groups

    groups = answers.groups.copy()
    for place, own in enumerate(groups):
        if isinstance(own, ListedGroups) and answers.exact[place]:
            groups[place] = RetabulatedGroups(own, partial(checked, place))
        elif isinstance(own, ListedGroups) and own.max_size == UNLISTED.max_size:  # A worker's is only a copy.
            groups[place] = DeferredGroups(partial(estimate, place), max_size)
    return replace(answers, groups=groups)
