"""The page to hand over: what the model relies on, and then some rows."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from esvbench.adapters.output import Kind
from esvbench.results.base import Result
from esvbench.results.overview import ROWS_IN_FULL, Overview
from esvbench.results.shapley import groups_frame
from esvbench.views import labels, model_figures
from esvbench.views.canvas import stacked_axes
from esvbench.views.sections import Section, html
from esvbench.views.summaries import first_rows, groups_table, sections_of
from esvbench.views.words import counted, dropped_shortcut_notes, from_file, in_words

_SHOWN_FEATURES = 12
_NAMED_FEATURES = 3
_SHOWN_PAIRS = 5
_EXAMPLE_ROWS = 3
_TERMS = {
    "Background": "The rows that stand in for a feature that is left out. Every effect is relative to them.",
    "Mean size": "The mean of a value over the rows, whether it is up or down.",
    "Importance": "The mean size of a feature's effect. It tells of the model, not of causes.",
}
_METHOD_TERMS = {
    "shapley": {
        "Base value": "The model's mean output over the background.",
        "Shapley value": "How far a feature moves one row's output. They add up to the output less the base value.",
        "Group value": "How far some features move the output together, when they are switched on as one.",
        "Interaction": "How much one feature's effect changes when another is present.",
        "Proven best": "Every group of that size was tried, on every row.",
    },
    "lime": {"LIME weight": "How much a feature's presence adds to the output, in a linear fit around one row."},
    "patterns": {"Minimal pattern": "Features that alone keep the predicted class, and lose it without any one."},
}
_RAW_TERM = {"Raw score": "The model's output before it is made a probability or a count. Log-odds of 0 are 50%."}
_HEADINGS = {"std_error": "standard error", "shapley": "Shapley value"}
_ERROR_TERM = {"Standard error": "How far an estimate may be off. Within 1.96 of them, shown as ±, it is 95% sure."}


def page(overviews: list[Overview], by: str | None = None) -> str:
    """For each method and target or, if `by` names what they were split by, for each cohort."""
    rows = sum(own.rows for own in overviews) if by else overviews[0].rows
    sections = [_opening(overviews, by, rows)]
    for _, same_method in groupby(overviews, lambda own: own.method):
        if len(compared := list(same_method)) > 1:
            figure = _figure(partial(model_figures.compared, compared, by))
            sections.append(Section(f"Importance by {by or 'class'}", figure=figure))
    for overview in overviews if rows > 1 else ():
        sections += _whole_model(overview, is_alone=len(overviews) == 1)
    for result in () if by else first_rows(overviews, rows if rows <= ROWS_IN_FULL else _EXAMPLE_ROWS):
        sections += _one_row(result, in_full=rows <= ROWS_IN_FULL)
    terms = _TERMS | {name: line for own in overviews for name, line in _METHOD_TERMS[own.method].items()}
    terms |= _RAW_TERM if any(Kind.RAW_SCORE in output for own in overviews for output in own.outputs) else {}
    sections.append(Section("Terms", terms=terms | _ERROR_TERM))
    return html(map(_in_plain_words, sections), "What the model relies on")


def _in_plain_words(section: Section) -> Section:
    if section.table is None:
        return section
    table = section.table.drop(columns="extended_value", errors="ignore")
    return section._replace(table=table.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " "))))


def _opening(overviews: list[Overview], by: str | None, rows: int) -> Section:
    first = overviews[0]
    sizes = np.sum([own.sums.sizes for own in overviews if own.method == first.method], axis=0)
    leading = [
        str(first.features[player]) for player in (-sizes).argsort(kind="stable")[:_NAMED_FEATURES] if sizes[player]
    ]
    where = "In this row" if rows == 1 else f"Over these {rows:,} rows"
    lead = f"{where}, it relies most on {in_words(leading)}." if leading else f"{where}, no feature moves the output."
    estimates = sum(own.estimates for own in overviews) if by else first.estimates
    facts = {
        "Model": first.sources.model,
        "Data": from_file(f"{counted(rows, 'row')} of {counted(len(first.features), 'feature')}", first.sources.data),
        "Background": first.sources.background,
        "Output": "; ".join(dict.fromkeys(map(labels.output_words, overviews))),
        "Values": f"{labels.UNITS[first.method]}s, "
        + (f"estimated in {counted(estimates, 'row')}" if estimates else "exact"),
    }
    dropped = {name: reason for overview in overviews for name, reason in overview.dropped_shortcuts.items()}
    return Section(
        "", [lead, *dropped_shortcut_notes(dropped)], terms={name: text for name, text in facts.items() if text}
    )


def _whole_model(overview: Overview, is_alone: bool) -> Iterator[Section]:
    def titled(title: str) -> str:
        subject = overview.cohort or f"{labels.UNITS[overview.method]}s of the {labels.output_words(overview)}"
        return title if is_alone else f"{title}: {subject}"

    def figure(draw: Callable[..., Any], **options: Any) -> Any:
        return _figure(partial(draw, overview, **options))

    yield Section(titled("Importance"), figure=figure(model_figures.importance))
    spread = "Each dot is a row. It stands to the right where the feature raises the output."
    yield Section(titled("Effects, row by row"), [spread], figure=figure(model_figures.beeswarm))
    if not overview.studied:
        return
    studied = overview.joined_studied()
    ranked = studied.ranked_groups(labels.SHOWN_GROUP_SIZE, total_rows=overview.rows)
    note = "Of each size, the features that move the output most together. A size that adds nothing is left out."
    table = groups_table(groups_frame(overview.features, ranked)).rename(columns={"group_value": "mean size"})
    table = table if len(studied) == overview.rows else table.drop(columns="proven_best", errors="ignore")
    yield Section(titled("Top groups"), [note], table, figure(model_figures.groups, ranked=ranked))

    pairs = studied.strongest_pairs(total_rows=overview.rows)
    table = studied.pairs_frame(pairs, _SHOWN_PAIRS).rename(columns={"strength": "mean size"})
    table = table if table["std_error"].any() else table.drop(columns="std_error")
    yield Section(
        titled("Interactions"), [], table if len(table) else None, figure(model_figures.interactions, pairs=pairs)
    )
    for player in overview.ranking[:_NAMED_FEATURES] if studied.rows.values else ():
        name = overview.features[player]
        yield Section(
            titled(f"The effect of {name}"), figure=figure(model_figures.dependence, feature=name, pairs=pairs)
        )


def _one_row(result: Result, in_full: bool) -> Iterator[Section]:
    sections = sections_of(result)
    if not in_full:
        yield sections[0]._replace(
            title=f"An example. {sections[0].title}",
            notes=sections[0].notes[:1],
            table=None,
            figure=_row_figure(result, None),
        )
        yield from sections[1:]
        return
    for place, kind in enumerate(result.plot_kinds):
        section = sections[place] if place < len(sections) else Section(kind.capitalize())
        yield section._replace(figure=_row_figure(result, kind))


def _figure(draw: Callable[[Any, int], Any]) -> Any:
    return draw(stacked_axes(1)[0], _SHOWN_FEATURES).figure


def _row_figure(result: Result, kind: str | None) -> Any:
    return result.plot(kind, ax=stacked_axes(1)[0]).figure
