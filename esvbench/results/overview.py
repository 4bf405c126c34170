"""What a summary needs of any number of rows, in memory that does not grow with them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from esvbench.results.base import Results
from esvbench.solvers.answers import ShapleyAnswers, boxed

ROWS_IN_FULL = 10
_MOST_SAMPLED_ROWS = 2000


@dataclass(frozen=True)
class Overview:
    """Of one method and target."""

    method: str
    features: list[Any]
    outputs: list[str]
    rows: int
    estimates: int
    effect_sums: np.ndarray
    size_sums: np.ndarray  # Of the effects' absolute values.
    first_rows: list[Results[Any]]  # Up to ROWS_IN_FULL in all.
    sample: list[Results[Any]]  # Evenly spaced rows, for a figure.

    @classmethod
    def of(cls, results: Results[Any]) -> Self:
        """With every row in its sample."""
        effects, estimates = results.effects.to_numpy(), np.count_nonzero(~results.answers.exact)
        outputs, sums = sorted(set(results.rows.outputs)), (effects.sum(axis=0), np.abs(effects).sum(axis=0))
        return cls(results.method, results.features, outputs, len(results), int(estimates), *sums, [], [results])

    @classmethod
    def of_part(cls, results: Results[Any], start: int, total: int) -> Self:
        """For the rows from `start` on, of `total` rows."""
        step = -(-total // _MOST_SAMPLED_ROWS)
        first_rows = results[np.arange(min(len(results), max(0, ROWS_IN_FULL - start)))]
        sample = results[np.arange(-start % step, len(results), step)]
        if isinstance(sample.answers, ShapleyAnswers):  # A figure of many rows shows no groups.
            sample = type(sample)(sample.rows, replace(sample.answers, groups=boxed(None, len(sample))))
        return replace(
            cls.of(results), first_rows=[first_rows] if first_rows else [], sample=[sample] if sample else []
        )

    def __add__(self, later: Self) -> Self:
        added = ("rows", "estimates", "effect_sums", "size_sums", "first_rows", "sample")
        sums = {name: getattr(self, name) + getattr(later, name) for name in added}
        return replace(self, outputs=sorted({*self.outputs, *later.outputs}), **sums)
