"""CatBoost's trees.

A split on a category goes by hashes and target statistics. It becomes a feature of its own, 0 or 1, which is
read off the leaves that the model puts each row in.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from flatbuffers.number_types import Int8Flags

from esvbench.adapters.catboost.binary import (
    CategoricalFeature,
    Combination,
    FloatFeature,
    OneHotFeature,
    Statistic,
    Table,
    Trees,
    saved_bytes,
    trees_table,
)
from esvbench.adapters.forest import Forest, Tree, Unreadable, require_known
from esvbench.adapters.inputs import numbers
from esvbench.adapters.links import Link
from esvbench.data.containers import Container

_MISSING_GOES_LEFT = {0: True, 1: True, 2: False}  # CatBoost calls these AsIs, AsFalse and AsTrue.
_SEVERAL_COLUMNS = -1
_TEST = np.dtype([("feature", np.int64), ("threshold", np.float64), ("missing_left", bool)])
_NO_TEST = np.zeros(1, _TEST)


class _Leaves(NamedTuple):
    values: np.ndarray  # leaves x scores
    weights: np.ndarray


class _Bits(NamedTuple):
    """Where each split on a category has its outcome in a row's leaf numbers."""

    trees: np.ndarray
    levels: np.ndarray


def read_forest(model: Any, link: Link) -> Forest:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("CatBoost's text and embedding features are not read")
    saved, width = trees_table(saved_bytes(model)), len(model.feature_names_)
    splits, sizes = saved.array(Trees.SPLITS, "<i4"), saved.array(Trees.SIZES, "<i4")
    starts = np.cumsum(sizes) - sizes
    float_tests, category_columns = _float_tests(saved), _category_columns(saved)

    # The tests are numbered in one sequence, with those on categories last.
    used, first_uses = np.unique(splits, return_index=True)
    is_on_category = (used >= float_tests.size) & (category_columns.size > 0)
    categories, first_uses = used[is_on_category] - float_tests.size, first_uses[is_on_category]
    if (category_columns[categories] == _SEVERAL_COLUMNS).any():
        raise Unreadable("CatBoost's statistics that combine several features are not read")
    category_tests = np.zeros(category_columns.size, _TEST)
    category_tests["feature"][categories], category_tests["threshold"] = width + np.arange(categories.size), 0.5
    tests = np.concatenate([float_tests, category_tests, _NO_TEST])[splits]

    leaves = _leaves(saved, scale=model.get_scale_and_bias()[0])
    if not saved.length(Trees.DISTANCES_TO_CHILDREN):
        trees = _symmetric_trees(tests, sizes, leaves)
    elif categories.size:
        raise Unreadable("CatBoost's categories are read only in symmetric trees")
    else:
        spans = map(slice, starts, starts + sizes, strict=True)
        trees = [_free_tree(saved, span, tests[span], leaves) for span in spans]
    first_trees = starts.searchsorted(first_uses, side="right") - 1
    bits = _Bits(first_trees, first_uses - starts[first_trees])
    columns = np.append(np.arange(width), category_columns[categories])
    return Forest(trees, partial(_read, model, width, bits), link, columns)


def _float_tests(saved: Table) -> np.ndarray:
    by_feature = [np.zeros(0, _TEST)]
    for feature in saved.tables(Trees.FLOAT_FEATURES):
        treatment = feature.number(FloatFeature.MISSING_TREATMENT, 0, Int8Flags)
        require_known("CatBoost's treatment of missing values", [treatment], _MISSING_GOES_LEFT)
        tests = np.empty(feature.length(FloatFeature.BORDERS), _TEST)
        tests["feature"], tests["missing_left"] = feature.number(FloatFeature.COLUMN), _MISSING_GOES_LEFT[treatment]
        tests["threshold"] = feature.array(FloatFeature.BORDERS, "<f4")
        by_feature.append(tests)
    return np.concatenate(by_feature)


