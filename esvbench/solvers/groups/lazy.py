"""Dropping a row's tables or samples to save memory, and computing them again when a group is asked for."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import comb, inf
from typing import Any, Self

import numpy as np

from esvbench.errors import ModelError
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.groups.base import AdditiveGroups, Groups, Measured, NotCovered, RankedGroup, Reach
from esvbench.solvers.groups.stored import NARROW_PLAYERS, StoredGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.indices import Index
from esvbench.system.threads import available_cores, core_limit, in_order

_MOST_REPEATED_ESTIMATES = 100  # By default, a question about many rows repeats no more estimates than this.
_MOST_SAMPLE_BYTES = 1 << 28  # Of all rows together. While samples are kept, groups cost nothing until asked for.
_BYTES_PER_STORED_GROUP = 32
_EXPENSIVE_RANKING = 16  # Ranking all sizes takes one merged table; past this growth, it waits until it is asked for.


class LazyGroups(Groups):
    """Answers from stored lists, and solves the game again for whatever they lack.

    Args:
        stored: What an exact row has kept. An estimate keeps nothing, and stores its lists when it is first asked.
    """

    def __init__(self, stored: StoredGroups | None, solve_again: Callable[[], Groups], max_size: int) -> None:
        self._stored = stored
        self._solve_again = solve_again
        self._is_exact = stored is not None
        self.max_size = max_size

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the lists, and neither the model nor the background."""
        return copy.copy, (StoredGroups.of(self),)

    @property
    def players(self) -> np.ndarray:  # type: ignore[override]
        return self._lists().players

    @property
    def known_size(self) -> float:
        return super().known_size if self._is_exact else self.max_size

    def values(self, groups: np.ndarray) -> Measured:
        try:
            return self._lists().values(groups)
        except NotCovered:
            if not self._is_exact:
                raise
            return self._solve_again().values(groups)

    def interactions(self) -> Measured:
        return self._lists().pairs

    def index_values(self, players: int, index: Index) -> np.ndarray:
        return self._solve_again().index_values(players, index)

    def every_value(self) -> np.ndarray:
        return self._solve_again().every_value()

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        if self._is_exact and self._lists().best is None and largest > self.max_size:
            self._stored = self._lists().ranked_by(self._solve_again())
        return self._lists().best_of_each_size(sign, largest)

    @classmethod
    def reach(cls, games: Sequence[Self], pool_size: int) -> Reach:
        rows = inf if all(game._is_exact for game in games) else _MOST_REPEATED_ESTIMATES
        return super().reach(games, pool_size)._replace(rows=rows)

    @classmethod
    def _ask_each(cls, games: Sequence[Self], ask: Callable[[Self], Measured]) -> Measured:
        if waiting := [game for game in games if game._stored is None]:
            list(in_order(cls._lists_on_one_core, waiting, min(len(waiting), available_cores())))
        return super()._ask_each(games, ask)

    def _lists_on_one_core(self) -> StoredGroups:
        with core_limit(1):
            return self._lists()

    def _lists(self) -> StoredGroups:
        if self._stored is None:
            self._stored = StoredGroups.of(self._solve_again(), ranked=False)
        return self._stored


def with_compact_groups(answers: ShapleyAnswers, total_rows: int, is_cheap_to_repeat: bool) -> ShapleyAnswers:
    """Shrinks the answers of one row among that many, in the process that solved it."""
    if is_cheap_to_repeat and not answers.exact[0]:
        return answers.without_groups()
    groups = answers.groups[0]
    if total_rows == 1 or groups is None or isinstance(groups, StoredGroups):
        return answers
    players = groups.players.size
    if isinstance(groups, TabulatedGroups):
        entries = groups.tables.entries
        is_small = entries <= max(1 << NARROW_PLAYERS, players**2) or groups.max_size >= players
        ranks_now = not groups.ranks_every_size or 1 << players <= _EXPENSIVE_RANKING * entries
    else:
        stored_bytes = _BYTES_PER_STORED_GROUP * comb(players, min(groups.max_size, players // 2))
        is_small = groups.nbytes <= max(stored_bytes, _MOST_SAMPLE_BYTES / total_rows)
        ranks_now = False
    return answers if is_small else replace(answers, groups=boxed(StoredGroups.of(groups, ranked=ranks_now)))


def with_lazy_groups(
    answers: ShapleyAnswers, answer_again: Callable[[int], ShapleyAnswers], max_size: int
) -> ShapleyAnswers:
    """Wraps the rows whose tables or samples were dropped. `answer_again` takes a row's index, and the same seed."""

    def solve_again(index: int) -> Groups:
        again, values = answer_again(index), answers.values[index]
        if answers.exact[index] and np.abs(again.values[0] - values).max() > 1e-4 * np.abs(values).max():
            raise ModelError("This needs the model again, and it has changed since; explain the row again.")
        return again.groups[0] or AdditiveGroups(values)

    latest_table = lru_cache(maxsize=1)(solve_again)
    groups = answers.groups.copy()
    for index, kept in enumerate(groups):
        if answers.exact[index] and isinstance(kept, StoredGroups):
            groups[index] = LazyGroups(kept, partial(latest_table, index), max_size)
        elif not answers.exact[index] and kept is None:
            groups[index] = LazyGroups(None, partial(solve_again, index), max_size)
    return replace(answers, groups=groups)
