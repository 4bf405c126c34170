"""One form for every library's trees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, is_polars, is_sparse


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A row goes left if its value is at most the threshold, or is among the categories.

    Attributes:
        left: -1 at a leaf.
        values: nodes x scores; only the leaves' count.
        first_score: The score to which the first column of `values` adds.
        categories: By node, the codes that go left.
    """

    left: np.ndarray
    right: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    first_score: int = 0
    categories: Mapping[int, Sequence[int]] = field(default_factory=dict)


class Forest(NamedTuple):
    """Scores that are a constant plus a sum of trees. The constant is found by asking the model.

    Attributes:
        read: From a batch and some features' numbers to rows x features, as the trees compare them. NaN is missing.
        columns: The batch's column behind each feature, if they are not the same.
    """

    trees: list[Tree]
    read: Callable[[Container, np.ndarray], np.ndarray]
    columns: np.ndarray | None = None


def numbers(
    batch: Container,
    columns: np.ndarray,
    dtype: type = np.float64,
    absent: float = 0.0,
    categories: Mapping[int, Sequence[Any]] | None = None,
) -> np.ndarray:
    """Those columns, rounded to `dtype`. One with `categories` gets their codes, and NaN for any other value."""
    if is_sparse(batch):
        entries = batch.tocsr()[:, columns].tocoo()
        matrix = np.full(entries.shape, absent, dtype)
        matrix[entries.row, entries.col] = entries.data
        return matrix
    batch = batch.to_pandas() if is_polars(batch) else batch
    if isinstance(batch, pd.DataFrame) and set(batch.dtypes) in ({np.dtype(float)}, {np.dtype(np.float32)}):
        batch = batch.to_numpy()
    if isinstance(batch, np.ndarray) and not categories:
        with np.errstate(over="ignore"):
            return (
                batch if columns.size == batch.shape[1] and (np.diff(columns) == 1).all() else batch[:, columns]
            ).astype(dtype)
    frame, matrix = pd.DataFrame(batch), np.empty((len(batch), columns.size), dtype, order="F")
    for place, column in enumerate(columns.tolist()):
        cells = frame.iloc[:, column]
        if categories and column in categories:
            codes = pd.Index(categories[column]).get_indexer(cells)
            matrix[:, place] = np.where((codes < 0) | cells.isna(), np.nan, codes)
        else:
            matrix[:, place] = cells.to_numpy(dtype, na_value=np.nan) if cells.hasnans else cells.to_numpy(dtype)
    return matrix


def category_columns(batch: Container) -> dict[int, list[Any]]:
    """The places of the columns of category dtype, each with its own categories."""
    frame = batch.head(1).to_pandas() if is_polars(batch) else batch
    dtypes = frame.dtypes if isinstance(frame, pd.DataFrame) else ()
    return {
        place: list(dtype.categories) for place, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)
    }


def set_bits(words: Sequence[int]) -> list[int]:
    """The members of a set that is stored 32 to a word."""
    return np.flatnonzero(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little")).tolist()
