"""pandas columns in Arrow types from which Arrow cannot take rows, such as `string_view`."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_VIEW_REPLACEMENTS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def with_takeable_types(frame: pd.DataFrame) -> pd.DataFrame:
    """The same values and labels, in types from which rows can be taken."""
    for position, dtype in enumerate(frame.dtypes):
        if _is_untakeable(dtype):
            frame = frame.copy(deep=False)
            frame.isetitem(position, _converted(frame.iloc[:, position].array))
    if _is_untakeable(frame.index.dtype):
        frame = frame.set_axis(pd.Index(_converted(frame.index.array), name=frame.index.name))
    return frame


def _is_untakeable(dtype: Any) -> bool:
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    try:
        pa.nulls(1, dtype.pyarrow_dtype).take([0])
    except NotImplementedError:
        return True
    return False


def _converted(values: Any) -> Any:
    """Views become Arrow's ordinary text or bytes, and anything else Python's objects."""
    cells = pa.array(values).to_pylist()  # Older versions of Arrow cannot cast a view.
    if (replacement := _VIEW_REPLACEMENTS.get(values.dtype.pyarrow_dtype)) is not None:
        return pd.arrays.ArrowExtensionArray(pa.array(cells, replacement))
    return np.fromiter(cells, object, len(cells))
