"""The groups and pairs that matter most over many rows."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.errors import whole_number
from esvbench.results.rows import evenly_spaced
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups import many, search
from esvbench.solvers.groups.base import NEGLIGIBLE, Measured, NotCovered, RankedGroup
from esvbench.solvers.groups.sizes import SizeSums


class GroupSize(NamedTuple):
    size: float
    error: float
    is_sum: bool  # Whether the rows do not cover the group, so that the sum of its Shapley values stands in for it.


class GroupStudy:
    """Lets evenly spaced rows speak for all. By default it takes all of `answers`, unless each row's groups take long.

    `sums` are those of the Shapley values in all the rows.
    """

    def __init__(self, answers: ShapleyAnswers, sums: SizeSums, max_rows: int | None = None) -> None:
        most = many.reach_of(answers, 0).rows if max_rows is None else whole_number("max_rows", max_rows, 2)
        self._answers = answers if len(answers) <= most else answers.take(evenly_spaced(len(answers), int(most)))
        self.row_count = len(self._answers)
        self._total_rows, self._importance = sums.rows, sums.mean_sizes
        self._rounding = NEGLIGIBLE * np.abs(answers.values).mean(axis=0).max(initial=0) if len(answers) else 0.0
        self._top_groups: dict[int, list[RankedGroup]] = {}

    @cached_property
    def strong_pairs(self) -> many.PairSizes:
        """The pairs that interact by more than a float32 model's rounding, strongest first."""
        pairs, sizes, means = many.strongest_pairs(self._answers, self._total_rows)
        is_strong = sizes.values > self._rounding
        return many.PairSizes(pairs[is_strong], sizes.take(is_strong), means[is_strong])

    def pairs_frame(self, features: list[Any], count: int) -> pd.DataFrame:
        shown = slice(whole_number("count", count))
        pairs, sizes, means = self.strong_pairs
        names = [(features[first], features[second]) for first, second in pairs[shown]]
        columns = {"strength": sizes.values[shown], "mean": means[shown], "std_error": sizes.errors[shown]}
        return pd.DataFrame({"features": pd.Series(names, dtype=object)} | columns)

    def mean_size(self, members: list[int]) -> GroupSize:
        """The mean absolute value of one group in all the rows."""
        members = sorted(members)
        try:
            measured, is_sum = many.group_values(self._answers, members), False
        except NotCovered:
            errors = np.hypot.reduce(self._answers.errors[:, members], axis=1)
            measured, is_sum = Measured(self._answers.values[:, members].sum(axis=1), errors), True
        # The members' importance is known for all the rows, so only the difference from it has to be sampled.
        differences = np.abs(measured.values) - np.abs(self._answers.values[:, members]).sum(axis=1)
        sampling_error = differences.std() * np.sqrt(1 / self.row_count - 1 / self._total_rows)
        noise = SizeSums.of(measured.take((slice(None), None))).mean_sizes.errors[0]
        size = max(0.0, self._importance.values[members].sum() + differences.mean())
        return GroupSize(size, float(np.hypot(sampling_error, noise)), is_sum)

    def top_groups(self, max_size: int | None) -> list[RankedGroup]:
        largest = self._answers.values.shape[1] if max_size is None else whole_number("max_size", max_size)
        if self.row_count and largest not in self._top_groups:
            groups = search.top_groups(self._answers, self._total_rows, largest)
            is_sample = self.row_count < self._total_rows
            self._top_groups[largest] = list(map(self._among_all_rows, groups)) if is_sample else groups
        return self._top_groups.get(largest, [])

    def _among_all_rows(self, group: RankedGroup) -> RankedGroup:
        """So that a group has the same value in every figure, and a single feature has its importance."""
        if len(group.members) > 1:
            measured = self.mean_size(group.members)
            return group._replace(value=measured.size, error=measured.error)
        best = int(self._importance.values.argmax())
        value, error = self._importance.take(best)
        return RankedGroup([best], float(value), float(error))
