"""Answers about groups as plain lists, with nothing of the tables or samples that they came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any, Self

import numpy as np

from esvbench.solvers.groups.base import DOWN, UP, Groups, Measured, NotCovered, RankedGroup, Reach, by_members_among
from esvbench.solvers.groups.listing import group_indices
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.indices import Index
from esvbench.system.threads import available_cores, core_limit, in_order

NARROW_PLAYERS = 12  # Up to here, the value of every coalition is small enough to keep for each row.
_MOST_DEFERRED_ROWS = 100
_MOST_SAMPLE_BYTES = 1 << 28  # Of all rows together. While samples are kept, groups cost nothing until asked for.
_BYTES_PER_LISTED = 32
_DEAR_RANKING = 16  # Ranking all sizes takes one merged table; past this growth, it waits until it is asked for.


@dataclass(frozen=True, eq=False)
class ListedGroups(Groups):
    players: np.ndarray
    max_size: int
    by_size: list[Measured]  # For `of_size(1)`, `of_size(2)` and so on, up to `max_size`.
    pairs: Measured  # Interactions.
    best: dict[int, list[RankedGroup]] | None = None  # By direction, where larger groups were searched too.

    @classmethod
    def of(cls, groups: Groups, ranked: bool = True, pairs: Measured | None = None) -> Self:
        """`pairs` are its interactions, where those are known already."""
        sizes = range(1, min(groups.max_size, groups.players.size) + 1)
        by_size = [groups.values(groups.of_size(size)) for size in sizes]
        listed = cls(groups.players, groups.max_size, by_size, pairs or groups.interactions())
        return listed.ranked_by(groups) if ranked else listed

    def ranked_by(self, groups: Groups) -> Self:
        return replace(self, best={sign: groups.best_of_each_size(sign, self.players.size) for sign in (UP, DOWN)})

    def values(self, groups: np.ndarray) -> Measured:
        return by_members_among(self.players, groups, self.max_size, self._listed_at)

    def _listed_at(self, places: np.ndarray) -> Measured:
        listed, at = self.by_size[places.shape[1] - 1], group_indices(places)
        return Measured(listed.values[at], listed.errors[at])

    def interactions(self) -> Measured:
        return self.pairs

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        return super().best_of_each_size(sign, largest) if self.best is None else self.best[sign][:largest]


UNLISTED = ListedGroups(np.empty(0, np.intp), 0, [], Measured.exactly(np.empty(0)))  # Stands in until it is replaced.


class RetabulatedGroups(Groups):
    """Lists of an exact answer, and a way to its tables for what the lists leave out."""

    def __init__(self, listed: ListedGroups, tabulate: Callable[[], Groups]) -> None:
        self._listed, self._tabulate = listed, tabulate
        self.players, self.max_size = listed.players, listed.max_size

    def values(self, groups: np.ndarray) -> Measured:
        try:
            return self._listed.values(groups)
        except NotCovered:
            return self._tabulate().values(groups)

    def interactions(self) -> Measured:
        return self._listed.pairs

    def index_values(self, players: int, index: Index) -> np.ndarray:
        return self._tabulate().index_values(players, index)

    def every_value(self) -> np.ndarray:
        return self._tabulate().every_value()

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        if self._listed.best is None and largest > self.max_size:
            self._listed = self._listed.ranked_by(self._tabulate())
        return self._listed.best_of_each_size(sign, largest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickled_as_lists(self)


class DeferredGroups(Groups):
    """An estimate's groups, which are listed from the same walks, taken again, when they are first asked about."""

    def __init__(self, estimate: Callable[[], Groups], max_size: int) -> None:
        self._estimate, self.max_size = estimate, max_size
        self._groups: Groups | None = None

    @classmethod
    def reach(cls, answers: Sequence[Self], pool_size: int) -> Reach:
        return Reach(known=min(own.max_size for own in answers), rows=_MOST_DEFERRED_ROWS)

    @classmethod
    def _stacked(cls, answers: Sequence[Self], ask: Callable[[Self], Measured]) -> Measured:
        with_groups = in_order(cls._listed_on_one_core, answers, min(len(answers), available_cores()))
        return super()._stacked(list(with_groups), ask)

    def _listed_on_one_core(self) -> Self:
        with core_limit(1):
            self._list()
        return self

    def _list(self) -> Groups:
        self._groups = self._groups or self._estimate()
        return self._groups

    @property
    def players(self) -> np.ndarray:  # type: ignore[override]
        return self._list().players

    def values(self, groups: np.ndarray) -> Measured:
        return self._list().values(groups)

    def interactions(self) -> Measured:
        return self._list().interactions()

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickled_as_lists(self)


def _pickled_as_lists(groups: Groups) -> tuple[Any, ...]:
    """With neither the model nor the background."""
    return ListedGroups, tuple(vars(ListedGroups.of(groups)).values())


def lightened(groups: Groups, rows: int) -> Groups:
    """The same answers for one of that many rows, in little more memory than they need."""
    if not isinstance(groups, TabulatedGroups):
        listed_bytes = _BYTES_PER_LISTED * comb(groups.players.size, min(groups.max_size, groups.players.size // 2))
        is_light = groups.nbytes <= max(listed_bytes, _MOST_SAMPLE_BYTES / rows)
        return groups if is_light or isinstance(groups, ListedGroups) else ListedGroups.of(groups, ranked=False)
    players, entries = groups.players.size, groups.tables.entries
    if entries <= max(1 << NARROW_PLAYERS, players**2) or groups.max_size >= players:
        return groups
    return ListedGroups.of(groups, ranked=not groups.ranks_every_size or 1 << players <= _DEAR_RANKING * entries)
