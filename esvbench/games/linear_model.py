"""A linear model's terms and link function, standing in for the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from esvbench.adapters.output import LinearTerms
from esvbench.data.base import Mixes
from esvbench.data.containers import is_sparse
from esvbench.data.players import Players
from esvbench.games.stand_in import StandInModel
from esvbench.games.tabular import RowNumbers
from esvbench.system.jit import scratch_kernel


@dataclass(frozen=True)
class LinearModel(StandInModel):
    """A raw score is summed from each player's *part* in it, so that no huge part is added and taken away again.

    It uses no threads. Most of a row's time is spent in Python, so they would only wait for each other.

    Attributes:
        rows: A dense or sparse matrix of the terms.
        background_parts: From `parts_of`.
    """

    terms: LinearTerms
    rows: Any
    background_parts: np.ndarray

    def __call__(self, mixes: Mixes) -> np.ndarray:
        distinct, indices = np.unique(mixes.rows, return_inverse=True)
        row_parts = parts_of(self.terms, self.rows[distinct], self.data.players)
        raw = np.empty((len(row_parts), indices.size))
        present, others = np.array(mixes.present, order="C"), np.array(mixes.background_rows, np.int64)
        _sum_mixes(row_parts, self.background_parts, indices, others, present, raw)
        return self.terms.link(raw + self.terms.intercepts[:, None]).T

    def along_permutations(
        self, rows: RowNumbers, background_rows: np.ndarray, orders: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        return self._outputs(_sum_permutations, rows, background_rows, orders, columns, (2, orders.shape[1] + 1))

    @property
    def has_quick_tables(self) -> bool:
        return True

    def over_coalitions(
        self, row: int, background_rows: np.ndarray, players: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        return self._outputs(_sum_coalitions, row, background_rows, players, columns, (1 << players.size,))

    def _outputs(
        self,
        fill: Callable[..., None],
        rows: RowNumbers,
        background_rows: np.ndarray,
        players: np.ndarray,
        columns: list[int],
        shape: tuple[int, ...],
    ) -> np.ndarray:
        """`fill` is a kernel that writes raw scores of that shape for each background row."""
        link, intercepts = self.terms.link, self.terms.intercepts
        scores = list(range(intercepts.size)) if link.mixes_scores else columns
        row_parts = parts_of(self.terms, self.rows[np.atleast_1d(rows)], self.data.players)
        raw = np.empty((len(scores), background_rows.size, *shape))
        for score, sums in zip(scores, raw, strict=True):
            fill(row_parts[score], self.background_parts[score], intercepts[score], background_rows, players, sums)
        return link(raw)[columns] if link.mixes_scores else link(raw)

    @cached_property
    def is_used(self) -> np.ndarray:
        players = self.data.players
        return np.bincount(players.owners, self.terms.coefficients.any(axis=0), len(players.names)) > 0


def parts_of(terms: LinearTerms, matrix: Any, players: Players) -> np.ndarray:
    """Returns scores x rows x players."""
    if players.are_columns and not is_sparse(matrix):
        return np.multiply(terms.coefficients[:, None], matrix, order="C", dtype=np.float64)
    parts = np.zeros((len(terms.coefficients), matrix.shape[0], len(players.names)))
    for slopes, of_score in zip(terms.coefficients, parts, strict=True):
        if is_sparse(matrix):
            entries = matrix.tocoo()
            np.add.at(of_score, (entries.row, players.owners[entries.col]), entries.data * slopes[entries.col])
        else:
            np.add.at(of_score.T, players.owners, (matrix * slopes).T)
    return parts


@scratch_kernel
def _sum_mixes(
    row_parts: np.ndarray,
    background_parts: np.ndarray,
    rows: np.ndarray,
    background_rows: np.ndarray,
    present: np.ndarray,
    sums: np.ndarray,
) -> None:
    for score in range(sums.shape[0]):
        for mix in range(sums.shape[1]):
            of_row, of_other, total = row_parts[score, rows[mix]], background_parts[score, background_rows[mix]], 0.0
            for player in range(np.uint64(of_row.size)):
                if_present, if_absent = of_row[player], of_other[player]  # Reading both spares a branch.
                total += if_present if present[mix, player] else if_absent
            sums[score, mix] = total


@scratch_kernel
def _sum_permutations(
    row_parts: np.ndarray,
    background_parts: np.ndarray,
    intercept: float,
    background_rows: np.ndarray,
    orders: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each step's sum is that of the players before it, from one row, and of the others, from the other row."""
    players = orders.shape[1]
    for permutation in range(orders.shape[0]):
        order, of_other = orders[permutation], background_parts[background_rows[permutation]]
        of_row = row_parts[permutation if len(row_parts) > 1 else 0]
        forward, backward = sums[permutation, 0], sums[permutation, 1]
        forward[0] = backward[0] = from_row = from_other = intercept
        for step in range(players):
            player = np.uint64(order[step])
            from_row, from_other = from_row + of_row[player], from_other + of_other[player]
            forward[step + 1], backward[step + 1] = from_row, from_other
        from_row = from_other = 0.0
        for step in range(np.uint64(players)):
            earlier = np.uint64(players - 1) - step
            player = np.uint64(order[earlier])
            from_row, from_other = from_row + of_row[player], from_other + of_other[player]
            forward[earlier] += from_other
            backward[earlier] += from_row


@scratch_kernel
def _sum_coalitions(
    row_parts: np.ndarray,
    background_parts: np.ndarray,
    intercept: float,
    background_rows: np.ndarray,
    players: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each of the `players`, which ascend, doubles the table."""
    of_row = row_parts[0]
    for index in range(background_rows.size):
        of_other, table = background_parts[background_rows[index]], sums[index]
        table[0], bit = intercept, 0
        for player in range(of_other.size):
            if bit < players.size and players[bit] == player:
                bit += 1
            else:
                table[0] += of_other[player]
        for bit in range(players.size):
            if_present, if_absent, half = of_row[players[bit]], of_other[players[bit]], np.uint64(1 << bit)
            for mask in range(half):
                table[half + mask] = table[mask] + if_present
                table[mask] += if_absent
