"""scikit-learn's trees, forests, gradient boostings and isolation forest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn

from esvbench.adapters.forest import Forest, Tree, Unreadable, release_of, require_known, set_bits
from esvbench.adapters.inputs import numbers
from esvbench.adapters.links import EXP, IDENTITY, LOGISTIC, SOFTMAX, Link
from esvbench.adapters.output import Kind
from esvbench.adapters.sklearn.wrappers import stock_name
from esvbench.data.containers import Container, is_sparse

_TASKS = ("Classifier", "Regressor")
AVERAGED_TREES = {
    f"{family}{task}" for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees") for task in _TASKS
}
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
_THRESHOLD_SPLIT = 0  # In the field "split_kind".


def read_forest(model: Any, kind: Kind) -> Forest | None:
    """The trees behind the output of that kind, if the model is one of these."""
    name = stock_name(model)
    if name in AVERAGED_TREES:
        return _averaged_forest(model)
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
    trees = [_tree(member, member.value.reshape(member.node_count, -1) / len(members)) for member in members]
    return Forest(trees, _input_reader(model))


def _boosted_forest(model: Any, link: Link) -> Forest:
    if model.init not in (None, "zero"):
        raise Unreadable("this gradient boosting starts from another model")
    trees = [
        _tree(member.tree_, model.learning_rate * member.tree_.value[:, 0], score)
        for members in model.estimators_
        for score, member in enumerate(members)
    ]
    return Forest(trees, _input_reader(model), link)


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
    return Forest(trees, _input_reader(model), link)


def _tree(tree: Any, values: np.ndarray, score: int = 0, features: np.ndarray | None = None) -> Tree:
    """`features` are the model's features that the tree was given, if not all."""
    nodes = tree.__getstate__()["nodes"]
    require_known("the field of scikit-learn's nodes", nodes.dtype.names, _NODE_FIELDS)
    if "split_kind" in nodes.dtype.names and (nodes["split_kind"][tree.children_left >= 0] != _THRESHOLD_SPLIT).any():
        raise Unreadable("scikit-learn's splits on categories are not read")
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
    )


def _isolation_tree(model: Any, member: Any, features: np.ndarray) -> Tree:
    lengths = member.tree_.compute_node_depths() - 1 + _usual_path_length(member.tree_.n_node_samples)
    # With all the features, each tree reads them in their own order.
    chosen = features if features.size < model.n_features_in_ else None
    return _tree(member.tree_, lengths[:, None] / len(model.estimators_), features=chosen)


def _usual_path_length(rows: np.ndarray) -> np.ndarray:
    """The mean path length in a random tree of that many rows (Liu, Ting and Zhou 2008)."""
    many = 2 * (np.log(np.maximum(rows - 1.0, 1)) + np.euler_gamma) - 2 * (rows - 1.0) / np.maximum(rows, 1)
    return np.where(rows > 2, many, rows == 2)


def _input_reader(model: Any) -> Callable[[Container, np.ndarray], np.ndarray]:
    if getattr(model, "is_categorical_", None) is not None:
        raise Unreadable("scikit-learn's splits on categories are not read")
    return _read_float32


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
