"""Seeing through scikit-learn's wrappers. Only its own classes count: a subclass could do anything."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")

# Wrappers that return what one fitted model returns for the same input, and where they keep it.
_SAME_SCORES = {
    **dict.fromkeys(_SEARCHES, "best_estimator_"),
    **dict.fromkeys(_THRESHOLDS, "estimator_"),
    "FrozenEstimator": "estimator",
    "SelfTrainingClassifier": "estimator_",
}
# Wrappers that return what one fitted model returns for another input.
_SAME_ANSWERS = {"StackingClassifier": "final_estimator_", "RFE": "estimator_", "RFECV": "estimator_"}
# Wrappers that hand their input to each of their members, and where they keep those.
_SAME_INPUT = {
    **dict.fromkeys(("VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor"), "estimators_"),
    **dict.fromkeys(("OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier"), "estimators_"),
    **dict.fromkeys(("MultiOutputClassifier", "MultiOutputRegressor"), "estimators_"),
    **dict.fromkeys(("AdaBoostClassifier", "AdaBoostRegressor"), "estimators_"),
    "TransformedTargetRegressor": "regressor_",
    "RANSACRegressor": "estimator_",
}
# Other libraries' subclasses that differ from scikit-learn's only in how they are trained.
_PREDICTS_AS = {
    ("imblearn", "Pipeline"): "Pipeline",
    ("imblearn", "BalancedRandomForestClassifier"): "RandomForestClassifier",
    ("imblearn", "BalancedBaggingClassifier"): "BaggingClassifier",
    ("imblearn", "EasyEnsembleClassifier"): "BaggingClassifier",
    ("feature_engine", "Pipeline"): "Pipeline",
}


class Unwrapped(NamedTuple):
    """A model's scores are those of `core` on what `steps` make of its input."""

    steps: list[Any]
    core: Any
    threshold: Any  # The outermost wrapper that cuts those scores at a point of its own, if any.


def stock_name(part: Any) -> str:
    """The name of the class if it is scikit-learn's, or of the one that it predicts as. Otherwise it is empty."""
    library, name = library_of(part), type(part).__name__
    return name if library == "sklearn" else _PREDICTS_AS.get((library, name), "")


def library_of(part: Any) -> str:
    return type(part).__module__.partition(".")[0]


def is_passthrough(part: Any) -> bool:
    """Whether the part only keeps or drops columns. imbalanced-learn's samplers take part only in training."""
    if part is None or isinstance(part, str) or hasattr(part, "fit_resample"):
        return True
    return stock_name(part) == "FunctionTransformer" and part.func is None


def unwrap(model: Any) -> Unwrapped:
    name = stock_name(model)
    if name == "Pipeline":
        *front, last = (step for _, step in model.steps)
        behind = unwrap(last)
        return behind._replace(steps=[step for step in front if not is_passthrough(step)] + behind.steps)
    if name in _SAME_SCORES and (inner := _inner(model, _SAME_SCORES[name])) is not None:
        return unwrap(inner)._replace(threshold=model) if name in _THRESHOLDS else unwrap(inner)
    return Unwrapped([], model, None)


def decider(model: Any) -> Unwrapped:
    """The model whose scores, and the threshold whose cut, give the class. `steps` do not lead to it."""
    outer = unwrap(model)
    attribute = _SAME_ANSWERS.get(stock_name(outer.core))
    if attribute is None or (inner := _inner(outer.core, attribute)) is None:
        return outer
    behind = decider(inner)
    return behind if outer.threshold is None else behind._replace(threshold=outer.threshold)


def members(model: Any) -> list[Any]:
    """The models to which an ensemble or a calibration hands its own input."""
    name = stock_name(model)
    if name == "CalibratedClassifierCV":
        return [calibrated.estimator for calibrated in getattr(model, "calibrated_classifiers_", ())]
    if name == "FeatureUnion":
        return [step for _, step in model.transformer_list if not is_passthrough(step)]
    kept = _inner(model, _SAME_INPUT[name]) if name in _SAME_INPUT else None
    return [] if kept is None else list(kept) if isinstance(kept, list | tuple) else [kept]


def leaves(step: Any) -> list[Any]:
    """The transformers inside nested pipelines, unions and column transformers."""
    steps, core, _ = unwrap(step)
    if stock_name(core) == "ColumnTransformer":
        inner = [part for _, part, _ in getattr(core, "transformers_", ())]
    else:
        inner = members(core)
    found = [leaf for part in [*steps, *inner] for leaf in leaves(part)]
    return found if inner or is_passthrough(core) else [*found, core]


def selected_columns(transformer: Any, selector: Any, width: int) -> np.ndarray:
    """A ColumnTransformer picks columns by name, position, slice or mask."""
    indices = pd.Series(range(width), index=getattr(transformer, "feature_names_in_", None))
    selector = selector if pd.api.types.is_list_like(selector) or isinstance(selector, slice) else [selector]
    parts = (selector.start, selector.stop) if isinstance(selector, slice) else selector
    return (indices.loc if any(isinstance(part, str) for part in parts) else indices.iloc)[selector].to_numpy()


def _inner(model: Any, attribute: str) -> Any:
    if stock_name(model) == "FixedThresholdClassifier":  # It may hold a fitted model without being fitted itself.
        return getattr(model, attribute, model.estimator)
    return getattr(model, attribute, None)
