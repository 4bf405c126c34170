"""Dividing rows into cohorts."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_feature
from esvbench.errors import InputError, describe
from esvbench.results.rows import Rows

MISSING = "missing"
_MOST_UNBINNED = 8
_BINS = 4
_DIGITS = (3, 6, 17)


def rows_by_cohort(rows: Rows, by: Any) -> dict[Any, np.ndarray]:
    """Each cohort's rows, by label. Numbers and dates with many values are cut at their quartiles."""
    labels = _labels(rows, by)
    if labels.dtype.kind in "iufMm" and labels.nunique() > _MOST_UNBINNED:
        labels = _ranges(labels)
    can_be_sorted = labels.dtype != object or labels.map(type).nunique() == 1
    try:
        codes, distinct = pd.factorize(labels, sort=can_be_sorted)
    except TypeError as error:
        raise InputError(f"These labels cannot name cohorts ({describe(error)}).") from error
    counts = np.bincount(codes + 1, minlength=len(distinct) + 1)
    missing, *labelled = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
    cohorts = dict(zip(distinct.tolist(), labelled, strict=True))
    if missing.size:
        cohorts[None if MISSING in cohorts else MISSING] = missing
    return cohorts


def _labels(rows: Rows, by: Any) -> pd.Series:
    if isinstance(by, pd.Series):
        return rows.in_row_order(by).reset_index(drop=True)
    shape = np.asarray(by, object).shape
    if isinstance(by, tuple) or not shape:
        return rows.column(find_feature(rows.features, by))
    if shape != (len(rows.labels),):
        raise InputError(f"Cohorts need a feature's name, or one label for each of the {len(rows.labels):,} rows.")
    return pd.Series(by)


def _ranges(values: pd.Series) -> pd.Series:
    """Cuts the values into ranges, each named by the least and the greatest value that it holds."""
    if values.dtype.kind == "f":  # Arrow has no quantiles of half floats.
        values = pd.Series(values.to_numpy(float, na_value=np.nan))
    edges = values.quantile(np.arange(1, _BINS) / _BINS, interpolation="lower").unique()
    bins = sum((values > edge).astype(float) for edge in edges).where(values.notna())  # type: ignore[union-attr]
    ends = values.groupby(bins).agg(["min", "max"])
    for digits in _DIGITS:  # The fewest that tell the ranges apart.
        names = [" to ".join(dict.fromkeys(_spelled(end, digits) for end in pair)) for pair in ends.to_numpy()]
        if len(set(names)) == len(names):
            break
    return pd.Series(pd.Categorical.from_codes(ends.index.get_indexer(bins), names))


def _spelled(value: Any, digits: int) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.{digits}g}" if abs(value) < 10**digits else f"{value:.0f}"
    return str(pd.Timestamp(value) if isinstance(value, np.datetime64) else value).removesuffix(" 00:00:00")
