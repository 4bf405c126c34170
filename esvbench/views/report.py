"""The page to hand over: what the model relies on, and then some rows."""

from collections.abc import Callable, Iterator
from itertools import groupby, zip_longest
from typing import Any

from esvbench.errors import InputError
from esvbench.results.base import Result, mean_of
from esvbench.results.overview import ROWS_IN_FULL, Overview
from esvbench.results.registry import find_method
from esvbench.results.rows import Mean, Question
from esvbench.views import labels, means, model_figures, report_words
from esvbench.views.canvas import drawn
from esvbench.views.drawing import row_figures
from esvbench.views.methods.base import views_of
from esvbench.views.report_options import ReportOptions
from esvbench.views.sections import Section, html
from esvbench.views.summaries import first_rows, sections_of
from esvbench.views.words import counted, dropped_shortcut_notes, from_file, value_function_notes

_FOR_SPECIALISTS = ["extended_value", "proven_best"]
_DRAWING_SHARE = 0.6  # Of the time. The rest goes to turning the figures into text.


def page(overviews: list[Overview], options: ReportOptions, show: Callable[[float], None]) -> str:
    """There is an overview for each method and target, or for each cohort."""
    overviews = options.with_class_names(overviews)
    first_result = overviews[0].first_rows[0][0]
    if mean := mean_of(first_result):
        return _page_of_mean(first_result, mean, overviews[0], options)
    if labels.total_rows(overviews) == 1 and "examples" not in options.sections:
        raise InputError("The report of one row consists of that example, so its sections must include 'examples'.")
    sections = [_opening(overviews, options)]
    if "importance" in options.sections:
        sections += _comparisons(overviews)
    rows = labels.total_rows(overviews)
    for done, overview in enumerate(overviews if rows > 1 else []):
        subject = f": {_subject(overview)}" if len(overviews) > 1 else ""
        makers = {"importance": _importance, "effects": _effects, **views_of(overview.method).report_sections}
        chosen = [make for name, make in makers.items() if name in options.sections]
        for step, make in enumerate(chosen, 1):
            sections += [section._replace(title=section.title + subject) for section in make(overview)]
            show(_DRAWING_SHARE * (done + step / len(chosen)) / len(overviews))
    if "examples" in options.sections and not overviews[0].by:
        if rows <= ROWS_IN_FULL:
            sections += [section for result in first_rows(overviews, rows) for section in _whole_row(result)]
        else:
            sections += _examples(overviews)
    return _as_page(sections, overviews, "What the model relies on", options)


def _page_of_mean(result: Any, mean: Mean, overview: Overview, options: ReportOptions) -> str:
    sources, is_shift = overview.sources, mean.question == Question.SHIFT
    facts = {
        "Model": sources.model,
        "Before" if is_shift else "Background": sources.background,
        "After" if is_shift else "Data": from_file(counted(mean.rows, "row"), sources.data),
        "Values": f"Shapley values, {'exact' if result.exact else 'estimated'}",
    }
    notes = [*options.notes, *means.findings(result, mean), *dropped_shortcut_notes(result.dropped_shortcuts)]
    features, groups = sections_of(result)
    figures = row_figures(result)
    sections = [Section("", notes, terms=facts)]
    if "effects" in options.sections:
        figure = drawn(next(iter(figures.values())), result)
        sections.append(Section("Each feature's part", table=features.table, figure=figure))
    if "groups" in options.sections:
        sections.append(groups._replace(figure=drawn(figures["groups"], result)))
    if "interactions" in options.sections:
        note = "Two related features can interact here even if nothing changed, since mixing rows pulls them apart."
        sections.append(Section("Interactions", [note] * is_shift, figure=drawn(figures["interactions"], result)))
    return _as_page(sections, [overview], "Why the output shifted" if is_shift else "Why the model errs", options)


def _as_page(sections: list[Section], overviews: list[Overview], title: str, options: ReportOptions) -> str:
    if "terms" in options.sections:
        sections = [*sections, Section("Terms", terms=report_words.terms(overviews, options.sections))]
    headings = {find_method(overview.method).effect_name: labels.unit_of(overview.method) for overview in overviews}
    headings["std_error"] = "standard error"
    return html((_in_plain_words(section, headings) for section in sections), options.title or title)


