"""The explained rows' real values, as results keep them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, Selection, as_frame, is_polars, is_sparse, own_copy, take_rows
from esvbench.data.players import Players


@dataclass(frozen=True)
class FeatureValues:
    """Kept in the container that they came in, so that sparse rows stay small."""

    cells: Container
    players: Players

    def take(self, rows: Selection) -> Self:
        return type(self)(take_rows(self.cells, rows), self.players)

    def by_player(self) -> pd.DataFrame:
        """Rows x players, numbered from 0. A group of columns has a tuple of their values."""
        frame = self._by_column()
        if self.players.are_columns:
            return frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
        columns = []
        for player in range(len(self.players.names)):
            own = frame.iloc[:, self.players.owners == player]
            if own.shape[1] == 1:
                columns.append(own.iloc[:, 0].reset_index(drop=True))
            else:
                columns.append(np.fromiter(own.itertuples(index=False, name=None), object, len(own)))
        return as_frame(columns)

    def _by_column(self) -> pd.DataFrame:
        if isinstance(self.cells, pd.DataFrame):
            return own_copy(self.cells)
        if is_polars(self.cells):
            return self.cells.to_pandas()
        matrix = self.cells.toarray() if is_sparse(self.cells) else self.cells
        return pd.DataFrame(matrix, dtype=matrix.dtype, copy=True)
