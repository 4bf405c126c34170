"""How much two features say of each other, from 0 to 1, whether they hold numbers, dates or categories.

Two ordered features have their absolute rank correlation. A category and an ordered feature have the correlation ratio
of the ranks, and two categories have Cramér's V. Each is corrected for what chance alone would give, and each pair is
judged on the rows where neither is missing.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from esvbench.system.jit import scratch_kernel
from esvbench.system.threads import available_cores, run_stages

MOST_ROWS = 5000  # The standard error of a correlation of 0.7 is then under 0.01.
FEWEST_ROWS = 20
# Rarer categories count as one. An ID is then constant, where it would otherwise tell every other feature.
_MOST_CATEGORIES, _LEAST_COUNT = 30, 5
_LEVELS = 32
_MISSING = _LEVELS - 1
_ORDERED_OBJECTS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "date", "datetime", "timedelta")
_ODDS_AGAINST_NOISE = 10


class _Ranks(NamedTuple):
    """rows x features"""

    values: np.ndarray  # Around 0, and 0 where missing.
    is_known: np.ndarray


def sampled_rows(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, MOST_ROWS), replace=False))


def is_ordered(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return bool(column.dtype.ordered)
    return column.dtype.kind in "biufmM" or pd.api.types.infer_dtype(column.dropna()) in _ORDERED_OBJECTS


def associations(frame: pd.DataFrame) -> np.ndarray:
    """Returns a symmetric matrix with a diagonal of 1."""
    columns = [column for _, column in frame.items()]
    has_order = np.array(list(map(is_ordered, columns)))
    ordered, unordered = np.flatnonzero(has_order), np.flatnonzero(~has_order)
    values = np.array([_ranks_of(columns[index]) for index in ordered]).reshape(ordered.size, len(frame)).T
    ranks = _Ranks(np.nan_to_num(values), 1.0 * ~np.isnan(values))
    codes = np.array([_codes_of(columns[index]) for index in unordered], np.uint8).reshape(unordered.size, len(frame))

    squares = np.zeros((len(columns), len(columns)))
    with np.errstate(divide="ignore", invalid="ignore"):
        squares[np.ix_(ordered, ordered)] = _squared_correlations(ranks)
        squares[np.ix_(unordered, ordered)] = _squared_ratios(codes, ranks)
        squares[np.ix_(unordered, unordered)] = _squared_cramers_v(codes)
    squares = np.nan_to_num(squares, posinf=0).clip(0, 1)
    squares[squares < _strongest_by_chance(*frame.shape) ** 2] = 0
    np.fill_diagonal(squares, 1)
    return np.sqrt(np.maximum(squares, squares.T))


def _strongest_by_chance(rows: int, features: int) -> float:
    """What the best of all the pairs could reach in noise, by Fisher's transformation."""
    return float(np.tanh(np.sqrt(2 * np.log(_ODDS_AGAINST_NOISE * features**2) / max(1, rows - 3))))


def _ranks_of(column: pd.Series) -> np.ndarray:
    codes, _ = pd.factorize(column, sort=True)
    counts = np.bincount(codes + 1)[1:]
    if counts.sum() - counts.max(initial=0) < _LEAST_COUNT:  # Two rare flags may well meet in a row by chance.
        return np.full(codes.size, np.nan)
    middles = (np.cumsum(counts) - counts / 2) / max(1, int(counts.sum())) - 0.5
    return np.append(middles, np.nan)[codes]


def _codes_of(column: pd.Series) -> np.ndarray:
    try:
        codes, _ = pd.factorize(column)
    except TypeError:  # Such as lists.
        codes, _ = pd.factorize(column.map(str, na_action="ignore"))
    counts = np.bincount(codes + 1)[1:]
    by_frequency = np.argsort(-counts, kind="stable").argsort()
    pooled = np.where(counts >= _LEAST_COUNT, np.minimum(by_frequency, _MOST_CATEGORIES), _MOST_CATEGORIES)
    return np.append(pooled, _MISSING)[codes]


