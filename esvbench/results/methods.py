"""The results of each method, by the method's name."""

from typing import Any

from esvbench.results.base import Results
from esvbench.results.lime import LimeResults
from esvbench.results.many import ShapleyResults
from esvbench.results.patterns import PatternResults

RESULT_TYPES: dict[str, type[Results[Any]]] = {
    kind.method: kind for kind in (ShapleyResults, LimeResults, PatternResults)
}
