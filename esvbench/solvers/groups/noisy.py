"""The answers of a game whose every value has some noise of its own."""

from dataclasses import replace
from math import lgamma

import numpy as np

from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.groups.base import Groups, Measured, RankedGroup


def with_noise(answers: ShapleyAnswers, deviation: float, max_size: int) -> ShapleyAnswers:
    """Widens the errors of one game's answers by noise of that standard deviation."""
    players = answers.values.shape[1]
    return replace(
        answers,
        errors=np.hypot(answers.errors, deviation * _spread(players - 1, 2)),
        base_errors=np.hypot(answers.base_errors, deviation),
        groups=boxed(_NoisyGroups(answers.groups[0], players, deviation, max_size)),
    )


def _spread(others: int, terms: int) -> float:
    """The deviation of a sum of terms whose noise is 1, once it is averaged over the coalitions of the others."""
    chances = [np.exp(lgamma(size + 1) + lgamma(others - size + 1) - lgamma(others + 2)) for size in range(others + 1)]
    return float(np.sqrt(terms * sum(chances) / max(1, others + 1)))


class _NoisyGroups(Groups):
    def __init__(self, groups: Groups, players: int, deviation: float, max_size: int) -> None:
        self._groups = groups
        self._count = players
        self._deviation = deviation
        self.players = groups.players
        self.max_size = max_size

    def values(self, groups: np.ndarray) -> Measured:
        values, errors = self._groups.values(groups)
        return Measured(values, np.hypot(errors, self._noise(groups.shape[1])))

    def interactions(self) -> Measured:
        values, errors = self._groups.interactions()
        return Measured(values, np.hypot(errors, self._deviation * _spread(self._count - 2, 4)))

    def best_of_each_size(self, sign: int, largest: int) -> list[RankedGroup]:
        best = self._groups.best_of_each_size(sign, largest)
        return [group._replace(error=float(np.hypot(group.error, self._noise(len(group.members))))) for group in best]

    def _noise(self, size: int) -> float:
        return self._deviation * _spread(self._count - size, 2)
