"""The record of a method's views, with defaults that serve any result with one effect for each feature."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from esvbench.results.base import Result, ranking, rows_of
from esvbench.results.overview import Overview
from esvbench.results.registry import find_method
from esvbench.views import charts, labels
from esvbench.views.canvas import Draw
from esvbench.views.sections import Section, leading_lines
from esvbench.views.words import dropped_shortcut_notes, value_function_notes


def row_section(result: Result, notes: list[str], frame: pd.DataFrame, total: int | None = None) -> Section:
    about = value_function_notes(result.value_function, rows_of(result).sources.background)
    notes = [*notes, *about, *dropped_shortcut_notes(result.dropped_shortcuts)]
    return leading_lines(labels.row_heading(result), notes, frame, total)


def feature_lines(result: Result) -> pd.DataFrame:
    frame = result.to_frame().drop(columns=["std_error"] if result.exact else [])
    return frame.assign(value=list(map(labels.shown_value, frame["value"].array))) if "value" in frame else frame


def effect_sections(result: Result) -> list[Section]:
    note = f"{labels.exactness(result)} {labels.unit_of(result.method)}s{labels.cost(result)}."
    return [row_section(result, [note], feature_lines(result))]


def effect_bars(result: Result, axes: Any, most: int, title: str | None = None) -> Any:
    """Draws a bar for each of the largest effects that are not 0."""
    effects = result.effects.to_numpy()
    shown = ranking(effects, result.varies)[: min(most, max(1, np.count_nonzero(effects)))]
    errors = result.to_frame()["std_error"].to_numpy()[: shown.size]
    names, unit = labels.feature_labels(result, shown), labels.unit_of(result.method)
    return charts.effects(axes, names, effects[shown], errors, title or labels.row_title(result), unit)


@dataclass(frozen=True)
class Views:
    """How one method's results are shown.

    Attributes:
        unit: What one effect is called in sentences and on axes. The default is the method's `effect_name`.
        terms: A line on each of its terms, for the end of a report.
        row_sections: The tables that one row prints as.
        row_figures: One row's figures by name. The first is the default.
        model_figures: Figures of an `Overview`, beside those that every method has.
        report_sections: What a report says of many rows after their importance and effects, by the section's name.
        has_signs: Whether its effects go up or down.
        leads_json: Whether its fields stand at the top of a row's JSON record, and not under the method's name.
    """

    unit: str | None = None
    terms: Mapping[str, str] = field(default_factory=dict)
    row_sections: Callable[[Any], list[Section]] = effect_sections
    row_figures: Mapping[str, Draw] = field(default_factory=lambda: {"effects": effect_bars})
    model_figures: Mapping[str, Draw] = field(default_factory=dict)
    report_sections: Mapping[str, Callable[[Overview], Iterable[Section]]] = field(default_factory=dict)
    has_signs: bool = True
    leads_json: bool = False


def views_of(method: str) -> Views:
    return find_method(method).views
