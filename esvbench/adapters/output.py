"""One output of a model, as a checked function from a batch of rows to a matrix of scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from esvbench.adapters.classes import HIGHEST_SCORE, ClassRule
from esvbench.adapters.links import IDENTITY, Link
from esvbench.errors import EsvbenchError, InputError, ModelError, describe, listing

LOG_ODDS = "log-odds"
_PROBABILITY_ROUNDING = 1e-5

Function = Callable[[Any], Any]


class Kind(StrEnum):
    """What an output's scores are. The value is the word that results use for it."""

    PREDICTION = "prediction"
    PROBABILITY = "probability"
    RAW_SCORE = "raw score"
    SCORE = "score"
    ANOMALY_SCORE = "anomaly score"
    VOTE = "vote"
    OUTPUT = "output"


class LinearTerms(NamedTuple):
    """An output that is a link function of `batch @ coefficients.T + intercepts`."""

    coefficients: np.ndarray  # scores x columns
    intercepts: np.ndarray
    link: Link = IDENTITY


@dataclass(frozen=True)
class Output:
    """
    Attributes:
        source: The adapter's own name for where they come from.
        classes: The class of each score. None for a regressor, and where only the scores can tell.
        numbers_its_classes: Whether several scores stand for the classes 0, 1, and so on.
        may_be_probability: Whether to call the scores probabilities if they turn out to be such.
        predict: The model's own class for each row of a batch, if it has a separate way to that.
        rule: How `predict` follows from the scores; None if it does not.
        has_cheap_calls: Whether a call costs little beyond its rows, so that small batches do no harm.
        width: Scores per row, once known.
        detail: More about the kind, such as "log-odds".
        is_multilabel: Whether each score is for a label of its own, of which a row can have several.
    """

    function: Function
    kind: Kind
    source: str = "predict"
    classes: tuple[Any, ...] | None = None
    numbers_its_classes: bool = False
    may_be_probability: bool = False
    predict: Function | None = None
    rule: ClassRule | None = HIGHEST_SCORE
    linear_terms: LinearTerms | None = None
    has_cheap_calls: bool = False
    width: int | None = None
    detail: str = ""
    is_multilabel: bool = False

    def __call__(self, batch: Any) -> np.ndarray:
        scores = _as_scores(_call(self.function, batch), batch.shape[0])
        width = scores.shape[1]
        if self.width not in (None, width):
            raise ModelError(f"The model's output changed shape, from {self.width} to {width} values per row.")
        if self.classes is not None and len(self.classes) != width:
            raise ModelError(f"The model has {len(self.classes)} classes but returned {width} scores per row.")
        if self.kind == Kind.PROBABILITY and not _are_chances(scores):
            raise ModelError(
                f"The model gave {scores.flat[np.abs(scores - 0.5).argmax()]:.6g} as a probability, which must lie "
                "between 0 and 1; use model_output='raw', or pass a function that returns this score."
            )
        return scores

    @property
    def quantity(self) -> str:
        """What the scores are, in words."""
        return f"{self.kind} ({self.detail})" if self.detail else str(self.kind)

    def settled(self, scores: np.ndarray) -> Self:
        """The same output, with what only its first scores can tell: their number, classes and kind."""
        width = scores.shape[1]
        classes = tuple(range(width)) if self.numbers_its_classes and width > 1 else self.classes
        add_up = width > 1 and np.abs(scores.sum(axis=1) - 1).max() < _PROBABILITY_ROUNDING
        kind = Kind.PROBABILITY if self.may_be_probability and add_up and _are_chances(scores) else self.kind
        return replace(self, width=width, classes=classes, kind=kind)

    def predicted_columns(self, batch: Any) -> np.ndarray:
        """The score's column for the class that the model itself predicts for each row."""
        assert self.predict is not None and self.classes is not None
        return _columns_of(self.classes, _call(self.predict, batch), batch.shape[0])

    def classes_by_rule(self, scores: np.ndarray) -> np.ndarray | None:
        """The column of each row's class, without asking the model. None for a regressor."""
        return None if self.classes is None else (self.rule or HIGHEST_SCORE)(scores)

    def find_column(self, target: Any) -> int:
        """The column of a class label or, for a regressor with several outputs, of an output's number."""
        assert self.width is not None
        if self.classes is None and self.width == 1:
            raise InputError(f"The model has one output and no classes, so target {target!r} means nothing.")
        labels = self.classes or tuple(range(self.width))
        if np.ndim(target) == 0:
            for spell in (lambda label: label, str, lambda label: str(label).casefold().removesuffix(".0")):
                found = [column for column, label in enumerate(labels) if spell(label) == spell(target)]
                if len(found) == 1:
                    return found[0]
        kind = "classes" if self.classes else "outputs"
        raise InputError(f"Unknown target {target!r}; the model's {kind} are {listing(labels, 30)}.")

    def label(self, column: int) -> Any:
        if self.classes is not None:
            return self.classes[column]
        return None if self.width == 1 else column

    def description(self, column: int) -> str:
        if self.classes is not None:
            return f"{self.quantity} of class {self.classes[column]}"
        if self.is_multilabel:
            return f"{self.quantity} of label {column}"
        return self.quantity if self.width == 1 else f"{self.quantity} {column}"


