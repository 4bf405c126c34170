"""Sampling a mixture by paired coalitions. Its components form small *clusters*, and each cluster draws new pairs.

Within a cluster, one fit serves several components. Between clusters, errors average out.
"""

from functools import partial

import numpy as np

from esvbench.games.mixture import Mixture
from esvbench.solvers.estimates.paired.estimate import PairedEstimate
from esvbench.solvers.estimates.paired.sampler import PairSampler
from esvbench.system.memory import require_memory

_CLUSTER_SIZE = 7
_FEWEST_PLAYERS, _MOST_PLAYERS = 6, 500
_FEWEST_PAIRS = 24
_MOST_PAIRS_PER_PLAYER = 8  # However many components there are, a fit beats their permutations from about here.
_FIRST_PAIRS, _FIRST_PAIRS_PER_PLAYER = 250, 8
_MOST_UNEVEN = 4  # The heaviest component's weight, over the mean.
_BYTES_PER_FLAG = 24


def pairs_beat_permutations(game: Mixture, components: np.ndarray, rows: int) -> bool:
    """Permutations spend no rows on additive effects, follow the weights, and skip players that do not vary."""
    players = int(game.varies_in[components].any(axis=0).sum())
    most_players = min(_MOST_PLAYERS, 2 * game.varying_counts[components].mean())
    pairs = rows / (2 * components.size)
    fewest_pairs = max(_FEWEST_PAIRS, players * min(_MOST_PAIRS_PER_PLAYER, 0.9 * np.sqrt(components.size)))
    counts = game.counts[components]
    has_even_weights = components.size < 2 * _CLUSTER_SIZE or counts.max() <= _MOST_UNEVEN * counts.mean()
    return bool(has_even_weights and _FEWEST_PLAYERS <= players <= most_players and pairs >= fewest_pairs)


class ClusterSampler:
    """Samples pairs in some of a mixture's components, with a `PairSampler` for each cluster."""

    def __init__(self, game: Mixture, components: np.ndarray, random: np.random.Generator) -> None:
        self._game = game
        self._rows_per_pair = 2 * components.size
        self._players = np.flatnonzero(game.varies_in[components].any(axis=0))
        self._clusters = np.array_split(random.permutation(components), max(1, components.size // _CLUSTER_SIZE))
        self._seeds = random.integers(1 << 62, size=len(self._clusters)).tolist()
        self._samplers: list[PairSampler] = []
        self.first_rows = self._rows_per_pair * max(_FIRST_PAIRS, _FIRST_PAIRS_PER_PLAYER * self._players.size)

    def estimates(self, rows: int, outputs: list[int], max_size: int) -> list[PairedEstimate]:
        """Grows the samples to that many evaluations in all, and returns an estimate for each output."""
        pairs = rows // self._rows_per_pair
        flags = pairs * len(self._clusters) * self._players.size
        require_memory(_BYTES_PER_FLAG * flags, f"An estimate from {rows:,} model rows")
        if not self._samplers:
            seeks_curve = len(self._clusters) == 1
            self._samplers = [
                PairSampler(partial(self._values, cluster, outputs), self._players.size, seed, seeks_curve)
                for cluster, seed in zip(self._clusters, self._seeds, strict=True)
            ]
        samples = [sampler.grow_to(pairs) for sampler in self._samplers]
        return [
            PairedEstimate([sample.of_output(index) for sample in samples], self._players, max_size)
            for index in range(len(outputs))
        ]

    def _values(self, cluster: np.ndarray, outputs: list[int], coalitions: np.ndarray) -> np.ndarray:
        """Returns the cluster's share of the game, for coalitions of the players that vary."""
        widened = np.zeros((len(coalitions), self._game.players), bool)
        widened[:, self._players] = coalitions
        components = np.broadcast_to(cluster, (len(coalitions), cluster.size))
        weights = self._game.counts[cluster] / self._game.counts.sum()
        return self._game.mean_over(components, widened, weights)[:, outputs]
