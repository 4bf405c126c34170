"""The public functions that explain a model. Each makes an `Explainer` and calls it once."""

import os
from collections.abc import Sequence
from typing import Any, overload

from esvbench.errors import InputError, OptionError, listing
from esvbench.explaining.explainer import FeatureGroups, ModelOutput, OneCallExplainer, OneHot, Samples, Workers
from esvbench.explaining.given_games.forms import given_game
from esvbench.explaining.given_games.solving import GameOptions, analyse_game
from esvbench.explaining.methods.base import Method
from esvbench.explaining.methods.lime import Lime
from esvbench.explaining.methods.patterns import Patterns
from esvbench.explaining.request import Request
from esvbench.results.compared import Compared
from esvbench.results.lime import LimeExplanation, LimeResults
from esvbench.results.many import ShapleyResults
from esvbench.results.patterns import PatternExplanation, PatternResults
from esvbench.results.shapley import Explanation
from esvbench.system.signatures import public

_Targets = list[Any] | tuple[Any, ...] | range
# The options that only a model, or only a game, takes. The values are their defaults.
_FOR_MODELS = dict.fromkeys(["target", "groups", "one_hot", "feature_names", "background_sample"])
_FOR_MODELS_BY_NAME = {"model_output": "default", "value_function": "auto"}
_FOR_GAMES = {"names": None, "players": None, "cache": None, "noisy": False, "threshold": None}


@overload
def explain(model: Any, row: Any, background: Any, target: _Targets, *more: Any, **options: Any) -> Compared: ...  # type: ignore[overload-overlap]
@overload
def explain(model: Any, row: Any, *, target: _Targets, **options: Any) -> Compared: ...  # type: ignore[overload-overlap]
@overload
def explain(model: Any, row: Any, *more: Any, **options: Any) -> Explanation: ...
@public  # type: ignore[misc]
def explain(
    model: Any,
    row: Any,
    background: Any = None,
    target: Any = None,
    groups: FeatureGroups | None = None,
    workers: Workers = 1,
    seed: int = 0,
    budget: int | None = None,
    *,
    model_output: ModelOutput = "default",
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    background_sample: int | None = None,
    value_function: str = "auto",
    solver: str = "auto",
    precision: float | None = None,
    max_group_size: int = 2,
    progress: bool = True,
) -> Explanation | Compared:
    """Shapley values, interactions and group values of one prediction.

    Args:
        model: An estimator, a pipeline, a booster, an ONNX model, a PyTorch module, or a function of a batch of rows.
        row: A Series, a dict, a one-row DataFrame or sparse matrix, or a 1-D array.
        background: A DataFrame, array or sparse matrix whose rows supply the values of absent features.
            A tree ensemble needs none: it then gets path-dependent TreeSHAP values of its raw score.

    The other arguments are those of `Explainer`.

    Returns:
        An `Explanation`, or a dict of them by class if `target` is a list.

    Example:
        >>> import esvbench
        >>> e = esvbench.explain(lambda rows: rows[:, 0] * rows[:, 1], [3, 4], background=[[0, 0], [2, 2]])
        >>> e.base_value, e.shapley.tolist(), e.prediction
        (2.0, [4.5, 5.5], 12.0)
    """
    return _explainer(locals()).explain(row)


@overload
def explain_many(model: Any, rows: Any, background: Any, target: _Targets, **options: Any) -> Compared: ...  # type: ignore[overload-overlap]
@overload
def explain_many(model: Any, rows: Any, *, target: _Targets, **options: Any) -> Compared: ...  # type: ignore[overload-overlap]
@overload
def explain_many(
    model: Any, rows: Any, background: Any = None, target: Any = None, **options: Any
) -> ShapleyResults: ...
@public  # type: ignore[misc]
def explain_many(
    model: Any,
    rows: Any,
    background: Any = None,
    target: Any = None,
    *,
    model_output: ModelOutput = "default",
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    background_sample: int | None = None,
    value_function: str = "auto",
    solver: str = "auto",
    budget: int | None = None,
    precision: float | None = None,
    max_group_size: int = 2,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
) -> ShapleyResults | Compared:
    """Shapley values, interactions and group values of many predictions.

    To save memory, a model that is called keeps only groups of up to `max_group_size` for a row with more than 12
    varying features. Asking for a larger group calls the model again.

    Args:
        rows: A DataFrame, array or sparse matrix. The budget applies to each row.

    The other arguments are those of `Explainer`.

    Returns:
        A `ShapleyResults`, or a dict of them by class if `target` is a list.

    Example:
        >>> import esvbench
        >>> results = esvbench.explain_many(lambda rows: rows @ [1, 10], [[1, 1], [2, -3]], background=[0, 0])
        >>> results.importance().round(6).to_dict()
        {'x1': 20.0, 'x0': 1.5}
    """
    return _explainer(locals()).explain_many(rows)


