"""Exact Shapley values for every feature group, and parallel LIME, for any tabular model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from esvbench.errors import EsvbenchError
from esvbench.version import __version__

if TYPE_CHECKING:
    from esvbench.explaining.api import (
        explain,
        explain_many,
        linear_lime,
        linear_lime_many,
        minimal_patterns,
        minimal_patterns_many,
    )
    from esvbench.explaining.games import solve
    from esvbench.files.saved import load
    from esvbench.results.base import Results
    from esvbench.results.lime import LimeExplanation
    from esvbench.results.patterns import PatternExplanation
    from esvbench.results.shapley import Explanation
    from esvbench.solvers.tables.functions import (
        extended_shapley_values,
        group_values,
        interaction_values,
        shapley_values,
    )

__all__ = [
    "EsvbenchError",
    "Explanation",
    "LimeExplanation",
    "PatternExplanation",
    "Results",
    "__version__",
    "explain",
    "explain_many",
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

# Searched lightest first, so that `esvbench --help` loads no Numba and the table solvers no pandas.
_HOMES = (
    "solvers.tables.functions",
    "results.shapley",
    "results.lime",
    "results.patterns",
    "explaining.games",
    "files.saved",
    "explaining.api",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if value := getattr(import_module(f"esvbench.{home}"), name, None):
            globals()[name] = value
            return value
    raise AttributeError(f"module 'esvbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
