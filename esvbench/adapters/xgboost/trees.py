"""XGBoost's trees, from its own binary form."""

from functools import partial
from typing import Any

import numpy as np

from esvbench.adapters.forest import Forest, Tree, require_known
from esvbench.adapters.inputs import category_columns, numbers
from esvbench.adapters.links import Link
from esvbench.adapters.xgboost.binary_json import decode
from esvbench.adapters.xgboost.categories import StoredCategories, coding_order, stored_categories
from esvbench.data.containers import Container

_SPLIT_TYPES = (0, 1)  # On a threshold, and on a set of categories.
_LOWEST = np.float32(-np.inf)


def read_forest(booster: Any, link: Link, missing: float = np.nan, rounds: int | None = None) -> Forest:
    """An estimator has its own `missing`, and stops after the `rounds` of its best iteration."""
    saved = decode(bytes(booster.save_raw("ubj")))["learner"]["gradient_booster"]
    require_known("XGBoost's booster", [saved["name"]], ("gbtree", "dart"))
    model = saved.get("gbtree", saved)["model"]
    count = len(model["trees"]) if rounds is None else model["iteration_indptr"][rounds]
    saved_trees = model["trees"][:count]
    split_types = np.concatenate([[], *(tree["split_type"] for tree in saved_trees)])
    require_known("XGBoost's split type", np.flatnonzero(np.bincount(split_types.astype(int))).tolist(), _SPLIT_TYPES)
    weights = saved.get("weight_drop", model.get("weight_drop", [1.0] * count))  # DART weighs each tree.
    with np.errstate(over="ignore"):
        trees = list(map(_tree, saved_trees, model["tree_info"], weights, strict=False))
    return Forest(trees, partial(_read, stored_categories(booster), missing), link)


def _tree(saved: dict[str, Any], score: int, weight: float) -> Tree:
    left, right, missing_left = saved["left_children"], saved["right_children"], saved["default_left"] > 0
    conditions = saved["split_conditions"].astype(np.float32)
    values = conditions[:, None]  # `base_weights` may lack the learning rate.
    if (width := int(saved["tree_param"]["size_leaf_vector"])) > 1:
        vectors = np.array(saved.get("leaf_weights", saved["base_weights"]), np.float32).reshape(-1, width)
        values = vectors[np.where(left < 0, right, 0)] if "leaf_weights" in saved else vectors
    categories = {}
    if len(saved["categories_nodes"]):
        left, right = left.copy(), right.copy()
    for node, start, size in zip(
        saved["categories_nodes"], saved["categories_segments"], saved["categories_sizes"], strict=True
    ):
        if left[node] >= 0:  # Pruning leaves the categories of a former split in place.
            categories[node] = saved["categories"][start : start + size]
            left[node], right[node] = right[node], left[node]  # XGBoost sends the members right.
            missing_left[node] = not missing_left[node]
    thresholds = np.nextafter(conditions, _LOWEST)  # Its test is "less than".
    features = saved["split_indices"]
    covers = (
        saved["sum_hessian"] if "sum_hessian" in saved else np.full(left.size, np.nan)
    )  # Older trees with vector leaves keep none.
    return Tree(left, right, features, thresholds, missing_left, np.float64(weight) * values, covers, score, categories)


def _read(stored: StoredCategories, missing: float, batch: Container, features: np.ndarray) -> np.ndarray:
    categories = {
        column: coding_order(stored.get(column), in_batch) for column, in_batch in category_columns(batch).items()
    }
    matrix = numbers(batch, features, np.float32, absent=np.nan, categories=categories)
    if not np.isnan(missing):
        matrix[matrix == np.float32(missing)] = np.nan
    return matrix
