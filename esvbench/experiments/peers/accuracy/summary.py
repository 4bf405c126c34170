"""Our error beside that of the best other library, cell by cell and overall."""

import numpy as np
import pandas as pd

from esvbench.experiments.records import OURS

LARGEST_GAIN = 100  # A game that one side solves exactly would otherwise decide the mean alone.
_CELL = ["held_out", "quantity", "game", "budget"]


def against_the_best(cells: pd.DataFrame) -> pd.DataFrame:
    """A line for each of our cells. `gain` is the best other library's squared error over ours."""
    measured = cells[cells["status"] == "ok"]
    is_ours = measured["library"] == OURS
    ours, theirs = measured[is_ours], measured[~is_ours]
    best = theirs.sort_values("squared_error").drop_duplicates(_CELL)[[*_CELL, "library", "squared_error"]]
    lines = ours.drop(columns="library").merge(best, how="left", on=_CELL, suffixes=("", "_of_best"))
    gains = lines["squared_error_of_best"] / lines["squared_error"].clip(lower=np.finfo(float).tiny)
    return lines.assign(gain=gains.clip(1 / LARGEST_GAIN, LARGEST_GAIN))


def overall(lines: pd.DataFrame) -> pd.DataFrame:
    """A line for each quantity, on the tuning games and on the held-out ones."""
    halves = lines.groupby(["held_out", "quantity"], sort=False)
    by_game = lines.groupby(["held_out", "quantity", "game"], sort=False)["coverage"].mean()
    return pd.DataFrame(
        {
            "mean gain": halves["gain"].agg(lambda gains: np.exp(np.log(gains).mean())),
            "median gain": halves["gain"].median(),
            "least gain": halves["gain"].min(),
            "coverage": halves["coverage"].mean(),
            "least coverage of a game": by_game.groupby(["held_out", "quantity"], sort=False).min(),
        }
    ).reset_index()
