"""Problems whose game is that of a trained model. The estimators see it only as a function."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from esvbench import explain
from esvbench.experiments.peers.accuracy.problems import Problem, values_of, values_of_products

_TRAINING_ROWS = 2000
_KERNEL_CENTRES = 20


class Labelled(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> Labelled:
        return Labelled(self.rows[chosen], self.labels[chosen])


def cancer(features: int) -> Labelled:
    rows, labels = datasets.load_breast_cancer(return_X_y=True)
    return Labelled(scale(rows)[:, :features], labels)


def digits() -> Labelled:
    rows, labels = datasets.load_digits(return_X_y=True)
    return Labelled(rows, labels % 2)


def clusters(features: int) -> Labelled:
    """Two classes of several correlated clusters each."""
    options = {"n_informative": features // 3 + 2, "n_redundant": features // 4, "n_clusters_per_class": 3}
    rows, labels = datasets.make_classification(12_001, features, random_state=features, **options)
    return Labelled(scale(rows), labels)


def boosting(data: Labelled, background_rows: int, depth: int) -> Problem:
    model = _trained(GradientBoostingRegressor(n_estimators=60, max_depth=depth, max_features=0.3), data)
    return _of_model(model, lambda rows: model.predict(rows), data, background_rows)


def forest(data: Labelled, background_rows: int) -> Problem:
    model = _trained(RandomForestClassifier(30), data)
    return _of_model(model, partial(_second_probability, model), data, background_rows)


def network(data: Labelled, background_rows: int) -> Problem:
    model = _trained(MLPClassifier((32, 16), max_iter=300), data)
    return _of_model(model, partial(_second_probability, model), data, background_rows)


def kernel(data: Labelled, background_rows: int) -> Problem:
    """Least squares on Gaussian kernels. Each is a product over the features, which gives the truth."""
    centres = data.rows[-_KERNEL_CENTRES:]
    width = data.rows.shape[1] / 2

    def kernels(rows: np.ndarray) -> np.ndarray:
        distances = np.einsum("rf,rf->r", rows, rows)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1)
        return np.exp(-distances / width)

    weights = np.linalg.lstsq(kernels(data.rows[-_TRAINING_ROWS:]), data.labels[-_TRAINING_ROWS:] - 0.5)[0]
    row, background = _row_and_background(data, background_rows)
    present, absent = (np.exp(-((rows[:, None] - centres) ** 2) / width) for rows in (row[None], background))
    factors = np.tile(weights, len(background)) / len(background)
    present, absent = (np.broadcast_to(side, absent.shape).reshape(-1, row.size) for side in (present, absent))
    return Problem(lambda rows: kernels(rows) @ weights, row, background, values_of_products(factors, present, absent))


def _trained(model: Any, data: Labelled) -> Any:
    return model.set_params(random_state=0).fit(data.rows[1:][-_TRAINING_ROWS:], data.labels[1:][-_TRAINING_ROWS:])


def _second_probability(model: Any, rows: np.ndarray) -> np.ndarray:
    return model.predict_proba(rows)[:, 1]


def _row_and_background(data: Labelled, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A single background row is of the other class, so that there is something to explain."""
    others = data.rows[data.labels != data.labels[0]] if count == 1 else data.rows[1:]
    return data.rows[0], others[:count]


def _of_model(model: Any, function: Any, data: Labelled, background_rows: int) -> Problem:
    row, background = _row_and_background(data, background_rows)
    target = 1 if hasattr(model, "classes_") else None
    exact = explain(model, row, background, target=target, max_group_size=3, progress=False)
    assert exact.exact
    return Problem(function, row, background, values_of(exact))
