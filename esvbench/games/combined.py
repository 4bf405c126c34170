"""A wrapper's stand-in: its members' stand-ins, and the way in which it combines their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esvbench.adapters.combination import Combination
from esvbench.data.base import Mixes
from esvbench.games.stand_in import StandInModel
from esvbench.games.tabular import RowNumbers


class ScoresForm(NamedTuple):
    """How a member itself gives its scores."""

    width: int
    dtype: np.dtype  # A calibration clips them by it.


class MemberModel(NamedTuple):
    model: StandInModel
    form: ScoresForm


@dataclass(frozen=True)
class CombinedModel(StandInModel):
    members: list[MemberModel]
    combination: Combination

    @property
    def uses_threads(self) -> bool:
        return any(member.model.uses_threads for member in self.members)

    @property
    def may_be_steep(self) -> bool:
        return self.combination.may_be_steep or any(member.model.may_be_steep for member in self.members)

    def __call__(self, mixes: Mixes) -> np.ndarray:
        return self.combined([member.model(mixes) for member in self.members])

    def along_permutations(
        self, rows: RowNumbers, background_rows: np.ndarray, orders: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        by_member = [
            member.model.along_permutations(rows, background_rows, orders, self._columns_of(member))
            for member in self.members
        ]
        return self._combine(by_member)[columns]

    @property
    def has_quick_tables(self) -> bool:
        return all(member.model.has_quick_tables for member in self.members)

    def over_coalitions(
        self, row: int, background_rows: np.ndarray, players: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        by_member = [
            member.model.over_coalitions(row, background_rows, players, self._columns_of(member))
            for member in self.members
        ]
        return self._combine(by_member)[columns]

    def combined(self, by_member: list[np.ndarray]) -> np.ndarray:
        """From each member's rows x scores, to the wrapper's."""
        taken = [scores.T[self._columns_of(member)] for member, scores in zip(self.members, by_member, strict=True)]
        return self._combine(taken).T

    def _columns_of(self, member: MemberModel) -> list[int]:
        return self.combination.columns or list(range(member.form.width))

    def _combine(self, by_member: list[np.ndarray]) -> np.ndarray:
        as_given = [
            scores.astype(each.form.dtype, copy=False) for each, scores in zip(self.members, by_member, strict=True)
        ]
        return np.asarray(self.combination.combine(as_given), np.float64)

    @cached_property
    def is_used(self) -> np.ndarray:
        return np.any([member.model.is_used for member in self.members], axis=0)
