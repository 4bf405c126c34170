"""The page to hand over: what the model relies on, and then some rows."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from esvbench.adapters.output import Kind
from esvbench.results.base import Result, mean_of
from esvbench.results.overview import ROWS_IN_FULL, Overview
from esvbench.results.registry import find_method
from esvbench.results.rows import Mean, Question
from esvbench.views import labels, means, model_figures
from esvbench.views.canvas import drawn
from esvbench.views.drawing import row_figures
from esvbench.views.methods.base import views_of
from esvbench.views.sections import Section, html
from esvbench.views.summaries import first_rows, sections_of
from esvbench.views.words import counted, dropped_shortcut_notes, from_file, in_words, value_function_notes

_NAMED_FEATURES = 3
_EXAMPLE_ROWS = 3
_TERMS = {
    "Background": "The rows that stand in for a feature that is left out. Every effect is relative to them.",
    "Mean size": "The mean of a value over the rows, whether it is up or down.",
    "Importance": "The mean size of a feature's effect. It tells of the model, not of causes.",
}
_RAW_TERM = {"Raw score": "The model's output before it is made a probability or a count. Log-odds of 0 are 50%."}
_ERROR_TERM = {"Standard error": "How far an estimate may be off. Within 1.96 of them, shown as ±, it is 95% sure."}


def page(overviews: list[Overview]) -> str:
    """There is an overview for each method and target, or for each cohort."""
    first_result = overviews[0].first_rows[0][0]
    if mean := mean_of(first_result):
        return _page_of_mean(first_result, mean, overviews[0])
    by = overviews[0].by
    rows = labels.total_rows(overviews)
    sections = [_opening(overviews)]
    for _, same_method in groupby(overviews, lambda overview: overview.method):
        if len(compared := list(same_method)) > 1:
            sections.append(Section(f"Importance by {by or 'class'}", figure=drawn(model_figures.compared, compared)))
            if by:
                signed = drawn(model_figures.compared, compared, signed=True)
                sections.append(Section(f"Mean effect by {by}, up or down", figure=signed))
    if rows > 1:
        for overview in overviews:
            subject = f": {_subject(overview)}" if len(overviews) > 1 else ""
            sections += [section._replace(title=section.title + subject) for section in _whole_model(overview)]
    if not by:
        show_row, count = (_whole_row, rows) if rows <= ROWS_IN_FULL else (_example_row, _EXAMPLE_ROWS)
        sections += [section for result in first_rows(overviews, count) for section in show_row(result)]
    return _as_page(sections, overviews, "What the model relies on")


def _page_of_mean(result: Any, mean: Mean, overview: Overview) -> str:
    sources, is_shift = overview.sources, mean.question == Question.SHIFT
    facts = {
        "Model": sources.model,
        "Before" if is_shift else "Background": sources.background,
        "After" if is_shift else "Data": from_file(counted(mean.rows, "row"), sources.data),
        "Values": f"Shapley values, {'exact' if result.exact else 'estimated'}",
    }
    notes = [*means.findings(result, mean), *dropped_shortcut_notes(result.dropped_shortcuts)]
    features, groups = sections_of(result)
    figures = row_figures(result)
    sections = [
        Section("", notes, terms=facts),
        Section("Each feature's part", table=features.table, figure=drawn(next(iter(figures.values())), result)),
        groups._replace(figure=drawn(figures["groups"], result)),
        Section("Interactions", figure=drawn(figures["interactions"], result)),
    ]
    return _as_page(sections, [overview], "Why the output shifted" if is_shift else "Why the model errs")


def _as_page(sections: list[Section], overviews: list[Overview], title: str) -> str:
    sections = [*sections, Section("Terms", terms=_terms(overviews))]
    headings = {find_method(overview.method).effect_name: labels.unit_of(overview.method) for overview in overviews}
    headings["std_error"] = "standard error"
    return html((_in_plain_words(section, headings) for section in sections), title)


def _opening(overviews: list[Overview]) -> Section:
    first = overviews[0]
    rows = labels.total_rows(overviews)
    sizes = np.sum([overview.sums.sizes for overview in overviews if overview.method == first.method], axis=0)
    ranking = (-sizes).argsort(kind="stable")
    leading = [str(first.features[player]) for player in ranking[:_NAMED_FEATURES] if sizes[player]]
    where = "In this row" if rows == 1 else f"Over these {rows:,} rows"
    lead = f"{where}, it relies most on {in_words(leading)}." if leading else f"{where}, no feature moves the output."
    estimates = sum(overview.estimates for overview in overviews) if first.by else first.estimates
    exactness = f"estimated in {counted(estimates, 'row')}" if estimates else "exact"
    facts = {
        "Model": first.sources.model,
        "Data": from_file(f"{counted(rows, 'row')} of {counted(len(first.features), 'feature')}", first.sources.data),
        "Background": first.sources.background,
        "Output": "; ".join(dict.fromkeys(map(labels.output_words, overviews))),
        "Values": f"{labels.unit_of(first.method)}s, {exactness}",
    }
    dropped = {name: reason for overview in overviews for name, reason in overview.dropped_shortcuts.items()}
    notes = [lead, *value_function_notes(first.value_function), *dropped_shortcut_notes(dropped)]
    return Section("", notes, terms={name: text for name, text in facts.items() if text})


def _subject(overview: Overview) -> str:
    if overview.by:
        return f"{overview.by} = {overview.cohort}"
    return f"{labels.unit_of(overview.method)}s of the {labels.output_words(overview)}"


def _whole_model(overview: Overview) -> Iterator[Section]:
    yield Section("Importance", figure=drawn(model_figures.importance, overview))
    spread = "Each dot is a row. It stands to the right where the feature raises the output."
    yield Section("Effects, row by row", [spread], figure=drawn(model_figures.beeswarm, overview))
    yield from views_of(overview.method).report_sections(overview)


def _whole_row(result: Result) -> Iterator[Section]:
    """Each of the row's tables stands beside one of its figures."""
    figures = views_of(result.method).row_figures
    for section, kind in zip_longest(sections_of(result), figures):
        section = section or Section(kind.capitalize())
        yield section if kind is None else section._replace(figure=drawn(figures[kind], result))


def _example_row(result: Result) -> Iterator[Section]:
    first, *others = sections_of(result)
    default_figure, *_ = views_of(result.method).row_figures.values()
    yield Section(f"An example. {first.title}", first.notes[:1], figure=drawn(default_figure, result))
    yield from others


def _terms(overviews: list[Overview]) -> dict[str, str]:
    terms = dict(_TERMS)
    if overviews[0].value_function == "path-dependent":
        del terms["Background"]
    for overview in overviews:
        terms.update(views_of(overview.method).terms)
    if any(overview.quantity.kind == Kind.RAW_SCORE for overview in overviews):
        terms |= _RAW_TERM
    return terms | _ERROR_TERM


def _in_plain_words(section: Section, headings: dict[str, str]) -> Section:
    if section.table is None:
        return section
    table = section.table.drop(columns="extended_value", errors="ignore")
    return section._replace(table=table.rename(columns=lambda name: headings.get(name, name.replace("_", " "))))
