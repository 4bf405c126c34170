"""Any group's exact value in a row's game of trees. Nothing is worked out, or kept, until it is asked for."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from math import comb
from typing import NamedTuple, Self

import numpy as np

from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.paths import Paths
from esvbench.games.sums import Part, TableSum
from esvbench.solvers.groups.base import LARGEST_RANKED, Groups, Measured, RankedGroup
from esvbench.solvers.groups.listed import NARROW_PLAYERS, ListedGroups
from esvbench.solvers.groups.listing import MOST_GROUPS, group_at, places_of
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.trees import batch
from esvbench.solvers.trees.cubes import Cubes
from esvbench.system.memory import without_collections

_SEARCHED_SIZE = 3
_MOST_MOVES = 8 * LARGEST_RANKED
_ROUNDING = 1e-9


class _Shared(NamedTuple):
    games: ForestGames
    score: Score
    max_size: int


class TreeGroups(Groups):
    __slots__ = ("_row", "_shared")  # There is one for each explained row.

    def __init__(self, shared: _Shared, row: int) -> None:
        self._shared, self._row = shared, row

    @classmethod
    def for_each(cls, games: ForestGames, score: Score, max_size: int) -> np.ndarray:
        shared = _Shared(games, score, max_size)
        with without_collections():
            return np.fromiter(map(cls, repeat(shared), range(len(games))), object, len(games))

    @property
    def players(self) -> np.ndarray:  # type: ignore[override]
        return np.flatnonzero(self._shared.games.take(slice(self._row, self._row + 1)).varies()[0])

    @property
    def max_size(self) -> int:  # type: ignore[override]
        return self._shared.max_size

    def values(self, groups: np.ndarray) -> Measured:
        players, size = self._shared.games.players, groups.shape[1]
        if size <= _SEARCHED_SIZE and len(groups) > 1:
            return Measured.exactly(_cubes(self).small_groups(players, size)[-1][places_of(groups)])
        flags = (np.isin(np.arange(players), group) for group in groups)
        return Measured.exactly(np.array([_cubes(self).value_and_neighbours(own)[0] for own in flags]))

    def interactions(self) -> Measured:
        return Measured.exactly(
            self.interactions_in_each([self], self._shared.games.players)[0, places_of(self.of_size(2))]
        )

    @classmethod
    def values_in_each(cls, answers: Sequence[Self], members: list[int]) -> np.ndarray:
        """A group's value is the Shapley value of its members joined as one player."""
        values = np.empty(len(answers))
        for (games, score, _), places, rows in _by_batch(answers):
            owners = np.where(np.isin(games.owners, members), members[0], games.owners)
            paths = Paths.of(games.nodes, score.number, owners)
            joined, _ = batch.shapley_values(
                paths, games.background, games.rows[:, rows], games.players, lambda _: None
            )
            values[places] = score.sign * joined[:, members[0]]
        return values

    @classmethod
    def interactions_in_each(cls, answers: Sequence[Self], players: int) -> np.ndarray:
        interactions = np.empty((len(answers), comb(players, 2)))
        for (games, score, _), places, rows in _by_batch(answers):
            interactions[places] = score.sign * batch.pair_interactions(
                score.paths, games.background, games.rows[:, rows], players
            )
        return interactions

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        """Among all groups for few players. Otherwise among all small ones, and then by local search."""
        if self.players.size <= LARGEST_RANKED:
            return self._tabulated().best_of_each_size(sign, largest)
        cubes, players = _cubes(self), self._shared.games.players
        sizes = [size for size in range(1, min(largest, _SEARCHED_SIZE) + 1) if comb(players, size) <= MOST_GROUPS]
        best = []
        for size, values in enumerate(cubes.small_groups(players, max(sizes)), 1):
            winner = int((sign * values).argmax())
            best.append(RankedGroup(group_at(winner, size), float(values[winner]), 0.0))
        if min(largest, self.max_size) > _SEARCHED_SIZE:
            best += super().best_of_each_size(sign, largest)[len(best) :]
        return best + _larger_groups(cubes, np.isin(np.arange(players), best[-1].members), sign, largest)

    def for_saving(self) -> Groups:
        return self._tabulated() if self.players.size <= NARROW_PLAYERS else ListedGroups.of(self)

    def _tabulated(self) -> TabulatedGroups:
        cubes, players = _cubes(self), self.players
        table = cubes._replace(members=players.searchsorted(cubes.members).astype(np.int32)).table(players.size)
        table += self._shared.score.constant
        return TabulatedGroups(TableSum(self._shared.games.players, [Part(players, table)]), self.max_size)


@lru_cache(maxsize=1)
def _cubes(groups: TreeGroups) -> Cubes:
    games, score, _ = groups._shared
    cubes = Cubes.of(score.paths, games.background, games.rows[:, groups._row])
    return cubes._replace(values=score.sign * cubes.values)


def _by_batch(answers: Sequence[TreeGroups]) -> list[tuple[_Shared, list[int], list[int]]]:
    """The answers that were solved together, with their places in the list and their rows in that batch."""
    batches: dict[int, tuple[_Shared, list[int], list[int]]] = {}
    for place, own in enumerate(answers):
        _, places, rows = batches.setdefault(id(own._shared), (own._shared, [], []))
        places.append(place)
        rows.append(own._row)
    return list(batches.values())


def _larger_groups(cubes: Cubes, is_member: np.ndarray, sign: int, largest: int) -> list[RankedGroup]:
    """A floating search from a group that is proven best.

    The best player joins for as long as that helps. A member leaves whenever the rest beat all groups of their size.
    """
    proven, found = int(is_member.sum()), dict[int, RankedGroup]()
    for _ in range(_MOST_MOVES):
        (value, changes), size = cubes.value_and_neighbours(is_member), int(is_member.sum())
        if size > proven and (size not in found or sign * value > sign * found[size].value):
            found[size] = RankedGroup(np.flatnonzero(is_member).tolist(), value, 0.0, is_proven_best=False)
        leaving, joining = (np.where(among, sign * changes, -np.inf) for among in (is_member, ~is_member))
        smaller = found.get(size - 1)
        if smaller and leaving.max() - sign * (smaller.value - value) > _ROUNDING * abs(value):
            is_member[leaving.argmax()] = False
        elif joining.max() > 0 and size < min(largest, LARGEST_RANKED):
            is_member[joining.argmax()] = True
        else:
            break
    return list(found.values())
