"""The explained rows' real values, as results keep them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, Selection, as_array, as_frame, as_pandas, take_columns, take_rows
from esvbench.data.one_hot import decoded
from esvbench.data.players import Players


@dataclass(frozen=True)
class FeatureValues:
    """Kept in the container that they came in, so that sparse rows stay small."""

    cells: Container
    players: Players
    dtypes: list[np.dtype] | None = None  # Of each column, where one matrix holds numbers of several dtypes.

    def take(self, rows: Selection) -> Self:
        return replace(self, cells=take_rows(self.cells, rows))

    def by_player(self) -> pd.DataFrame:
        """Rows x players, numbered from 0. One-hot columns give their category, and any other group a tuple."""
        frame = as_pandas(self._typed_cells)
        if self.players.are_columns and not self.players.categories:
            return frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
        blocks = (frame.iloc[:, self.players.owners == player] for player in range(len(self.players.names)))
        return as_frame([self._joined(player, block) for player, block in enumerate(blocks)])

    def of_player(self, player: int) -> pd.Series:
        """One column of `by_player`, at the cost of one."""
        block = take_columns(self._typed_cells, np.flatnonzero(self.players.owners == player).tolist())
        return self._joined(player, as_pandas(block))

    def of_row(self, row: int) -> np.ndarray:
        """One row of `by_player`."""
        is_plain = self.players.are_columns and not self.players.categories
        if is_plain and isinstance(self.cells, pd.DataFrame):
            return as_array(self.cells if len(self.cells) == 1 else self.cells.iloc[row : row + 1])[0]
        if not (is_plain and isinstance(self.cells, np.ndarray)):
            return as_array(self.take(slice(row, row + 1)).by_player())[0]
        if self.dtypes is None:
            return self.cells[row]
        return np.array(
            [dtype.type(cell).item() for dtype, cell in zip(self.dtypes, self.cells[row], strict=True)], object
        )

    @property
    def _typed_cells(self) -> Container:
        return (
            self.cells
            if self.dtypes is None
            else as_frame(list(map(np.ndarray.astype, self.cells.T, self.dtypes, strict=True)))
        )

    def _joined(self, player: int, block: pd.DataFrame) -> pd.Series:
        if player in self.players.categories:
            return pd.Series(decoded(block, self.players.categories[player]), dtype=object)
        if block.shape[1] == 1:
            return block.iloc[:, 0].reset_index(drop=True)
        return pd.Series(np.fromiter(block.itertuples(index=False, name=None), object, len(block)))
