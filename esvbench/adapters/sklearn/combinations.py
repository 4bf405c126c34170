"""How the outputs of scikit-learn's ensembles and wrappers follow from those of their members."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from esvbench.adapters.classes import ClassRule
from esvbench.adapters.combination import Combination, WeightedSum
from esvbench.adapters.links import normalised
from esvbench.adapters.output import LOG_ODDS, Kind, Output
from esvbench.adapters.sklearn.calibration import read_calibration
from esvbench.adapters.sklearn.members import DECIDING, RAW, member
from esvbench.adapters.sklearn.wrappers import is_passthrough, members, stock_name

# By the wrapper's class. Each takes the model and its method, and gives None for an output that it does not cover.
_Reader = Callable[[Any, str], Combination | None]


def read_combination(model: Any, method: str) -> Combination | None:
    read = _READERS.get(stock_name(model))
    return read(model, method) if read else None


def raw_scores_of_members(model: Any, classes: tuple[Any, ...] | None) -> Output | None:
    """The raw output of a wrapper that has none of its own: what its members give before it makes probabilities."""
    name = stock_name(model)
    combination = read_combination(model, RAW) if name in ("CalibratedClassifierCV", "OneVsRestClassifier") else None
    if combination is None or classes is None:
        return None
    outputs = [each.output for each in combination.members]
    detail = LOG_ODDS if {output.detail for output in outputs} == {LOG_ODDS} else ""
    if outputs[0].kind == Kind.PROBABILITY:
        detail = str(Kind.PROBABILITY)
    if name == "CalibratedClassifierCV":
        detail = " ".join(filter(None, ["mean" * (len(outputs) > 1), detail, "before calibration"]))
    function = partial(_combined, combination)
    return Output(function, Kind.RAW_SCORE, RAW, classes, predict=model.predict, rule=None, detail=detail)


def _combined(combination: Combination, batch: Any) -> np.ndarray:
    by_member = [np.asarray(each.output.function(batch)) for each in combination.members]
    return combination.combine([scores.T for scores in by_member]).T.astype(np.result_type(*by_member))


def _calibration(model: Any, method: str) -> Combination | None:
    if method != RAW:
        return read_calibration(model) if method == "predict_proba" else None
    folds = members(model)
    if any(len(fold.classes_) != len(model.classes_) for fold in folds):  # That class has no score to average.
        return None
    return Combination([member(fold, RAW) for fold in folds], WeightedSum([1 / len(folds)] * len(folds)))


def _voting(model: Any, method: str) -> Combination | None:
    weights = np.ones(len(model.estimators)) if model.weights is None else np.array(model.weights, float)
    weights = weights[[estimator != "drop" for _, estimator in model.estimators]]
    if getattr(model, "voting", None) == "hard":
        voters = [member(estimator, DECIDING) for estimator in model.estimators_]
        return Combination(voters, partial(_majority, [each.output.rule for each in voters], weights))
    if method == "predict" and hasattr(model, "classes_"):
        return None
    shares = (weights / weights.sum()).tolist()
    return Combination([member(estimator, method) for estimator in model.estimators_], WeightedSum(shares))


def _bagging(model: Any, method: str) -> Combination | None:
    estimators, is_classifier = model.estimators_, hasattr(model, "classes_")
    if is_classifier and method == "predict":
        return None
    takes_votes = method == "predict_proba" and not hasattr(estimators[0], method)
    read = [
        member(estimator, DECIDING if takes_votes else method, columns)
        for estimator, columns in zip(estimators, model.estimators_features_, strict=True)
    ]
    if method != "predict_proba":
        return Combination(read, WeightedSum([1 / len(read)] * len(read)))
    # A member's classes are numbers among the wrapper's, and its sample may have missed some.
    mean = WeightedSum([np.eye(model.n_classes_)[:, each.classes_.astype(int)] / len(read) for each in estimators])
    return Combination(read, partial(_of_votes, [each.output.rule for each in read], mean) if takes_votes else mean)


def _one_against_rest(model: Any, method: str) -> Combination | None:
    estimators = model.estimators_
    # A class that is never or always present has a constant in place of a model.
    if method == "predict" or not all(hasattr(estimator, "classes_") for estimator in estimators):
        return None
    read = [member(estimator, method) for estimator in estimators]
    if len(read) == 1:
        return Combination(read, WeightedSum([1.0]))
    if method == "predict_proba" and not model.multilabel_:
        return Combination(read, _shares_of_all, columns=[1])
    return Combination(read, WeightedSum([np.outer(column, [0, 1]) for column in np.eye(len(read))]))


def _modified_huber(model: Any, method: str) -> Combination | None:
    """Its probabilities follow from its own decision function."""
    is_covered = method == "predict_proba" and model.loss == "modified_huber"
    return Combination([member(model, "decision_function")], _clipped_shares) if is_covered else None


def _clipped_shares(by_member: list[np.ndarray]) -> np.ndarray:
    return normalised((by_member[0].clip(-1, 1) + 1) / 2)


def _several_outputs(model: Any, method: str) -> Combination:
    read = [member(estimator, method) for estimator in model.estimators_]
    return Combination(read, WeightedSum([column[:, None] for column in np.eye(len(read))]))


def _transformed_target(model: Any, method: str) -> Combination:
    transformer, regressor = model.transformer_, [member(model.regressor_, method)]
    if is_passthrough(transformer):
        return Combination(regressor, WeightedSum([1.0]))
    slopes = _inverse_slopes(transformer)
    if slopes is None:
        return Combination(regressor, partial(_inverse, transformer))
    origin = np.zeros(transformer.n_features_in_)
    return Combination(regressor, WeightedSum([np.diag(origin + slopes)], _inverse(transformer, [origin])))


def _inverse_slopes(transformer: Any) -> Any:
    """Of a transformer that is documented to be affine."""
    name = stock_name(transformer)
    if name == "MinMaxScaler":
        return 1 / transformer.scale_
    if name in ("StandardScaler", "RobustScaler", "MaxAbsScaler"):
        return 1.0 if transformer.scale_ is None else transformer.scale_
    return None


def _inverse(transformer: Any, by_member: list[np.ndarray]) -> np.ndarray:
    (scores,) = by_member
    by_row = np.array(scores.reshape(len(scores), -1).T)
    return np.asarray(transformer.inverse_transform(by_row)).reshape(len(by_row), -1).T.reshape(-1, *scores.shape[1:])


def _shares_of_all(by_member: list[np.ndarray]) -> np.ndarray:
    return normalised(np.concatenate(by_member), if_all_zero=0)


def _of_votes(rules: list[Any], combine: WeightedSum, by_member: list[np.ndarray]) -> np.ndarray:
    return combine([_votes(rule, scores) for rule, scores in zip(rules, by_member, strict=True)])


def _majority(rules: list[Any], weights: np.ndarray, by_member: list[np.ndarray]) -> np.ndarray:
    totals = _of_votes(rules, WeightedSum(weights.tolist()), by_member)
    return 1.0 * np.equal.outer(np.arange(len(totals)), totals.argmax(axis=0))


def _votes(rule: ClassRule, scores: np.ndarray) -> np.ndarray:
    """1 for the class that the scores give, and 0 for the others."""
    chosen = rule(scores.reshape(len(scores), -1).T.astype(np.float64)).reshape(scores.shape[1:])
    return 1.0 * np.equal.outer(np.arange(len(scores)), chosen)


_READERS: dict[str, _Reader] = {
    "CalibratedClassifierCV": _calibration,
    **dict.fromkeys(("VotingClassifier", "VotingRegressor"), _voting),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _bagging),
    "SGDClassifier": _modified_huber,
    "OneVsRestClassifier": _one_against_rest,
    "MultiOutputRegressor": _several_outputs,
    "TransformedTargetRegressor": _transformed_target,
}
