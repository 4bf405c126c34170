"""Results in shap's own container."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError, import_extra
from esvbench.results.base import Result, answers_of, as_results
from esvbench.results.compared import Compared
from esvbench.results.displayed import ForShap
from esvbench.views.labels import shown_value
from esvbench.views.shading import as_numbers, in_order_of_categories


def as_explanation(shown: Any, interactions: bool) -> Any:
    """Several classes make a last axis, as in shap."""
    shap = import_extra("shap", "peers")
    has_classes = isinstance(shown, Compared)
    if has_classes and shown.by:
        raise InputError("Cohorts have different rows; call to_shap() on each of them.")
    members = list(shown.values()) if has_classes else [shown]
    if not all(isinstance(member, ForShap) for member in members):
        raise InputError("Only Shapley values can be given to shap.")
    by_class: list[Any] = list(map(as_results, members))
    fields = _values(by_class, interactions)
    if not has_classes:
        fields = {name: array[..., 0] for name, array in fields.items()}
    fields |= _data(by_class[0].feature_values)
    if isinstance(members[0], Result):
        fields = {name: array[0] for name, array in fields.items()}
    names = list(map(str, shown)) if has_classes else _class_name(by_class[0].targets)
    return shap.Explanation(feature_names=list(map(str, by_class[0].features)), output_names=names, **fields)


def _class_name(targets: pd.Series) -> str | None:
    """shap has one name for all the rows."""
    return str(targets.iloc[0]) if targets.nunique() == 1 else None


def _values(by_class: list[Any], interactions: bool) -> dict[str, np.ndarray]:
    fields = {
        "values": [_interaction_matrices(each) if interactions else each.shapley for each in by_class],
        "base_values": [each.base_values for each in by_class],
    }
    if not interactions and not all(answers_of(each).exact.all() for each in by_class):
        fields["error_std"] = [each.std_error for each in by_class]
    return {name: np.stack(arrays, axis=-1) for name, arrays in fields.items()}


def _interaction_matrices(results: Any) -> np.ndarray:
    values, halves = results.shapley.to_numpy(), results.interactions.to_numpy() / 2
    count, features = values.shape
    first, second = np.triu_indices(features, 1)
    matrices, diagonal = np.zeros((count, features, features)), np.arange(features)
    matrices[:, first, second] = matrices[:, second, first] = halves
    matrices[:, diagonal, diagonal] = values - matrices.sum(axis=2)
    return matrices


def _data(frame: pd.DataFrame | None) -> dict[str, np.ndarray]:
    """shap colours its dots by `data`, and labels them by `display_data`."""
    if frame is None:
        return {}
    columns = [column for _, column in frame.items()]
    fields = {"data": np.column_stack(list(map(_for_colours, columns)))}
    if not all(map(_is_numeric, columns)):
        fields["display_data"] = np.column_stack(list(map(_displayed, columns)))
    return fields


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _for_colours(column: pd.Series) -> np.ndarray:
    """shap draws whatever reads as a number from low to high, so a category that would is put in quotes."""
    numbers = as_numbers(in_order_of_categories(column))
    if numbers is not None:
        return np.where(pd.isna(numbers), np.nan, numbers.astype(float))
    texts = _displayed(column)
    return np.where(pd.isna(pd.to_numeric(texts, errors="coerce")), texts, '"' + texts + '"')


def _displayed(column: pd.Series) -> np.ndarray:
    if _is_numeric(column):
        return column.to_numpy(float, na_value=np.nan).astype(object)
    return np.array(list(map(shown_value, column)), object)
