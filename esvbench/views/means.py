"""The words and the page for a result that explains a mean loss or a shift."""

from typing import Any, NamedTuple

import numpy as np

from esvbench.results.base import mean_of, ranking
from esvbench.results.rows import Mean, Question
from esvbench.results.shapley import Explanation
from esvbench.views import shift_chart
from esvbench.views.canvas import leading
from esvbench.views.sections import number
from esvbench.views.words import in_words

_NAMED_FEATURES = 3
_MOST_MOVEMENTS = 6
_CLEAR_ERRORS = 2.6  # A value counts as found beyond so many standard errors,
_CLEAR_SHARE = 0.01  # and beyond this share of the largest.


class Ends(NamedTuple):
    """What the base value and the prediction are called."""

    base: str = "base value"
    prediction: str = "prediction"


_ENDS = {Question.LOSS: Ends("with no features", "with all features"), Question.SHIFT: Ends("before", "after")}


def ends_of(result: Explanation) -> Ends:
    mean = mean_of(result)
    return _ENDS[mean.question] if mean else Ends()


def findings(result: Explanation, mean: Mean) -> list[str]:
    """What the result says, in a few sentences."""
    start, end = number(result.base_value), number(result.prediction)
    raising, lowering = _clear_features(result, 1), _clear_features(result, -1)
    if mean.question == Question.SHIFT:
        return [
            f"The {result.output} went from {start} to {end}.",
            f"It was raised most by {raising}." if raising else "No feature clearly raised it.",
            f"It was lowered most by {lowering}." if lowering else "No feature clearly lowered it.",
        ]
    return [
        f"The {result.output} is {end}. It would be {start} if no feature were the row's own.",
        f"It is lowered most by {lowering}." if lowering else "No feature clearly lowers it.",
        f"It is raised by {raising}: the model does better here with other rows' values."
        if raising
        else "No feature clearly raises it.",
    ]


def _clear_features(result: Explanation, sign: int) -> str:
    values, errors = sign * result.shapley.to_numpy(), result.std_error.to_numpy()
    is_clear = values > np.maximum(_CLEAR_ERRORS * errors, _CLEAR_SHARE * np.abs(values).max())
    players = [player for player in np.argsort(-values, kind="stable") if is_clear[player]]
    return in_words([str(result.features[player]) for player in players[:_NAMED_FEATURES]])


def shift_figure(result: Explanation, axes: Any, most: int) -> Any:
    mean = mean_of(result)
    assert mean is not None
    values, errors = result.shapley.to_numpy(), result.std_error.to_numpy()
    shown, rest = leading(ranking(values, result.varies), min(most, _MOST_MOVEMENTS))
    names = [str(result.features[player]) for player in shown]
    steps, step_errors = values[shown], errors[shown]
    if rest.size:
        names.append(f"{rest.size:,} other features")
        steps, step_errors = np.r_[steps, values[rest].sum()], np.r_[step_errors, np.hypot.reduce(errors[rest])]
    title = f"{result.output}\n{number(result.base_value)} before, {number(result.prediction)} after"
    return shift_chart.draw(axes, names, steps, step_errors, mean.movements[: shown.size], title)