@overload
def linear_lime(model: Any, *arguments: Any, target: _Targets, **options: Any) -> Compared: ...  # type: ignore[overload-overlap]
@overload
def linear_lime(model: Any, *arguments: Any, **options: Any) -> LimeExplanation: ...
@public  # type: ignore[misc]
def linear_lime(
    model: Any,
    row: Any = None,
    background: Any = None,
    samples: Samples = 4000,
    max_features: int | None = 10,
    *,
    target: Any = None,
    model_output: ModelOutput = "default",
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    background_sample: int | None = None,
    value_function: str = "auto",
    budget: int | None = None,
    precision: float | None = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
    names: Sequence[Any] | None = None,
    players: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    noisy: bool = False,
) -> LimeExplanation | Compared:
    """A sparse linear fit around one prediction or, with no row and background, around all of a game's players.

    Args:
        samples: How many masks to draw, or "all" for the limit of infinitely many.
        max_features: The most features that get a weight, or None for all.
        precision: Each mask is tried with more background rows, until every standard error is within this share of
            the largest weight. With no budget, it is 0.02.

    The other arguments are those of `explain`, or for a game of `solve`.

    Returns:
        A `LimeExplanation`, or a dict of them by class if `target` is a list.

    Example:
        >>> import esvbench
        >>> esvbench.linear_lime(lambda rows: rows @ [1, 10, 0], [2, 3, 4], [0, 0, 0]).weights.round(6).abs().tolist()
        [2.0, 30.0, 0.0]
    """
    if row is None and background is None:
        return _explain_game(Lime(samples, max_features), locals())
    return _explainer(locals()).linear_lime(row, samples, max_features)


@overload
def linear_lime_many(model: Any, *arguments: Any, target: _Targets, **options: Any) -> Compared: ...  # type: ignore[overload-overlap]
@overload
def linear_lime_many(model: Any, *arguments: Any, **options: Any) -> LimeResults: ...
@public  # type: ignore[misc]
def linear_lime_many(
    model: Any,
    rows: Any,
    background: Any,
    samples: Samples = 4000,
    max_features: int | None = 10,
    *,
    target: Any = None,
    model_output: ModelOutput = "default",
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    background_sample: int | None = None,
    value_function: str = "auto",
    budget: int | None = None,
    precision: float | None = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
) -> LimeResults | Compared:
    """A sparse linear fit around each of many predictions.

    Args:
        rows: A DataFrame, array or sparse matrix.

    The other arguments are those of `linear_lime`.

    Returns:
        A `LimeResults`, or a dict of them by class if `target` is a list.

    Example:
        >>> import esvbench
        >>> esvbench.linear_lime_many(lambda rows: rows @ [1, 10], [[1, 1], [2, 3]], [0, 0]).weights.shape
        (2, 2)
    """
    return _explainer(locals()).linear_lime_many(rows, samples, max_features)


@public
def minimal_patterns(
    model: Any,
    row: Any = None,
    background: Any = None,
    limit: int | None = 4,
    *,
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    background_sample: int | None = None,
    value_function: str = "auto",
    budget: int | None = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
    names: Sequence[Any] | None = None,
    players: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    noisy: bool = False,
    threshold: float | None = None,
) -> PatternExplanation:
    """Sets of features that keep a classifier's predicted class, and lose it without any one member.

    With no row and background, it finds a game's minimal winning coalitions.

    Args:
        limit: How many to search for, or None for all of them.
        threshold: The value at which a coalition wins, if the game has others than 0 and 1.

    The other arguments are those of `explain`, or for a game of `solve`.

    Returns:
        A `PatternExplanation`.

    Example:
        >>> import esvbench
        >>> esvbench.minimal_patterns(lambda present: present @ [2, 1, 1] >= 3, names="ABC", limit=None).patterns
        [('A', 'B'), ('A', 'C')]
    """
    if row is None and background is None:
        return _explain_game(Patterns(limit), locals())
    return _explainer(locals()).minimal_patterns(row, limit)


@public
def minimal_patterns_many(
    model: Any,
    rows: Any,
    background: Any,
    limit: int | None = 4,
    *,
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    background_sample: int | None = None,
    value_function: str = "auto",
    budget: int | None = None,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
) -> PatternResults:
    """Minimal patterns for the predicted class of each of many rows.

    Args:
        rows: A DataFrame, array or sparse matrix.

    The other arguments are those of `minimal_patterns`.

    Returns:
        A `PatternResults`.

    Example:
        >>> import esvbench
        >>> larger_column = lambda rows: rows  # Each column is the score of a class.
        >>> [result.patterns for result in esvbench.minimal_patterns_many(larger_column, [[0, 2], [3, 4]], [1, 0])]
        [[('x1',)], [('x1',)]]
    """
    return _explainer(locals()).minimal_patterns_many(rows, limit)


def _explainer(arguments: dict[str, Any]) -> OneCallExplainer:
    """From all the arguments of one of these functions."""
    _refuse_any(_FOR_GAMES, arguments, "a model")
    for_the_method = {"row", "rows", "samples", "max_features", "limit", *_FOR_GAMES}
    return OneCallExplainer(**{name: value for name, value in arguments.items() if name not in for_the_method})


def _explain_game(method: Method, arguments: dict[str, Any]) -> Any:
    """From all the arguments of one of these functions."""
    if hasattr(arguments["model"], "predict"):
        raise InputError("A model needs a row and a background.")
    _refuse_any(_FOR_MODELS | _FOR_MODELS_BY_NAME, arguments, "a game")
    game = given_game(arguments["model"], arguments["names"], arguments["players"])
    request = Request(seed=arguments["seed"], budget=arguments["budget"], precision=arguments.get("precision"))
    options = GameOptions(**{name: arguments[name] for name in GameOptions._fields if name in arguments})
    return analyse_game(game, [method], request, options)[0]


def _refuse_any(defaults: dict[str, Any], arguments: dict[str, Any], subject: str) -> None:
    def is_given(name: str) -> bool:
        value = arguments.get(name, defaults[name])
        return not isinstance(value, type(defaults[name])) or value != defaults[name]

    if given := list(filter(is_given, defaults)):
        raise OptionError(f"For {subject}, this function has no option {listing(given)}.")
