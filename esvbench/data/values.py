"""The explained rows' real values, as results keep them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, Selection, as_frame, as_pandas, take_columns, take_rows
from esvbench.data.one_hot import decoded
from esvbench.data.players import Players


@dataclass(frozen=True)
class FeatureValues:
    """Kept in the container that they came in, so that sparse rows stay small."""

    cells: Container
    players: Players

    def take(self, rows: Selection) -> Self:
        return type(self)(take_rows(self.cells, rows), self.players)

    def by_player(self) -> pd.DataFrame:
        """Rows x players, numbered from 0. One-hot columns give their category, and any other group a tuple."""
        frame = as_pandas(self.cells)
        if self.players.are_columns and not self.players.categories:
            return frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
        blocks = (frame.iloc[:, self.players.owners == player] for player in range(len(self.players.names)))
        return as_frame([self._joined(player, block) for player, block in enumerate(blocks)])

    def of_player(self, player: int) -> pd.Series:
        """One column of `by_player`, at the cost of one."""
        block = take_columns(self.cells, np.flatnonzero(self.players.owners == player).tolist())
        return self._joined(player, as_pandas(block))

    def _joined(self, player: int, block: pd.DataFrame) -> pd.Series:
        if player in self.players.categories:
            return pd.Series(decoded(block, self.players.categories[player]), dtype=object)
        if block.shape[1] == 1:
            return block.iloc[:, 0].reset_index(drop=True)
        return pd.Series(np.fromiter(block.itertuples(index=False, name=None), object, len(block)))
