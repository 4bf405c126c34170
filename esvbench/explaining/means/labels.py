"""Matching the user's labels to the explained rows."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.containers import without_tensor
from esvbench.data.row_index import in_order_of
from esvbench.errors import InputError


def labels_by_row(labels: Any, index: pd.Index | None, count: int) -> np.ndarray:
    """By index where both have one, and else by position. Only several outputs give it two dimensions."""
    if labels is None or isinstance(labels, str):
        raise InputError(f'labels takes the true class or number of each row, such as data["label"], not {labels!r}.')
    if isinstance(labels, pd.Series | pd.DataFrame) and index is not None:
        labels = in_order_of(index, labels, "the labels", "to go by position, pass their `.to_numpy()`")
    array = np.asarray(without_tensor(labels))
    if array.ndim not in (1, 2) or len(array) != count:
        raise InputError(f"There must be a label for each of the {count:,} rows; the labels have shape {array.shape}.")
    if (missing := np.flatnonzero(pd.isna(array).reshape(count, -1).any(axis=1))).size:
        first = missing[0] if index is None else index[missing[0]]
        raise InputError(
            f"The label is missing in {missing.size:,} of the rows, first in row {first}; leave those out."
        )
    return array[:, 0] if array.shape[1:] == (1,) else array
