"""Passing the data through a pipeline's per-column steps once, so that rows can be mixed behind them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.base import Data
from esvbench.data.containers import Container, column_names, is_sparse
from esvbench.data.players import Players
from esvbench.data.stacking import stack


class Encoder(NamedTuple):
    """Steps that turn columns into *terms*, each of which depends on one column."""

    transform: Callable[[Container], Container]
    sources: Callable[[int, list[Any] | None], np.ndarray]  # From the columns' number and names to each term's column.

    def terms(self, batch: Container) -> Container:
        terms = self.transform(batch)
        return terms.tocsr() if is_sparse(terms) else terms

    def players(self, of_columns: Players, names: list[Any] | None) -> Players:
        """The same players, as the owners of the terms."""
        return Players(of_columns.names, of_columns.owners[self.sources(of_columns.owners.size, names)])

    def then(self, later: Encoder) -> Encoder:
        """The later steps get terms without names."""
        return Encoder(partial(_both_transforms, self, later), partial(_both_sources, self, later))


def _both_transforms(first: Encoder, later: Encoder, batch: Container) -> Container:
    return later.transform(first.transform(batch))


def _both_sources(first: Encoder, later: Encoder, width: int, names: list[Any] | None) -> np.ndarray:
    sources = first.sources(width, names)
    return sources[later.sources(sources.size, None)]


class Encoding:
    """A background behind the steps. It can be used with any data that has that background, in the same form."""

    def __init__(self, encoder: Encoder, data: Data) -> None:
        self._encoder = encoder
        background = data.background(slice(None))
        names = column_names(background)
        self._background, self._players = encoder.terms(background), encoder.players(data.players, names)
        if (expected := self._players.owners.size) != self._background.shape[1]:
            raise ValueError(f"they give {self._background.shape[1]} columns, where {expected} are expected")

    def encode(self, data: Data) -> Data:
        """The encoded data, with the same players."""
        rows = self._encoder.terms(data.rows(slice(None)))
        frame_columns = rows.columns if isinstance(rows, pd.DataFrame) else None
        return stack(self._background, rows, self._players, frame_columns)
