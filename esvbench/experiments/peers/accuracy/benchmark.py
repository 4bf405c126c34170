"""The games of the benchmark. No parameter was set on the held-out half; docs/performance.md has a caveat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from esvbench.experiments.peers.accuracy import games
from esvbench.experiments.peers.accuracy.models import boosting, cancer, clusters, digits, forest, kernel, network
from esvbench.experiments.peers.accuracy.problems import Problem


class BenchmarkGame(NamedTuple):
    short_name: str
    description: str
    build: Callable[[], Problem]

    @property
    def name(self) -> str:
        return f"accuracy-{self.short_name}"


_EVEN = np.random.default_rng(2).integers(1, 20, 30).tolist()  # The voters' weights.
_SKEWED = np.ceil(2 + np.random.default_rng(6).lognormal(1.6, 0.9, 51)).astype(int).tolist()

TUNING = (
    BenchmarkGame("network-16", "network, 16 features, 1 background row", lambda: network(cancer(16), 1)),
    BenchmarkGame("boosting-30", "boosting, 30 features, 1 background row", lambda: boosting(clusters(30), 1, depth=5)),
    BenchmarkGame("forest-30", "forest, 30 features, 100 background rows", lambda: forest(cancer(30), 100)),
    BenchmarkGame("kernel-20", "kernel, 20 features, 10,000 background rows", lambda: kernel(clusters(20), 10_000)),
    BenchmarkGame("neighbours", "retraining neighbours, 14 features", lambda: games.retraining_neighbours(cancer(14))),
    BenchmarkGame("training-rows", "valuing 16 training rows", lambda: games.valuing_points(cancer(30), 16)),
    BenchmarkGame("voting-30", "voting, 30 players", lambda: games.voting(_EVEN, quota=sum(_EVEN) // 2 + 1)),
    BenchmarkGame("council", "Security Council, 15 players", lambda: games.voting([7] * 5 + [1] * 10, quota=39)),
)
HELD_OUT = (
    BenchmarkGame("network-14", "network, 14 features, 100 background rows", lambda: network(clusters(14), 100)),
    BenchmarkGame(
        "boosting-100", "boosting, 100 features, 1 background row", lambda: boosting(clusters(100), 1, depth=6)
    ),
    BenchmarkGame(
        "boosting-24", "boosting, 24 features, 10,000 background rows", lambda: boosting(clusters(24), 10_000, depth=4)
    ),
    BenchmarkGame("forest-64", "forest, 64 features, 1 background row", lambda: forest(digits(), 1)),
    BenchmarkGame("kernel-60", "kernel, 60 features, 1 background row", lambda: kernel(clusters(60), 1)),
    BenchmarkGame("ridge", "retraining ridge, 17 features", lambda: games.retraining_ridge(cancer(17))),
    BenchmarkGame("sources", "valuing 15 data sources", lambda: games.valuing_sources(cancer(10), 15)),
    BenchmarkGame("voting-51", "voting, 51 players", lambda: games.voting(_SKEWED, quota=sum(_SKEWED) * 3 // 5)),
    BenchmarkGame("maximum", "maximum, 50 players", lambda: games.maximum(50)),
    BenchmarkGame("rare-events", "rare events, 24 players", lambda: games.rare_events(24)),
)
GAMES = TUNING + HELD_OUT
