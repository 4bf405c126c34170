"""scikit-learn's trees, forests, gradient boostings and isolation forest."""

from functools import partial
from typing import Any

import numpy as np
import sklearn

from esvbench.adapters.forest import Forest, Tree, Unreadable, release_of, require_known, set_bits
from esvbench.adapters.inputs import numbers
from esvbench.adapters.links import EXP, IDENTITY, LOGISTIC, SOFTMAX, Link
from esvbench.adapters.output import Kind
from esvbench.adapters.sklearn.wrappers import stock_name, unwrap
from esvbench.data.containers import Container, is_sparse

_TASKS = ("Classifier", "Regressor")
AVERAGED_TREES = {
    f"{family}{task}" for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees") for task in _TASKS
}
_BAGGINGS = {f"Bagging{task}" for task in _TASKS}
_BOOSTINGS = {f"GradientBoosting{task}" for task in _TASKS}
_HISTOGRAM_BOOSTINGS = {f"HistGradientBoosting{task}" for task in _TASKS}
_LOSS_LINKS = {
    "squared_error": IDENTITY,
    "absolute_error": IDENTITY,
    "huber": IDENTITY,
    "quantile": IDENTITY,
    "poisson": EXP,
    "gamma": EXP,
    "log_loss": LOGISTIC,  # For two classes.
    "exponential": Link("logistic", scale=2),
}
# A new kind of node needs a new field, so these tell whether we know all the kinds that there are.
_NODE_FIELDS = (
    *("left_child", "right_child", "feature", "threshold", "missing_go_to_left"),
    *("impurity", "n_node_samples", "weighted_n_node_samples", "split_kind", "left_cat_bitset"),
)
_HISTOGRAM_NODE_FIELDS = (
    *("left", "right", "is_leaf", "value", "feature_idx", "num_threshold", "missing_go_to_left"),
    *("is_categorical", "bitset_idx", "count", "gain", "depth", "bin_threshold"),
)
_SENDS_SPARSE_NAN_RIGHT = release_of(sklearn) < (1, 10)  # Whichever way a node sends missing values.
_THRESHOLD_SPLIT, _SET_SPLIT, _HASHED_SPLIT = range(3)  # In the field "split_kind".


def read_forest(model: Any, kind: Kind) -> Forest | None:
    """The trees behind the output of that kind, if the model is one of these."""
    name = stock_name(model)
    if name in AVERAGED_TREES:
        return _averaged_forest(model)
    if name in _BAGGINGS and kind != Kind.VOTE and all(map(_is_plain_tree, model.estimators_)):
        return _bagged_forest(model)
    if name == "IsolationForest":
        return _isolation_forest(model, kind)
    if name in _BOOSTINGS:
        return _boosted_forest(model, _boosting_link(model, kind))
    if name in _HISTOGRAM_BOOSTINGS:
        return _histogram_forest(model, _boosting_link(model, kind))
    return None


def has_log_link(model: Any) -> bool:
    return stock_name(model) == "HistGradientBoostingRegressor" and model.loss in ("poisson", "gamma")


def mean_path_length(model: Any, batch: Container) -> np.ndarray:
    """An isolation forest's score is -2 ** (-length / usual length). This gives the length."""
    return -np.log2(-model.score_samples(batch)) * _usual_path_length(np.array(model.max_samples_))


def _averaged_forest(model: Any) -> Forest:
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    counts = _category_counts(model)
    trees = [
        _tree(tree, tree.value.reshape(tree.node_count, -1) / len(members), category_counts=counts) for tree in members
    ]
    return Forest(trees, _read_float32 if counts is None else partial(_read_categories, model))


def _is_plain_tree(member: Any) -> bool:
    steps, core, threshold = unwrap(member)
    is_tree = stock_name(core) in AVERAGED_TREES and hasattr(core, "tree_")
    return is_tree and not steps and threshold is None and _category_counts(core) is None


def _bagged_forest(model: Any) -> Forest:
    """One forest is far quicker than a sum of many members."""
    trees = []
    for member, features in zip(model.estimators_, model.estimators_features_, strict=True):
        tree = unwrap(member).core.tree_
        values = tree.value.reshape(tree.node_count, -1) / len(model.estimators_)
        if hasattr(model, "classes_"):  # Its sample may have missed some classes.
            values = values @ np.eye(model.n_classes_)[member.classes_.astype(int)]
        trees.append(_tree(tree, values, features=features))
    return Forest(trees, _read_float32)


def _boosted_forest(model: Any, link: Link) -> Forest:
    if model.init not in (None, "zero"):
        raise Unreadable("this gradient boosting starts from another model")
    trees = [
        _tree(member.tree_, model.learning_rate * member.tree_.value[:, 0], score)
        for members in model.estimators_
        for score, member in enumerate(members)
    ]
    return Forest(trees, _read_float32, link)


def _boosting_link(model: Any, kind: Kind) -> Link:
    require_known("scikit-learn's loss", [model.loss], list(_LOSS_LINKS))
    if kind in (Kind.RAW_SCORE, Kind.SCORE):
        return IDENTITY
    return SOFTMAX if len(getattr(model, "classes_", ())) > 2 else _LOSS_LINKS[model.loss]


