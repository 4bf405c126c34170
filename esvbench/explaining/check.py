"""Asking the model whether we read it rightly, before any answer is given.

The model gets the explained rows as the user gave them, and then a few *probes*: one of those rows, background
rows and mixes of them. A row that comes twice must get the same scores, and `predict` must go along with them.
"""

from contextlib import suppress
from typing import NamedTuple, NoReturn

import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data, Mixes
from esvbench.errors import ModelError
from esvbench.explaining.probes import MOST_PROBES, Side, after_whole_rows, probe_mixes
from esvbench.explaining.request import PATTERNS, Request
from esvbench.explaining.targets import needs_classes
from esvbench.explaining.tolerance import INDEPENDENCE, check_repeated, is_close, tolerance_for, two_answers
from esvbench.games.tabular import TabularModel


class CheckedModel(NamedTuple):
    output: Output  # With what the scores have told.
    rows: np.ndarray  # The explained rows that were asked about.
    scores: np.ndarray
    classes: np.ndarray | None  # The column of each of those rows' classes.
    probes: Mixes | None
    probe_scores: np.ndarray
    tolerance: np.ndarray
    model_rows: int  # For one explained row, beyond asking about it once.

    def agrees(self, probe_scores: np.ndarray) -> bool:
        """Whether a shortcut's scores for the probes are the model's."""
        return is_close(probe_scores, self.probe_scores, self.tolerance)


def check_model(
    adapter: Adapter,
    output: Output,
    aligned: Aligned,
    request: Request,
    allowance: int,
    has_shortcut: bool,
    sample: int | None = None,
) -> CheckedModel:
    """
    Args:
        allowance: The model rows that the check may take.
        has_shortcut: Whether to leave room for asking a shortcut about the probes.
        sample: Look at only this many of the explained rows, and of the background.
    """
    data, needs_rule = aligned.data, PATTERNS in request.methods
    rows = Side("row", aligned.own_rows, data.rows, data.row_count, sample)
    background = Side("background", aligned.own_background, data.background, data.background_size, sample)
    # A call can cost as much as the whole answer. Where rows cannot affect each other, none is made only to see that.
    is_doubted = not adapter.is_rowwise()
    asks_classes = output.predict is not None and (needs_rule or needs_classes(output, request)) and allowance > 0
    probes_classes = output.predict is not None and output.rule is not None and (is_doubted or asks_classes)
    passes = 1 + probes_classes + has_shortcut
    probes, whole = _choose_probes(data, rows, background, allowance - asks_classes, passes, is_doubted)

    if probes is not None and rows.numbers.size <= MOST_PROBES and not (is_doubted or rows.was_converted):
        scores, probe_scores = np.split(output(data.mix(after_whole_rows(rows.numbers, probes))), [rows.numbers.size])
        output = output.settled(scores)
    else:
        scores = _ask_rows(output, data, rows, background)
        output = output.settled(scores)
        probe_scores = scores[:1] if probes is None else output(data.mix(probes))
    tolerance, model_rows = tolerance_for(scores, probe_scores), 0

    if probes is not None:
        model_rows += passes * len(probe_scores)
        place = rows.numbers.searchsorted(probes.rows[:1])
        _compare(output, rows, probes.rows[:1], scores[place], probe_scores[:1], tolerance)
        if is_doubted or background.was_converted:
            _check_background(output, background, whole, probe_scores[1 : 1 + whole.size], tolerance)
            model_rows += whole.size
        if probes_classes and output.classes is not None:
            _check_classes(output, probe_scores, output.predicted_columns(data.mix(probes)), tolerance, needs_rule)

    classes = output.classes_by_rule(scores)
    if asks_classes and classes is not None:
        classes = np.concatenate([output.predicted_columns(rows.fetch(own)) for own in _batches(output, data, rows)])
        _check_classes(output, scores, classes, tolerance, needs_rule)
        model_rows += 1
    return CheckedModel(output, rows.numbers, scores, classes, probes, probe_scores, tolerance, model_rows)


