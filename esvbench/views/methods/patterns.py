"""The views of minimal patterns."""

from typing import Any

import pandas as pd

from esvbench.games.tables import members
from esvbench.results.patterns import PatternExplanation
from esvbench.views import charts, labels
from esvbench.views.methods.base import Views, row_section
from esvbench.views.sections import SHOWN_LINES, Section


def _sections(result: PatternExplanation) -> list[Section]:
    if result.target is None:
        meaning = "Minimal winning coalitions: each loses without any one member."
    else:
        meaning = f"Minimal patterns: each keeps class {result.target}, and loses it without any one member."
    shown = [tuple(labels.feature_labels(result, members(mask))) for mask in result.masks[:SHOWN_LINES]]
    patterns = [pattern or ("(no features)",) for pattern in shown]
    frame = pd.DataFrame({"size": list(map(len, shown)), "pattern": patterns, "score": result.scores[:SHOWN_LINES]})
    if result.strict is not None:
        frame["strict"] = result.strict[:SHOWN_LINES]
    return [row_section(result, [meaning, *_notes(result)], frame, len(result.masks))]


def _patterns(result: PatternExplanation, axes: Any, most: int) -> Any:
    players, grid = charts.membership_grid([members(mask) for mask in result.masks[:most]])
    count = f"the first {most} of {len(result.masks):,} " if len(result.masks) > most else ""
    title = f"{labels.row_heading(result)}\n{count}minimal patterns{'' if result.exact else ' (estimate)'}"
    shown = zip(result.masks[:most], result.scores[:most], strict=True)
    headings = [f"{score:.3g}" if mask else f"{score:.3g}\n(empty)" for mask, score in shown]
    axes = charts.membership(axes, labels.feature_labels(result, players), grid, headings, title)
    axes.set_xlabel("score of the class with only the pattern present")
    return axes if players else charts.remark(axes, " ".join(_notes(result)))


def _notes(result: PatternExplanation) -> list[str]:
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


PATTERN_VIEWS = Views(
    unit="share of minimal patterns",
    terms={"Minimal pattern": "Features that alone keep the predicted class, and lose it without any one."},
    has_signs=False,
    row_sections=_sections,
    row_figures={"patterns": _patterns},
)
