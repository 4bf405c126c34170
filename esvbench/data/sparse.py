"""Sparse data, which stays sparse: to XGBoost an absent entry is missing, and not zero."""

from typing import Any, NamedTuple

import numpy as np

from esvbench.data.base import Data, Mixes
from esvbench.data.containers import Container, Selection, take_rows
from esvbench.data.players import Players
from esvbench.data.tokens import sparse_tokens, stored_codes
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory


class _Csr(NamedTuple):
    entries: np.ndarray
    columns: np.ndarray
    row_starts: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> "_Csr":
        return cls(matrix.data, matrix.indices, matrix.indptr)


class SparseData(Data):
    def __init__(self, background: Any, rows: Container, players: Players) -> None:
        super().__init__(background.shape[0], rows.shape[0], players)
        self._container = type(background)
        rows = self._container(rows)
        survives = (rows.data.astype(background.dtype) == rows.data).all()
        dtype = background.dtype if survives else np.result_type(background.dtype, rows.dtype)
        self.background_matrix, self.row_matrix = background.astype(dtype, copy=True), rows.astype(dtype, copy=True)
        for matrix in (self.background_matrix, self.row_matrix):
            matrix.sum_duplicates()  # This also sorts each row's columns.

    def rows(self, numbers: Selection) -> Container:
        return take_rows(self.row_matrix, numbers)

    def background(self, numbers: Selection) -> Container:
        return take_rows(self.background_matrix, numbers)

    def mix(self, mixes: Mixes) -> Container:
        owners, present = self.players.owners, np.ascontiguousarray(mixes.present)
        rows, background = _Csr.of(self.row_matrix), _Csr.of(self.background_matrix)
        mixed = _mix(*rows, *background, mixes.rows, mixes.background_rows, present, owners)
        return self._container(mixed, shape=(len(present), owners.size))

    def row_tokens(self, row: int) -> np.ndarray:
        return self._entry_tokens(self.row_matrix[row : row + 1])[0]

    def background_tokens(self) -> np.ndarray:
        require_memory(32.0 * self.background_size * len(self.players.names), "Comparing a row with this background")
        return self._entry_tokens(self.background_matrix)

    @property
    def cells_per_row(self) -> int:
        # A mix also has a flag for each player, at an eighth of a number's size.
        return 1 + 2 * self.background_matrix.nnz // self.background_size + len(self.players.names) // 8

    def _entry_tokens(self, matrix: Any) -> np.ndarray:
        codes = stored_codes(matrix.data)
        return sparse_tokens(matrix.indptr, matrix.indices, codes, self.players.owners, len(self.players.names))


@kernel
def _mix(
    own_entries: np.ndarray,
    own_columns: np.ndarray,
    own_starts: np.ndarray,
    other_entries: np.ndarray,
    other_columns: np.ndarray,
    other_starts: np.ndarray,
    own_rows: np.ndarray,
    other_rows: np.ndarray,
    present: np.ndarray,
    owners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merges each pair of rows by column, and returns the three arrays of a CSR matrix."""
    most = (own_starts[own_rows + 1] - own_starts[own_rows]).sum()
    most += (other_starts[other_rows + 1] - other_starts[other_rows]).sum()
    entries, columns = np.empty(most, own_entries.dtype), np.empty(most, np.int32)
    row_starts, count = np.zeros(len(present) + 1, np.int32), 0
    for place in range(len(present)):
        own, own_end = own_starts[own_rows[place]], own_starts[own_rows[place] + 1]
        other, other_end = other_starts[other_rows[place]], other_starts[other_rows[place] + 1]
        while own < own_end or other < other_end:
            is_own = other == other_end or (own < own_end and own_columns[own] <= other_columns[other])
            if is_own:
                entries[count], columns[count] = own_entries[own], own_columns[own]
                own += 1
            else:
                entries[count], columns[count] = other_entries[other], other_columns[other]
                other += 1
            count += present[place, owners[columns[count]]] == is_own
        row_starts[place + 1] = count
    return entries[:count], columns[:count], row_starts