def two_sided(function: Function, total: float) -> Function:
    """Scores for both of two classes, from a function that may give only the second's. They add up to `total`."""
    return partial(_two_sided, function, total)


def votes(predict: Function, classes: tuple[Any, ...]) -> Output:
    """1 for the predicted class, and 0 for the others."""
    return Output(partial(_votes, predict, classes), Kind.VOTE, "predict", classes)


def _two_sided(function: Function, total: float, batch: Any) -> np.ndarray:
    scores = np.asarray(function(batch))
    return np.column_stack([total - scores, scores]) if scores.shape[1:] in ((), (1,)) else scores


def _votes(predict: Function, classes: tuple[Any, ...], batch: Any) -> np.ndarray:
    return _columns_of(classes, predict(batch), batch.shape[0])[:, None] == np.arange(len(classes))


def _columns_of(classes: tuple[Any, ...], predicted: Any, rows: int) -> np.ndarray:
    labels = np.asarray(predicted)
    if labels.size != rows:
        raise InputError("The model predicts several labels at once; pass a function that returns one of them.")
    codes, distinct = pd.factorize(labels.ravel(), use_na_sentinel=False)
    if unknown := [label for label in distinct.tolist() if label not in classes]:
        raise ModelError(f"The model predicted {unknown[0]!r}, which is not among its classes {listing(classes)}.")
    return np.array([classes.index(label) for label in distinct.tolist()])[codes]


def _call(function: Function, batch: Any) -> Any:
    rows = batch.shape[0]
    try:
        return function(batch)
    except EsvbenchError:
        raise
    except Exception as error:
        raise ModelError(
            f"The model failed on a batch of {rows:,} row{'s' * (rows != 1)} ({describe(error)})."
        ) from error


def _as_scores(answer: Any, rows: int) -> np.ndarray:
    try:
        raw = np.asarray(answer)
        if raw.dtype.kind not in "biufO" or (raw.dtype == object and isinstance(raw.flat[0], str)):
            raise TypeError(f"it holds {raw.dtype} values such as {raw.flat[0]}")
        scores = np.array(raw, dtype=np.float64)  # A copy, since the model may reuse its buffer.
    except Exception as error:
        raise ModelError(f"The model must return numbers, such as probabilities ({error}).") from error
    if rows == 1 and scores.ndim == 0:  # `squeeze()` does this to a single row.
        scores = scores.reshape(1)
    if scores.ndim not in (1, 2) or len(scores) != rows or not scores.size:
        raise ModelError(
            f"The model returned shape {scores.shape} for {rows:,} rows; "
            "it must return one value, or one row of class scores, per row."
        )
    if not np.isfinite(scores).all():
        raise ModelError(
            f"The model returned {scores[~np.isfinite(scores)][0]} for an explained row, a background row or a mix "
            "of them; every output must be a finite number."
        )
    return scores.reshape(rows, -1)


def _are_chances(scores: np.ndarray) -> bool:
    return bool(scores.min() >= -_PROBABILITY_ROUNDING and scores.max() <= 1 + _PROBABILITY_ROUNDING)
