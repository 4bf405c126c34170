"""One calling convention for estimators, boosters and plain functions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from esvbench.errors import EsvbenchError, InputError, ModelError, describe, listing
from esvbench.models.structure import pipeline_steps

_PLACEHOLDER_NAME = re.compile(r"Column_\d+")  # What LightGBM calls the columns of an array.
_TIE_DECIMALS = 12
_NAME_KEEPERS = ("sklearn", "xgboost", "lightgbm", "esvbench")


@dataclass(frozen=True)
class Predictor:
    """A model as a function from a batch of rows to a matrix with one column per output."""

    function: Callable[[Any], Any]
    estimator: Any = None  # The fitted object behind the function, if any.
    classes: tuple[Any, ...] | None = None
    quantity: str = "output"
    cutoff: float | None = None  # A binary classifier's own decision threshold.

    @classmethod
    def wrap(cls, model: Any) -> "Predictor":
        if isinstance(model, Predictor):
            return model
        if type(model).__name__ == "Booster":
            return _wrap_booster(model)
        if hasattr(model, "predict") or hasattr(model, "predict_proba"):
            methods = ("predict_proba", "decision_function") if hasattr(model, "classes_") else ("predict_proba",)
            method = next((name for name in methods if hasattr(model, name)), "predict")
            return _wrap_method(model, method)
        owner, method = getattr(model, "__self__", None), getattr(model, "__name__", "")
        if owner is not None and method in ("predict", "predict_proba", "decision_function"):
            return _wrap_booster(owner) if type(owner).__name__ == "Booster" else _wrap_method(owner, method)
        if callable(model):
            return cls(model)
        raise InputError(f"The model must be callable or have a predict method; got {type(model).__name__}.")

    @property
    def feature_names(self) -> list[str] | None:
        """The columns that the model was trained on, if it knows them."""
        model = self.estimator
        names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
        if callable(getattr(model, "feature_name", None)):
            names = model.feature_name()
        if names is None or all(_PLACEHOLDER_NAME.fullmatch(str(name)) for name in names):
            return None
        return [str(name) for name in names]

    @property
    def feature_count(self) -> int | None:
        return getattr(self.estimator, "n_features_in_", None)

    @property
    def trained_on_array(self) -> bool:
        """Known only for the libraries that keep column names whenever they are given any."""
        library = type(pipeline_steps(self.estimator)[0]).__module__.partition(".")[0]
        return library in _NAME_KEEPERS and self.feature_count is not None and self.feature_names is None

    def __call__(self, batch: Any) -> np.ndarray:
        rows = len(batch)
        try:
            answer = self.function(batch)
        except EsvbenchError:
            raise
        except Exception as error:
            raise ModelError(f"The model failed on a batch of {rows:,} rows ({describe(error)}).") from error
        try:
            raw = np.asarray(answer)
            if raw.dtype.kind not in "biufO" or (raw.dtype == object and isinstance(raw.flat[0], str)):
                raise TypeError(f"it holds {raw.dtype} values such as {raw.flat[0]}")
            outputs = np.array(raw, dtype=np.float64)  # A copy, since the model may reuse its buffer.
        except Exception as error:
            raise ModelError(f"The model must return numbers, such as probabilities ({error}).") from error
        if rows == 1 and outputs.ndim == 0:  # `squeeze()` does this to a single row.
            outputs = outputs.reshape(1)
        if outputs.ndim not in (1, 2) or len(outputs) != rows or not outputs.size:
            raise ModelError(
                f"The model returned shape {outputs.shape} for {rows:,} rows; "
                "it must return one value, or one row of class scores, per row."
            )
        if not np.isfinite(outputs).all():
            place = np.argwhere(~np.isfinite(outputs))[0]
            raise ModelError(
                f"The model returned {outputs[tuple(place)]} for the explained row or a mix of it with the "
                "background; every output must be a finite number."
            )
        return outputs.reshape(rows, -1)

    def labels(self, outputs: int) -> tuple[Any, ...] | None:
        """Class labels, or None for a regressor. A function's columns are its classes."""
        if self.classes is not None and len(self.classes) != outputs:
            raise ModelError(f"The model has {len(self.classes)} classes but returned {outputs} scores per row.")
        if self.classes is None and self.quantity != "prediction" and outputs > 1:
            return tuple(range(outputs))
        return self.classes

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The column of each row's class. Rounding keeps an exact tie a tie, however a mean was summed."""
        if self.cutoff is not None:
            return (np.round(scores[:, 1] - self.cutoff, _TIE_DECIMALS) >= 0).astype(int)
        return np.round(scores, _TIE_DECIMALS).argmax(axis=1)

    def choose_target(self, scores: np.ndarray, target: Any) -> tuple[int, Any, str]:
        """The column to explain for a row with these scores, its label, and its description."""
        labels = self.labels(scores.size)
        if labels is None:
            if scores.size == 1 and target is None:
                return 0, None, self.quantity
            if scores.size == 1:
                raise InputError(f"The model has one output and no classes, so target {target!r} means nothing.")
            if target is None:
                raise InputError(f"The model has {scores.size} outputs; choose one by number with target.")
            column = _find_label(tuple(range(scores.size)), target)
            return column, column, f"{self.quantity} {column}"
        if target is not None:
            column = _find_label(labels, target)
        else:
            column = 1 if len(labels) == 2 else int(self.decide(scores[None])[0])
        return column, labels[column], f"{self.quantity} of class {labels[column]}"


