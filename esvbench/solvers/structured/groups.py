"""Any group's exact value in a row's structured game. Nothing is worked out, or kept, until it is asked for."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, chain, repeat
from math import comb, inf
from typing import Self

import numpy as np

from esvbench.games.sums import SubTable, TableSum
from esvbench.solvers.groups.base import DOWN, LARGEST_RANKED, UP, Groups, Measured, RankedGroup, Reach
from esvbench.solvers.groups.listing import MOST_GROUPS, group_at, group_indices, groups_of_size, summed_over_subsets
from esvbench.solvers.groups.stored import NARROW_PLAYERS, StoredGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.indices import PAIR_INTERACTIONS, Index
from esvbench.solvers.structured.base import RowGame, ScoreGames
from esvbench.solvers.structured.subsets import small_group_values
from esvbench.system.memory import without_collections
from esvbench.system.reporting import reported
from esvbench.system.threads import available_cores, in_order

_SEARCHED_SIZE = 3
_MOST_TABULATED_FOR_FILES = 17  # Past this, a table costs more than the search.
_JOINING_AT_ONCE = 3
_MOST_WORK = 3e9  # In nanoseconds.
_MOST_LISTING_WORK, _ALWAYS_LISTED_ROWS = 3e8, 500

_latest = threading.local()


@dataclass(frozen=True)
class _Shared:
    """What the rows of one batch have in common."""

    games: ScoreGames
    max_size: int

    @cached_property
    def small_term_work(self) -> np.ndarray:
        return self.games.term_work(self.games.players, _SEARCHED_SIZE)


class StructuredGroups(Groups):
    __slots__ = ("_row", "_shared")  # There is one for each explained row.

    def __init__(self, shared: _Shared, row: int) -> None:
        self._shared = shared
        self._row = row

    @classmethod
    def for_each(cls, games: ScoreGames, count: int, max_size: int) -> np.ndarray:
        shared = _Shared(games, max_size)
        with without_collections():
            return np.fromiter(map(cls, repeat(shared), range(count)), object, count)

    @property
    def players(self) -> np.ndarray:  # type: ignore[override]
        return np.flatnonzero(self._shared.games.take(slice(self._row, self._row + 1)).varies()[0])

    @property
    def max_size(self) -> int:  # type: ignore[override]
        return self._shared.max_size

    def values(self, groups: np.ndarray) -> Measured:
        players, size = self._shared.games.players, groups.shape[1]
        if size <= _SEARCHED_SIZE and len(groups) > 1:
            return Measured.exactly(small_group_values(_joint_terms(self, size))[-1][group_indices(groups)])
        values = np.empty(len(groups))
        for index, group in enumerate(groups):
            values[index], _ = _row_game(self).value_and_neighbours(np.isin(np.arange(players), group))
        return Measured.exactly(values)

    def interactions(self) -> Measured:
        return Measured.exactly(self.interactions_in_each([self], self.players).values[0])

    @property
    def known_size(self) -> float:
        return inf

    @classmethod
    def reach(cls, rows: Sequence[Self], pool_size: int) -> Reach:
        work = np.cumsum(rows[0]._shared.games.term_work(pool_size, pool_size))
        listed_rows = max(_ALWAYS_LISTED_ROWS, _MOST_LISTING_WORK / work[:_SEARCHED_SIZE].max(initial=1))
        return Reach(listed=max(_SEARCHED_SIZE, int((len(rows) * work <= _MOST_WORK).sum())), listed_rows=listed_rows)

    @classmethod
    def values_in_each(cls, rows: Sequence[Self], members: list[int]) -> Measured:
        return Measured.exactly(_in_batches(rows, lambda games: games.group_values(members)))

    @classmethod
    def nested_in_each(cls, rows: Sequence[Self], order: list[int], shortest: int) -> Measured:
        return Measured.exactly(_in_batches(rows, lambda games: games.nested_values(order, shortest)))

    @classmethod
    def listed_in_each(cls, rows: Sequence[Self], pool: np.ndarray, largest: int, singles: np.ndarray) -> Measured:
        terms = [_terms(rows, pool, size, index=None) for size in range(2, largest + 1)]
        return Measured.exactly(summed_over_subsets(np.hstack([singles, *terms]), pool.size, largest))

    @classmethod
    def interactions_in_each(cls, rows: Sequence[Self], pool: np.ndarray) -> Measured:
        return Measured.exactly(_terms(rows, pool, 2, PAIR_INTERACTIONS))

    @classmethod
    def index_in_each(cls, rows: Sequence[Self], players: int, index: Index) -> np.ndarray:
        sizes = range(1, index.order + 1)
        return np.hstack([_terms(rows, np.arange(players), size, index) for size in sizes])

    def every_value(self) -> np.ndarray:
        return self._tabulated().every_value()

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        """For few players it tries all groups. Otherwise it tries all small ones, and then searches locally."""
        if self.players.size <= max(_SEARCHED_SIZE, self._shared.games.most_tabulated):
            return self._tabulated().best_of_each_size(sign, largest)
        return self._searched(self._small_groups(largest), sign, largest)

    def best_for_a_file(self, sign: int, largest: int) -> list[RankedGroup]:
        if self.players.size <= _MOST_TABULATED_FOR_FILES:
            return self.best_of_each_size(sign, largest)
        return self._searched(self._small_groups(largest), sign, largest)

    def _small_groups(self, largest: int) -> list[np.ndarray]:
        """The values of all groups of 1, 2 and up to 3 players, as far as that is quick."""
        players, work = self._shared.games.players, self._shared.small_term_work
        sizes = range(1, min(largest, _SEARCHED_SIZE) + 1)
        affordable = [size for size in sizes if comb(players, size) <= MOST_GROUPS and work[size - 1] <= _MOST_WORK]
        return small_group_values(_joint_terms(self, max(affordable, default=1)))

    def _searched(self, small_groups: list[np.ndarray], sign: int, largest: int) -> list[RankedGroup]:
        game, players = _row_game(self), self._shared.games.players
        best = []
        for size, values in enumerate(small_groups, 1):
            winner = int((sign * values).argmax())
            best.append(RankedGroup(group_at(winner, size), float(values[winner]), 0.0))
        if min(largest, self.max_size) > _SEARCHED_SIZE:
            best += super().best_of_each_size(sign, largest)[len(best) :]
        return best + _larger_groups(game, np.isin(np.arange(players), best[-1].members), sign, largest)

    @classmethod
    def for_saving(cls, rows: Sequence[Self]) -> Sequence[Groups]:
        """The rows' pairs are found together, which is far quicker, and the rest on all cores."""
        players = [row.players for row in rows]
        pool = np.unique(np.concatenate(players))
        # Rows of sparse data may each have only a few of the pool's pairs.
        is_shared = NARROW_PLAYERS < pool.size <= 2 * np.mean(list(map(len, players)))
        pairs = cls.interactions_in_each(rows, pool).values if is_shared else None

        def saved(index: int) -> Groups:
            row = rows[index]
            if players[index].size <= NARROW_PLAYERS:
                return row._tabulated()
            if len(rows) == 1:
                return StoredGroups.of(row)
            own_pairs = pool.searchsorted(players[index][groups_of_size(players[index].size, 2)])
            interactions = (
                row.interactions() if pairs is None else Measured.exactly(pairs[index, group_indices(own_pairs)])
            )
            return row._stored(players[index], interactions)

        blocks = list(batched(range(len(rows)), rows[0]._shared.games.rows_at_once, strict=False))
        by_block = in_order(lambda block: list(map(saved, block)), blocks, min(len(blocks), available_cores()))
        return list(chain.from_iterable(reported(by_block, len(blocks))))

    def _stored(self, players: np.ndarray, interactions: Measured) -> StoredGroups:
        """It works out one table, or one list of the small groups, for all that is stored."""
        if players.size <= min(_MOST_TABULATED_FOR_FILES, self._shared.games.most_tabulated):
            return StoredGroups.of(self._tabulated(), pairs=interactions)
        small = self._small_groups(_SEARCHED_SIZE)
        best = {sign: self._searched(small, sign, players.size) for sign in (UP, DOWN)}
        if self.max_size > len(small):
            return replace(StoredGroups.of(self, ranked=False, pairs=interactions), best=best)
        own_groups = (players[groups_of_size(players.size, size)] for size in range(1, self.max_size + 1))
        by_size = [Measured.exactly(values[group_indices(own)]) for values, own in zip(small, own_groups, strict=False)]
        return StoredGroups(players, self.max_size, by_size, interactions, best)

    def _tabulated(self) -> TabulatedGroups:
        players = self.players
        table = _row_game(self).table(players)
        table += self._shared.games.constant
        return TabulatedGroups(TableSum(self._shared.games.players, [SubTable(players, table)]), self.max_size)


