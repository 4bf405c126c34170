"""Matching the user's pandas objects to the explained rows."""

import pandas as pd

from esvbench.errors import InputError, listing


def in_order_of[Cells: (pd.Series, pd.DataFrame)](labels: pd.Index, cells: Cells, name: str, advice: str) -> Cells:
    """Returns the cells of the rows with those labels. An error calls them `name`, and ends with the advice."""
    if cells.index.equals(labels):
        return cells
    if not cells.index.is_unique:
        raise InputError(f"The index of {name} has repeats, and is not the same as the rows'; {advice}.")
    positions = cells.index.get_indexer(labels)
    if (positions < 0).any():
        raise InputError(f"The index of {name} lacks the rows {listing(labels[positions < 0], 3)}; {advice}.")
    return cells.iloc[positions]
