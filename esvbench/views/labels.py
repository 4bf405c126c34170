"""The words that tables and figures share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.files.writing import printable
from esvbench.results.base import Result
from esvbench.results.lime import LimeExplanation
from esvbench.results.overview import Overview
from esvbench.results.patterns import PatternExplanation
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.views.sections import number
from esvbench.views.words import counted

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
    cells = values.to_numpy()
    return [f"{names[player]} = {shown_value(cells[player])}" for player in players]


def row_heading(result: Result) -> str:
    row = "" if result.row is None else f"Row {printable(result.row)}: "
    return f"{row}{result.output} = {number(result.prediction)}"


def cost(result: Result) -> str:
    unit = "calls" if result.feature_values is None else "model rows"
    return f" from {result.model_rows:,} {unit}" if result.model_rows > 1 else ""


def output_words(overview: Overview) -> str:
    output = overview.outputs[0]
    return (
        output if len(overview.outputs) == 1 else f"{output.partition(' of class ')[0]} of each row's predicted class"
    )


def rows_heading(overview: Overview) -> str:
    if not overview.rows:
        return "No rows"
    cohort = f" with {overview.cohort}" if overview.cohort else ""
    estimates = f"\n{counted(overview.estimates, 'row')} estimated" if overview.estimates else ""
    return f"{counted(overview.rows, 'row')}{cohort}: {output_words(overview)}{estimates}"


def with_row_counts(by_label: dict[str, SizeSums]) -> dict[str, SizeSums]:
    return {f"{label} ({counted(sums.rows, 'row')})": sums for label, sums in by_label.items()}


def series_of(overviews: list[Overview]) -> dict[str, SizeSums]:
    """By cohort, or else by class."""
    if overviews[0].cohort:
        return with_row_counts({own.cohort.partition(" = ")[2]: own.sums for own in overviews})
    return {label: sums for own in overviews for label, sums in own.by_class.items()}


def fit_quality(result: LimeExplanation) -> str:
    source = "all masks" if result.samples == "all" else f"{result.samples:,} sampled masks"
    return f"Linear-LIME on {source}, R² = {result.r_squared:.3f}"


def pattern_notes(result: PatternExplanation) -> list[str]:
    notes = []
    if 0 in result.masks and result.target is not None:
        notes.append(
            f"The empty pattern: the background alone already gives class {result.target}, with no feature of this row."
        )
    if not result.exact:
        cause = "to fit the budget, the search used a sample of the background"
        notes.append(f"Estimate, not exact: {'the game is noisy' if result.target is None else cause}.")
    if not result.finished:
        notes.append("The budget ended the search early, so there may be more patterns.")
    return notes
