"""The groups of a game whose values are weighted sums of many rows' exact ones."""

import copy
from collections.abc import Callable
from functools import cached_property
from math import comb, inf
from typing import Any, NamedTuple

import numpy as np

from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups import many
from esvbench.solvers.groups.base import AdditiveGroups, Groups, Measured, NotCovered, interaction_matrices
from esvbench.solvers.groups.listing import group_indices
from esvbench.solvers.groups.stored import StoredGroups
from esvbench.solvers.indices import Index

_MOST_SINGLY = 8  # More groups than this are quicker to take from a list of all.
_CELLS_AT_ONCE = 1 << 22


class WeightedRows(NamedTuple):
    answers: ShapleyAnswers
    weights: np.ndarray


class MeanGroups(Groups):
    """
    Args:
        estimate: For a game whose interactions are not those sums, it gives the groups to take them from.
    """

    def __init__(self, summands: list[WeightedRows], max_size: int, estimate: Callable[[], Groups] | None) -> None:
        self._summands, self.max_size, self._estimate = summands, max_size, estimate
        self.players = np.flatnonzero(np.any([each.answers.varies.any(axis=0) for each in summands], axis=0))
        self._lists: dict[tuple[bytes, int], np.ndarray] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the lists, and neither the model nor any rows."""
        return copy.copy, (StoredGroups.of(self),)

    @cached_property
    def shapley_values(self) -> np.ndarray:
        return np.sum([np.einsum("r,rp->p", weights, answers.values) for answers, weights in self._summands], axis=0)

    @property
    def known_size(self) -> float:
        return inf

    def values(self, groups: np.ndarray) -> Measured:
        size = groups.shape[1]
        if size == 1 or self._is_additive:
            return AdditiveGroups(self.shapley_values).values(groups)
        if len(groups) <= _MOST_SINGLY:
            return Measured.exactly(np.array([self._value_of(members) for members in groups.tolist()]))
        pool = np.unique(groups)
        if (key := (pool.tobytes(), size)) not in self._lists:
            count = sum(comb(pool.size, smaller) for smaller in range(1, size + 1))
            listed = self._total(lambda rows: many.listed_values(rows, pool, size).values, count)
            self._lists[key] = listed[-comb(pool.size, size) :]
        return Measured.exactly(self._lists[key][group_indices(pool.searchsorted(groups))])

    def interactions(self) -> Measured:
        return self._interactions

    def index_values(self, players: int, index: Index) -> np.ndarray:
        if self._estimate:
            raise NotCovered(f"{index.name} needs exact interactions, and those of this loss are estimated.")
        count = sum(comb(players, size) for size in range(1, index.order + 1))
        return self._total(lambda rows: many.index_values(rows, index), count)

    def every_value(self) -> np.ndarray:
        values = np.zeros(1 << self.shapley_values.size)
        for answers, weights in self._summands:
            for groups, singles, weight in zip(answers.groups, answers.values, weights, strict=True):
                values += weight * (groups or AdditiveGroups(singles)).every_value()
        return values

    @cached_property
    def _interactions(self) -> Measured:
        if self._estimate:
            later, earlier = np.tril_indices(self.players.size, -1)
            return interaction_matrices(self._estimate(), self.players).take((earlier, later))
        pairs = comb(self.players.size, 2)
        return Measured.exactly(self._total(lambda rows: many.interactions(rows, self.players).values, pairs))

    @property
    def _is_additive(self) -> bool:
        return all(each.answers.groups[0] is None for each in self._summands)

    def _value_of(self, members: list[int]) -> float:
        return float(self._total(lambda rows: many.group_values(rows, members).values[:, None], width=1)[0])

    def _total(self, measure: Callable[[ShapleyAnswers], np.ndarray], width: int) -> np.ndarray:
        """`measure` gives rows x `width`."""
        total, step = np.zeros(width), max(1, _CELLS_AT_ONCE // max(1, width))
        for answers, weights in self._summands:
            for start in range(0, len(weights), step):
                rows = slice(start, start + step)
                total += np.einsum("r,rq->q", weights[rows], measure(answers.take(rows)))
        return total
