"""The words that tables and figures share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.results.base import Result
from esvbench.results.lime import LimeExplanation
from esvbench.results.overview import Overview
from esvbench.results.patterns import PatternExplanation
from esvbench.views.sections import number

SHOWN_GROUP_SIZE = 6
UNITS = {"shapley": "Shapley value", "lime": "LIME weight", "patterns": "share of minimal patterns"}


def shown_value(value: Any) -> str:
    """A feature's value, short enough for a label."""
    if isinstance(value, tuple):
        return ", ".join(map(shown_value, value))
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, float | np.floating):
        return f"{value:.{6 if abs(float(value)) < 1e6 else 15}g}"
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return str(value)


def feature_labels(result: Result, players: Iterable[int]) -> list[str]:
    names, values = result.features, result.feature_values
    if values is None:
        return [str(names[player]) for player in players]
    return [f"{names[player]} = {shown_value(values.iloc[player])}" for player in players]


def row_heading(result: Result) -> str:
    row = "" if result.row is None else f"Row {result.row}: "
    return f"{row}{result.output} = {number(result.prediction)}"


def rows_heading(overview: Overview) -> str:
    if not overview.rows:
        return "No rows"
    output = overview.outputs[0]
    if len(overview.outputs) > 1:
        output = f"{output.partition(' of class ')[0]} of each row's predicted class"
    return f"{overview.rows:,} rows: {output}" + (
        f"\n{overview.estimates:,} are estimates" if overview.estimates else ""
    )


def fit_quality(result: LimeExplanation) -> str:
    source = "all masks" if result.exact else f"{result.samples:,} sampled masks"
    return f"Linear-LIME on {source}, R² = {result.r_squared:.3f}"


def pattern_notes(result: PatternExplanation) -> list[str]:
    notes = []
    if 0 in result.masks:
        notes.append(
            f"The empty pattern: the background alone already gives class {result.target}, with no feature of this row."
        )
    if not result.exact:
        notes.append("Estimate, not exact: to fit the budget, the search used a sample of the background.")
    if not result.finished:
        notes.append("The budget ended the search early, so there may be more patterns.")
    return notes