def _find_label(labels: tuple[Any, ...], target: Any) -> int:
    if np.ndim(target) == 0:
        for spell in (lambda label: label, str, lambda label: str(label).casefold().removesuffix(".0")):
            found = [column for column, label in enumerate(labels) if spell(label) == spell(target)]
            if len(found) == 1:
                return found[0]
    raise InputError(f"Unknown target {target!r}; the model's classes are {listing(labels, 30)}.")


def _wrap_method(model: Any, method: str) -> Predictor:
    function = getattr(model, method)
    known = getattr(model, "classes_", None)
    if known is None:
        return Predictor(function, model, quantity="probability" if method == "predict_proba" else "prediction")
    if any(np.ndim(label) for label in known):
        raise InputError("The model predicts several labels at once; pass a function that returns one of them.")
    classes = tuple(np.asarray(known).tolist())
    final = pipeline_steps(model)[-1]
    if method == "predict_proba":
        cutoff = getattr(final, "best_threshold_", getattr(final, "threshold", None))
        on_probability = getattr(final, "response_method", None) in ("auto", "predict_proba")
        if not (isinstance(cutoff, float) and on_probability and len(classes) == 2):
            return Predictor(function, model, classes, "probability")
        first_is_positive = getattr(final, "pos_label", None) == classes[0]
        return Predictor(function, model, classes, "probability", 1 - cutoff if first_is_positive else cutoff)
    if method == "decision_function" and getattr(final, "decision_function_shape", "ovr") == "ovr":
        return Predictor(partial(_two_sided, function, 0.0), model, classes, "score")
    return Predictor(partial(_indicators, model.predict, np.asarray(known)), model, classes, "vote")


def _wrap_booster(booster: Any) -> Predictor:
    """XGBoost's and LightGBM's own model classes."""
    if hasattr(booster, "inplace_predict"):
        function, binary = booster.inplace_predict, '"binary:logistic"' in booster.save_config()
    else:
        function, binary = booster.predict, booster.params.get("objective") == "binary"
    if binary:
        return Predictor(partial(_two_sided, function, 1.0), booster, (0, 1), "probability")
    return Predictor(function, booster)


def _two_sided(function: Callable[[Any], Any], total: float, batch: Any) -> np.ndarray:
    scores = np.asarray(function(batch))
    return np.column_stack([total - scores, scores]) if scores.ndim == 1 else scores


def _indicators(function: Callable[[Any], Any], classes: np.ndarray, batch: Any) -> np.ndarray:
    return np.asarray(function(batch))[:, None] == classes