def _category_columns(saved: Table) -> np.ndarray:
    """The column of each test on a category."""
    column_of = {
        feature.number(CategoricalFeature.NUMBER): feature.number(CategoricalFeature.COLUMN)
        for feature in saved.tables(Trees.CATEGORICAL_FEATURES)
    }
    columns = []
    for feature in saved.tables(Trees.ONE_HOT_FEATURES):
        columns += [column_of[feature.number(OneHotFeature.NUMBER)]] * feature.length(OneHotFeature.VALUES)
    for statistic in saved.tables(Trees.STATISTICS):
        combination = statistic.table(Statistic.DEFINITION).table(0).table(0)
        features = combination.array(Combination.CATEGORICAL_FEATURES, "<i4")
        is_alone = sum(map(combination.length, Combination)) == features.size == 1
        columns += [column_of[features[0]] if is_alone else _SEVERAL_COLUMNS] * statistic.length(Statistic.BORDERS)
    return np.array(columns, int)


def _leaves(saved: Table, scale: float) -> _Leaves:
    values = scale * saved.array(Trees.LEAF_VALUES, "<f8").reshape(-1, saved.number(Trees.SCORES))
    weights = saved.array(Trees.LEAF_WEIGHTS, "<f8")
    return _Leaves(values, weights if weights.size == len(values) else np.full(len(values), np.nan))


def _symmetric_trees(tests: np.ndarray, depths: np.ndarray, leaves: _Leaves) -> list[Tree]:
    """A tree's first test is the lowest bit of a leaf's number, so its last is the root's."""
    last_tests, leaf_counts = np.cumsum(depths) - 1, 1 << depths
    first_leaves, tests = np.cumsum(leaf_counts) - leaf_counts, np.concatenate([tests, _NO_TEST])
    trees = {}
    for depth in np.unique(depths).tolist():  # All trees of one depth are made together.
        alike, shape = np.flatnonzero(depths == depth), _full_tree(depth)
        at_nodes = tests[last_tests[alike, None] - shape.levels]  # What the leaves get is not used.
        chosen = first_leaves[alike, None] + np.arange(1 << depth)
        values = np.pad(leaves.values[chosen], [(0, 0), ((1 << depth) - 1, 0), (0, 0)])
        covers = np.hstack(
            [leaves.weights[chosen].reshape(alike.size, 1 << level, -1).sum(axis=2) for level in range(depth + 1)]
        )
        for number, *fields in zip(alike, *_fields(at_nodes), values, covers, strict=True):
            trees[number] = Tree(shape.left, shape.right, *fields)
    return [trees[number] for number in range(depths.size)]


class _Shape(NamedTuple):
    """The nodes of a symmetric tree, a level at a time."""

    left: np.ndarray
    right: np.ndarray
    levels: np.ndarray


@cache
def _full_tree(depth: int) -> _Shape:
    leaves = 1 << depth
    left, right = (np.append(2 * np.arange(leaves - 1) + side, np.full(leaves, -1)) for side in (1, 2))
    return _Shape(left, right, levels=np.repeat(np.arange(depth + 1), 1 << np.arange(depth + 1)))


def _free_tree(saved: Table, nodes: slice, tests: np.ndarray, leaves: _Leaves) -> Tree:
    """A split with the distance 0 to a child holds that leaf's value itself. Such leaves get nodes after the others."""
    distances = saved.array(Trees.DISTANCES_TO_CHILDREN, "(2,)<u2")[nodes].astype(int)
    is_split = distances.any(axis=1)
    children = np.where(is_split[:, None], np.arange(is_split.size)[:, None] + distances, -1)
    holders, sides = np.nonzero(is_split[:, None] & (distances == 0))
    children[holders, sides] = is_split.size + np.arange(holders.size)
    left, right = np.vstack([children, np.full((holders.size, 2), -1)]).T

    sources = np.append(np.arange(is_split.size), holders)
    value_starts = saved.array(Trees.VALUE_STARTS, "<u4")[nodes][sources]
    chosen = np.where(left < 0, value_starts // leaves.values.shape[1], 0)
    covers = leaves.weights[chosen]
    for split in np.flatnonzero(is_split)[::-1]:
        covers[split] = covers[left[split]] + covers[right[split]]
    return Tree(left, right, *_fields(tests[sources]), leaves.values[chosen], covers)


def _fields(tests: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In the order that a `Tree` takes them."""
    return tests["feature"], tests["threshold"], tests["missing_left"]


def _read(model: Any, width: int, bits: _Bits, batch: Container, features: np.ndarray) -> np.ndarray:
    matrix = numbers(batch, features[features < width], np.float32)
    wanted = features[features >= width] - width
    if not wanted.size:
        return matrix
    return np.hstack([matrix, model.calc_leaf_indexes(batch)[:, bits.trees[wanted]] >> bits.levels[wanted] & 1])
