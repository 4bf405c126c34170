"""Format 2 is format 3 without the typed quantity, the dropped shortcuts and the value function."""

from typing import Any

import numpy as np

from esvbench.adapters.output import Kind
from esvbench.files.saved import version_3
from esvbench.results.base import Results
from esvbench.results.rows import Quantity


def read(saved: dict[str, Any]) -> Results[Any]:
    lacking: dict[str, Any] = {
        "quantity": parse_quantity(saved["outputs"])._asdict(),
        "sources": {},
        "dropped_shortcuts": {},
    }
    lacking["value_function"] = only_value_function(is_of_model=saved["feature_values"] is not None)
    return version_3.read(lacking | saved | {"answers": with_lime_errors(saved["method"], saved["answers"])})


def parse_quantity(outputs: list[str]) -> Quantity:
    """Formats 1 and 2 have only the outputs' descriptions, such as "probability of class yes"."""
    words, separator, _ = (outputs[0] if outputs else "").partition(" of class ")
    kind = next((kind for kind in Kind if words.startswith(kind)), Kind.OUTPUT)
    return Quantity(kind, words, has_classes=bool(separator))


def only_value_function(is_of_model: bool) -> str | None:
    return "interventional" if is_of_model else None


def with_lime_errors(method: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Sampled weights that were saved without their errors have no interval."""
    if method != "lime" or "errors" in arrays:
        return arrays
    is_sampled = (arrays["weights"] != 0) & ~arrays["exact"][:, None]
    return arrays | {"errors": np.where(is_sampled, np.inf, 0)}
