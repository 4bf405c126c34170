"""The questions that every solved game answers about its groups."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import NamedTuple, Self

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
    def exactly(cls, values: np.ndarray) -> "Measured":
        return cls(values, np.broadcast_to(0.0, values.shape))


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


def unpadded(groups: Iterable[RankedGroup], sign: int, largest_effect: float, level: float) -> list[RankedGroup]:
    """Those that beat every smaller one by more than their errors, and than the rounding of values at that level."""
    margin = max(_ROUNDING * level, NEGLIGIBLE * largest_effect)
    kept: list[RankedGroup] = []
    for group in groups:
        to_beat = sign * kept[-1].value + 2 * group.error if kept else 0
        if sign * group.value > to_beat + margin:
            kept.append(group)
    return kept


class Groups(ABC):
    """
    Attributes:
        players: Those that are not null, ascending.
        max_size: The largest groups that are searched when there are too many players for all sizes.
    """

    __slots__ = ()
    players: np.ndarray
    max_size: int

    @abstractmethod
    def values(self, groups: np.ndarray) -> Measured:
        """For groups x members, each row ascending. Null players may be among them."""

    @abstractmethod
    def interactions(self) -> Measured:
        """For `self.of_size(2)`."""

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        """The groups that go furthest in the direction of `sign`."""
        best = []
        for size in range(1, min(largest, self.max_size, self.players.size) + 1):
            groups = self.of_size(size)
            values, errors = self.values(groups)
            winner = (sign * values).argmax()
            best.append(RankedGroup(groups[winner].tolist(), float(values[winner]), float(errors[winner])))
        return best

    @property
    def known_size(self) -> float:
        """The largest groups whose values need nothing more of the model."""
        return self.max_size if self.max_size < self.players.size else inf

    # A class may answer the following for many games faster than one by one. A pool is some players, ascending.

    @classmethod
    def reach(cls, answers: Sequence[Self], pool_size: int) -> Reach:
        return Reach(known=min(own.known_size for own in answers))

    @classmethod
    def values_in_each(cls, answers: Sequence[Self], members: list[int]) -> Measured:
        """One group's."""
        values, errors = cls._stacked(answers, lambda own: own.values(np.array([members])))
        return Measured(values[:, 0], errors[:, 0])

    @classmethod
    def listed_in_each(cls, answers: Sequence[Self], pool: np.ndarray, largest: int, singles: np.ndarray) -> Measured:
        """games x the pool's groups, as in `flags_up_to`. `singles` has the games' Shapley values of the pool."""
        by_size = [pool[groups_of_size(pool.size, size)] for size in range(1, largest + 1)]
        return cls._stacked(answers, lambda own: Measured(*np.hstack(list(map(own.values, by_size)))))

    @classmethod
    def interactions_in_each(cls, answers: Sequence[Self], pool: np.ndarray) -> Measured:
        """games x the pool's pairs, in the order of `groups_of_size`."""
        earlier, later = groups_of_size(pool.size, 2).T
        return cls._stacked(
            answers, lambda own: Measured(*np.array(interaction_matrices(own, pool))[:, earlier, later])
        )

    @classmethod
    def index_in_each(cls, answers: Sequence[Self], players: int, index: Index) -> np.ndarray:
        """games x the sets of all the players, as in `flags_up_to`. The games are exact."""
        return np.array([own.index_values(players, index) for own in answers])

    def index_values(self, players: int, index: Index) -> np.ndarray:
        raise _lacks_the_game(index.name)

    def every_value(self) -> np.ndarray:
        """Of every group of all the players, by bitmask. The game is exact."""
        raise _lacks_the_game("Every group's value")

    @classmethod
    def _stacked(cls, answers: Sequence[Self], ask: Callable[[Self], Measured]) -> Measured:
        return Measured(*map(np.array, zip(*map(ask, answers), strict=True)))

    @property
    def nbytes(self) -> float:
        """The memory that it takes for one of many rows, where that is known."""
        return inf

    @classmethod
    def for_saving(cls, answers: Sequence[Self]) -> Sequence["Groups"]:
        """The same answers, with nothing of the model or of a single background row."""
        return answers

    def of_size(self, size: int) -> np.ndarray:
        check_group_count(self.players.size, size)
        return self.players[groups_of_size(self.players.size, size)]


class AdditiveGroups(Groups):
    """A group's value is the sum of its members' contributions."""

    def __init__(self, contributions: np.ndarray) -> None:
        self._contributions, self.players, self.max_size = contributions, np.flatnonzero(contributions), LARGEST_RANKED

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
        self.players, self.max_size = np.union1d(first.players, second.players), min(first.max_size, second.max_size)

    @property
    def nbytes(self) -> float:
        return sum(part.nbytes for part in self._parts)

    @property
    def known_size(self) -> float:
        return min(part.known_size for part in self._parts)

    def values(self, groups: np.ndarray) -> Measured:
        first, second = (part.values(groups) for part in self._parts)
        return Measured(first.values + second.values, np.hypot(first.errors, second.errors))

    def interactions(self) -> Measured:
        first, second = (interaction_matrices(part, self.players) for part in self._parts)
        later, earlier = np.tril_indices(self.players.size, -1)
        values, errors = first.values + second.values, np.hypot(first.errors, second.errors)
        return Measured(values[earlier, later], errors[earlier, later])


def by_members_among(
    players: np.ndarray, groups: np.ndarray, largest: int, measure: Callable[[np.ndarray], Measured]
) -> Measured:
    """A null player changes no group's value. `measure` takes groups of one size, as places among the others."""
    is_member = np.isin(groups, players)
    places, sizes = players.searchsorted(groups), is_member.sum(axis=1)
    if sizes.max(initial=0) > largest:
        raise NotCovered(
            f"This result covers groups of up to {largest} features; "
            f"explain again with max_group_size={groups.shape[1]}."
        )
    measured = Measured(*np.zeros((2, len(groups))))
    for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1:
        chosen = sizes == size
        measured.values[chosen], measured.errors[chosen] = measure(places[chosen][is_member[chosen]].reshape(-1, size))
    return measured


def interaction_matrices(groups: Groups, players: np.ndarray) -> Measured:
    """Symmetric, with a zero diagonal, over any players in any order."""
    places = np.full(max(players.max(initial=0), groups.players.max(initial=0)) + 1, -1)
    places[players] = np.arange(players.size)
    first, second = places[groups.of_size(2)].T
    matrices = np.zeros((2, players.size + 1, players.size + 1))  # The last place is for all other players.
    matrices[:, first, second] = matrices[:, second, first] = groups.interactions()
    return Measured(*matrices[:, :-1, :-1])
