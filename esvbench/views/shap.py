"""Results in shap's own container."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import import_extra
from esvbench.results.base import Result, answers_of, as_results
from esvbench.views.labels import shown_value


def as_explanation(shown: Any, interactions: bool) -> Any:
    """Its `data` is all numbers, with codes for categories, and `display_data` has the real values."""
    shap = import_extra("shap", "peers")
    results: Any = as_results(shown)
    fields = {"values": results.shapley.to_numpy(copy=True), "base_values": results.base_values.to_numpy(copy=True)}
    if interactions:
        fields["values"] = _interaction_matrices(results)
    elif not answers_of(results).exact.all():
        fields["error_std"] = results.std_error.to_numpy(copy=True)
    if (frame := results.feature_values) is not None:
        columns = [column for _, column in frame.items()]
        fields["data"] = np.column_stack(list(map(_numbers, columns)))
        if not all(map(_is_numeric, columns)):
            fields["display_data"] = np.column_stack(list(map(_displayed, columns)))
    if isinstance(shown, Result):
        fields = {name: array[0] for name, array in fields.items()}
    return shap.Explanation(feature_names=list(map(str, results.features)), **fields)


def _interaction_matrices(results: Any) -> np.ndarray:
    values, halves = results.shapley.to_numpy(), results.interactions.to_numpy() / 2
    count, features = values.shape
    first, second = np.triu_indices(features, 1)
    matrices, diagonal = np.zeros((count, features, features)), np.arange(features)
    matrices[:, first, second] = matrices[:, second, first] = halves
    matrices[:, diagonal, diagonal] = values - matrices.sum(axis=2)
    return matrices


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _numbers(column: pd.Series) -> np.ndarray:
    if _is_numeric(column):
        return column.to_numpy(float, na_value=np.nan)
    codes, _ = pd.factorize(column.astype(object).map(shown_value, na_action="ignore"), sort=True)
    return np.where(codes < 0, np.nan, codes)


def _displayed(column: pd.Series) -> np.ndarray:
    return _numbers(column).astype(object) if _is_numeric(column) else np.array(list(map(shown_value, column)), object)