def _beyond_chance(explained: np.ndarray, rows: np.ndarray, parameters: np.ndarray | int) -> np.ndarray:
    """The adjusted share of the variance."""
    return np.where(rows >= FEWEST_ROWS, 1 - (1 - explained) * (rows - 1) / (rows - parameters), 0)


def _variation(squares: np.ndarray, sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The sum of squares around the mean. It is NaN where it is only rounding."""
    variation = squares - sums**2 / rows
    return np.where(variation > 1e-9 * squares, variation, np.nan)


def _squared_correlations(ranks: _Ranks) -> np.ndarray:
    values, is_known = ranks
    rows, sums = is_known.T @ is_known, values.T @ is_known
    variation = _variation((values**2).T @ is_known, sums, rows)
    covariation = values.T @ values - sums * sums.T / rows
    return _beyond_chance(covariation**2 / (variation * variation.T), rows, parameters=2)


def _squared_ratios(codes: np.ndarray, ranks: _Ranks) -> np.ndarray:
    """Returns categorical x ordered features."""
    features, count = codes.shape
    feature, row = np.nonzero(codes != _MISSING)
    flags = (np.ones(row.size), (_LEVELS * feature + codes[feature, row], row))
    members = scipy.sparse.csr_array(flags, shape=(_LEVELS * features, count))
    shape = (features, _LEVELS, ranks.values.shape[1])
    sizes, sums = ((members @ np.ascontiguousarray(matrix)).reshape(shape) for matrix in (ranks.is_known, ranks.values))
    rows, totals = sizes.sum(axis=1), sums.sum(axis=1)
    between = (sums**2 / np.maximum(sizes, 1)).sum(axis=1) - totals**2 / rows
    variation = _variation((codes != _MISSING) @ ranks.values**2, totals, rows)
    return _beyond_chance(between / variation, rows, parameters=np.count_nonzero(sizes, axis=1))


def _squared_cramers_v(codes: np.ndarray) -> np.ndarray:
    """Its lower half, with the correction of Bergsma (2013)."""
    features = len(codes)
    measured = np.zeros((3, features, features))  # For each pair: as `_measure_tables` writes them.
    rows = np.zeros((features, features))

    def measure(feature: int) -> None:
        _measure_tables(codes, feature, np.empty((_LEVELS + 1, _LEVELS + 1), np.int32), measured, rows)

    run_stages(measure, [range(1, features)], available_cores())
    phi_squared, first, second = measured
    corrected = phi_squared - (first - 1) * (second - 1) / (rows - 1)
    fewer = np.minimum(first, second)
    return np.where((rows >= FEWEST_ROWS) & (fewer > 1), corrected / (fewer - 1 - (fewer - 1) ** 2 / (rows - 1)), 0)


@scratch_kernel
def _measure_tables(codes: np.ndarray, feature: int, table: np.ndarray, measured: np.ndarray, rows: np.ndarray) -> None:
    """For the feature with each earlier one: chi squared over the rows, and how many categories of each are met."""
    for other in range(feature):
        for first in range(_LEVELS + 1):
            for second in range(_LEVELS + 1):
                table[first, second] = 0
        for row in range(np.uint64(codes.shape[1])):
            table[codes[feature, row], codes[other, row]] += 1
        for first in range(_MISSING):  # The margins stand at the end.
            for second in range(_MISSING):
                table[first, _LEVELS] += table[first, second]
                table[_LEVELS, second] += table[first, second]
        phi_squared = -1.0
        for first in range(_MISSING):
            rows[feature, other] += table[first, _LEVELS]
            measured[1, feature, other] += table[first, _LEVELS] > 0
            measured[2, feature, other] += table[_LEVELS, first] > 0
            for second in range(_MISSING):
                count = table[first, second]
                if count:
                    phi_squared += count / table[first, _LEVELS] * count / table[_LEVELS, second]
        measured[0, feature, other] = phi_squared
