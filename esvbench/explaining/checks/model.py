"""Asking the model whether we call it rightly, before any answer is given.

The model gets the explained rows as the user gave them, and then a few *probes*: one of those rows, background
rows and mixes of them. A row that comes twice must get the same scores, and `predict` must go along with them.
"""

from contextlib import suppress
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data, Mixes
from esvbench.errors import InputError, ModelError
from esvbench.explaining.checks.probes import MOST_PROBES, probe_mixes
from esvbench.explaining.checks.sides import Side
from esvbench.explaining.checks.tolerance import INDEPENDENCE, check_repeated, is_close, tolerance_for
from esvbench.explaining.request import Request
from esvbench.explaining.targets import explains_each_rows_class
from esvbench.games.tabular import TabularModel


class CheckedModel(NamedTuple):
    output: Output  # With what the scores have told.
    data: Data
    rows: Side
    background: Side
    scores: np.ndarray  # Of every explained row, as the user gave it.
    classes: np.ndarray | None  # The column of each row's class.
    tolerance: np.ndarray
    model_rows: int  # For one explained row, beyond asking about it once.


class _Probes(NamedTuple):
    mixes: Mixes  # The first is a whole explained row, and the next are `background_rows`.
    background_rows: np.ndarray


def check_model(
    adapter: Adapter,
    output: Output,
    aligned: Aligned,
    request: Request,
    allowance: int,
    has_shortcut: bool = False,
    needs_classes: bool = False,
) -> CheckedModel:
    """
    Args:
        allowance: The model rows that the check may take.
        has_shortcut: Whether the answer will be read off the model, which has a larger check of its own.
        needs_classes: Whether a method explains each row's class, so that it must follow from the scores.
    """
    data, needs_copies = aligned.data, adapter.may_change_input()
    rows = Side("row", data.row_count, aligned.given_rows, aligned.labels, data.rows, needs_copies)
    given = aligned.given_background
    labels = given.index if isinstance(given, pd.DataFrame) else None
    background = Side("background", data.background_size, given, labels, data.background, needs_copies)

    scores = _ask_rows(output, data, rows, background)
    output = output.settled(scores)
    if needs_classes and output.classes is None:
        raise InputError(
            "Minimal patterns need a classifier, and this model has no classes; "
            "a function must return one column of scores per class."
        )
    wants_classes = needs_classes or explains_each_rows_class(output, request)

    # A call can cost as much as the whole answer. Where rows cannot affect each other, none is made only to see that.
    is_doubted = not adapter.is_rowwise()
    asks_classes = output.predict is not None and wants_classes and allowance > 0
    probes_classes = output.predict is not None and output.rule is not None and (is_doubted or asks_classes)
    passes = 1 + probes_classes
    probes = None
    if is_doubted or probes_classes or not has_shortcut:
        probes = _choose_probes(data, rows, background, allowance - asks_classes, passes, is_doubted)

    tolerance, model_rows = tolerance_for(scores), 0
    if probes is not None:
        probe_scores = _ask_probes(output, data, rows, probes.mixes, tolerance)
        tolerance, model_rows = tolerance_for(scores, probe_scores), passes * len(probe_scores)
        first_row = probes.mixes.rows[:1]
        _compare(output, rows, first_row, scores[first_row], probe_scores[:1], tolerance)
        if is_doubted or background.was_converted:
            count = probes.background_rows.size
            _check_background(output, background, probes.background_rows, probe_scores[1 : 1 + count], tolerance)
            model_rows += count
        if probes_classes and output.classes is not None:
            predicted = output.predicted_columns(data.mix(probes.mixes))
            _check_classes(output, probe_scores, predicted, tolerance, needs_classes)

    classes = None
    if asks_classes and output.classes is not None:
        batches = rows.batches(TabularModel(output, data).batch_rows)
        classes = np.concatenate([rows.ask(output.predicted_columns, batch) for batch in batches])
        _check_classes(output, scores, classes, tolerance, needs_classes)
        model_rows += 1
    elif wants_classes:
        classes = output.classes_by_rule(scores)
    return CheckedModel(output, data, rows, background, scores, classes, tolerance, model_rows)


