"""Looking inside a scikit-learn model. Only its own classes count: a subclass could do anything."""

from typing import Any

_REPEATABLE_MODULES = (
    *("xgboost.", "lightgbm.", "sklearn.linear_model.", "sklearn.svm.", "sklearn.tree.", "sklearn.neural_network."),
    *("sklearn.ensemble._forest", "sklearn.ensemble._hist_gradient_boosting", "sklearn.impute._base"),
    *("sklearn.preprocessing._data", "sklearn.preprocessing._encoders"),
)


def stock_name(part: Any) -> str:
    """The name of the class if it is scikit-learn's, and otherwise empty."""
    return type(part).__name__ if type(part).__module__.startswith("sklearn.") else ""


def pipeline_steps(model: Any) -> list[Any]:
    if stock_name(model) == "Pipeline":
        return [inner for _, step in model.steps for inner in pipeline_steps(step)]
    return [model]


def leaves(model: Any) -> list[Any]:
    """The parts of nested pipelines and column transformers."""
    parts = []
    for step in pipeline_steps(model):
        if stock_name(step) == "ColumnTransformer":
            parts += [leaf for _, inner, _ in getattr(step, "transformers_", ()) for leaf in leaves(inner)]
        else:
            parts.append(step)
    return parts


def is_passthrough(part: Any) -> bool:
    """Whether the part only keeps or drops columns."""
    return part is None or isinstance(part, str) or (stock_name(part) == "FunctionTransformer" and part.func is None)


def is_repeatable(model: Any) -> bool:
    """Whether the model runs no code of the user's, and draws no random numbers when it predicts."""
    return model is not None and all(
        is_passthrough(part) or type(part).__module__.startswith(_REPEATABLE_MODULES) for part in leaves(model)
    )
