"""Data for a model that is given polars frames."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from esvbench.data.base import StackedData
from esvbench.data.containers import Container, is_polars
from esvbench.data.players import Players
from esvbench.errors import InputError


class PolarsData(StackedData):
    def __init__(self, background: pl.DataFrame, rows: Container, players: Players) -> None:
        super().__init__(len(background), len(rows), players)
        if is_polars(rows):
            added = rows.get_columns()
        else:
            added = [pl.from_pandas(cells.infer_objects()) for _, cells in pd.DataFrame(rows).items()]
        self._columns = [_stacked(known, cells) for known, cells in zip(background, added, strict=True)]

    def _gather(self, sources: np.ndarray) -> Container:
        return pl.DataFrame([column.gather(rows) for column, rows in zip(self._columns, sources, strict=True)])

    def _column_codes(self) -> list[np.ndarray]:
        return [column.hash().to_numpy().view(np.int64) for column in self._columns]


def _stacked(known: pl.Series, added: Any) -> pl.Series:
    """Both in the background's dtype or, if that would change a number, in one that holds both."""
    added = added.alias(known.name)
    cast = added.cast(known.dtype, strict=False)
    if added.null_count() == len(added) or cast.cast(added.dtype, strict=False).equals(added):
        if added.dtype != pl.String or not known.dtype.is_numeric():
            return pl.concat([known, cast], rechunk=True)
    elif known.dtype.is_numeric() and added.dtype.is_numeric():
        return pl.concat([known.to_frame(), added.to_frame()], how="vertical_relaxed", rechunk=True).to_series()
    raise InputError(f"The row's {added.dtype} values in {known.name!r} do not fit the background's {known.dtype}.")
