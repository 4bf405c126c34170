"""The mean and the standard error of quantities that are sampled once in each permutation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from esvbench.solvers.groups.base import Measured
from esvbench.system.jit import kernel
from esvbench.system.threads import available_cores, run_stages

_WIDENING = stdtrit(np.arange(1, 500), 0.975) / 1.96  # By degrees of freedom, from 1.
_CELLS_AT_ONCE = 1 << 17
_FEWEST_AT_ONCE = 32
_TINY = np.finfo(float).tiny
REPEATS_TO_TRUST = 30  # It takes this many components with two permutations to speak for those with one.


@dataclass(frozen=True)
class StratifiedDesign:
    """The permutations form a two-stage sample, in which each visited component is a stratum."""

    strata: np.ndarray  # The stratum of each permutation.
    sizes: np.ndarray  # The number of permutations in each stratum.
    shares: np.ndarray  # The weight of each stratum in the mean.
    visits_all: bool  # Whether every component has a permutation.
    has_repeats: bool  # Whether enough of them have two to measure the variance within strata alone.
    is_complete: bool  # False if the budget did not cover one whole permutation.

    @classmethod
    def of(cls, components: np.ndarray, counts: np.ndarray, population: np.ndarray, is_complete: bool) -> Self:
        """Takes each permutation's component, each component's weight, and the components that were sampled from."""
        visits = np.bincount(components)
        visited = np.flatnonzero(visits)
        sizes = visits[visited]
        strata = (np.cumsum(visits > 0) - 1)[components]
        total = counts[population].sum() / counts.sum()
        visits_all = visited.size == population.size
        shares = counts[visited] / counts.sum() if visits_all else total * sizes / sizes.sum()
        has_repeats = visits_all and (sizes > 1).sum() >= min(REPEATS_TO_TRUST, sizes.size)
        return cls(strata, sizes, shares, visits_all, bool(has_repeats), is_complete)

    def mean_and_error(self, samples: np.ndarray) -> Measured:
        """Takes permutations x quantities. The error is widened so that 1.96 of it is a 95% interval."""
        means = self.stratum_means(samples)
        overall = np.einsum("s,sq->q", self.shares, means)
        if not self.is_complete or len(samples) == 1:
            return Measured(overall, np.full(overall.shape, np.inf))
        if self.has_repeats:
            freedom = len(samples) - self.sizes.size
            repeated = self.sizes > 1
            # Components with one permutation are assumed to vary as the others do on average.
            weights = self.shares**2 / self.sizes + (self.shares[~repeated] ** 2).sum() / repeated.sum()
            factors = weights / np.maximum(self.sizes - 1, 1)
        else:
            freedom = len(samples) - 1
            means[:] = overall / self.shares.sum()
            factors = (self.shares / self.sizes) ** 2 * len(samples) / freedom
        variance, concentration = _variances(np.ascontiguousarray(samples), self.strata, means, factors)
        # Where a few permutations dominate the variance, it is known only as well as those few tell it.
        dominant = 1 / np.maximum(concentration, 1 / len(samples))
        widening = _WIDENING[np.minimum((2 * dominant).round().astype(int), min(freedom, _WIDENING.size)) - 1]
        return Measured(overall, np.sqrt(variance) * widening)

    def stratum_means(self, samples: np.ndarray) -> np.ndarray:
        return _stratum_means(np.ascontiguousarray(samples), self.strata, self.sizes)

    def centred(self, samples: np.ndarray) -> np.ndarray:
        """Subtracts from each sample the mean of the others in its stratum or, if some are alone, of all others."""
        if self.sizes.min() == 1:
            return less_the_others(samples)
        return (samples - self.stratum_means(samples)[self.strata]) * (self.sizes / (self.sizes - 1))[self.strata, None]

    def in_chunks(self, samples_of: Callable[[np.ndarray], np.ndarray], groups: np.ndarray) -> Measured:
        """Measures many groups, a chunk at a time. `samples_of` gives permutations x groups for a chunk."""
        step = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // self.strata.size)
        values, errors = np.empty((2, len(groups)))

        def measure(start: int) -> None:
            chunk = slice(start, start + step)
            values[chunk], errors[chunk] = self.mean_and_error(samples_of(groups[chunk]))

        starts = range(0, len(groups), step)
        run_stages(measure, [starts], max(1, min(available_cores(), len(starts) // 2)))
        return Measured(values, errors)


def less_the_others(samples: np.ndarray) -> np.ndarray:
    """Subtracts from each sample the mean of all the others."""
    return (samples - samples.mean(axis=0)) * len(samples) / max(1, len(samples) - 1)


@kernel
def _stratum_means(samples: np.ndarray, strata: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    means = np.zeros((sizes.size, samples.shape[1]))
    for permutation, stratum in enumerate(strata):
        for quantity in range(samples.shape[1]):
            means[stratum, quantity] += samples[permutation, quantity]
    for stratum, size in enumerate(sizes):
        for quantity in range(samples.shape[1]):
            means[stratum, quantity] /= size
    return means


@kernel
def _variances(
    samples: np.ndarray, strata: np.ndarray, centres: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each quantity's variance, and the sum of the squares of the permutations' shares in it."""
    variance, concentration = np.zeros(samples.shape[1]), np.zeros(samples.shape[1])
    for permutation, stratum in enumerate(strata):
        for quantity in range(variance.size):
            variance[quantity] += factors[stratum] * (samples[permutation, quantity] - centres[stratum, quantity]) ** 2
    inverse = 1 / np.maximum(variance, _TINY)
    for permutation, stratum in enumerate(strata):
        for quantity in range(variance.size):
            term = factors[stratum] * (samples[permutation, quantity] - centres[stratum, quantity]) ** 2
            concentration[quantity] += (term * inverse[quantity]) ** 2
    return variance, concentration
