"""LightGBM's trees, from its own text."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from esvbench.adapters.forest import Forest, Tree, category_columns, numbers, set_bits
from esvbench.data.containers import Container, is_sparse

_ZERO = float(np.float32(1e-35))  # Anything smaller is zero to it.
# A split's `decision_type` packs these.
_IS_CATEGORICAL, _MISSING_GOES_LEFT, _MISSING_KIND = 1, 2, 12
_NOTHING_IS_MISSING, _ZERO_IS_MISSING = 0, 4


def read_forest(booster: Any, is_raw: bool) -> Forest | None:
    head, *sections = booster.model_to_string().partition("end of trees")[0].split("\nTree=")
    saved = list(map(_fields, sections))
    if any(tree.get("is_linear") == "1" for tree in saved):
        return None
    scores = int(_fields(head)["num_tree_per_iteration"])
    # A forest's prediction is the mean of its trees, and its raw score their sum.
    weight = scores / len(saved) if "average_output" in _fields(head) and not is_raw else 1.0
    trees = [_tree(tree, number % scores, weight) for number, tree in enumerate(saved)]
    gaps_at_zero = {
        feature
        for tree in saved
        for feature in _array(tree, "split_feature")[_array(tree, "decision_type") & _MISSING_KIND == _ZERO_IS_MISSING]
    }
    return Forest(trees, partial(_read, booster.pandas_categorical, sorted(gaps_at_zero)))


def _fields(section: str) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition("=") for line in section.splitlines())}


def _array(saved: dict[str, str], name: str, dtype: type = np.int64) -> np.ndarray:
    return np.array(saved.get(name, "").split(), dtype)


def _tree(saved: dict[str, str], score: int, weight: float) -> Tree:
    """Its leaves are numbered apart, as ~0, ~1 and so on. Here they follow the splits."""
    leaves, thresholds, kinds = (
        _array(saved, "leaf_value", float),
        _array(saved, "threshold", float),
        _array(saved, "decision_type"),
    )
    left, right = (
        np.where(own < 0, kinds.size + ~own, own) for own in (_array(saved, "left_child"), _array(saved, "right_child"))
    )
    is_categorical = kinds & _IS_CATEGORICAL > 0
    missing_left = np.where(
        kinds & _MISSING_KIND == _NOTHING_IS_MISSING, thresholds >= 0, kinds & _MISSING_GOES_LEFT > 0
    )
    bounds, words = _array(saved, "cat_boundaries"), _array(saved, "cat_threshold")
    sets = {node: int(thresholds[node]) for node in np.flatnonzero(is_categorical).tolist()}
    categories = {node: set_bits(words[bounds[own] : bounds[own + 1]].tolist()) for node, own in sets.items()}

    def with_leaves(splits: np.ndarray, at_leaf: Any) -> np.ndarray:
        return np.append(splits, np.full(leaves.size, at_leaf))

    return Tree(
        with_leaves(left, -1),
        with_leaves(right, -1),
        with_leaves(_array(saved, "split_feature"), 0),
        with_leaves(thresholds, 0.0),
        with_leaves(missing_left & ~is_categorical, False),
        np.append(np.zeros(kinds.size), weight * leaves)[:, None],
        score,
        categories,
    )


def _read(lists: list[list[Any]] | None, gaps_at_zero: list[int], batch: Container, features: np.ndarray) -> np.ndarray:
    own = category_columns(batch)
    categories = own if lists is None else dict(zip(own, lists, strict=False))
    # It takes an array of whole numbers as float32.
    is_whole = not isinstance(batch, pd.DataFrame) and getattr(batch, "dtype", np.dtype(float)).kind != "f"
    matrix = numbers(batch, features, np.float32 if is_whole else np.float64, categories=categories)
    is_zero = np.abs(matrix) <= _ZERO
    if not is_sparse(batch):  # It drops the zeros of a dense row.
        matrix[is_zero] = 0
    matrix[is_zero & np.isin(features, gaps_at_zero)] = np.nan
    return matrix
