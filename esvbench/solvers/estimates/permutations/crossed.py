"""Means and standard errors where each permutation has a row and a background row, and both come up in turn."""

from dataclasses import dataclass

import numpy as np

from esvbench.solvers.estimates.permutations.design import StratifiedDesign, less_the_others
from esvbench.solvers.groups.base import Measured

_FEWEST_TURNS = 4  # With fewer, what a row adds is hard to tell from what its background rows add.


@dataclass(frozen=True)
class CrossedDesign(StratifiedDesign):
    """The rows are the strata. What each background row adds to all its samples is no error, since all come up."""

    by_background: StratifiedDesign

    def mean_and_error(self, samples: np.ndarray) -> Measured:
        effects = self.by_background.stratum_means(samples - self.stratum_means(samples)[self.strata])
        effects -= effects.mean(axis=0)
        values, errors = super().mean_and_error(samples - effects[self.by_background.strata])
        freedom = len(samples) - self.sizes.size
        return Measured(values, errors * np.sqrt(freedom / (freedom - len(effects) + 1)))

    def centred(self, samples: np.ndarray) -> np.ndarray:
        return super().centred(samples) + self.by_background.centred(samples) - less_the_others(samples)


def design_of_pairs(
    rows: np.ndarray, row_count: int, background_rows: np.ndarray, background_size: int
) -> StratifiedDesign:
    """Takes each permutation's row and background row."""
    by_row = _in_equal_strata(rows, row_count)
    if rows.size < _FEWEST_TURNS * max(row_count, background_size):
        return by_row
    return CrossedDesign(**vars(by_row), by_background=_in_equal_strata(background_rows, background_size))


def _in_equal_strata(strata: np.ndarray, count: int) -> StratifiedDesign:
    return StratifiedDesign.of(strata, np.ones(count), np.arange(count), is_complete=True)
