"""The public functions that explain a model."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import fields
from typing import Any, Literal, TypedDict, Unpack

from esvbench.explaining.collection import Results
from esvbench.explaining.engine import analyse
from esvbench.explaining.explanation import Explanation
from esvbench.explaining.lime_results import LimeExplanation, PatternExplanation
from esvbench.explaining.request import Request


class Options(TypedDict, total=False):
    """Options that every function takes; `explain` describes them."""

    groups: Any
    workers: int | Executor | Any
    seed: int
    budget: int | None
    background_sample: int | None
    feature_names: Sequence[Any] | None
    progress: bool


def explain(
    model: Any,
    row: Any,
    background: Any,
    target: Any = None,
    groups: Any = None,
    workers: int | Executor | Any = 1,
    seed: int = 0,
    budget: int | None = None,
    *,
    max_group_size: int = 2,
    background_sample: int | None = None,
    feature_names: Sequence[Any] | None = None,
    progress: bool = True,
) -> Explanation:
    """Shapley values, interactions and group values of one prediction.

    Args:
        model: A scikit-learn estimator or pipeline, an XGBoost or LightGBM model, or a function from a
            batch of rows to one value, or one row of class scores, per row.
        row: A Series, a dict, a one-row DataFrame or a 1-D array.
        background: A DataFrame or array whose rows supply the values of absent features.
        target: The class to explain. By default the second of two classes, or else the predicted one.
        groups: Columns that act as one feature, as in `{"place": ["lat", "lon"]}`.
        workers: A number of processes, a `concurrent.futures` executor, or a Dask client.
        seed: Fixes everything that is sampled.
        budget: The most rows to send to the model. The answer is exact if that suffices, and otherwise
            an estimate with standard errors. By default: exact up to 4,000,000, or else 250,000.
        max_group_size: The largest groups to cover when there are too many features for all of them.
        background_sample: Use only this many random background rows.
        feature_names: Names for the columns of an array.
        progress: Show a bar on long work, in a terminal or notebook.
    """
    return _run("shapley", single=True, **locals())[0]


def explain_many(
    model: Any,
    rows: Any,
    background: Any,
    target: Any = None,
    *,
    max_group_size: int = 2,
    **options: Unpack[Options],
) -> Results[Explanation]:
    """`explain` for each row of a DataFrame or 2-D array. The budget applies to each row."""
    return _run("shapley", model, rows, background, target=target, max_group_size=max_group_size, **options)


def linear_lime(
    model: Any,
    row: Any,
    background: Any,
    samples: int | Literal["all"] = 4000,
    max_features: int | None = 10,
    *,
    target: Any = None,
    **options: Unpack[Options],
) -> LimeExplanation:
    """A sparse linear fit around one prediction. Other arguments are as for `explain`.

    Args:
        samples: How many masks to draw, or "all" for the limit of infinitely many.
        max_features: The most features that get a weight; None for all.
    """
    fit = {"samples": samples, "max_features": max_features, "target": target}
    return _run("lime", model, row, background, single=True, **fit, **options)[0]


def linear_lime_many(
    model: Any,
    rows: Any,
    background: Any,
    samples: int | Literal["all"] = 4000,
    max_features: int | None = 10,
    *,
    target: Any = None,
    **options: Unpack[Options],
) -> Results[LimeExplanation]:
    """`linear_lime` for each row of a DataFrame or 2-D array."""
    return _run("lime", model, rows, background, samples=samples, max_features=max_features, target=target, **options)


def minimal_patterns(
    model: Any, row: Any, background: Any, limit: int | None = 4, **options: Unpack[Options]
) -> PatternExplanation:
    """Sets of features that keep a classifier's predicted class, and lose it without any one member.

    `limit` is how many to search for, or None for all of them. Other arguments are as for `explain`.
    """
    return _run("patterns", model, row, background, single=True, limit=limit, **options)[0]


def minimal_patterns_many(
    model: Any, rows: Any, background: Any, limit: int | None = 4, **options: Unpack[Options]
) -> Results[PatternExplanation]:
    """`minimal_patterns` for each row of a DataFrame or 2-D array."""
    return _run("patterns", model, rows, background, limit=limit, **options)


def _run(method: str, model: Any, row: Any, background: Any, **options: Any) -> Results[Any]:
    if method == "patterns" and "target" in options:
        raise TypeError("Minimal patterns are for the predicted class, and take no target.")
    asked = {field.name: options.pop(field.name) for field in fields(Request) if field.name in options}
    answers = analyse(model, row, background, Request((method,), **asked), **options)
    return Results([results[0] for results in answers])
