"""The public functions that explain a model."""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal, TypedDict, Unpack

from esvbench.errors import InputError, OptionError, listing
from esvbench.explaining.engine import analyse
from esvbench.explaining.games import Calling, analyse_game
from esvbench.explaining.given_games import given_game
from esvbench.explaining.request import LIME, PATTERNS, SHAPLEY, Request
from esvbench.results.compared import Compared
from esvbench.results.lime import LimeExplanation, LimeResults
from esvbench.results.many import ShapleyResults
from esvbench.results.patterns import PatternExplanation, PatternResults
from esvbench.results.shapley import Explanation

ModelOutput = Literal["default", "raw"]
Samples = int | Literal["all"]


class Options(TypedDict, total=False):
    """Options that every function takes; `explain` describes them."""

    groups: Any
    one_hot: Sequence[str] | bool | None
    workers: int | Executor | Any
    seed: int
    budget: int | None
    background_sample: int | None
    feature_names: Sequence[Any] | None
    progress: bool


class GameOptions(TypedDict, total=False):
    """Further options for a game; `solve` describes them."""

    names: Sequence[Any] | None
    players: int | None
    cache: str | os.PathLike[str] | None
    noisy: bool


class ModelOrGameOptions(Options, GameOptions, total=False):
    pass


_SHARED_OPTIONS = {"workers", "seed", "budget", "progress"}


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
    model_output: ModelOutput = "default",
    solver: str = "auto",
    precision: float | None = None,
    max_group_size: int = 2,
    one_hot: Sequence[str] | bool | None = None,
    background_sample: int | None = None,
    feature_names: Sequence[Any] | None = None,
    progress: bool = True,
) -> Explanation | Any:
    """Shapley values, interactions and group values of one prediction.

    Args:
        model: A scikit-learn estimator or pipeline; an XGBoost, LightGBM, CatBoost or ONNX model; or a function
            from a batch of rows to one value, or one row of class scores, per row.
        row: A Series, a dict, a one-row DataFrame or sparse matrix, or a 1-D array.
        background: A DataFrame, array or sparse matrix whose rows supply the values of absent features.
        target: The class to explain. By default the second of two classes, or else the predicted one.
            A list gives a dict of results by class, from one pass.
        groups: Columns that act as one feature, as in `{"place": ["lat", "lon"]}`.
        workers: A number of processes, a `concurrent.futures` executor, or a Dask client.
        seed: Fixes everything that is sampled.
        budget: The most rows to send to the model. The answer is exact if that suffices, and otherwise
            an estimate with standard errors. By default: exact up to 4,000,000, or else an estimate to `precision`.
        model_output: "raw" explains the library's raw score, such as log-odds.
        solver: "linear", "trees", "table" or "estimate". By default the first that applies within the budget.
        precision: An estimate stops once every standard error is this share of the row's largest value.
            By default 0.01, or with a budget, not before that is spent.
        max_group_size: The largest groups to cover when there are too many features for all of them.
        one_hot: Prefixes of one-hot columns, each to act as one feature, as in `["sex"]`; or True for all.
        background_sample: Use only this many random background rows.
        feature_names: Names for the columns of an array.
        progress: Show a bar on long work, in a terminal or notebook.
    """
    request = Request((SHAPLEY,), target, model_output, solver, precision=precision, max_group_size=max_group_size)
    options = Options(
        groups=groups,
        one_hot=one_hot,
        workers=workers,
        seed=seed,
        budget=budget,
        background_sample=background_sample,
        feature_names=feature_names,
        progress=progress,
    )
    return _run(model, row, background, request, options, single=True)


def explain_many(
    model: Any,
    rows: Any,
    background: Any,
    target: Any = None,
    *,
    model_output: ModelOutput = "default",
    solver: str = "auto",
    precision: float | None = None,
    max_group_size: int = 2,
    **options: Unpack[Options],
) -> ShapleyResults | Any:
    """`explain` for each row of a DataFrame or matrix. The budget applies to each row."""
    request = Request((SHAPLEY,), target, model_output, solver, precision=precision, max_group_size=max_group_size)
    return _run(model, rows, background, request, options, single=False)


