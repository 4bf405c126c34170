"""A line for each row, with a few of its features and their real values."""

import numpy as np
import pandas as pd

from esvbench.results.displayed import EscapingFrame
from esvbench.results.rows import Rows

NONE = -1


def reasons_frame(rows: Rows, players: np.ndarray, measures: dict[str, np.ndarray]) -> pd.DataFrame:
    """
    Args:
        players: rows x ranks; NONE where a row has no more reasons.
        measures: Each rows x features, and given beside each reason.
    """
    columns: dict[str, np.ndarray] = {}
    names, cells = np.fromiter([*rows.features, None], object), {}
    for rank, chosen in enumerate(players.T, 1):
        columns[f"feature_{rank}"] = names[chosen]
        if rows.values is not None:
            values = columns[f"value_{rank}"] = np.full(len(chosen), None, object)
            for player in np.unique(chosen[chosen != NONE]).tolist():
                if player not in cells:
                    cells[player] = rows.column(player).to_numpy(object)
                values[chosen == player] = cells[player][chosen == player]
        for name, measure in measures.items():
            columns[f"{name}_{rank}"] = np.where(chosen == NONE, np.nan, measure[np.arange(len(chosen)), chosen])
    # A column of values holds those of several features, so pandas must not settle on one type for it.
    typed = {name: pd.Series(own, dtype=own.dtype) for name, own in columns.items()}
    return EscapingFrame(typed, index=pd.RangeIndex(len(players))).set_axis(rows.labels)