def _choose_probes(
    data: Data, rows: Side, background: Side, allowance: int, passes: int, seeks_gaps: bool
) -> tuple[Mixes | None, np.ndarray]:
    """As many as the allowance covers, and the background rows that stand whole among them."""
    count = max(count for count in range(MOST_PROBES + 1) if count * passes + count // 2 <= max(0, allowance))
    whole = background.most_telling(count // 2, seeks_gaps)
    if not count:
        return None, whole
    return probe_mixes(rows.most_telling(count, seeks_gaps), whole, len(data.players.names), count), whole


def _batches(output: Output, data: Data, rows: Side) -> list[np.ndarray]:
    step = TabularModel(output, data).batch_rows
    return [rows.numbers[start : start + step] for start in range(0, rows.numbers.size, step)]


def _ask_as_given(output: Output, side: Side, numbers: np.ndarray) -> np.ndarray:
    """Or in our form, where the model cannot take the user's."""
    if side.was_converted:
        with suppress(ModelError):
            return output(side.as_given(numbers))
    return output(side.fetch(numbers))


def _ask_rows(output: Output, data: Data, rows: Side, background: Side) -> np.ndarray:
    try:
        return np.concatenate([_ask_as_given(output, rows, own) for own in _batches(output, data, rows)])
    except ModelError as error:
        others = background.most_telling(MOST_PROBES // 2, seeks_gaps=False)
        if rows.numbers.size == 1 and _takes(
            output, data, probe_mixes(rows.numbers, others, len(data.players.names), MOST_PROBES)
        ):
            _refuse_alone(error)
        raise


def _takes(output: Output, data: Data, mixes: Mixes) -> bool:
    with suppress(ModelError):
        return output(data.mix(mixes)) is not None
    return False


def _check_background(
    output: Output, background: Side, numbers: np.ndarray, among_probes: np.ndarray, tolerance: np.ndarray
) -> None:
    # A model that fills a gap from the rest of its batch shows that best when the row comes alone.
    first_batch = 1 if background.gaps.any() else numbers.size
    for chosen in (slice(first_batch), slice(first_batch, None)):
        if numbers[chosen].size:
            try:
                as_given = _ask_as_given(output, background, numbers[chosen])
            except ModelError as error:
                _refuse_alone(error)
            _compare(output, background, numbers[chosen], as_given, among_probes[chosen], tolerance)


def _compare(
    output: Output, side: Side, numbers: np.ndarray, as_given: np.ndarray, ours: np.ndarray, tolerance: np.ndarray
) -> None:
    if side.was_converted and not is_close(as_given, ours, tolerance):
        first = _ask_as_given(output, side, numbers)
        converted, again = output(side.fetch(numbers)), output(side.fetch(numbers))
        if is_close(converted, again, tolerance) and not is_close(first, converted, tolerance):
            raise ModelError(
                f"{two_answers(first, converted)}: first for the {side.name} as you gave it, and then in the form "
                "that the row and the background share. Give both the same container and dtypes, as in training."
            )
    check_repeated(as_given, ours, tolerance)


def _refuse_alone(error: ModelError) -> NoReturn:
    raise ModelError(f"{error} It takes the same row in a larger batch, but {INDEPENDENCE}.") from error


def _check_classes(
    output: Output, scores: np.ndarray, predicted: np.ndarray, tolerance: np.ndarray, needs_rule: bool
) -> None:
    rule, classes = output.rule, output.classes
    if rule is None or classes is None:
        return
    wrong = rule.shortfall(scores, predicted) > 2 * tolerance.max()
    if not wrong.any() or (not needs_rule and not wrong.all() and _has_own_threshold(scores, predicted)):
        return
    place = wrong.argmax()
    scores_hint = "" if needs_rule else ", or the method that gives the scores to explain those as they are"
    raise ModelError(
        f"The model's predict gives class {classes[predicted[place]]!r} for a row whose {output.quantity} "
        f"points to class {classes[rule(scores)[place]]!r}. Pass model.predict to explain its votes{scores_hint}."
    )


def _has_own_threshold(scores: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether some cutoff on the second of two scores gives those classes, so that the scores mean what they say."""
    below, above = scores[predicted == 0, 1], scores[predicted == 1, 1]
    return scores.shape[1] == 2 and below.max(initial=-np.inf) <= above.min(initial=np.inf)
