"""One adapter per model library, holding all that esvbench knows of it."""

from importlib import import_module
from typing import Any

from esvbench.adapters.base import METHODS, Adapter

# By the top-level package of the model's class. A module is imported only when its model arrives.
LIBRARIES = {
    "catboost": "esvbench.adapters.catboost",
    "lightgbm": "esvbench.adapters.lightgbm",
    "onnx": "esvbench.adapters.onnx",
    "torch": "esvbench.adapters.torch",
    "xgboost": "esvbench.adapters.xgboost",
}
_ANY_ESTIMATOR = "esvbench.adapters.sklearn"
_ANY_FUNCTION = "esvbench.adapters.function"


def adapt(model: Any) -> Adapter:
    """The adapter of a model, or of one of its methods such as `model.predict_proba`."""
    method = getattr(model, "__name__", None)
    if method in METHODS and hasattr(model, "__self__"):
        return import_module(_module_for(model.__self__)).adapt(model.__self__, method)
    return import_module(_module_for(model)).adapt(model, None)


def _module_for(model: Any) -> str:
    for base in type(model).__mro__:
        if module := LIBRARIES.get(base.__module__.partition(".")[0]):
            return module
    is_estimator = any(hasattr(model, name) for name in (*METHODS, "fit"))
    return _ANY_ESTIMATOR if is_estimator and not _is_only_callable(model) else _ANY_FUNCTION


def _is_only_callable(model: Any) -> bool:
    return callable(model) and not hasattr(model, "predict") and not hasattr(model, "predict_proba")
