"""Exact Shapley values for every feature group, and parallel LIME, for any tabular model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from esvbench.errors import EsvbenchError, InputError, ModelError, TooLargeError, WorkerError
from esvbench.version import __version__

if TYPE_CHECKING:
    from esvbench.data.correlated import correlated_groups
    from esvbench.explaining.api import (
        explain,
        explain_many,
        linear_lime,
        linear_lime_many,
        minimal_patterns,
        minimal_patterns_many,
    )
    from esvbench.explaining.explainer import Explainer
    from esvbench.explaining.given_games.solving import solve
    from esvbench.explaining.means.api import explain_loss, explain_shift
    from esvbench.files.saved import load
    from esvbench.results.base import Result, Results
    from esvbench.results.compared import Compared
    from esvbench.results.lime import LimeExplanation, LimeResults
    from esvbench.results.many import ShapleyResults
    from esvbench.results.patterns import PatternExplanation, PatternResults
    from esvbench.results.shapley import Explanation
    from esvbench.solvers.tables.functions import (
        extended_shapley_values,
        group_values,
        interaction_values,
        shapley_values,
    )

__all__ = [
    "Compared",
    "EsvbenchError",
    "Explainer",
    "Explanation",
    "InputError",
    "LimeExplanation",
    "LimeResults",
    "ModelError",
    "PatternExplanation",
    "PatternResults",
    "Result",
    "Results",
    "ShapleyResults",
    "TooLargeError",
    "WorkerError",
    "__version__",
    "correlated_groups",
    "explain",
    "explain_loss",
    "explain_many",
    "explain_shift",
    "extended_shapley_values",
    "group_values",
    "interaction_values",
    "linear_lime",
    "linear_lime_many",
    "load",
    "minimal_patterns",
    "minimal_patterns_many",
    "shapley_values",
    "solve",
]

# Each module is imported when one of its names is first used, so that `esvbench --help` loads no Numba.
_HOMES = {
    "solvers.tables.functions": ("extended_shapley_values", "group_values", "interaction_values", "shapley_values"),
    "explaining.api": (
        *("explain", "explain_many"),
        *("linear_lime", "linear_lime_many"),
        *("minimal_patterns", "minimal_patterns_many"),
    ),
    "explaining.explainer": ("Explainer",),
    "explaining.given_games.solving": ("solve",),
    "explaining.means.api": ("explain_loss", "explain_shift"),
    "data.correlated": ("correlated_groups",),
    "files.saved": ("load",),
    "results.base": ("Result", "Results"),
    "results.compared": ("Compared",),
    "results.lime": ("LimeExplanation", "LimeResults"),
    "results.many": ("ShapleyResults",),
    "results.patterns": ("PatternExplanation", "PatternResults"),
    "results.shapley": ("Explanation",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            from esvbench.system.memory import without_collections

            with without_collections():  # They would take a third of the time, once a model's libraries are loaded.
                globals()[name] = getattr(import_module(f"esvbench.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'esvbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
