"""The questions that every solved game answers about its groups."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np

from esvbench.errors import InputError
from esvbench.solvers.groups.listing import check_group_count, groups_of_size
from esvbench.solvers.indices import Index

LARGEST_RANKED = 24  # Up to here, ranking groups of every size is worth one table of all of them.
UP, DOWN = 1, -1
_ROUNDING = 1e-12
NEGLIGIBLE = 1e-6  # Of the largest effect. float32 models are this noisy.


class NotCovered(InputError):
    """The answer holds no value for a group this large."""


def _lacks_the_game(purpose: str) -> NotCovered:
    return NotCovered(f"{purpose} needs the whole game, which this saved result does not hold; explain it again.")


class Measured(NamedTuple):
    values: np.ndarray
    errors: np.ndarray  # Standard errors.

    @classmethod
    def exactly(cls, values: np.ndarray) -> Measured:
        return cls(values, np.broadcast_to(0.0, values.shape))

    @classmethod
    def zeros(cls, *shape: int) -> Measured:
        return cls(np.zeros(shape), np.zeros(shape))

    @classmethod
    def joined(cls, pieces: Sequence[Measured], join: Callable[[list[np.ndarray]], np.ndarray]) -> Measured:
        return cls(join([piece.values for piece in pieces]), join([piece.errors for piece in pieces]))

    def take(self, index: Any) -> Measured:
        return Measured(self.values[index], self.errors[index])

    def plus(self, other: Measured) -> Measured:
        """The sum of two independent measurements."""
        return Measured(self.values + other.values, np.hypot(self.errors, other.errors))


class RankedGroup(NamedTuple):
    members: list[int]
    value: float
    error: float
    is_proven_best: bool = True  # False if it comes from a local search.


class Reach(NamedTuple):
    """What can be asked of many games at once."""

    known: float = inf  # The largest groups that they all cover.
    listed: float = inf  # The largest of which all can be listed quickly.
    rows: float = inf  # How many of the games can be asked quickly.
    listed_rows: float = inf  # In how many of them all small groups can be listed quickly.

    def within(self, other: Reach) -> Reach:
        return Reach._make(map(min, self, other, strict=True))


def unpadded(groups: Iterable[RankedGroup], sign: int, largest_effect: float, level: float) -> list[RankedGroup]:
    """Keeps the groups that beat every smaller one by more than their errors, and than rounding at that level."""
    margin = max(_ROUNDING * level, NEGLIGIBLE * largest_effect)
    kept: list[RankedGroup] = []
    for group in groups:
        to_beat = sign * kept[-1].value + 2 * group.error if kept else 0
        if sign * group.value > to_beat + margin:
            kept.append(group)
    return kept


class Groups(ABC):
    """The values of one game's groups, and its interactions.

    Attributes:
        players: Those that are not null, ascending.
        max_size: The largest groups that are searched when there are too many players for all sizes.
    """

    __slots__ = ()
    players: np.ndarray
    max_size: int

    @abstractmethod
    def values(self, groups: np.ndarray) -> Measured:
        """Takes groups x members, each row ascending. Null players may be among them."""

    @abstractmethod
    def interactions(self) -> Measured:
        """The Shapley interaction index of each pair of `self.of_size(2)`."""

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        """The groups that go furthest in the direction of `sign`."""
        best = []
        for size in range(1, min(largest, self.max_size, self.players.size) + 1):
            groups = self.of_size(size)
            values, errors = self.values(groups)
            winner = (sign * values).argmax()
            best.append(RankedGroup(groups[winner].tolist(), float(values[winner]), float(errors[winner])))
        return best

    def best_for_a_file(self, sign: int, largest: int) -> list[RankedGroup]:
        """The same, for a file of many rows. It may search where proving the best would take far longer."""
        return self.best_of_each_size(sign, largest)

    def index_values(self, players: int, index: Index) -> np.ndarray:
        """An exact game's interaction index, for the sets of all the players as in `flags_up_to`."""
        raise _lacks_the_game(index.name)

    def every_value(self) -> np.ndarray:
        """An exact game's value for every group of all the players, by bitmask."""
        raise _lacks_the_game("Every group's value")

    def of_size(self, size: int) -> np.ndarray:
        check_group_count(self.players.size, size)
        return self.players[groups_of_size(self.players.size, size)]

    @property
    def known_size(self) -> float:
        """The largest groups whose values need nothing more of the model."""
        return self.max_size if self.max_size < self.players.size else inf

    @property
    def nbytes(self) -> float:
        """The memory that it takes for one of many rows, where that is known."""
        return inf

    # A class may answer the following for many games faster than one by one. A pool is some players, ascending.

    @classmethod
    def reach(cls, games: Sequence[Self], pool_size: int) -> Reach:
        return Reach(known=min(game.known_size for game in games))

    @classmethod
    def values_in_each(cls, games: Sequence[Self], members: list[int]) -> Measured:
        """One group's value in each game."""
        return cls._ask_each(games, lambda game: game.values(np.array([members])).take(0))

    @classmethod
    def nested_in_each(cls, games: Sequence[Self], order: list[int], shortest: int) -> Measured:
        """Returns games x the groups of the first `shortest` players of the order, of one more, and so on."""
        groups = (sorted(order[:size]) for size in range(shortest, len(order) + 1))
        return Measured.joined([cls.values_in_each(games, group) for group in groups], np.column_stack)

    @classmethod
    def listed_in_each(cls, games: Sequence[Self], pool: np.ndarray, largest: int, singles: np.ndarray) -> Measured:
        """Returns games x the pool's groups, as in `flags_up_to`. `singles` has the pool's Shapley values."""
        by_size = [pool[groups_of_size(pool.size, size)] for size in range(1, largest + 1)]
        return cls._ask_each(games, lambda game: Measured.joined(list(map(game.values, by_size)), np.concatenate))

    @classmethod
    def interactions_in_each(cls, games: Sequence[Self], pool: np.ndarray) -> Measured:
        """Returns games x the pool's pairs, in the order of `groups_of_size`."""
        earlier, later = groups_of_size(pool.size, 2).T
        return cls._ask_each(games, lambda game: interaction_matrices(game, pool).take((earlier, later)))

    @classmethod
    def index_in_each(cls, games: Sequence[Self], players: int, index: Index) -> np.ndarray:
        return np.array([game.index_values(players, index) for game in games])

    @classmethod
    def for_saving(cls, games: Sequence[Self]) -> Sequence[Groups]:
        """The same answers, with nothing of the model or of a single background row."""
        return games

    @classmethod
    def _ask_each(cls, games: Sequence[Self], ask: Callable[[Self], Measured]) -> Measured:
        return Measured.joined(list(map(ask, games)), np.array)


