"""`CalibratedClassifierCV`: the mean over its folds of a calibration of each fold's model."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn

from esvbench.adapters.combination import Combination
from esvbench.adapters.forest import release_of, require_known
from esvbench.adapters.links import Link, normalised
from esvbench.adapters.sklearn.members import member

# From this release on it prefers a model's probabilities to its decision function, and takes their logits.
_TAKES_LOGITS = release_of(sklearn) >= (1, 10)
_RESPONSES = ("predict_proba", "decision_function") if _TAKES_LOGITS else ("decision_function", "predict_proba")
_LEAST_PROBABILITY = 1e-12  # What earlier releases add before they take a logarithm.


class _Fold(NamedTuple):
    method: str
    calibrators: list[Any]
    takes_probabilities: bool
    class_columns: np.ndarray  # It may have missed a rare class.

    def second_chance(self, scores: np.ndarray) -> np.ndarray:
        """Of two classes, from the second's scores."""
        if self.method != "temperature":
            return self._calibrated(self.calibrators[0], scores)
        return self._with_temperature(np.stack([1 - scores if self.takes_probabilities else -scores, scores]))[1]

    def chances(self, scores: np.ndarray, classes: int) -> np.ndarray:
        if self.method == "temperature":
            return self._with_temperature(scores)
        chances = np.zeros((classes, *scores.shape[1:]))
        # A fold with two classes has only the second's score, which scikit-learn gives to the first.
        used = scores[-len(self.calibrators) :]
        for column, calibrator, values in zip(self.class_columns, self.calibrators, used, strict=False):
            chances[column] = self._calibrated(calibrator, values)
        return normalised(chances)

    def _calibrated(self, calibrator: Any, scores: np.ndarray) -> np.ndarray:
        if self.method == "isotonic":
            return np.interp(scores, calibrator.X_thresholds_, calibrator.y_thresholds_)
        if self.takes_probabilities and _TAKES_LOGITS:
            scores = _clipped(scores)
            scores = np.log(scores / (1 - scores))
        return Link("logistic", scale=-1.0)(calibrator.a_ * scores + calibrator.b_)

    def _with_temperature(self, scores: np.ndarray) -> np.ndarray:
        if self.takes_probabilities:
            scores = np.log(_clipped(scores) if _TAKES_LOGITS else scores + _LEAST_PROBABILITY)
        return Link("softmax", scale=float(self.calibrators[0].beta_))(scores)


def read_calibration(model: Any) -> Combination:
    members, folds = [], []
    for fold in model.calibrated_classifiers_:
        require_known("the calibration method", [fold.method], ("sigmoid", "isotonic", "temperature"))
        response = next(method for method in _RESPONSES if hasattr(fold.estimator, method))
        class_columns = np.searchsorted(fold.classes, fold.estimator.classes_)
        members.append(member(fold.estimator, response))
        folds.append(_Fold(fold.method, fold.calibrators, response == "predict_proba", class_columns))
    may_be_steep, classes = folds[0].method == "isotonic", len(model.classes_)
    if classes == 2:
        return Combination(members, partial(_of_two_classes, folds), may_be_steep, columns=[1])
    return Combination(members, partial(_of_many_classes, folds, classes), may_be_steep)


def _of_two_classes(folds: list[_Fold], by_fold: list[np.ndarray]) -> np.ndarray:
    second = _mean([fold.second_chance(scores) for fold, (scores,) in zip(folds, by_fold, strict=True)])
    return np.stack([1 - second, second])


def _of_many_classes(folds: list[_Fold], classes: int, by_fold: list[np.ndarray]) -> np.ndarray:
    return _mean([fold.chances(scores, classes) for fold, scores in zip(folds, by_fold, strict=True)])


def _mean(arrays: list[np.ndarray]) -> np.ndarray:
    return sum(arrays[1:], arrays[0]) / len(arrays)


def _clipped(probabilities: np.ndarray) -> np.ndarray:
    margin = np.finfo(probabilities.dtype).eps
    return probabilities.clip(margin, 1 - margin)
