"""What a fitted model, or the first step of its pipeline, takes in each column."""

from typing import Any

import pandas as pd

from esvbench.adapters.base import NUMBER, Column
from esvbench.adapters.sklearn.wrappers import is_passthrough, members, stock_name, unwrap

_NUMERIC_MODULES = ("linear_model", "svm", "tree", "neural_network", "neighbors", "decomposition", "naive_bayes")
_NUMERIC_CLASSES = ("Scaler", "Forest", "ExtraTrees", "GradientBoosting", "Discretizer", "PolynomialFeatures")


def column_kinds(model: Any, names: list[str]) -> dict[str, Column]:
    from esvbench.adapters import adapt

    steps, core, _ = unwrap(model)
    # An imputer that takes any kind of value leaves the question to the next step.
    telling = [step for step in steps if getattr(step, "strategy", None) not in ("constant", "most_frequent")]
    if telling:
        return column_kinds(telling[0], names)
    if is_passthrough(core):
        return {}
    if not stock_name(core) and core is not model:
        return adapt(core).column_kinds(names)
    if inner := members(core):
        return _merged([adapt(member).column_kinds(names) for member in inner])
    return _own_kinds(core, names)


def _merged(kinds: list[dict[str, Column]]) -> dict[str, Column]:
    """Members may have seen different folds, and so different categories."""
    merged: dict[str, Column] = {}
    for name, kind in (item for own in kinds for item in own.items()):
        known = merged.setdefault(name, kind)
        if kind.kind == "category":
            categories = tuple(dict.fromkeys([*known.categories, *kind.categories]))
            merged[name] = Column("category", categories, known.as_categorical or kind.as_categorical)
    return merged


def _own_kinds(model: Any, names: list[str]) -> dict[str, Column]:
    if hasattr(model, "transformers_"):
        return _merged([column_kinds(step, _selected(names, selector)) for _, step, selector in model.transformers_])
    if len(getattr(model, "categories_", ())) == len(names):
        return {name: Column("category", tuple(known)) for name, known in zip(names, model.categories_, strict=True)}
    # Histogram boosting keeps its categories only in this private encoder. A test guards the name.
    if getattr(model, "_preprocessor", None) is not None:
        encoded = _selected(names, model.is_categorical_)
        return dict.fromkeys(names, NUMBER) | column_kinds(model._preprocessor.named_transformers_["encoder"], encoded)
    module, name = type(model).__module__, stock_name(model)
    numeric = any(part in module for part in _NUMERIC_MODULES) or any(part in name for part in _NUMERIC_CLASSES)
    return dict.fromkeys(names, NUMBER) if name and (numeric or name == "SimpleImputer") else {}


def _selected(names: list[str], selector: Any) -> list[str]:
    """A ColumnTransformer picks columns by name, position, slice or mask."""
    series = pd.Series(names, index=names)
    selector = selector if pd.api.types.is_list_like(selector) or isinstance(selector, slice) else [selector]
    parts = (selector.start, selector.stop) if isinstance(selector, slice) else selector
    return (series.loc if any(isinstance(part, str) for part in parts) else series.iloc)[selector].tolist()
