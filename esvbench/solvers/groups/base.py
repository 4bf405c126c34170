"""The questions that every solved game answers about its groups."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import comb
from typing import NamedTuple, Self

import numpy as np

from esvbench.errors import InputError
from esvbench.solvers.groups.listing import check_group_count, groups_of_size, places_of

LARGEST_RANKED = 24  # Up to here, ranking groups of every size is worth one table of all of them.
UP, DOWN = 1, -1


class NotCovered(InputError):
    """The answer holds no value for a group this large."""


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

    @classmethod
    def values_in_each(cls, answers: Sequence[Self], members: list[int]) -> np.ndarray:
        """One group's value in each of several games."""
        return np.array([own.values(np.array([members])).values[0] for own in answers])

    @classmethod
    def interactions_in_each(cls, answers: Sequence[Self], players: int) -> np.ndarray:
        """games x pairs of all the players, in the order of `groups_of_size`."""
        interactions = np.zeros((len(answers), comb(players, 2)))
        for row, own in zip(interactions, answers, strict=True):
            row[places_of(own.of_size(2))] = own.interactions().values
        return interactions

    def for_saving(self) -> "Groups":
        """The same answers, with nothing of the model or of a single background row."""
        return self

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

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        order = np.argsort(-sign * self._contributions, kind="stable")[: min(largest, self.max_size)]
        sums = np.cumsum(self._contributions[order]).tolist()
        return [RankedGroup(sorted(order[:size].tolist()), value, 0.0) for size, value in enumerate(sums, 1)]


class GroupSum(Groups):
    """The groups of a game that is the sum of two others."""

    def __init__(self, first: Groups, second: Groups) -> None:
        self._parts = first, second
        self.players, self.max_size = np.union1d(first.players, second.players), min(first.max_size, second.max_size)

    def values(self, groups: np.ndarray) -> Measured:
        first, second = (part.values(groups) for part in self._parts)
        return Measured(first.values + second.values, np.hypot(first.errors, second.errors))

    def interactions(self) -> Measured:
        first, second = (interaction_matrices(part, self.players) for part in self._parts)
        later, earlier = np.tril_indices(self.players.size, -1)
        values, errors = first.values + second.values, np.hypot(first.errors, second.errors)
        return Measured(values[earlier, later], errors[earlier, later])


def interaction_matrices(groups: Groups, players: np.ndarray) -> Measured:
    """Symmetric, with a zero diagonal, over an ascending superset of the players."""
    first, second = players.searchsorted(groups.of_size(2)).T
    matrices = Measured(*np.zeros((2, players.size, players.size)))
    for matrix, pairs in zip(matrices, groups.interactions(), strict=True):
        matrix[first, second] = matrix[second, first] = pairs
    return matrices
