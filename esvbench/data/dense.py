"""Data whose columns are all numbers of one type."""

from typing import Self

import numpy as np
import pandas as pd

from esvbench.data.base import Data, Mixes
from esvbench.data.containers import Container, Selection, take_rows
from esvbench.data.players import Players
from esvbench.data.tokens import number_codes
from esvbench.system.jit import kernel

_COMPILED_TYPES = (np.float64, np.float32, np.int64)
_FEWEST_COMPILED_ROWS = 64


class DenseData(Data):
    """Reads the user's own arrays until it is detached, since a linear model needs no copy of them.

    Args:
        frame_columns: The labels of the DataFrame that the model takes; None if it takes an array.
    """

    def __init__(
        self, background: np.ndarray, rows: np.ndarray, players: Players, frame_columns: pd.Index | None
    ) -> None:
        super().__init__(len(background), len(rows), players)
        self.background_matrix, self.row_matrix, self._frame_columns = background, rows, frame_columns

    def rows(self, numbers: Selection) -> Container:
        return self._for_model(take_rows(self.row_matrix, numbers))

    def background(self, numbers: Selection) -> Container:
        return self._for_model(take_rows(self.background_matrix, numbers))

    def mix(self, mixes: Mixes) -> Container:
        present = mixes.present if self.players.are_columns else mixes.present[:, self.players.owners]
        rows, background = self.row_matrix, self.background_matrix
        is_plain = rows.flags.carray and background.flags.carray  # Each other layout would be compiled anew.
        if is_plain and rows.dtype in _COMPILED_TYPES and len(present) >= _FEWEST_COMPILED_ROWS:
            mixed = _mix(rows, background, mixes.rows, mixes.background_rows, np.ascontiguousarray(present))
        else:
            mixed = np.where(present, rows[mixes.rows], background[mixes.background_rows])
        return self._for_model(mixed)

    def row_tokens(self, row: int) -> np.ndarray:
        return self._tokens(number_codes(self.row_matrix[row : row + 1]))[0]

    def background_tokens(self) -> np.ndarray:
        return self._tokens(number_codes(self.background_matrix))

    @property
    def gives_frames(self) -> bool:
        return self._frame_columns is not None

    def detached(self) -> Self:
        return type(self)(self.background_matrix.copy(), self.row_matrix.copy(), self.players, self._frame_columns)

    def _for_model(self, matrix: np.ndarray) -> Container:
        if self._frame_columns is None:
            return matrix
        return pd.DataFrame(matrix, columns=self._frame_columns, copy=False)


@kernel
def _mix(
    rows: np.ndarray, background: np.ndarray, mix_rows: np.ndarray, mix_background_rows: np.ndarray, present: np.ndarray
) -> np.ndarray:
    mixed = np.empty(present.shape, rows.dtype)
    for mix in range(len(present)):
        row, background_row = np.uint64(mix_rows[mix]), np.uint64(mix_background_rows[mix])
        for column in range(rows.shape[1]):
            # Reading both first lets the compiler choose between them without a branch.
            if_present, if_absent = rows[row, column], background[background_row, column]
            mixed[mix, column] = if_present if present[mix, column] else if_absent
    return mixed