def _opening(overviews: list[Overview], options: ReportOptions) -> Section:
    first = overviews[0]
    rows = labels.total_rows(overviews)
    estimates = sum(overview.estimates for overview in overviews) if first.by else first.estimates
    exactness = f"estimated in {counted(estimates, 'row')}" if estimates else "exact"
    facts = {
        "Model": first.sources.model,
        "Data": from_file(f"{counted(rows, 'row')} of {counted(len(first.features), 'feature')}", first.sources.data),
        "Background": first.sources.background,
        "Output": "; ".join(dict.fromkeys(map(labels.output_words, overviews))),
        "Values": f"{_plural_unit(first)}, {exactness}",
        "Method": " ".join(value_function_notes(first.value_function)),
    }
    dropped = {name: reason for overview in overviews for name, reason in overview.dropped_shortcuts.items()}
    notes = [
        *options.notes,
        report_words.leading_features(overviews),
        *report_words.starting_point(overviews),
        *report_words.directions(overviews),
        *dropped_shortcut_notes(dropped),
    ]
    return Section("", notes, terms={name: text for name, text in facts.items() if text})


def _subject(overview: Overview) -> str:
    if overview.by:
        return f"{overview.by} = {overview.cohort}"
    return f"{_plural_unit(overview)} of the {labels.output_words(overview)}"


def _plural_unit(overview: Overview) -> str:
    return labels.unit_of(overview.method).removesuffix("s") + "s"


def _by_method(overviews: list[Overview]) -> list[list[Overview]]:
    return [list(same_method) for _, same_method in groupby(overviews, lambda overview: overview.method)]


def _comparisons(overviews: list[Overview]) -> Iterator[Section]:
    by = overviews[0].by
    for compared in _by_method(overviews):
        if len(compared) > 1:
            yield Section(f"Importance by {by or 'class'}", figure=drawn(model_figures.compared, compared))
            if by:
                signed = drawn(model_figures.compared, compared, signed=True)
                yield Section(f"Mean effect by {by}, up or down", figure=signed)


def _importance(overview: Overview) -> Iterator[Section]:
    note = "A longer bar means that the feature moves the output further in an average row, whether up or down."
    if not views_of(overview.method).has_signs:
        note = f"Each bar is the feature's {labels.unit_of(overview.method)} in an average row."
    yield Section("Importance", [note], figure=drawn(model_figures.importance, overview))


def _effects(overview: Overview) -> Iterator[Section]:
    note = (
        "Each dot is a row. It stands to the right where the feature raises the output. "
        "Its colour tells the feature's value in that row."
    )
    notes = [note] if views_of(overview.method).has_signs else []
    yield Section("Effects, row by row", notes, figure=drawn(model_figures.beeswarm, overview))


def _whole_row(result: Result) -> Iterator[Section]:
    """Each of the row's tables stands beside one of its figures."""
    figures = views_of(result.method).row_figures
    for section, kind in zip_longest(sections_of(result), figures):
        section = section or Section(kind.capitalize())
        yield section if kind is None else section._replace(figure=drawn(figures[kind], result))


def _examples(overviews: list[Overview]) -> Iterator[Section]:
    """With several classes, the highest of each says more than the lowest would."""
    for by_target in _by_method(overviews):
        for overview in by_target:
            lowest, highest = overview.extremes
            subject = overview.outputs[0] if len(by_target) > 1 else "output"
            if len(overview.outputs) > 1:
                subject = "output for its own predicted class"
            yield _example(f"The row with the highest {subject}", highest[0])
            if len(by_target) == 1:
                yield _example("A typical row, whose output is in the middle", overview.typical[0])
                yield _example(f"The row with the lowest {subject}", lowest[0])


def _example(title: str, result: Result) -> Section:
    default_figure, *_ = views_of(result.method).row_figures.values()
    note = f"Its {result.output} is {labels.output_number(result, result.prediction)}."
    return Section(title, [note], figure=drawn(default_figure, result))


def _in_plain_words(section: Section, headings: dict[str, str]) -> Section:
    if section.table is None:
        return section
    table = section.table.drop(columns=_FOR_SPECIALISTS, errors="ignore")
    return section._replace(table=table.rename(columns=lambda name: headings.get(name, name.replace("_", " "))))
