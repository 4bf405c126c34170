"""Data whose columns have different types, for a model that takes a pandas DataFrame or an array of objects."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.base import StackedData
from esvbench.data.containers import Container, as_frame
from esvbench.data.players import Players
from esvbench.data.tokens import column_codes


class ColumnData(StackedData):
    """
    Args:
        columns: NumPy or pandas arrays, with the background's cells first.
        frame_columns: The labels of the DataFrame that the model takes; None if it takes an array.
    """

    def __init__(
        self, columns: list[Any], background_size: int, players: Players, frame_columns: pd.Index | None
    ) -> None:
        super().__init__(background_size, len(columns[0]) - background_size, players)
        self._columns, self._frame_columns = columns, frame_columns

    def _gather(self, sources: np.ndarray) -> Container:
        gathered = [column.take(rows) for column, rows in zip(self._columns, sources, strict=True)]
        return np.column_stack(gathered) if self._frame_columns is None else as_frame(gathered, self._frame_columns)

    def _column_codes(self) -> list[np.ndarray]:
        names = self.players.of_columns if self._frame_columns is None else self._frame_columns
        return [column_codes(column, name) for column, name in zip(self._columns, names, strict=True)]
