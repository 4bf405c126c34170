"""The games of a linear model, read off its coefficients with no model calls."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from esvbench.adapters.output import LinearTerms
from esvbench.data.containers import is_sparse
from esvbench.data.players import Players
from esvbench.games.base import Game
from esvbench.games.function import FunctionGame
from esvbench.games.structured import StructuredGames
from esvbench.system.jit import kernel, summing_kernel
from esvbench.system.memory import require_memory
from esvbench.system.threads import over_rows


class Additive(NamedTuple):
    """One output of games in which each player adds its own contribution, whoever else is present."""

    empty_values: np.ndarray
    full_values: np.ndarray
    contributions: np.ndarray  # games x players


class LinearGames(StructuredGames):
    """
    Args:
        means: Of each of the model's terms, over the background.
        rows: A dense or sparse matrix of the terms.
        columns: rows x outputs of the score to explain.
    """

    def __init__(self, terms: LinearTerms, means: np.ndarray, rows: Any, players: Players, columns: np.ndarray) -> None:
        self._terms, self._means, self._rows = terms, means, rows
        self._players, self.players, self.columns = players, len(players.names), columns

    def __len__(self) -> int:
        return self._rows.shape[0]

    def __getitem__(self, number: int) -> Game:
        scores = list(map(self.take(slice(number, number + 1)).score, self.columns[number]))
        empty = np.concatenate([score.empty_values for score in scores])
        contributions = np.vstack([score.contributions for score in scores]).T
        return FunctionGame(partial(_add_up, empty, contributions), contributions.any(axis=1), empty.size, call_cost=0)

    def take(self, numbers: slice | np.ndarray) -> Self:
        rows = self._rows if isinstance(numbers, slice) and numbers == slice(0, len(self)) else self._rows[numbers]
        return type(self)(self._terms, self._means, rows, self._players, self.columns[numbers])

    def of_scores(self, columns: np.ndarray) -> Self:
        return type(self)(self._terms, self._means, self._rows, self._players, columns)

    def score(self, column: int) -> Additive:
        """Each score is summed from the row itself: one huge background value would swamp it in the contributions."""
        rows, mean = self._rows, self._means
        slopes, intercept = np.ascontiguousarray(self._terms.coefficients[column]), self._terms.intercepts[column]
        owners, shape = self._players.owners, (rows.shape[0], self.players)
        require_memory(8.0 * shape[0] * shape[1], "Explaining these rows")
        contributions, scores = np.empty(shape), np.full(shape[0], intercept)
        if is_sparse(rows):
            at_mean = np.bincount(owners, slopes * mean, shape[1])
            block = partial(_sparse_block, rows.data, rows.indices, rows.indptr, at_mean, owners)
        elif not self._players.are_columns:
            block = partial(_grouped_block, _as_floats(rows), mean, owners)
        elif rows.flags.fnc:  # As a DataFrame keeps its cells.
            block, contributions = partial(_block_by_columns, _as_floats(rows), mean), np.empty(shape, order="F")
        else:
            block = partial(_block_by_rows, _as_floats(rows), mean)
        over_rows(partial(block, slopes, contributions, scores), *shape)
        return Additive(np.full(shape[0], (slopes * mean).sum() + intercept), scores, contributions)


def _add_up(empty: np.ndarray, contributions: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    return empty + coalitions @ contributions


def _as_floats(matrix: np.ndarray) -> np.ndarray:
    """Read-only and contiguous, since Numba compiles anew for each kind of array."""
    dtype = matrix.dtype if matrix.dtype in (np.float64, np.float32) else np.float64
    floats = np.asarray(matrix, dtype, order="F" if matrix.flags.fnc else "C").view()
    floats.flags.writeable = False
    return floats


def column_means(matrix: Any) -> np.ndarray:
    """Measured from the first row, so that a constant column's mean is exactly its value."""
    count = matrix.shape[0]
    if is_sparse(matrix):
        first = matrix[:1].astype(np.float64)
        return first.toarray().ravel() + np.asarray((matrix - first[np.zeros(count, int)]).sum(axis=0)).ravel() / count
    matrix = _as_floats(matrix)
    return matrix[0] + sum(over_rows(partial(_sum_from_first_row, matrix), *matrix.shape)) / count


@kernel
def _sum_from_first_row(matrix: np.ndarray, start: int, stop: int) -> np.ndarray:
    sums = np.zeros(matrix.shape[1])
    for row in range(np.uint64(start), np.uint64(stop)):
        for term in range(np.uint64(sums.size)):
            sums[term] += np.float64(matrix[row, term]) - matrix[0, term]
    return sums


@summing_kernel
def _block_by_rows(
    matrix: np.ndarray,
    mean: np.ndarray,
    slopes: np.ndarray,
    contributions: np.ndarray,
    scores: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        total = 0.0
        for term in range(np.uint64(mean.size)):
            contributions[row, term] = slopes[term] * (matrix[row, term] - mean[term])
            total += slopes[term] * matrix[row, term]
        scores[row] += total


@kernel
def _block_by_columns(
    matrix: np.ndarray,
    mean: np.ndarray,
    slopes: np.ndarray,
    contributions: np.ndarray,
    scores: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for term in range(mean.size):
        slope, centre = slopes[term], mean[term]
        for row in range(np.uint64(start), np.uint64(stop)):
            cell = matrix[row, term]
            contributions[row, term] = slope * (cell - centre)
            scores[row] += slope * cell


@kernel
def _grouped_block(
    matrix: np.ndarray,
    mean: np.ndarray,
    owners: np.ndarray,
    slopes: np.ndarray,
    contributions: np.ndarray,
    scores: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        contributions[row] = 0
        for term in range(mean.size):
            contributions[row, owners[term]] += slopes[term] * (matrix[row, term] - mean[term])
            scores[row] += slopes[term] * matrix[row, term]


@kernel
def _sparse_block(
    entries: np.ndarray,
    terms: np.ndarray,
    row_starts: np.ndarray,
    at_mean: np.ndarray,
    owners: np.ndarray,
    slopes: np.ndarray,
    contributions: np.ndarray,
    scores: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """`at_mean` is each player's part of the score at the background's mean."""
    for row in range(start, stop):
        by_player = contributions[row]
        by_player[:] = 0
        for entry in range(row_starts[row], row_starts[row + 1]):
            part = slopes[terms[entry]] * entries[entry]
            by_player[owners[terms[entry]]] += part
            scores[row] += part
        for player in range(by_player.size):
            by_player[player] -= at_mean[player]
