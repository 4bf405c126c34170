"""Passing the data through a pipeline's per-column steps once, so that rows can be mixed behind them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.base import Data
from esvbench.data.containers import Container, is_sparse
from esvbench.data.players import Players
from esvbench.data.stacking import stack


class Encoder(NamedTuple):
    """Steps that turn columns into *terms*, each of which depends on one column."""

    transform: Callable[[Container], Container]
    sources: Callable[[int], np.ndarray]  # From the number of columns to the column behind each term.

    def terms(self, batch: Container) -> Container:
        terms = self.transform(batch)
        return terms.tocsr() if is_sparse(terms) else terms

    def players(self, of_columns: Players) -> Players:
        """The same players, as the owners of the terms."""
        return Players(of_columns.names, of_columns.owners[self.sources(of_columns.owners.size)])


class Encoding:
    """A background behind the steps. It can be used with any data that has that background, in the same form."""

    def __init__(self, encoder: Encoder, data: Data) -> None:
        self._encoder = encoder
        self._background = encoder.terms(data.background(slice(None)))
        self._players = encoder.players(data.players)
        if (expected := self._players.owners.size) != self._background.shape[1]:
            raise ValueError(f"they give {self._background.shape[1]} columns, where {expected} are expected")

    def encode(self, data: Data) -> Data:
        """The encoded data, with the same players."""
        rows = self._encoder.terms(data.rows(slice(None)))
        frame_columns = rows.columns if isinstance(rows, pd.DataFrame) else None
        return stack(self._background, rows, self._players, frame_columns)
