"""CatBoost's trees, from its own JSON.

A split on a category goes by hashes and target statistics. It becomes a feature of its own, 0 or 1, which is
read off the leaves that the model puts each row in.
"""

import json
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.forest import Forest, Tree, Unreadable, require_known
from esvbench.adapters.inputs import numbers
from esvbench.adapters.links import Link
from esvbench.data.containers import Container

_SPLIT_TYPES = ("FloatFeature", "OneHotFeature", "OnlineCtr")
_MISSING_TREATMENTS = ("AsIs", "AsFalse", "AsTrue")


class _Test(NamedTuple):
    feature: int
    threshold: float
    missing_left: bool


class _Bit(NamedTuple):
    """Where a split's outcome stands in a row's leaf numbers."""

    tree: int
    level: int


class _Shape(NamedTuple):
    """The nodes of a symmetric tree, a level at a time."""

    left: np.ndarray
    right: np.ndarray
    levels: np.ndarray


def read_forest(model: Any, link: Link) -> Forest:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise Unreadable("CatBoost's text and embedding features are not read")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder) / "model.json"), format="json")
        saved = json.loads(path.read_bytes())
    about, width = saved["features_info"], len(model.feature_names_)
    scale, _ = saved["scale_and_bias"]
    floats = {feature["feature_index"]: feature for feature in about.get("float_features", ())}
    treatments = [feature["nan_value_treatment"] for feature in floats.values()]
    require_known("CatBoost's treatment of missing values", treatments, _MISSING_TREATMENTS)
    category_splits = _category_splits(about)
    bits: dict[int, _Bit] = {}
    for number, tree in enumerate(saved.get("oblivious_trees", ())):
        for level, split in enumerate(tree["splits"] or ()):
            require_known("CatBoost's split type", [split["split_type"]], _SPLIT_TYPES)
            if split["split_type"] != "FloatFeature":
                bits.setdefault(split["split_index"], _Bit(number, level))
    if any(category_splits.get(index) is None for index in bits):
        raise Unreadable("CatBoost's statistics that combine several features are not read")
    bit_features = {index: width + number for number, index in enumerate(bits)}

    def test(split: dict[str, Any]) -> _Test:
        if split["split_type"] != "FloatFeature":
            if split["split_index"] not in bit_features:
                raise Unreadable("CatBoost's categories are read only in symmetric trees")
            return _Test(bit_features[split["split_index"]], 0.5, True)
        feature = floats[split["float_feature_index"]]
        return _Test(
            feature["flat_feature_index"],
            float(np.float32(split["border"])),
            feature["nan_value_treatment"] != "AsTrue",
        )

    trees = [
        _oblivious(
            list(map(test, tree["splits"] or ())), scale * np.array(tree["leaf_values"]), tree.get("leaf_weights")
        )
        for tree in saved.get("oblivious_trees", ())
    ]
    trees += [_nested(tree, test, scale) for tree in saved.get("trees", ())]
    columns = np.array([*range(width), *(category_splits[index] for index in bits)])
    return Forest(trees, partial(_read, model, width, list(bits.values())), link, columns)


def _category_splits(about: dict[str, Any]) -> dict[int, int | None]:
    """The column of each split on a category, by its `split_index`. It is None where a statistic combines several."""
    categorical = {feature["feature_index"]: feature for feature in about.get("categorical_features", ())}
    columns = [feature["flat_feature_index"] for feature in categorical.values() for _ in feature.get("values") or ()]
    for statistic in about.get("ctrs", ()):
        first, *others = statistic["elements"]
        is_alone = not others and first["combination_element"] == "cat_feature_value"
        column = categorical[first["cat_feature_index"]]["flat_feature_index"] if is_alone else None
        columns += [column] * len(statistic["borders"])
    start = sum(len(feature.get("borders") or ()) for feature in about.get("float_features", ()))
    return dict(enumerate(columns, start))


def _oblivious(tests: list[_Test], leaf_values: np.ndarray, leaf_weights: list[float] | None) -> Tree:
    """The first split is the lowest bit of a leaf's number, so the last is the root's. Classes interleave."""
    leaves = 1 << len(tests)
    shape = _full_tree(len(tests))
    features, thresholds, missing_left = np.array([*tests[::-1], _Test(0, 0, False)])[shape.levels].T
    values = np.zeros((2 * leaves - 1, leaf_values.size // leaves))
    values[leaves - 1 :] = leaf_values.reshape(leaves, -1)
    covers = [np.array(leaf_weights or [np.nan] * leaves, float)]
    for _ in tests:
        covers.insert(0, covers[0][::2] + covers[0][1::2])
    return Tree(
        shape.left, shape.right, features.astype(int), thresholds, missing_left > 0, values, np.concatenate(covers)
    )


@cache
def _full_tree(depth: int) -> _Shape:
    leaves = 1 << depth
    left, right = (np.append(2 * np.arange(leaves - 1) + side, np.full(leaves, -1)) for side in (1, 2))
    return _Shape(left, right, levels=np.repeat(np.arange(depth + 1), 1 << np.arange(depth + 1)))


def _nested(root: dict[str, Any], test: Any, scale: float) -> Tree:
    nodes, left = [root], []
    for node in nodes:  # The list grows as it is read.
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    features, thresholds, missing_left = map(
        np.array, zip(*(test(node["split"]) if "split" in node else _Test(0, 0, False) for node in nodes), strict=True)
    )
    width = np.size(nodes[-1]["value"])
    values = scale * np.array([np.broadcast_to(node.get("value", 0.0), width) for node in nodes])
    covers = np.array([node.get("weight", np.nan) for node in nodes], float)
    for index, child in reversed(list(enumerate(left))):
        if child >= 0:
            covers[index] = covers[child] + covers[child + 1]
    return Tree(np.array(left), np.array(left) + 1, features, thresholds, missing_left, values, covers)


def _read(model: Any, width: int, bits: list[_Bit], batch: Container, features: np.ndarray) -> np.ndarray:
    matrix = numbers(batch, features[features < width], np.float32)
    if not (wanted := [bits[feature - width] for feature in features[features >= width]]):
        return matrix
    trees, levels = np.array(wanted).T
    return np.hstack([matrix, model.calc_leaf_indexes(batch)[:, trees] >> levels & 1])