class AdditiveGroups(Groups):
    """A group's value is the sum of its members' contributions."""

    def __init__(self, contributions: np.ndarray) -> None:
        self._contributions = contributions
        self.players = np.flatnonzero(contributions)
        self.max_size = LARGEST_RANKED

    def values(self, groups: np.ndarray) -> Measured:
        return Measured.exactly(self._contributions[groups].sum(axis=1))

    def interactions(self) -> Measured:
        return Measured.exactly(np.zeros(len(self.of_size(2))))

    def every_value(self) -> np.ndarray:
        values = np.zeros(1 << self._contributions.size)
        for player, contribution in enumerate(self._contributions):
            bit = 1 << player
            np.add(values[:bit], contribution, out=values[bit : 2 * bit])
        return values

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        order = np.argsort(-sign * self._contributions, kind="stable")[: min(largest, self.max_size)]
        sums = np.cumsum(self._contributions[order]).tolist()
        return [RankedGroup(sorted(order[:size].tolist()), value, 0.0) for size, value in enumerate(sums, 1)]


class GroupSum(Groups):
    """The groups of a game that is the sum of two others."""

    def __init__(self, first: Groups, second: Groups) -> None:
        self._parts = first, second
        self.players = np.union1d(first.players, second.players)
        self.max_size = min(first.max_size, second.max_size)

    @property
    def nbytes(self) -> float:
        return sum(part.nbytes for part in self._parts)

    @property
    def known_size(self) -> float:
        return min(part.known_size for part in self._parts)

    def values(self, groups: np.ndarray) -> Measured:
        first, second = (part.values(groups) for part in self._parts)
        return first.plus(second)

    def interactions(self) -> Measured:
        first, second = (interaction_matrices(part, self.players) for part in self._parts)
        later, earlier = np.tril_indices(self.players.size, -1)
        return first.plus(second).take((earlier, later))


def without_null_members(
    players: np.ndarray, groups: np.ndarray, largest: int, measure: Callable[[np.ndarray], Measured]
) -> Measured:
    """A null player changes no group's value. `measure` takes groups of one size, as indices into `players`."""
    is_member = np.isin(groups, players)
    sizes = is_member.sum(axis=1)
    if sizes.max(initial=0) > largest:
        raise NotCovered(
            f"This result covers groups of up to {largest} features; "
            f"explain again with max_group_size={groups.shape[1]}."
        )
    indices = players.searchsorted(groups)
    measured = Measured.zeros(len(groups))
    for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1:
        chosen = sizes == size
        measured.values[chosen], measured.errors[chosen] = measure(indices[chosen][is_member[chosen]].reshape(-1, size))
    return measured


def interaction_matrices(groups: Groups, players: np.ndarray) -> Measured:
    """The interactions among any players in any order. The matrices are symmetric, with a zero diagonal."""
    index_of = np.full(max(players.max(initial=0), groups.players.max(initial=0)) + 1, -1)
    index_of[players] = np.arange(players.size)
    first, second = index_of[groups.of_size(2)].T
    matrices = np.zeros((2, players.size + 1, players.size + 1))  # The last index stands for all other players.
    matrices[:, first, second] = matrices[:, second, first] = groups.interactions()
    values, errors = matrices[:, :-1, :-1]
    return Measured(values, errors)
