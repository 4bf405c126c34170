"""A frame as it may go into a file that a spreadsheet opens."""

from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from esvbench.files.writing import spreadsheet_text

_KINDS_WITHOUT_TEXT = "biufM"  # Booleans, numbers and dates.


def escaped_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A plain frame, with `spreadsheet_text` applied to its cells, its labels and their names."""
    by_position = pd.DataFrame(frame).reset_index(drop=True)
    columns = {position: _escaped_cells(cells) for position, (_, cells) in enumerate(by_position.items())}
    escaped = pd.DataFrame(columns, index=by_position.index)
    return escaped.set_axis(_escaped_labels(frame.index)).set_axis(_escaped_labels(frame.columns), axis=1)


def _escaped_labels(labels: pd.Index) -> pd.Index:
    levels = [_escaped_cells(pd.Series(labels.get_level_values(level))) for level in range(labels.nlevels)]
    names = list(map(_escaped, labels.names))
    if isinstance(labels, pd.MultiIndex):
        return pd.MultiIndex.from_arrays(levels, names=names)
    return pd.Index(levels[0], dtype=levels[0].dtype).set_names(names)


def _escaped_cells(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in _KINDS_WITHOUT_TEXT:
        return cells
    # `Series.map` would turn the whole numbers of a mixed column into floats.
    return pd.Series(np.fromiter(map(_escaped, cells), object, len(cells)), dtype=object)


def _escaped(cell: Any) -> Any:
    """The cell itself where it is harmless, so that it keeps its type."""
    if isinstance(cell, Number):
        return cell
    text = spreadsheet_text(cell)
    return cell if text == str(cell) else text
