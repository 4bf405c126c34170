"""scikit-learn's trees, forests, gradient boostings and isolation forest."""

from functools import partial
from typing import Any

import numpy as np

from esvbench.adapters.forest import Forest, Tree, numbers, set_bits
from esvbench.adapters.links import Link
from esvbench.adapters.sklearn.wrappers import stock_name
from esvbench.data.containers import Container

AVERAGED_TREES = {
    f"{family}{task}"
    for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
}


def read_forest(model: Any, source: str) -> Forest | None:
    """For the scores of that method, or of "raw"."""
    name, is_classifier = stock_name(model), hasattr(model, "classes_")
    if name in AVERAGED_TREES and (source != "predict" or not is_classifier):
        members = [member.tree_ for member in getattr(model, "estimators_", [model])]
        return Forest(
            [_tree(own, own.value.reshape(own.node_count, -1) / len(members)) for own in members], _as_float32
        )
    if name == "IsolationForest" and source == "raw":
        return Forest(
            list(map(partial(_isolation_tree, model), model.estimators_, model.estimators_features_)), _as_float32
        )
    if source not in ("raw", "decision_function" if is_classifier else "predict"):
        return None
    if name.startswith("GradientBoosting") and model.init in (None, "zero"):  # Any other start is a model of its own.
        rounds = [enumerate(member.tree_ for member in own) for own in model.estimators_]
        return Forest(
            [_tree(own, model.learning_rate * own.value[:, 0], score) for trees in rounds for score, own in trees],
            _as_float32,
        )
    if name.startswith("HistGradientBoosting") and (source != "predict" or not has_log_link(model)):
        return _histogram_forest(model)
    return None


def has_log_link(model: Any) -> bool:
    return stock_name(model) == "HistGradientBoostingRegressor" and model.loss in ("poisson", "gamma")


def mean_path_length(model: Any, batch: Container) -> np.ndarray:
    """Of an isolation forest, whose score is -2 to the power of minus this, over its usual size."""
    return -np.log2(-model.score_samples(batch)) * _usual_path_length(np.array(model.max_samples_))


def isolation_links(model: Any) -> list[Link]:
    """From the mean path length to the decision function."""
    scale = -np.log(2) / _usual_path_length(np.array(model.max_samples_))
    return [Link("exp", float(scale), factor=-1.0, offset=-model.offset_)]


def _tree(tree: Any, values: np.ndarray, score: int = 0, features: np.ndarray | None = None) -> Tree:
    own = np.maximum(tree.feature, 0)
    splits = own if features is None else features[own], tree.threshold, tree.missing_go_to_left > 0
    return Tree(tree.children_left, tree.children_right, *splits, values, score)


def _isolation_tree(model: Any, member: Any, features: np.ndarray) -> Tree:
    lengths = member.tree_.compute_node_depths() - 1 + _usual_path_length(member.tree_.n_node_samples)
    # With all the features, each tree reads them in their own order.
    chosen = features if features.size < model.n_features_in_ else None
    return _tree(member.tree_, lengths[:, None] / len(model.estimators_), features=chosen)


def _usual_path_length(rows: np.ndarray) -> np.ndarray:
    """In a random tree of that many rows (Liu, Ting and Zhou 2008)."""
    many = 2 * (np.log(np.maximum(rows - 1.0, 1)) + np.euler_gamma) - 2 * (rows - 1.0) / np.maximum(rows, 1)
    return np.where(rows > 2, many, rows == 2)


def _as_float32(batch: Container, features: np.ndarray) -> np.ndarray:
    return numbers(batch, features, np.float32)


def _histogram_forest(model: Any) -> Forest:
    """Its trees and its encoder have no public names. If these change, the model is called as a black box."""
    columns, categories = np.arange(model.n_features_in_), {}
    if model._preprocessor is not None:  # It puts the categorical columns first.
        encoded = np.flatnonzero(model.is_categorical_)
        columns = np.append(encoded, np.flatnonzero(~model.is_categorical_))
        categories = dict(
            zip(encoded.tolist(), model._preprocessor.named_transformers_["encoder"].categories_, strict=True)
        )
    trees = [
        _histogram_tree(own, columns, score) for predictors in model._predictors for score, own in enumerate(predictors)
    ]
    return Forest(trees, partial(numbers, categories=categories))


def _histogram_tree(predictor: Any, columns: np.ndarray, score: int) -> Tree:
    nodes = predictor.nodes
    left, right = (np.where(nodes["is_leaf"], -1, nodes[side].astype(int)) for side in ("left", "right"))
    sets = np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0)).tolist()
    categories = {node: set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]) for node in sets}
    splits = columns[nodes["feature_idx"]], nodes["num_threshold"], nodes["missing_go_to_left"] > 0
    return Tree(left, right, *splits, nodes["value"][:, None], score, categories)