def _row_game(groups: StructuredGroups) -> RowGame:
    """A row's game can be large, so each thread keeps only that of its latest row."""
    if getattr(_latest, "groups", None) is not groups:
        _latest.game = groups._shared.games.row_game(groups._row)
        _latest.groups = groups
    return _latest.game


def _joint_terms(groups: StructuredGroups, largest: int) -> list[np.ndarray]:
    """Where a block of rows takes no longer than one, each thread keeps the terms of its latest block."""
    games = groups._shared.games
    if games.rows_at_once == 1:
        return _row_game(groups).joint_terms(games.players, largest)
    index = groups._row % games.rows_at_once
    start = groups._row - index
    if getattr(_latest, "block_games", None) is not games or _latest.block != (start, largest):
        block, pool = games.take(slice(start, start + games.rows_at_once)), np.arange(games.players)
        _latest.terms = [block.set_terms(pool, size, None) for size in range(1, largest + 1)]
        _latest.block_games, _latest.block = games, (start, largest)
    return [terms[index].copy() for terms in _latest.terms]


def _terms(rows: Sequence[StructuredGroups], pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
    return _in_batches(rows, lambda games: games.set_terms(pool, size, index))


def _in_batches(rows: Sequence[StructuredGroups], solve: Callable[[ScoreGames], np.ndarray]) -> np.ndarray:
    """Solves together the rows that were explained together."""
    by_batch = defaultdict(list)
    for index, row in enumerate(rows):
        by_batch[id(row._shared)].append(index)
    solved = []
    for indices in by_batch.values():
        numbers = np.array([rows[index]._row for index in indices])
        solved.append(solve(rows[indices[0]]._shared.games.take(numbers)))
    if len(solved) == 1:
        return solved[0]
    order_solved = np.concatenate(list(by_batch.values()))
    return np.concatenate(solved)[np.argsort(order_solved)]


def _larger_groups(game: RowGame, is_member: np.ndarray, sign: int, largest: int) -> list[RankedGroup]:
    """A greedy search from a group that is proven best. The best players join for as long as that helps.

    One evaluation also gives the values with one player more and one fewer, so three players can join at a time.
    """
    sizes = range(int(is_member.sum()) + 1, min(largest, LARGEST_RANKED) + 1)
    found: list[RankedGroup] = []
    while len(found) < len(sizes):
        value, changes = game.value_and_neighbours(is_member)
        by_gain = np.argsort(-sign * changes, kind="stable")
        leaving = by_gain[is_member[by_gain]]
        joining = by_gain[~is_member[by_gain] & (sign * changes[by_gain] > 0)]
        group = set(np.flatnonzero(is_member).tolist())
        for moved in (leaving[:1], joining[:0], joining[:1]):
            members = sorted(group.symmetric_difference(moved.tolist()))
            if len(members) == sizes.start + len(found) and len(members) in sizes:
                found.append(RankedGroup(members, value + float(changes[moved].sum()), 0.0, is_proven_best=False))
        if not joining.size:
            break
        is_member[joining[:_JOINING_AT_ONCE]] = True
    return found
