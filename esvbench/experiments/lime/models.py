"""The models that LIME explains, on data with a one-hot block for each feature."""

import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import OneHotEncoder

from esvbench.experiments.adult import NUMERIC, load_adult

_MOSTLY_ZERO = ("capital-gain", "capital-loss")
_FOREST_TREES = 80  # On the reference machine, a call for one row then takes as long as the paper's did.
_ROWS_PER_TREE = 2000
_FEW_ROWS = 5000  # Too few to set some aside for early stopping.


class PaperModel(NamedTuple):
    classifier: Any
    test_rows: np.ndarray
    column_features: np.ndarray  # The feature that each one-hot column belongs to.
    accuracy: float

    @property
    def players(self) -> int:
        return int(self.column_features[-1]) + 1

    def probabilities(self, instances: Any, coalitions: np.ndarray) -> np.ndarray:
        """One model call. An absent feature's block is all zeros."""
        return self.classifier.predict_proba(self.test_rows[instances] * coalitions[:, self.column_features])


class _Labelled(NamedTuple):
    features: pd.DataFrame
    labels: np.ndarray  # 0 or 1


def train_model(data: str, model: str, seed: int, instances: int) -> PaperModel:
    """Train a model, and keep up to `instances` of the first test rows to be explained."""
    train, test = _binned_data(data)
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(train.features)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stochastic Optimizer")  # The accuracy is reported.
        classifier = _classifier(model, len(train.labels), seed).fit(encoder.transform(train.features), train.labels)
    rows = encoder.transform(test.features)
    block_sizes = list(map(len, encoder.categories_))
    column_features = np.repeat(np.arange(len(block_sizes)), block_sizes)
    return PaperModel(classifier, rows[:instances].copy(), column_features, float(classifier.score(rows, test.labels)))


def _classifier(model: str, rows: int, seed: int) -> Any:
    if model == "perceptron":
        return MLPClassifier((100,), early_stopping=rows > _FEW_ROWS, n_iter_no_change=4, random_state=seed)
    rows_per_tree = min(rows, _ROWS_PER_TREE)
    return RandomForestClassifier(_FOREST_TREES, min_samples_leaf=3, max_samples=rows_per_tree, random_state=seed)


@cache
def _binned_data(data: str) -> list[_Labelled]:
    """The training rows and the test rows."""
    train, test = _adult() if data == "adult" else _from_scikit_learn(data)
    for name in NUMERIC if data == "adult" else train.features.columns:
        values = train.features[name].to_numpy()
        if name in _MOSTLY_ZERO:
            edges = np.r_[0, np.quantile(values[values > 0], [1 / 3, 2 / 3])]
        else:
            edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75]))
        for part in (train, test):
            part.features[name] = np.searchsorted(edges, part.features[name])
    return [train, test]


def _adult() -> list[_Labelled]:
    parts = map(load_adult, ("data", "test"))
    return [_Labelled(features, (labels == ">50K").to_numpy(int)) for features, labels in parts]


def _from_scikit_learn(data: str) -> list[_Labelled]:
    """Digits are told apart as odd and even. Every fourth row is for testing."""
    rows, labels = {"cancer": datasets.load_breast_cancer, "digits": datasets.load_digits}[data](return_X_y=True)
    is_test = np.arange(len(rows)) % 4 == 0
    return [_Labelled(pd.DataFrame(rows[chosen]), labels[chosen] % 2) for chosen in (~is_test, is_test)]
