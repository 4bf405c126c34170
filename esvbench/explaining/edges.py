"""Made-up rows on which a misreading of trees would show: with values on thresholds, and with gaps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, is_sparse
from esvbench.games.forest.paths import Nodes

_ROWS = 48
_GAP_SHARE = 0.15
_LARGEST_THRESHOLD = 1e30  # A larger one only parts the missing values from the rest.


class EdgeRows(NamedTuple):
    with_gaps: Container
    without_gaps: Container


def edge_rows(nodes: Nodes, columns: np.ndarray, like: Container) -> EdgeRows | None:
    """Rows like those given, with their floats changed. `columns` has the column of each used feature."""
    if not isinstance(like, pd.DataFrame | np.ndarray) and not is_sparse(like):
        return None
    frame = pd.DataFrame(like.toarray() if is_sparse(like) else like)
    frame = frame.iloc[np.arange(_ROWS) % len(frame)].reset_index(drop=True)
    is_float = np.array([isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in frame.dtypes])
    has_threshold = (nodes.left >= 0) & (nodes.categories_size < 0) & (np.abs(nodes.thresholds) < _LARGEST_THRESHOLD)
    splits = np.flatnonzero(has_threshold)
    splits = splits[is_float[columns[nodes.features[splits]]]]
    if not splits.size:
        return None

    random = np.random.default_rng(0)
    chosen = random.choice(splits, (_ROWS, 2 * columns.size))
    on_threshold = nodes.thresholds[chosen]
    just_above = np.nextafter(on_threshold.astype(np.float32), np.float32(np.inf))
    float_places = (np.cumsum(is_float) - 1)[columns[nodes.features[chosen]]]
    floats = frame.loc[:, is_float].to_numpy(np.float64, copy=True)
    floats[np.arange(_ROWS)[:, None], float_places] = np.where(
        random.random(chosen.shape) < 0.5, on_threshold, just_above
    )
    with_gaps = np.where(random.random(floats.shape) < _GAP_SHARE, np.nan, floats)
    return EdgeRows(*(_with_floats(like, frame, is_float, own) for own in (with_gaps, floats)))


def _with_floats(like: Container, frame: pd.DataFrame, is_float: np.ndarray, floats: np.ndarray) -> Container:
    if not isinstance(like, pd.DataFrame):
        matrix = floats.astype(like.dtype)
        return type(like)(matrix) if is_sparse(like) else matrix
    if frame.dtypes.nunique() == 1:  # pandas casts column by column, which would take longer than the check.
        return pd.DataFrame(floats.astype(frame.dtypes.iloc[0]), columns=frame.columns)
    changed = pd.DataFrame(floats, columns=frame.columns[is_float]).astype(frame.dtypes[is_float])
    return pd.concat([changed, frame.loc[:, ~is_float]], axis=1)[frame.columns]
