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
    def of(cls, matrix: Any) -> _Csr:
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
        owners = self.players.owners
        present = np.ascontiguousarray(mixes.present)
        rows, background = _Csr.of(self.row_matrix), _Csr.of(self.background_matrix)
        mixed = _mix(rows, background, mixes.rows, mixes.background_rows, present, owners)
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
    rows: _Csr,
    background: _Csr,
    mix_rows: np.ndarray,
    mix_background_rows: np.ndarray,
    present: np.ndarray,
    owners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merges each pair of rows by column, and returns the three arrays of a CSR matrix."""
    most = (rows.row_starts[mix_rows + 1] - rows.row_starts[mix_rows]).sum()
    most += (background.row_starts[mix_background_rows + 1] - background.row_starts[mix_background_rows]).sum()
    entries = np.empty(most, rows.entries.dtype)
    columns = np.empty(most, np.int32)
    row_starts = np.zeros(len(present) + 1, np.int32)
    count = 0
    for mix in range(len(present)):
        row, background_row = mix_rows[mix], mix_background_rows[mix]
        in_row, row_end = rows.row_starts[row], rows.row_starts[row + 1]
        in_background, background_end = background.row_starts[background_row], background.row_starts[background_row + 1]
        while in_row < row_end or in_background < background_end:
            is_from_row = in_background == background_end or (
                in_row < row_end and rows.columns[in_row] <= background.columns[in_background]
            )
            if is_from_row:
                entries[count], columns[count] = rows.entries[in_row], rows.columns[in_row]
                in_row += 1
            else:
                entries[count], columns[count] = background.entries[in_background], background.columns[in_background]
                in_background += 1
            # The entry stays only if its player takes its value from that side. If not, the next one overwrites it.
            count += present[mix, owners[columns[count]]] == is_from_row
        row_starts[mix + 1] = count
    return entries[:count], columns[:count], row_starts
