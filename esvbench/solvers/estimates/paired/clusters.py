"""Sampling a mixture by splits. Its components form small *clusters*, each with its own splits.

Within a cluster, one fit serves several components. Between clusters, errors average out.
"""

from functools import partial

import numpy as np

from esvbench.games.mixture import Mixture
from esvbench.solvers.estimates.paired.estimate import SplitEstimate
from esvbench.solvers.estimates.paired.sampler import Sampler
from esvbench.system.memory import require_memory

_CLUSTER_SIZE = 7
_FEWEST_PLAYERS, _MOST_PLAYERS = 6, 500
_FEWEST_SPLITS = 24
_MOST_SPLITS_PER_PLAYER = 8  # However many components there are, a fit beats their walks from about here.
_FIRST_SPLITS, _FIRST_SPLITS_PER_PLAYER = 250, 8
_MOST_UNEVEN = 4  # The heaviest component's weight, over the mean.
_BYTES_PER_FLAG = 24


class Splitter:
    """Takes splits of some of a mixture's components."""

    def __init__(self, game: Mixture, components: np.ndarray, random: np.random.Generator) -> None:
        self._game, self._rows_per_split = game, 2 * components.size
        self._players = np.flatnonzero(game.varies_in[components].any(axis=0))
        self._clusters = np.array_split(random.permutation(components), max(1, components.size // _CLUSTER_SIZE))
        self._seeds, self._samplers = random.integers(1 << 62, size=len(self._clusters)).tolist(), list[Sampler]()
        self.first_rows = self._rows_per_split * max(_FIRST_SPLITS, _FIRST_SPLITS_PER_PLAYER * self._players.size)

    @staticmethod
    def beats_walks(game: Mixture, components: np.ndarray, rows: int) -> bool:
        """Walks spend no rows on additive effects, follow the weights, and skip players that do not vary."""
        players, counts = int(game.varies_in[components].any(axis=0).sum()), game.counts[components]
        splits = rows / (2 * components.size)
        least = max(_FEWEST_SPLITS, players * min(_MOST_SPLITS_PER_PLAYER, 0.9 * np.sqrt(components.size)))
        is_even = components.size < 2 * _CLUSTER_SIZE or counts.max() <= _MOST_UNEVEN * counts.mean()
        most_players = min(_MOST_PLAYERS, 2 * game.varying_counts[components].mean())
        return bool(is_even and _FEWEST_PLAYERS <= players <= most_players and splits >= least)

    def estimates(self, rows: int, outputs: list[int], max_size: int) -> list[SplitEstimate]:
        """For each output, from that many evaluations in all."""
        splits, is_alone = rows // self._rows_per_split, len(self._clusters) == 1
        flags = splits * len(self._clusters) * self._players.size
        require_memory(_BYTES_PER_FLAG * flags, f"An estimate from {rows:,} model rows")
        self._samplers = self._samplers or [
            Sampler(partial(self._values, cluster, outputs), self._players.size, seed, seeks_link=is_alone)
            for cluster, seed in zip(self._clusters, self._seeds, strict=True)
        ]
        samples = [sampler.grow_to(splits) for sampler in self._samplers]
        return [
            SplitEstimate([own.of_output(place) for own in samples], self._players, max_size)
            for place in range(len(outputs))
        ]

    def _values(self, components: np.ndarray, outputs: list[int], coalitions: np.ndarray) -> np.ndarray:
        """The components' share of the game."""
        whole = np.zeros((len(coalitions), self._game.players), bool)
        whole[:, self._players] = coalitions
        weights = self._game.counts[components] / self._game.counts.sum()
        return self._game.mean_over(np.broadcast_to(components, (len(whole), components.size)), whole, weights)[
            :, outputs
        ]
