"""The sentences of a report, for a reader who is no data scientist."""

import numpy as np

from esvbench.adapters.output import Kind
from esvbench.results.base import answers_of, rows_of
from esvbench.results.overview import Overview
from esvbench.results.rows import Question
from esvbench.views import labels
from esvbench.views.methods.base import views_of
from esvbench.views.sections import number
from esvbench.views.words import in_words

_NAMED_FEATURES = 3
_TERMS = {
    "Feature": "One piece of information that the model is given, such as a column of the data.",
    "Background": "The rows that stand in for a feature that is left out. Every effect is relative to them.",
    "Importance": "How far a feature moves the output in an average row, whether up or down. It tells what the model "
    "relies on, and not what causes what.",
}
_RAW_TERM = {"Raw score": "The model's output before it is turned into a probability or a count."}
_LOG_ODDS_TERM = {
    "Log-odds": "A scale on which effects can be added up. Log-odds of -2, 0 and 2 are probabilities of 12%, 50% and "
    "88%, and an effect of +0.7 doubles the odds."
}
_ERROR_TERM = {
    "±": "Marks an estimate. The exact number is within that distance 95 times in 100. A standard error is about "
    "half of that distance."
}


def leading_features(overviews: list[Overview]) -> str:
    first, rows = overviews[0], labels.total_rows(overviews)
    sizes = np.sum([overview.sums.sizes for overview in overviews if overview.method == first.method], axis=0)
    ranking = (-sizes).argsort(kind="stable")
    leading = [str(first.features[player]) for player in ranking[:_NAMED_FEATURES] if sizes[player]]
    where = "In this row" if rows == 1 else f"Over these {rows:,} rows"
    if not leading:
        return f"{where}, no feature moves the output."
    return f"{where}, the model relies most on {in_words(leading)}."


def directions(overviews: list[Overview]) -> list[str]:
    """What up and down mean. The effects of patterns have no sign."""
    first = overviews[0]
    if not views_of(first.method).has_signs:
        return []
    start, others = "A positive effect, drawn to the right, means that the feature", "A negative effect"
    if not first.quantity.has_classes:
        return [f"{start} raises the {first.quantity.words}. {others} means that it lowers it."]
    classes = {label for overview in overviews for label in overview.by_class}
    subject = classes.pop() if len(classes) == 1 else "the class that the figure names"
    return [f"{start} makes the model lean towards {subject}. {others} makes it lean away."]


def starting_point(overviews: list[Overview]) -> list[str]:
    """Only where all the rows have the same one."""
    first = overviews[0]
    base_values = getattr(answers_of(first.sample), "base_values", None)
    if base_values is None or len({output for overview in overviews for output in overview.outputs}) > 1:
        return []
    if not np.allclose(base_values, base_values[0], rtol=1e-5, atol=0):
        return []
    start = f"Each row starts from the base value, {number(base_values[0])}"
    if first.quantity.is_log_odds:
        start += f" in log-odds. That stands for a probability of {labels.as_percentage(base_values[0])}"
        start += ", but it is the average of log-odds, and the average probability can be quite different"
    return [f"{start}. Its features' effects then add up to the model's output for that row."]


def terms(overviews: list[Overview], sections: tuple[str, ...]) -> dict[str, str]:
    if mean := rows_of(overviews[0].first_rows[0]).mean:
        return _terms_of_mean("mean loss" if mean.question == Question.LOSS else "mean output") | _ERROR_TERM
    meanings = dict(_TERMS)
    if overviews[0].value_function == "path-dependent":
        del meanings["Background"]
    for overview in overviews:
        meanings.update(views_of(overview.method).terms)
    for section, term in (("groups", "Group value"), ("interactions", "Interaction")):
        if section not in sections:
            meanings.pop(term, None)
    if any(overview.quantity.kind == Kind.RAW_SCORE for overview in overviews):
        meanings |= _RAW_TERM
    if any(overview.quantity.is_log_odds for overview in overviews):
        meanings |= _LOG_ODDS_TERM
    return meanings | _ERROR_TERM


def _terms_of_mean(quantity: str) -> dict[str, str]:
    loss = {"Loss": "How wrong the model's outputs are for the labels. Less is better."} if "loss" in quantity else {}
    return loss | {
        "Shapley value": f"How far a feature moves the {quantity}. Together the features make up the whole change.",
        "Group value": f"How far some features move the {quantity} together, when they are switched on as one.",
        "Interaction": "How much one feature's part changes when another is present.",
    }
