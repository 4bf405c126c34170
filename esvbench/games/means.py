"""One game for a whole data set: the mean, over all pairs of a row and a background row, of something of the output."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from esvbench.data.base import Mixes
from esvbench.games.tabular import TabularModel


class Measure(ABC):
    """What is averaged, such as the loss.

    Attributes:
        columns: Those of the model's scores that it takes.
    """

    columns: list[int]

    @abstractmethod
    def __call__(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Takes some rows' numbers, and columns x those rows x mixes of each. Returns rows x mixes."""

    @abstractmethod
    def with_no_features(self, background_scores: np.ndarray) -> float | None:
        """Its mean over all pairs, from columns x background rows. None if that would take too long."""


class Permutations(NamedTuple):
    rows: np.ndarray
    background_rows: np.ndarray
    orders: np.ndarray


class Steps(NamedTuple):
    values: np.ndarray  # Of the measure, in the form of one output of `Mixture.along_permutations`.
    row_scores: np.ndarray  # columns x permutations, with every player present,
    background_scores: np.ndarray  # and with none.


class Cells(NamedTuple):
    """A run of all the pairs' mixes under some coalitions. A pair's mixes stand together."""

    coalitions: np.ndarray
    pairs: range


@dataclass(frozen=True)
class MeanGame:
    """`is_symmetric` says that the background is the explained rows themselves."""

    model: TabularModel
    measure: Measure
    is_symmetric: bool

    @property
    def pairs(self) -> int:
        return self.model.data.row_count * self.model.data.background_size

    def along(self, permutations: Permutations) -> Steps:
        scores = self.model.along_permutations(*permutations, self.measure.columns)
        by_row = scores.reshape(*scores.shape[:2], -1)
        values = self.measure(permutations.rows, by_row).reshape(scores.shape[1:])
        if self.is_symmetric:  # The same mixes, in the other direction, are those of the pair turned round.
            values += self.measure(permutations.background_rows, by_row).reshape(scores.shape[1:])[:, ::-1]
            values /= 2
        return Steps(values, scores[:, :, 0, -1].copy(), scores[:, :, 0, 0].copy())

    def total(self, cells: Cells) -> np.ndarray:
        """For each coalition, the sum of the measure over those pairs."""
        rows, background_rows = np.divmod(np.array(cells.pairs), self.model.data.background_size)
        count = len(cells.coalitions)
        mixes = Mixes(rows.repeat(count), background_rows.repeat(count), np.tile(cells.coalitions, (rows.size, 1)))
        scores = self.model.in_batches(mixes).T[self.measure.columns]
        return self.measure(rows, scores.reshape(len(scores), rows.size, count)).sum(axis=0)
