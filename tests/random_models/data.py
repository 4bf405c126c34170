"""Random tables: their column types, missing values, rare values and containers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

NUMBER_COLUMNS = ("float", "float32", "grid", "count", "flag", "rare flag", "timestamp", "whole timestamp", "constant")
FRAME_COLUMNS = ("boolean", "nullable")
CATEGORY_COLUMNS = ("words", "accented", "numbered", "many")
CATEGORIES = {
    "words": ["red", "green", "blue", "grey"],
    "accented": ["Zürich", "Genève", "Bern", "Zug"],
    "numbered": [3, 1, 20, 7],
    "many": [f"c{number}" for number in range(40)],
}


class Table(NamedTuple):
    frame: pd.DataFrame
    signal: np.ndarray  # What a model can learn of it.
    categorical: list[str]


def pick(random, options):
    options = list(options)
    return options[random.integers(len(options))]


def draw_table(random, rows, kinds, with_missing):
    width = int(random.integers(1, 6))
    chosen = [pick(random, kinds) for _ in range(width)]
    if set(chosen) == {"constant"}:
        chosen[0] = "float"
    columns, effects = {}, []
    for number, kind in enumerate(chosen):
        column = _draw_column(random, rows, kind)
        if with_missing and random.random() < 0.5 and (column.dtype.kind in "fO" or kind == "nullable"):
            column = column.mask(random.random(rows) < pick(random, [0.02, 0.2]))
        columns[f"{kind.replace(' ', '_')}_{number}"] = column
        effects.append(_effect(random, column))
    signal = sum(effects) + 2 * effects[0] * effects[-1] + pick(random, [0, 0.3]) * random.normal(size=rows)
    categorical = [name for name, kind in zip(columns, chosen, strict=True) if kind in CATEGORY_COLUMNS]
    return Table(pd.DataFrame(columns), signal + 1e-6 * random.normal(size=rows), categorical)


def _draw_column(random, rows, kind):
    if kind in CATEGORIES:
        names = CATEGORIES[kind]
        chances = np.r_[np.ones(len(names) - 1), pick(random, [1, 0.1])]  # The last may be rare.
        values = pd.Series(np.array(names)[random.choice(len(names), rows, p=chances / chances.sum())].tolist())
        return values.astype("category")
    draw = {
        "float": lambda: random.normal(size=rows) * pick(random, [1e-3, 1, 1e4]),
        "float32": lambda: random.normal(size=rows).astype(np.float32),
        "grid": lambda: random.integers(-2, 3, rows) / 10,
        "count": lambda: random.integers(0, 6, rows).astype(pick(random, [np.int64, np.int8])),
        "flag": lambda: random.integers(0, 2, rows),
        "rare flag": lambda: 1 * (random.random(rows) < 0.05),
        "timestamp": lambda: 1.7e9 + 10.0 * random.integers(0, 60, rows),
        "whole timestamp": lambda: 1_700_000_000 + 10 * random.integers(0, 60, rows),
        "constant": lambda: np.ones(rows),
        "boolean": lambda: random.random(rows) < 0.4,
        "nullable": lambda: pd.array(random.integers(0, 6, rows), "Int64"),
    }
    return pd.Series(draw[kind]())


def _effect(random, column):
    """A random function of the column, with a value of its own where that is missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return random.normal(size=len(column.cat.categories) + 1)[column.cat.codes]
    ranks = column.astype(float).rank(method="dense").to_numpy()
    effect = np.sin(random.uniform(1, 6) * ranks / np.nanmax(ranks) + random.uniform(0, 6))
    return np.where(np.isnan(effect), random.normal(), effect)


def in_container(random, frame, container):
    if container == "frame":
        indexes = [frame.index, frame.index[::-1] * 3, pd.date_range("2024-01-01", periods=len(frame))]
        return frame.set_axis(pick(random, indexes))
    if container == "polars":
        import polars

        return polars.from_pandas(frame)
    matrix = frame.to_numpy(float, na_value=np.nan) if frame.isna().any(axis=None) else frame.to_numpy()
    matrix = matrix.astype(float) if matrix.dtype == object else matrix
    if container == "sparse":
        return scipy.sparse.csr_matrix(matrix.astype(float))
    return matrix.astype({"array": matrix.dtype, "float32 array": np.float32, "object array": object}[container])
