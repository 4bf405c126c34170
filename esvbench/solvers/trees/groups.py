"""Any group's exact value in a row's game of trees. Nothing is worked out, or kept, until it is asked for."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, repeat
from math import comb, inf
from typing import NamedTuple, Self

import numpy as np

from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.paths import Paths
from esvbench.games.sums import SubTable, TableSum
from esvbench.solvers.groups.base import LARGEST_RANKED, Groups, Measured, RankedGroup, Reach
from esvbench.solvers.groups.listed import NARROW_PLAYERS, ListedGroups
from esvbench.solvers.groups.listing import MOST_GROUPS, group_at, group_indices, summed_over_subsets
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.solvers.indices import PAIR_INTERACTIONS, Index, cube_weights
from esvbench.solvers.trees import batch
from esvbench.solvers.trees.cubes import Cubes
from esvbench.solvers.trees.terms import binomials, joint_weights
from esvbench.system.memory import without_collections
from esvbench.system.threads import available_cores, in_order

_SEARCHED_SIZE = 3
_MOST_MOVES = 8 * LARGEST_RANKED
_MOST_TERMS = 3e9  # A few seconds' work.
_ROUNDING = 1e-9

_latest = threading.local()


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
            return Measured.exactly(_cubes(self).small_groups(players, size)[-1][group_indices(groups)])
        flags = (np.isin(np.arange(players), group) for group in groups)
        return Measured.exactly(np.array([_cubes(self).value_and_neighbours(own)[0] for own in flags]))

    def interactions(self) -> Measured:
        return Measured.exactly(self.interactions_in_each([self], self.players).values[0])

    @property
    def known_size(self) -> float:
        return inf

    @classmethod
    def reach(cls, answers: Sequence[Self], pool_size: int) -> Reach:
        """A leaf costs a term in each row for each set of its players."""
        steps = answers[0]._shared.score.paths.steps
        leaves = np.bincount(np.minimum(steps["slots"][steps["leaf"] >= 0], pool_size))
        terms = len(answers) * np.cumsum(binomials(pool_size, pool_size)[1:, : leaves.size] @ leaves.astype(float))
        return Reach(listed=max(_SEARCHED_SIZE, int((terms <= _MOST_TERMS).sum())))

    @classmethod
    def values_in_each(cls, answers: Sequence[Self], members: list[int]) -> Measured:
        """A group's value is the Shapley value of its members joined as one player."""

        def joined(games: ForestGames, score: Score) -> np.ndarray:
            paths = Paths.of(
                games.nodes, score.number, np.where(np.isin(games.owners, members), members[0], games.owners)
            )
            values, _ = batch.shapley_values(paths, games.background, games.rows, games.players, lambda _: None)
            return values[:, members[0]]

        return Measured.exactly(_in_batches(answers, joined))

    @classmethod
    def listed_in_each(cls, answers: Sequence[Self], pool: np.ndarray, largest: int, singles: np.ndarray) -> Measured:
        terms = [_terms(answers, pool, partial(joint_weights, order=order)) for order in range(2, largest + 1)]
        return Measured.exactly(summed_over_subsets(np.hstack([singles, *terms]), pool.size, largest))

    @classmethod
    def interactions_in_each(cls, answers: Sequence[Self], pool: np.ndarray) -> Measured:
        return Measured.exactly(_terms(answers, pool, partial(cube_weights, PAIR_INTERACTIONS, 2)))

    @classmethod
    def index_in_each(cls, answers: Sequence[Self], players: int, index: Index) -> np.ndarray:
        sizes = range(1, index.order + 1)
        return np.hstack([_terms(answers, np.arange(players), partial(cube_weights, index, size)) for size in sizes])

    def every_value(self) -> np.ndarray:
        return self._tabulated().every_value()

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

    @classmethod
    def for_saving(cls, answers: Sequence[Self]) -> Sequence[Groups]:
        """The rows' pairs are found together, which is far quicker, and the rest on all cores."""
        players = [own.players for own in answers]
        pool = np.unique(np.concatenate(players))
        # Rows of sparse data may each have only a few of the pool's pairs.
        is_shared = NARROW_PLAYERS < pool.size <= 2 * np.mean(list(map(len, players)))
        pairs = cls.interactions_in_each(answers, pool).values if is_shared else None

        def saved(place: int) -> Groups:
            own = answers[place]
            if players[place].size <= NARROW_PLAYERS:
                return own._tabulated()
            if pairs is None:
                return ListedGroups.of(own)
            own_pairs = pairs[place, group_indices(pool.searchsorted(own.of_size(2)))]
            return ListedGroups.of(own, pairs=Measured.exactly(own_pairs))

        return list(in_order(saved, range(len(answers)), min(len(answers), available_cores())))

    def _tabulated(self) -> TabulatedGroups:
        cubes, players = _cubes(self), self.players
        table = cubes._replace(members=players.searchsorted(cubes.members).astype(np.int32)).table(players.size)
        table += self._shared.score.constant
        return TabulatedGroups(TableSum(self._shared.games.players, [SubTable(players, table)]), self.max_size)


def _cubes(groups: TreeGroups) -> Cubes:
    """They are large, so each thread keeps only those of its latest row."""
    if getattr(_latest, "groups", None) is not groups:
        games, score, _ = groups._shared
        cubes = Cubes.of(score.paths, games.background, games.rows[:, groups._row])
        _latest.cubes, _latest.groups = cubes._replace(values=score.sign * cubes.values), groups
    return _latest.cubes


def _terms(answers: Sequence[TreeGroups], pool: np.ndarray, weights: Callable[[int], np.ndarray]) -> np.ndarray:
    def terms(games: ForestGames, score: Score) -> np.ndarray:
        return batch.set_terms(score.paths, games.background, games.rows, pool, weights(score.paths.slots))

    return _in_batches(answers, terms)


def _in_batches(answers: Sequence[TreeGroups], solve: Callable[[ForestGames, Score], np.ndarray]) -> np.ndarray:
    """Solves together the rows that have the same trees and score, and gives the score's sign to the result."""
    by_score = defaultdict(list)
    for place, own in enumerate(answers):
        by_score[id(own._shared.score)].append(place)
    parts = []
    for places in by_score.values():
        runs = groupby((answers[place] for place in places), lambda own: id(own._shared))
        columns = [run[0]._shared.games.rows[:, [own._row for own in run]] for run in (list(run) for _, run in runs)]
        games, score, _ = answers[places[0]]._shared
        parts.append(solve(replace(games, rows=np.hstack(columns)), score))
        parts[-1] *= score.sign
    return parts[0] if len(parts) == 1 else np.concatenate(parts)[np.argsort(np.concatenate(list(by_score.values())))]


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
