"""What a fitted model reveals about its columns, so that a text file can be read as the model expects."""

from typing import Any, Literal, NamedTuple

import pandas as pd

from esvbench.errors import InputError
from esvbench.models.structure import is_passthrough

_NUMERIC_MODULES = (
    "linear_model",
    "svm",
    "tree",
    "neural_network",
    "neighbors",
    "decomposition",
    "naive_bayes",
)
_NUMERIC_CLASSES = ("Scaler", "Forest", "ExtraTrees", "GradientBoosting", "Discretizer", "PolynomialFeatures")


class Column(NamedTuple):
    kind: Literal["number", "text", "category"]
    categories: tuple[Any, ...] = ()
    as_categorical: bool = False  # Whether the model needs pandas' category dtype.


NUMBER, TEXT = Column("number"), Column("text")


def column_kinds(model: Any, names: list[str]) -> dict[str, Column]:
    """The kind of each column, leaving out those that the model says nothing about."""
    model = getattr(model, "best_estimator_", model)
    module, name = type(model).__module__, type(model).__name__
    if hasattr(model, "column_kinds"):
        return dict(zip(names, model.column_kinds, strict=False))
    if module.startswith(("xgboost", "lightgbm")):
        categories = _xgboost_categories(model) if module.startswith("xgboost") else _lightgbm_categories(model)
        categorical = {names[place]: Column("category", tuple(known), True) for place, known in categories.items()}
        return dict.fromkeys(names, NUMBER) | categorical
    if hasattr(model, "steps"):
        steps = [step for _, step in model.steps if not is_passthrough(step)]
        # An imputer that takes any kind of value leaves the question to the next step.
        telling = (step for step in steps if getattr(step, "strategy", None) not in ("constant", "most_frequent"))
        return column_kinds(next(telling, None), names)
    if hasattr(model, "transformers_"):
        kinds: dict[str, Column] = {}
        for _, step, selector in model.transformers_:
            kinds |= column_kinds(step, _selected(names, selector))
        return kinds
    if len(getattr(model, "categories_", ())) == len(names):
        return {
            column: Column("category", tuple(known)) for column, known in zip(names, model.categories_, strict=True)
        }
    if getattr(model, "_preprocessor", None) is not None:  # Histogram boosting with categorical columns.
        encoded = _selected(names, model.is_categorical_)
        return dict.fromkeys(names, NUMBER) | column_kinds(model._preprocessor.named_transformers_["encoder"], encoded)
    numeric = any(part in module for part in _NUMERIC_MODULES) or any(part in name for part in _NUMERIC_CLASSES)
    if module.startswith("sklearn.") and (numeric or name == "SimpleImputer"):
        return dict.fromkeys(names, NUMBER)
    wrapped = getattr(model, "estimator_", getattr(model, "regressor_", None))
    return {} if wrapped is None else column_kinds(wrapped, names)


def _selected(names: list[str], selector: Any) -> list[str]:
    """A ColumnTransformer picks columns by name, position, slice or mask."""
    series = pd.Series(names, index=names)
    selector = selector if pd.api.types.is_list_like(selector) or isinstance(selector, slice) else [selector]
    parts = (selector.start, selector.stop) if isinstance(selector, slice) else selector
    return (series.loc if any(isinstance(part, str) for part in parts) else series.iloc)[selector].tolist()


def _xgboost_categories(model: Any) -> dict[int, list[Any]]:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if "c" not in (booster.feature_types or ()):
        return {}
    if not hasattr(booster, "get_categories"):
        raise InputError("XGBoost before 3.1 does not keep its categories, so a file's cannot be matched to them.")
    stored = booster.get_categories(export_to_arrow=True).to_arrow()
    return {place: known.to_pylist() for place, (_, known) in enumerate(stored) if known is not None}


def _lightgbm_categories(model: Any) -> dict[int, list[Any]]:
    booster = getattr(model, "booster_", model)
    places = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    return dict(zip(places, booster.pandas_categorical or (), strict=False))
