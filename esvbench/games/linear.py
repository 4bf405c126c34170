"""The games of a linear model, read off its coefficients with no model calls."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse

from esvbench.adapters.output import LinearTerms
from esvbench.data.containers import is_sparse
from esvbench.data.players import Players
from esvbench.games.base import Additive, Game, Games
from esvbench.games.function import FunctionGame
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory
from esvbench.system.threads import over_rows


class LinearGames(Games):
    """
    Args:
        background, rows: Dense or sparse matrices of the model's terms.
        columns: rows x outputs of the score to explain.
    """

    def __init__(self, terms: LinearTerms, background: Any, rows: Any, players: Players, columns: np.ndarray) -> None:
        self._terms, self._background, self._rows = terms, background, rows
        self._players, self._columns = players, columns

    def __len__(self) -> int:
        return self._rows.shape[0]

    def __getitem__(self, number: int) -> Game:
        empty = np.array([output.empty_values[number] for output in self._outputs])
        contributions = np.column_stack([output.contributions[number] for output in self._outputs])
        return FunctionGame(
            partial(_add_up, empty, contributions), np.count_nonzero(contributions, axis=1) > 0, empty.size, call_cost=0
        )

    def additive(self) -> list[Additive]:
        return self._outputs

    @cached_property
    def _outputs(self) -> list[Additive]:
        require_memory(8.0 * self._columns.size * len(self._players.names), "Explaining these rows")
        mean = _column_means(self._background)
        return [self._output(mean, np.ascontiguousarray(columns)) for columns in self._columns.T]

    def _output(self, mean: np.ndarray, columns: np.ndarray) -> Additive:
        coefficients, intercepts = self._terms
        contributions, sums = np.empty((len(self), len(self._players.names))), np.empty(len(self))
        if is_sparse(self._rows):
            work = partial(self._sparse_block, mean, columns, contributions, sums)
        else:
            owners = None if self._players.are_columns else self._players.owners
            work = partial(
                _dense_block, _as_floats(self._rows), mean, coefficients, columns, owners, contributions, sums
            )
        over_rows(work, len(self), contributions.shape[1])
        empty_values = (coefficients * mean).sum(axis=1) + intercepts
        return Additive(empty_values[columns], sums + intercepts[columns], contributions)

    def _sparse_block(
        self, mean: np.ndarray, columns: np.ndarray, contributions: np.ndarray, sums: np.ndarray, start: int, stop: int
    ) -> None:
        owners, players = self._players.owners, len(self._players.names)
        for column in np.unique(columns[start:stop]):
            rows, coefficients = start + np.flatnonzero(columns[start:stop] == column), self._terms.coefficients[column]
            by_player = scipy.sparse.csr_array(
                (coefficients, owners, np.arange(owners.size + 1)), (owners.size, players)
            )
            own = (self._rows[rows] @ by_player).toarray()
            sums[rows] = own.sum(axis=1)
            contributions[rows] = own - np.bincount(owners, coefficients * mean, players)


def linear_scores(terms: LinearTerms, rows: Any) -> np.ndarray:
    return (rows if is_sparse(rows) else np.asarray(rows, np.float64)) @ terms.coefficients.T + terms.intercepts


def _add_up(empty: np.ndarray, contributions: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    return empty + coalitions @ contributions


def _as_floats(matrix: np.ndarray) -> np.ndarray:
    return matrix if matrix.dtype in (np.float64, np.float32) else matrix.astype(np.float64)


def _column_means(matrix: Any) -> np.ndarray:
    """Measured from the first row, so that a constant column's mean is exactly its value."""
    count = matrix.shape[0]
    if is_sparse(matrix):
        first = matrix[:1].astype(np.float64)
        return first.toarray().ravel() + np.asarray((matrix - first[np.zeros(count, int)]).sum(axis=0)).ravel() / count
    matrix = _as_floats(matrix)
    return matrix[0] + sum(over_rows(partial(_sum_from_first_row, matrix), *matrix.shape)) / count


@kernel
def _sum_from_first_row(matrix: np.ndarray, start: int, stop: int) -> np.ndarray:
    sums, first = np.zeros(matrix.shape[1]), matrix[0].astype(np.float64)
    for row in range(start, stop):
        cells = matrix[row]
        for term in range(sums.size):
            sums[term] += cells[term] - first[term]
    return sums


@kernel
def _dense_block(
    matrix: np.ndarray,
    mean: np.ndarray,
    coefficients: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray | None,
    contributions: np.ndarray,
    sums: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """The score is summed from the row itself: one huge background value would swamp it in the contributions."""
    for row in range(start, stop):
        cells, slopes, own, total = matrix[row], coefficients[columns[row]], contributions[row], 0.0
        if owners is None:
            for term in range(mean.size):
                own[term] = slopes[term] * (cells[term] - mean[term])
        else:
            own[:] = 0
            for term in range(mean.size):
                own[owners[term]] += slopes[term] * (cells[term] - mean[term])
        for term in range(mean.size):
            total += slopes[term] * cells[term]
        sums[row] = total