def ask_all(output: Output, data: Data, side: Side) -> np.ndarray:
    """The scores of all its rows, as the user gave them."""
    return np.concatenate([side.ask(output, batch) for batch in side.batches(TabularModel(output, data).batch_rows)])


def _choose_probes(
    data: Data, rows: Side, background: Side, allowance: int, passes: int, seeks_missing: bool
) -> _Probes | None:
    """Chooses as many probes as the allowance covers."""
    count = max(count for count in range(MOST_PROBES + 1) if count * passes + count // 2 <= max(0, allowance))
    if not count:
        return None
    background_rows = background.most_telling(count // 2, seeks_missing)
    mixes = probe_mixes(rows.most_telling(count, seeks_missing), background_rows, len(data.players.names), count)
    return _Probes(mixes, background_rows)


def _ask_rows(output: Output, data: Data, rows: Side, background: Side) -> np.ndarray:
    try:
        return ask_all(output, data, rows)
    except ModelError as error:
        others = background.most_telling(MOST_PROBES // 2, seeks_missing=False)
        in_company = probe_mixes(np.zeros(1, int), others, len(data.players.names), MOST_PROBES)
        if rows.size == 1 and _takes(output, data, in_company):
            _refuse_alone(error)
        raise


def _ask_probes(output: Output, data: Data, rows: Side, probes: Mixes, tolerance: np.ndarray) -> np.ndarray:
    try:
        return output(data.mix(probes))
    except ModelError:
        rows.refuse_if_form_matters(output, probes.rows[:1], tolerance)
        raise


def _takes(output: Output, data: Data, mixes: Mixes) -> bool:
    with suppress(ModelError):
        return output(data.mix(mixes)) is not None
    return False


def _check_background(
    output: Output, background: Side, numbers: np.ndarray, among_probes: np.ndarray, tolerance: np.ndarray
) -> None:
    # A model that fills a missing value from the rest of its batch shows that best when the row comes alone.
    first_batch = 1 if background.missing_counts.any() else numbers.size
    for chosen in (slice(first_batch), slice(first_batch, None)):
        if numbers[chosen].size:
            try:
                as_given = background.ask(output, numbers[chosen])
            except ModelError as error:
                _refuse_alone(error)
            _compare(output, background, numbers[chosen], as_given, among_probes[chosen], tolerance)


def _compare(
    output: Output, side: Side, numbers: np.ndarray, as_given: np.ndarray, ours: np.ndarray, tolerance: np.ndarray
) -> None:
    if not is_close(as_given, ours, tolerance):
        side.refuse_if_form_matters(output, numbers, tolerance)
    check_repeated(as_given, ours, tolerance)


def _refuse_alone(error: ModelError) -> NoReturn:
    raise ModelError(f"{error} It takes the same row in a larger batch, but {INDEPENDENCE}.") from error


def _check_classes(
    output: Output, scores: np.ndarray, predicted: np.ndarray, tolerance: np.ndarray, needs_classes: bool
) -> None:
    rule, classes = output.rule, output.classes
    if rule is None or classes is None:
        return
    wrong = rule.shortfall(scores, predicted) > 2 * tolerance.max()
    if not wrong.any() or (not needs_classes and not wrong.all() and _has_custom_threshold(scores, predicted)):
        return
    row = wrong.argmax()
    scores_hint = "" if needs_classes else ", or the method that gives the scores to explain those as they are"
    raise ModelError(
        f"The model's predict gives class {classes[predicted[row]]!r} for a row whose {output.quantity} "
        f"points to class {classes[rule(scores)[row]]!r}. Pass model.predict to explain its votes{scores_hint}."
    )


def _has_custom_threshold(scores: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether some cutoff on the second of two scores gives those classes, so that the scores mean what they say."""
    below, above = scores[predicted == 0, 1], scores[predicted == 1, 1]
    return scores.shape[1] == 2 and below.max(initial=-np.inf) <= above.min(initial=np.inf)
