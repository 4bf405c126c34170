"""Answers about groups as plain lists, with nothing of the tables or samples that they came from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from esvbench.solvers.groups.base import DOWN, UP, Groups, Measured, RankedGroup, without_null_members
from esvbench.solvers.groups.listing import group_indices

NARROW_PLAYERS = 12  # Up to here, the value of every coalition is small enough to keep for each row.


@dataclass(frozen=True, eq=False)
class StoredGroups(Groups):
    players: np.ndarray
    max_size: int
    by_size: list[Measured]  # For `of_size(1)`, `of_size(2)` and so on, up to `max_size`.
    pairs: Measured  # Their interactions.
    best: dict[int, list[RankedGroup]] | None = None  # By direction, where larger groups were searched too.

    @classmethod
    def of(cls, groups: Groups, ranked: bool = True, pairs: Measured | None = None) -> Self:
        """Stores what the groups answer. `pairs` are their interactions, where those are known already."""
        sizes = range(1, min(groups.max_size, groups.players.size) + 1)
        by_size = [groups.values(groups.of_size(size)) for size in sizes]
        stored = cls(groups.players, groups.max_size, by_size, pairs or groups.interactions())
        return stored.ranked_by(groups) if ranked else stored

    def ranked_by(self, groups: Groups) -> Self:
        return replace(self, best={sign: groups.best_of_each_size(sign, self.players.size) for sign in (UP, DOWN)})

    def values(self, groups: np.ndarray) -> Measured:
        return without_null_members(self.players, groups, self.max_size, self._look_up)

    def interactions(self) -> Measured:
        return self.pairs

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        return super().best_of_each_size(sign, largest) if self.best is None else self.best[sign][:largest]

    def _look_up(self, groups: np.ndarray) -> Measured:
        return self.by_size[groups.shape[1] - 1].take(group_indices(groups))
