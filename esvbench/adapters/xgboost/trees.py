"""XGBoost's trees, from its own binary form."""

from functools import partial
from typing import Any

import numpy as np

from esvbench.adapters.forest import Forest, Tree, category_columns, numbers
from esvbench.adapters.xgboost.binary_json import decode
from esvbench.data.containers import Container


def read_forest(
    booster: Any, stored_categories: dict[int, list[Any]], missing: float = np.nan, rounds: int | None = None
) -> Forest | None:
    """An estimator has its own `missing`, and stops after the `rounds` of its best iteration."""
    saved = decode(bytes(booster.save_raw("ubj")))["learner"]["gradient_booster"]
    model = saved.get("gbtree", saved)["model"]
    if "trees" not in model:
        return None
    count = len(model["trees"]) if rounds is None else model["iteration_indptr"][rounds]
    weights = saved.get("weight_drop", model.get("weight_drop", [1.0] * count))  # DART weighs each tree.
    trees = list(map(_tree, model["trees"][:count], model["tree_info"], weights))
    return Forest(trees, partial(_read, stored_categories, missing))


def _tree(saved: dict[str, Any], score: int, weight: float) -> Tree:
    left, right = np.array(saved["left_children"], int), np.array(saved["right_children"], int)
    conditions, missing_left = np.array(saved["split_conditions"], np.float32), np.array(saved["default_left"], bool)
    values = conditions[:, None]  # `base_weights` may lack the learning rate.
    if (width := int(saved["tree_param"]["size_leaf_vector"])) > 1:
        vectors = np.array(saved.get("leaf_weights", saved["base_weights"]), np.float32).reshape(-1, width)
        values = vectors[np.where(left < 0, right, 0)] if "leaf_weights" in saved else vectors

    categories = {}
    for node, start, size in zip(
        saved["categories_nodes"], saved["categories_segments"], saved["categories_sizes"], strict=True
    ):
        categories[node] = saved["categories"][start : start + size]
        left[node], right[node], missing_left[node] = (
            right[node],
            left[node],
            not missing_left[node],
        )  # Members go right.
    thresholds = np.nextafter(conditions, np.float32(-np.inf))  # Its test is "less than".
    features = np.array(saved["split_indices"], int)
    return Tree(left, right, features, thresholds, missing_left, np.float64(weight) * values, score, categories)


def _read(
    stored_categories: dict[int, list[Any]], missing: float, batch: Container, features: np.ndarray
) -> np.ndarray:
    categories = {place: stored_categories.get(place, own) for place, own in category_columns(batch).items()}
    matrix = numbers(batch, features, np.float32, absent=np.nan, categories=categories)
    if not np.isnan(missing):
        matrix[matrix == np.float32(missing)] = np.nan
    return matrix
