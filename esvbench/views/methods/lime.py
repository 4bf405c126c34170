"""The views of Linear-LIME."""

from typing import Any

from esvbench.results.lime import LimeExplanation
from esvbench.views import labels
from esvbench.views.methods.base import Views, effect_bars, feature_lines, row_section
from esvbench.views.sections import Section, number
from esvbench.views.words import counted


def _sections(result: LimeExplanation) -> list[Section]:
    notes = [f"{_fit_quality(result)}; intercept {number(result.intercept)}{labels.cost(result)}."]
    if result.rows_per_sample:
        notes.append(f"Each mask met {counted(result.rows_per_sample, 'background row')}.")
    frame = feature_lines(result)
    return [row_section(result, notes, frame[frame["weight"] != 0])]


def _weights(result: LimeExplanation, axes: Any, most: int) -> Any:
    return effect_bars(result, axes, most, f"{labels.row_heading(result)}\n{_fit_quality(result)}")


def _fit_quality(result: LimeExplanation) -> str:
    source = "all masks" if result.samples == "all" else f"{result.samples:,} sampled masks"
    return f"Linear-LIME on {source}, R² = {result.r_squared:.3f}"


LIME_VIEWS = Views(
    unit="LIME weight",
    terms={"LIME weight": "How much a feature's presence adds to the output, in a linear fit around one row."},
    row_sections=_sections,
    row_figures={"weights": _weights},
)