def linear_lime(
    model: Any,
    row: Any = None,
    background: Any = None,
    samples: Samples = 4000,
    max_features: int | None = 10,
    *,
    precision: float | None = None,
    target: Any = None,
    model_output: ModelOutput = "default",
    **options: Unpack[ModelOrGameOptions],
) -> LimeExplanation | Any:
    """A sparse linear fit around one prediction or, with no row and background, around all of a game's players.

    Other arguments are as for `explain`, or for a game as for `solve`.

    Args:
        samples: How many masks to draw, or "all" for the limit of infinitely many.
        max_features: The most features that get a weight; None for all.
        precision: Each mask meets more background rows until every standard error is this share of the largest
            weight. With no budget, it is 0.02.
    """
    request = Request((LIME,), target, model_output, precision=precision, samples=samples, max_features=max_features)
    return _run_one(model, row, background, request, options)


def linear_lime_many(
    model: Any,
    rows: Any,
    background: Any,
    samples: Samples = 4000,
    max_features: int | None = 10,
    *,
    precision: float | None = None,
    target: Any = None,
    model_output: ModelOutput = "default",
    **options: Unpack[Options],
) -> LimeResults | Any:
    """`linear_lime` for each row of a DataFrame or matrix."""
    request = Request((LIME,), target, model_output, precision=precision, samples=samples, max_features=max_features)
    return _run(model, rows, background, request, options, single=False)


def minimal_patterns(
    model: Any,
    row: Any = None,
    background: Any = None,
    limit: int | None = 4,
    *,
    threshold: float | None = None,
    **options: Unpack[ModelOrGameOptions],
) -> PatternExplanation:
    """Sets of features that keep a classifier's predicted class, and lose it without any one member.

    With no row and background, a game's minimal winning coalitions. Other arguments are as for `explain`, or for
    a game as for `solve`.

    Args:
        limit: How many to search for, or None for all of them.
        threshold: The value at which a coalition wins, if the game has others than 0 and 1.
    """
    return _run_one(model, row, background, Request((PATTERNS,), limit=limit), options, threshold)


def minimal_patterns_many(
    model: Any, rows: Any, background: Any, limit: int | None = 4, **options: Unpack[Options]
) -> PatternResults:
    """`minimal_patterns` for each row of a DataFrame or matrix."""
    return _run(model, rows, background, Request((PATTERNS,), limit=limit), options, single=False)


def _run_one(
    model: Any, row: Any, background: Any, request: Request, options: Any, threshold: float | None = None
) -> Any:
    """For a model, or for a game."""
    if row is not None or background is not None:
        return _run(
            model,
            row,
            background,
            request,
            options | ({} if threshold is None else {"threshold": threshold}),
            single=True,
        )
    if hasattr(model, "predict") or request.target is not None or request.model_output != "default":
        raise InputError("A model needs a row and a background.")
    request, given = _split_options(request, options, _SHARED_OPTIONS | GameOptions.__optional_keys__)
    game = given_game(model, given.pop("names", None), given.pop("players", None))
    return analyse_game(game, request, Calling(threshold=threshold, **given))[0]


def _split_options(request: Request, options: Any, known: Collection[str]) -> tuple[Request, dict[str, Any]]:
    """The request with its own options, and the others."""
    given = dict(options)
    if unknown := [name for name in given if name not in known]:
        raise OptionError(f"This function has no option {listing(unknown)}.")
    return replace(request, seed=given.pop("seed", request.seed), budget=given.pop("budget", None)), given


def _run(model: Any, rows: Any, background: Any, request: Request, options: Any, *, single: bool) -> Any:
    request, given = _split_options(request, options, Options.__optional_keys__)
    by_target = analyse(model, rows, background, request, single=single, **given)
    if request.has_many_targets:
        return Compared({results[0].target: results[0] if single else results for results in by_target})
    return by_target[0][0] if single else by_target[0]
