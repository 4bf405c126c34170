"""LightGBM's trees, from its own text."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from esvbench.adapters.forest import Forest, Tree, Unreadable, release_of, require_known, set_bits
from esvbench.adapters.inputs import category_columns, numbers
from esvbench.adapters.lightgbm.objectives import Objective
from esvbench.adapters.links import IDENTITY
from esvbench.adapters.output import Kind
from esvbench.data.containers import Container, is_frame, is_polars, is_sparse

_KNOWS_POLARS = release_of(lightgbm) >= (4, 7)  # Before, it makes an array of such a frame.
_ZERO = float(np.float32(1e-35))  # Anything smaller is zero to it.
# A split's `decision_type` packs these.
_IS_CATEGORICAL, _MISSING_GOES_LEFT, _MISSING_KIND = 1, 2, 12
_NOTHING_IS_MISSING, _ZERO_IS_MISSING = 0, 4
_DECISION_TYPES = range(12)
_CHARACTERS_AT_ONCE = 1 << 20  # LightGBM writes a longer text twice, the first time only to learn its length.

Fields = dict[str, str]


def read_forest(booster: Any, objective: Objective, kind: Kind, objects_as: type) -> Forest:
    """`objects_as` is the dtype to which the model converts an array of objects."""
    link = objective.link(kind)
    head = _fields(booster.model_to_string(num_iteration=1).partition("\nTree=")[0])
    scores = int(head["num_tree_per_iteration"])
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    # A random forest's output follows from the mean of its trees, and its raw score is their sum.
    share = 1 / rounds if "average_output" in head and kind != Kind.RAW_SCORE else 1.0
    weight, link = (share, link) if link == IDENTITY else (1.0, link._replace(scale=share * link.scale))

    trees, missing_at_zero = [], set[int]()
    for number, saved in enumerate(_saved_trees(booster, rounds)):
        decision_types = _array(saved, "decision_type")
        require_known("LightGBM's decision type", [int(decision_types.max(initial=0))], _DECISION_TYPES)
        if saved.get("is_linear") == "1":
            raise Unreadable("LightGBM's linear leaves are not read")
        trees.append(_tree(saved, decision_types, number % scores, weight))
        missing_at_zero.update(trees[-1].features[np.flatnonzero(decision_types & _MISSING_KIND == _ZERO_IS_MISSING)])
    return Forest(trees, partial(_read, booster.pandas_categorical, sorted(missing_at_zero), objects_as), link)


def _saved_trees(booster: Any, rounds: int) -> Iterator[Fields]:
    """A few at a time: a set of categories has a bit for every smaller code, so the whole text can be huge."""
    start, count = 0, 1
    while start < rounds:
        text = booster.model_to_string(start_iteration=start, num_iteration=min(count, rounds - start))
        yield from map(_fields, text.partition("end of trees")[0].split("\nTree=")[1:])
        start += count
        count = max(1, count * _CHARACTERS_AT_ONCE * 3 // (4 * len(text)))


def _fields(section: str) -> Fields:
    return {name: value for name, _, value in (line.partition("=") for line in section.splitlines())}


def _array(saved: Fields, name: str, dtype: type = np.int64) -> np.ndarray:
    return np.fromstring(saved.get(name, ""), dtype, sep=" ")


def _tree(saved: Fields, decision_types: np.ndarray, score: int, weight: float) -> Tree:
    splits = decision_types.size
    leaf_values = _array(saved, "leaf_value", float)
    thresholds = _array(saved, "threshold", float)
    is_categorical = decision_types & _IS_CATEGORICAL > 0
    missing_is_zero = decision_types & _MISSING_KIND == _NOTHING_IS_MISSING
    missing_left = np.where(missing_is_zero, thresholds >= 0, decision_types & _MISSING_GOES_LEFT > 0)

    bounds, words = _array(saved, "cat_boundaries"), _array(saved, "cat_threshold")
    categories = {}
    for node in np.flatnonzero(is_categorical).tolist():
        number = int(thresholds[node])  # Of the split's set.
        categories[node] = set_bits(words[bounds[number] : bounds[number + 1]])

    def children(side: str) -> np.ndarray:
        """LightGBM numbers its leaves apart, as ~0, ~1 and so on. Here they follow the splits."""
        numbered = _array(saved, side)
        return np.where(numbered < 0, splits + ~numbered, numbered)

    def with_leaves(at_splits: np.ndarray, at_leaf: Any) -> np.ndarray:
        return np.append(at_splits, np.full(leaf_values.size, at_leaf))

    return Tree(
        left=with_leaves(children("left_child"), -1),
        right=with_leaves(children("right_child"), -1),
        features=with_leaves(_array(saved, "split_feature"), 0),
        thresholds=with_leaves(thresholds, 0.0),
        missing_left=with_leaves(missing_left & ~is_categorical, False),
        values=np.append(np.zeros(splits), weight * leaf_values)[:, None],
        covers=np.append(_array(saved, "internal_count"), _array(saved, "leaf_count")) if splits else np.ones(1),
        first_score=score,
        categories=categories,
    )


def _read(
    trained: list[list[Any]] | None,
    missing_at_zero: list[int],
    objects_as: type,
    batch: Container,
    features: np.ndarray,
) -> np.ndarray:
    """`trained` has the categories of each column that had category dtype in training."""
    in_batch = category_columns(batch)
    categories = in_batch if trained is None else dict(zip(in_batch, trained, strict=False))
    matrix = numbers(batch, features, _precision(batch, objects_as), categories=categories)
    is_zero = np.abs(matrix) <= _ZERO
    if not is_sparse(batch):  # It drops the zeros of a dense row.
        matrix[is_zero] = 0
    matrix[is_zero & np.isin(features, missing_at_zero)] = np.nan
    return matrix


def _precision(batch: Container, objects_as: type) -> type:
    """A frame loses no digits. Any matrix but one of float64 is rounded, whole numbers too."""
    if is_polars(batch) and not _KNOWS_POLARS:
        batch = batch[:0].to_numpy()
    if is_frame(batch) or batch.dtype == np.float64:
        return np.float64
    return objects_as if batch.dtype == object else np.float32
