"""The words that tables and figures share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from esvbench.files.writing import printable
from esvbench.results.base import Result, rows_of
from esvbench.results.overview import Overview
from esvbench.results.registry import find_method
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.views.sections import number
from esvbench.views.words import counted


def unit_of(method_name: str) -> str:
    method = find_method(method_name)
    return method.views.unit or method.effect_name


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
    cells, members = values.to_numpy(), rows_of(result).members
    return [_with_value(names[player], cells[player], members.get(player)) for player in players]


def _with_value(name: Any, value: Any, members: list[str] | None) -> str:
    if not (members and isinstance(value, tuple)):
        return f"{name} = {shown_value(value)}"
    named = ", ".join(f"{member} = {shown_value(cell)}" for member, cell in zip(members, value, strict=True))
    return named if name == " + ".join(members) else f"{name}: {named}"


def as_percentage(log_odds: float) -> str:
    """It never rounds to certainty."""
    percent = 100 * expit(log_odds)
    return "under 0.1%" if percent < 0.1 else "over 99.9%" if percent > 99.9 else f"{percent:.1f}%"


def output_number(result: Result, value: float) -> str:
    """A value of the explained output, and for log-odds also the probability."""
    return number(value) + (f" (probability {as_percentage(value)})" if rows_of(result).quantity.is_log_odds else "")


def _row_and_output(result: Result) -> str:
    row = "" if result.row is None else f"Row {printable(result.row)}: "
    return f"{row}{result.output} = "


def row_heading(result: Result) -> str:
    return _row_and_output(result) + output_number(result, result.prediction)


def row_title(result: Result) -> str:
    """For a figure, which has no room for the probability."""
    title = _row_and_output(result) + number(result.prediction)
    return title if result.exact else f"{title}\nestimate{cost(result)}"


def exactness(result: Result) -> str:
    return "Exact" if result.exact else "Estimate, not exact:"


def cost(result: Result) -> str:
    unit = "calls" if result.value_function is None else "model rows"
    return f" from {result.model_rows:,} {unit}" if result.model_rows > 1 else ""


def output_words(overview: Overview) -> str:
    if len(overview.outputs) == 1:
        return overview.outputs[0]
    return f"{overview.quantity.words} of each row's predicted class"


def rows_heading(overview: Overview) -> str:
    if not overview.rows:
        return "No rows"
    cohort = f" with {overview.by} = {overview.cohort}" if overview.by else ""
    estimates = f"\n{counted(overview.estimates, 'row')} estimated" if overview.estimates else ""
    return f"{counted(overview.rows, 'row')}{cohort}: {output_words(overview)}{estimates}"


def sample_title(overview: Overview, rows: int, use: str) -> str:
    return rows_heading(overview) + (f"\n{rows:,} evenly spaced rows {use}" if rows < overview.rows else "")


def total_rows(overviews: list[Overview]) -> int:
    """Cohorts divide the rows among them, while each method and target has them all."""
    return sum(overview.rows for overview in overviews) if overviews[0].by else overviews[0].rows


def with_row_counts(by_label: dict[str, SizeSums]) -> dict[str, SizeSums]:
    return {f"{label} ({counted(sums.rows, 'row')})": sums for label, sums in by_label.items()}


def series_of(overviews: list[Overview]) -> dict[str, SizeSums]:
    """The sums by cohort, or else by class."""
    if overviews[0].by:
        return with_row_counts({overview.cohort: overview.sums for overview in overviews})
    return {label: sums for overview in overviews for label, sums in overview.by_class.items()}
