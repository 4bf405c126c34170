"""The games of the benchmark. No parameter was set on the held-out half; docs/performance.md has a caveat."""

from collections.abc import Callable

import numpy as np

from esvbench.experiments.peers.accuracy import games, models
from esvbench.experiments.peers.accuracy.models import cancer, clusters, digits
from esvbench.experiments.peers.accuracy.problems import Problem

_THIRTY_WEIGHTS = np.random.default_rng(2).integers(1, 20, 30).tolist()
_SKEWED_WEIGHTS = np.ceil(2 + np.random.default_rng(6).lognormal(1.6, 0.9, 51)).astype(int).tolist()

TUNING: dict[str, Callable[[], Problem]] = {
    "network, 16 features, 1 background row": lambda: models.network(cancer(16), 1),
    "boosting, 30 features, 1 background row": lambda: models.boosting(clusters(30), 1, depth=5),
    "forest, 30 features, 100 background rows": lambda: models.forest(cancer(30), 100),
    "kernel, 20 features, 10,000 background rows": lambda: models.kernel(clusters(20), 10_000),
    "retraining neighbours, 14 features": lambda: games.retraining_neighbours(cancer(14)),
    "valuing 16 training rows": lambda: games.valuing_points(cancer(30), 16),
    "voting, 30 players": lambda: games.voting(_THIRTY_WEIGHTS, sum(_THIRTY_WEIGHTS) // 2 + 1),
    "Security Council, 15 players": lambda: games.voting([7] * 5 + [1] * 10, 39),
}
HELD_OUT: dict[str, Callable[[], Problem]] = {
    "network, 14 features, 100 background rows": lambda: models.network(clusters(14), 100),
    "boosting, 100 features, 1 background row": lambda: models.boosting(clusters(100), 1, depth=6),
    "boosting, 24 features, 10,000 background rows": lambda: models.boosting(clusters(24), 10_000, depth=4),
    "forest, 64 features, 1 background row": lambda: models.forest(digits(), 1),
    "kernel, 60 features, 1 background row": lambda: models.kernel(clusters(60), 1),
    "retraining ridge, 17 features": lambda: games.retraining_ridge(cancer(17)),
    "valuing 15 data sources": lambda: games.valuing_sources(cancer(10), 15),
    "voting, 51 players": lambda: games.voting(_SKEWED_WEIGHTS, sum(_SKEWED_WEIGHTS) * 3 // 5),
    "maximum, 50 players": lambda: games.maximum(50),
    "rare events, 24 players": lambda: games.rare_events(24),
}
