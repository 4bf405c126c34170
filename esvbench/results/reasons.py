"""A line for each row, with a few of its features and their real values."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError, whole_number
from esvbench.results.displayed import EscapingFrame
from esvbench.results.rows import Rows
from esvbench.solvers.groups.base import NEGLIGIBLE

NO_REASON = -1  # Stands for a player where a row has no more reasons.


def largest_effects(effects: np.ndarray, count: int, direction: Any) -> np.ndarray:
    """Returns rows x ranks of players. An effect that is only rounding is no reason."""
    match direction:
        case None:
            sizes = np.abs(effects)
        case str("up"):
            sizes = effects
        case str("down"):
            sizes = -effects
        case _:
            raise InputError(f"Unknown direction {direction!r}; choose from None, 'up', 'down'.")
    players = (-sizes).argsort(axis=1, kind="stable")[:, : whole_number("count", count)]
    floors = NEGLIGIBLE * np.abs(effects).max(axis=1, initial=0, keepdims=True)
    players[sizes[np.arange(len(sizes))[:, None], players] <= floors] = NO_REASON
    return players


def reasons_frame(rows: Rows, players: np.ndarray, measures: dict[str, np.ndarray]) -> pd.DataFrame:
    """`players` is rows x ranks. Each of the measures is rows x features, and is given beside each reason."""
    names = np.fromiter([*rows.features, None], object)
    named_players = np.unique(players[players != NO_REASON]).tolist()
    cells = {player: rows.column(player).to_numpy(object) for player in named_players} if rows.values else {}
    columns: dict[str, np.ndarray] = {}
    for rank, chosen in enumerate(players.T, 1):
        columns[f"feature_{rank}"] = names[chosen]
        if rows.values is not None:
            values = np.full(len(chosen), None, object)
            for player in np.unique(chosen[chosen != NO_REASON]).tolist():
                values[chosen == player] = cells[player][chosen == player]
            columns[f"value_{rank}"] = values
        for name, measure in measures.items():
            columns[f"{name}_{rank}"] = np.where(chosen == NO_REASON, np.nan, measure[np.arange(len(chosen)), chosen])
    # A column of values holds those of several features, so pandas must not settle on one type for it.
    typed = {name: pd.Series(column, dtype=column.dtype) for name, column in columns.items()}
    return EscapingFrame(typed, index=pd.RangeIndex(len(players))).set_axis(rows.labels)
