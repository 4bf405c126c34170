"""Problems that are games in their own right."""

from collections.abc import Callable
from typing import Any

import numpy as np

from esvbench import solve
from esvbench.experiments.peers.accuracy.models import Labelled
from esvbench.experiments.peers.accuracy.problems import Problem, values_of, values_of_products
from esvbench.games.tables import coalitions_to_masks, masks_to_coalitions

_TEST_ROWS = 200
_NEIGHBOURS = 3


def voting(weights: Any, quota: int) -> Problem:
    """Whether the weights present reach the quota. That is a Fourier series in their sum, and so a sum of products."""
    levels = (sum(weights) + 1) | 1  # An odd count keeps every mean factor off 0.
    weights = np.array(weights)
    series = np.fft.fft(np.arange(levels) >= quota) / levels
    turns = np.exp(2j * np.pi * np.fft.fftfreq(levels)[:, None] * weights)
    truth = values_of_products(series, turns, np.ones(turns.shape))
    return Problem.of_game(lambda coalitions: 1.0 * (coalitions @ weights >= quota), truth)


def maximum(players: int) -> Problem:
    """The largest cost present: each step between two costs is paid unless all the costlier players are absent."""
    costs = np.random.default_rng(3).lognormal(size=players)
    levels = np.sort(costs)
    is_cheaper = 1.0 * (costs < levels[:, None])
    truth = values_of_products(-np.diff(levels, prepend=0), is_cheaper, np.ones(is_cheaper.shape))
    return Problem.of_game(lambda coalitions: (coalitions * costs).max(axis=1), truth)


def rare_events(players: int) -> Problem:
    """Twelve prizes, each for five to eight given players being present and up to two others absent."""
    random = np.random.default_rng(4)
    prizes = random.exponential(size=12)
    needed, barred = np.zeros((12, players)), np.zeros((12, players))
    for event in range(12):
        order = random.permutation(players)
        needed[event, order[: random.integers(5, 9)]] = 1
        barred[event, order[players - random.integers(3) :]] = 1
    truth = values_of_products(prizes, 1 - barred, 1 - needed)
    return Problem.of_game(lambda present: ((1 - present) @ needed.T + present @ barred.T == 0) @ prizes, truth)


def retraining_neighbours(data: Labelled) -> Problem:
    """The accuracy of nearest neighbours that see only the features present."""
    train, test = _train_and_test(data, 120)
    squares = (test.rows[:, None] - train.rows) ** 2

    def accuracy(features: np.ndarray) -> float:
        return _neighbours_accuracy(squares @ features, train.labels, test.labels) if features.any() else 0.5

    return _tabulated(accuracy, data.rows.shape[1])


def retraining_ridge(data: Labelled) -> Problem:
    """The test error of a ridge regression on the features present."""
    train, test = _train_and_test(data, 60)

    def error(features: np.ndarray) -> float:
        return _ridge_error(Labelled(train.rows[:, features], train.labels), test._replace(rows=test.rows[:, features]))

    return _tabulated(error, data.rows.shape[1])


def valuing_points(data: Labelled, points: int) -> Problem:
    """The accuracy of nearest neighbours among the training rows present."""
    train, test = _train_and_test(data, points)
    distances = ((test.rows[:, None] - train.rows) ** 2).sum(axis=2)

    def accuracy(rows: np.ndarray) -> float:
        return _neighbours_accuracy(distances[:, rows], train.labels[rows], test.labels) if rows.any() else 0.5

    return _tabulated(accuracy, points)


def valuing_sources(data: Labelled, sources: int) -> Problem:
    """The test error of a ridge regression on the sources present, which have 2 to 12 rows each."""
    row_sources = np.repeat(np.arange(sources), np.random.default_rng(5).integers(2, 13, sources))
    train, test = _train_and_test(data, row_sources.size)
    return _tabulated(lambda present: _ridge_error(train.take(present[row_sources]), test), sources)


def _train_and_test(data: Labelled, training_rows: int) -> list[Labelled]:
    order = np.random.default_rng(0).permutation(len(data.rows))
    return [data.take(order[:training_rows]), data.take(order[-_TEST_ROWS:])]


def _neighbours_accuracy(distances: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> float:
    count = min(_NEIGHBOURS, labels.size)
    nearest = distances.argpartition(count - 1, axis=1)[:, :count]
    return float(np.mean((labels[nearest].mean(axis=1) > 0.5) == truth))


def _ridge_error(train: Labelled, test: Labelled) -> float:
    gram = train.rows.T @ train.rows + 3 * np.eye(train.rows.shape[1])
    weights = np.linalg.solve(gram, train.rows.T @ (train.labels - 0.5))
    return float(np.mean((test.rows @ weights + 0.5 - test.labels) ** 2))


def _tabulated(value: Callable[[np.ndarray], float], players: int) -> Problem:
    """The true values need every coalition, so the estimators' calls can look theirs up in that table."""
    table = np.array(list(map(value, masks_to_coalitions(np.arange(1 << players), players))))
    return Problem.of_game(lambda present: table[coalitions_to_masks(present > 0)], values_of(solve(table)))
