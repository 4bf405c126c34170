"""What a mean game averages: one of the model's scores, or a loss."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from esvbench.adapters.output import Kind, Output
from esvbench.errors import InputError, describe, listing
from esvbench.games.means import Measure

LOG_LOSS, SQUARED_ERROR = "log_loss", "squared_error"
_MOST_LOSSES = 1 << 26  # For the exact mean of the user's own loss with no features.
_LOSSES_AT_ONCE = 1 << 20

LossFunction = Callable[[np.ndarray, np.ndarray], Any]


class Score(Measure):
    def __init__(self, column: int) -> None:
        self.columns = [column]

    def __call__(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return scores[0]

    def with_no_features(self, background_scores: np.ndarray) -> float:
        return float(background_scores.mean())


class Loss(Measure):
    """`labels` has each row's label, in the form that the loss takes."""

    words: str

    def __init__(self, labels: np.ndarray, columns: list[int]) -> None:
        self.labels, self.columns = labels, columns

    def __call__(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self.of(self.labels[rows], scores)

    @abstractmethod
    def of(self, labels: np.ndarray, scores: np.ndarray) -> np.ndarray: ...

    def with_no_features(self, background_scores: np.ndarray) -> float | None:
        """Rows with the same label have the same loss."""
        codes = pd.DataFrame(self.labels).groupby(list(range(np.size(self.labels[0]))), sort=False).ngroup().to_numpy()
        _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
        width, size = background_scores.shape
        if firsts.size * size > _MOST_LOSSES:
            return None
        total = 0.0
        for chosen in np.array_split(
            np.arange(firsts.size), min(firsts.size, 1 + firsts.size * size // _LOSSES_AT_ONCE)
        ):
            scores = np.broadcast_to(background_scores[:, None], (width, chosen.size, size))
            total += float(counts[chosen] @ self(firsts[chosen], scores).mean(axis=1))
        return float(total / len(self.labels))


class LogLoss(Loss):
    """Its labels are columns of the scores. Of two classes it takes only the second's probability."""

    words = "log loss"

    def __init__(self, labels: np.ndarray, columns: list[int], least: float) -> None:
        super().__init__(labels, columns)
        self._least = least  # As in scikit-learn, so that a certain and wrong answer has a finite loss.

    def of(self, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if len(scores) == 1:
            chances = np.where(labels[:, None] == 1, scores[0], 1 - scores[0])
        else:
            chances = scores[labels, np.arange(labels.size)]
        return -np.log(chances.clip(self._least, 1 - self._least))


class LogLossOfRawScores(Loss):
    """The same, for a logistic or softmax link. It loses no digits where a probability rounds to 0 or 1."""

    words = LogLoss.words

    def of(self, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if len(scores) > 1:
            return logsumexp(scores, axis=0) - scores[labels, np.arange(labels.size)]
        against = np.where(labels == 1, -1.0, 1.0)[:, None] * scores[0]
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))


class SquaredError(Loss):
    """Its labels are rows x columns."""

    words = "squared error"

    def of(self, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return ((scores - labels.T[..., None]) ** 2).mean(axis=0)

    def with_no_features(self, background_scores: np.ndarray) -> float:
        biases = self.labels.mean(axis=0) - background_scores.mean(axis=1)
        return float((biases**2 + self.labels.var(axis=0) + background_scores.var(axis=1)).mean())


class UsersLoss(Loss):
    def __init__(self, labels: np.ndarray, columns: list[int], function: LossFunction) -> None:
        super().__init__(labels, columns)
        self._function, name = function, getattr(function, "__name__", "")
        self.words = f"loss ({name})" if name.isidentifier() else "loss"

    def of(self, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
        outputs = np.array(scores.reshape(len(scores), -1).T)
        try:
            given = self._function(
                labels.repeat(scores.shape[2], axis=0), outputs if len(scores) > 1 else outputs[:, 0]
            )
            losses = np.asarray(given, float)
        except Exception as error:
            raise InputError(f"The loss function failed ({describe(error)}).") from error
        if losses.shape != (len(outputs),):
            raise InputError(
                f"The loss function returned shape {losses.shape} for {len(outputs):,} rows; "
                "it must return one loss for each row, and not their mean."
            )
        if not np.isfinite(losses).all():
            raise InputError(
                f"The loss function returned {losses[~np.isfinite(losses)][0]}; every loss must be finite."
            )
        return losses.reshape(scores.shape[1:])


def choose_loss(
    loss: str | LossFunction | None, labels: np.ndarray, output: Output, scores: np.ndarray, dtype: np.dtype
) -> Loss:
    """`scores` are the model's own for the rows, which it gives in that dtype."""
    width = scores.shape[1]
    classes = None if output.classes is None else _class_columns(labels, output)
    if callable(loss):
        return UsersLoss(labels, list(range(width)), loss)
    if loss is None:
        loss = LOG_LOSS if classes is not None or output.kind == Kind.PROBABILITY else SQUARED_ERROR
    if not isinstance(loss, str) or loss not in (LOG_LOSS, SQUARED_ERROR):
        raise InputError(
            f"Unknown loss {loss!r}; choose from {listing([LOG_LOSS, SQUARED_ERROR])}, or pass a function."
        )
    if loss == SQUARED_ERROR and classes is None:
        return SquaredError(_as_numbers(labels, width), list(range(width)))

    _require_probabilities(loss, output, scores)
    if classes is None:  # One probability, of the label 1.
        classes = _class_columns(labels, Output(output.function, output.kind, classes=(0, 1), width=2))
    columns = [width - 1] if width <= 2 else list(range(width))
    if loss == SQUARED_ERROR:
        return SquaredError(np.eye(width)[classes][:, columns], columns)
    return LogLoss(classes, columns, least=float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps))


def _require_probabilities(loss: str, output: Output, scores: np.ndarray) -> None:
    if output.is_multilabel or (output.classes is None and scores.shape[1] > 1):
        raise InputError(f"{loss} takes one class for each row; for several labels, pass a function as `loss`.")
    adds_up = scores.shape[1] == 1 or np.allclose(scores.sum(axis=1), 1, atol=1e-4)
    may_be_probability = output.kind in (Kind.PROBABILITY, Kind.OUTPUT, Kind.PREDICTION)
    if output.kind == Kind.PROBABILITY and not adds_up:
        raise InputError(
            f"{loss} needs probabilities that add up to 1, and this model's do not; pass a function as `loss`."
        )
    if not (may_be_probability and adds_up and scores.min() >= 0 and scores.max() <= 1):
        raise InputError(
            f"{loss} needs the probabilities of the classes, which this model's {output.quantity} does not give; "
            "pass a function of the labels and the outputs as `loss`."
        )


def _class_columns(labels: np.ndarray, output: Output) -> np.ndarray:
    if labels.ndim > 1:
        raise InputError(f"A classifier takes one label for each row, and the labels have shape {labels.shape}.")
    codes, distinct = pd.factorize(labels)
    columns = []
    for label in distinct.tolist():
        try:
            columns.append(output.find_column(label))
        except InputError:
            known = listing(output.classes or (), 30)
            raise InputError(f"The model does not know the label {label!r}; its classes are {known}.") from None
    return np.array(columns)[codes]


def _as_numbers(labels: np.ndarray, width: int) -> np.ndarray:
    cells = labels.reshape(len(labels), -1)
    if cells.shape[1] != width:
        raise InputError(f"The model has {width} outputs for each row, and the labels have {cells.shape[1]}.")
    if pd.api.types.infer_dtype(cells.ravel()) not in ("floating", "integer", "mixed-integer-float", "boolean"):
        raise InputError(f"The model predicts numbers, and the labels hold values such as {cells.flat[0]!r}.")
    if not np.isfinite(numbers := cells.astype(float)).all():
        raise InputError("Every label must be a finite number.")
    return numbers