def _isolation_forest(model: Any, kind: Kind) -> Forest | None:
    if kind == Kind.RAW_SCORE:
        link = IDENTITY
    elif kind == Kind.ANOMALY_SCORE:
        scale = -np.log(2) / _usual_path_length(np.array(model.max_samples_))
        link = Link("exp", float(scale), factor=-1.0, offset=-model.offset_)
    else:
        return None
    trees = list(map(partial(_isolation_tree, model), model.estimators_, model.estimators_features_, strict=True))
    return Forest(trees, _read_float32, link)


def _tree(
    tree: Any,
    values: np.ndarray,
    score: int = 0,
    features: np.ndarray | None = None,
    category_counts: np.ndarray | None = None,
) -> Tree:
    """`features` are the model's features that the tree was given, if not all."""
    nodes = tree.__getstate__()["nodes"]
    require_known("the field of scikit-learn's nodes", nodes.dtype.names, _NODE_FIELDS)
    tested = np.maximum(tree.feature, 0)
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        features=tested if features is None else features[tested],
        thresholds=tree.threshold,
        missing_left=tree.missing_go_to_left > 0,
        values=values,
        covers=tree.weighted_n_node_samples,
        first_score=score,
        categories=_left_categories(nodes, category_counts) if "split_kind" in nodes.dtype.names else {},
    )


def _left_categories(nodes: np.ndarray, counts: np.ndarray | None) -> dict[int, np.ndarray]:
    splits = np.flatnonzero((nodes["left_child"] >= 0) & (nodes["split_kind"] != _THRESHOLD_SPLIT))
    kinds = () if counts is None else (_SET_SPLIT, _HASHED_SPLIT)
    require_known("scikit-learn's kind of split", set(nodes["split_kind"][splits].tolist()), kinds)
    categories = {}
    for number in splits.tolist():
        assert counts is not None
        words, codes = nodes["left_cat_bitset"][number], np.arange(counts[nodes["feature"][number]], dtype=np.uint32)
        is_hashed = nodes["split_kind"][number] == _HASHED_SPLIT
        categories[number] = codes[_lowbias32(words[0] ^ codes) & 1 == 1] if is_hashed else set_bits(words)
    return categories


def _lowbias32(numbers: np.ndarray) -> np.ndarray:
    """Chris Wellons' hash, whose lowest bit sends a category left or right at a random split."""
    numbers = (numbers ^ numbers >> 16) * np.uint32(0x7FEB352D)
    numbers = (numbers ^ numbers >> 15) * np.uint32(0x846CA68B)
    return numbers ^ numbers >> 16


def _category_counts(model: Any) -> np.ndarray | None:
    """For each feature, if any is categorical. This and the encoder have only private names, which tests guard."""
    return None if getattr(model, "is_categorical_", None) is None else model._categorical_counts


def _read_categories(model: Any, batch: Container, features: np.ndarray) -> np.ndarray:
    return numbers(model._preprocess_X(batch, reset=False), features, np.float32)


def _isolation_tree(model: Any, member: Any, features: np.ndarray) -> Tree:
    lengths = member.tree_.compute_node_depths() - 1 + _usual_path_length(member.tree_.n_node_samples)
    # With all the features, each tree reads them in their own order.
    chosen = features if features.size < model.n_features_in_ else None
    return _tree(member.tree_, lengths[:, None] / len(model.estimators_), features=chosen)


def _usual_path_length(rows: np.ndarray) -> np.ndarray:
    """The mean path length in a random tree of that many rows (Liu, Ting and Zhou 2008)."""
    many = 2 * (np.log(np.maximum(rows - 1.0, 1)) + np.euler_gamma) - 2 * (rows - 1.0) / np.maximum(rows, 1)
    return np.where(rows > 2, many, rows == 2)


def _read_float32(batch: Container, features: np.ndarray) -> np.ndarray:
    matrix = numbers(batch, features, np.float32)
    if is_sparse(batch) and _SENDS_SPARSE_NAN_RIGHT:
        matrix[np.isnan(matrix)] = np.inf
    return matrix


def _histogram_forest(model: Any, link: Link) -> Forest:
    """Its trees and its encoder have no public names. If these change, the model is called as a black box."""
    trees = [
        _histogram_tree(predictor, score)
        for predictors in model._predictors
        for score, predictor in enumerate(predictors)
    ]
    if model._preprocessor is None:
        return Forest(trees, numbers, link)
    # The encoder puts the categorical columns first.
    columns = np.append(np.flatnonzero(model.is_categorical_), np.flatnonzero(~model.is_categorical_))
    return Forest(trees, partial(_read_encoded, model._preprocessor), link, columns)


def _read_encoded(encoder: Any, batch: Container, features: np.ndarray) -> np.ndarray:
    return numbers(encoder.transform(batch), features)


def _histogram_tree(predictor: Any, score: int) -> Tree:
    nodes = predictor.nodes
    require_known("the field of scikit-learn's nodes", nodes.dtype.names, _HISTOGRAM_NODE_FIELDS)
    left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(int)) for side in ("left", "right"))
    sets = np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0)).tolist()
    categories = {node: set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]) for node in sets}
    return Tree(
        left=left,
        right=right,
        features=nodes["feature_idx"],
        thresholds=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"] > 0,
        values=nodes["value"][:, None],
        covers=nodes["count"],
        first_score=score,
        categories=categories,
    )
