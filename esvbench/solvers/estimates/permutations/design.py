"""From one number per walk to a mean and its standard error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from esvbench.solvers.groups.base import Measured
from esvbench.system.jit import kernel
from esvbench.system.threads import available_cores, run_stages

_WIDENING = stdtrit(np.arange(1, 500), 0.975) / 1.96  # By degrees of freedom, from 1.
_CELLS_AT_ONCE = 1 << 17
_FEWEST_AT_ONCE = 32
_TINY = np.finfo(float).tiny
REPEATS_TO_TRUST = 30  # Components with two walks that it takes to speak for those with one.


@dataclass(frozen=True)
class Design:
    """How walks combine into a mean and its standard error: a two-stage sample, stratified by component."""

    strata: np.ndarray  # For each walk, its component's place among the visited ones.
    sizes: np.ndarray
    shares: np.ndarray  # Each visited component's weight in the mean.
    everywhere: bool  # Whether every component has a walk.
    stratified: bool  # Whether enough have two to measure the variance within components alone.
    complete: bool

    @classmethod
    def of(cls, components: np.ndarray, counts: np.ndarray, population: np.ndarray, complete: bool) -> "Design":
        """From each walk's component, each component's weight, and the components that the walks stand for."""
        visits = np.bincount(components)
        visited = np.flatnonzero(visits)
        strata, sizes = (np.cumsum(visits > 0) - 1)[components], visits[visited]
        total = counts[population].sum() / counts.sum()
        everywhere = visited.size == population.size
        shares = counts[visited] / counts.sum() if everywhere else total * sizes / sizes.sum()
        stratified = everywhere and (sizes > 1).sum() >= min(REPEATS_TO_TRUST, sizes.size)
        return cls(strata, sizes, shares, everywhere, bool(stratified), complete)

    def mean_and_error(self, samples: np.ndarray) -> Measured:
        """For walks x quantities. The error is widened so that 1.96 of it is a 95% interval."""
        means = self.means(samples)
        overall = np.einsum("s,sq->q", self.shares, means)
        if not self.complete or len(samples) == 1:
            return Measured(overall, np.full(overall.shape, np.inf))
        if self.stratified:
            repeated, freedom = self.sizes > 1, len(samples) - self.sizes.size
            # Components with one walk are assumed to vary as the others do on average.
            weights = self.shares**2 / self.sizes + (self.shares[~repeated] ** 2).sum() / repeated.sum()
            factors = weights / np.maximum(self.sizes - 1, 1)
        else:
            freedom, means[:] = len(samples) - 1, overall / self.shares.sum()
            factors = (self.shares / self.sizes) ** 2 * len(samples) / freedom
        variance, concentration = _spread(np.ascontiguousarray(samples), self.strata, means, factors)
        # Where a few walks dominate the variance, it is known only as well as those few tell it.
        dominant = 1 / np.maximum(concentration, 1 / len(samples))
        widening = _WIDENING[np.minimum((2 * dominant).round().astype(int), min(freedom, _WIDENING.size)) - 1]
        return Measured(overall, np.sqrt(variance) * widening)

    def means(self, samples: np.ndarray) -> np.ndarray:
        return _means(np.ascontiguousarray(samples), self.strata, self.sizes)

    def centred(self, samples: np.ndarray) -> np.ndarray:
        """Each walk less the mean of its component's other walks or, if some have none, of all others."""
        if self.sizes.min() == 1:
            return (samples - samples.mean(axis=0)) * len(samples) / max(1, len(samples) - 1)
        return (samples - self.means(samples)[self.strata]) * (self.sizes / (self.sizes - 1))[self.strata, None]

    def in_chunks(self, samples: Callable[[np.ndarray], np.ndarray], groups: np.ndarray) -> Measured:
        """`samples` gives walks x groups for some of the groups."""
        step, results = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // self.strata.size), np.empty((2, len(groups)))

        def measure(start: int) -> None:
            results[:, start : start + step] = self.mean_and_error(samples(groups[start : start + step]))

        starts = range(0, len(groups), step)
        run_stages(measure, [starts], max(1, min(available_cores(), len(starts) // 2)))
        return Measured(*results)


@kernel
def _means(samples: np.ndarray, strata: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    means = np.zeros((sizes.size, samples.shape[1]))
    for walk, stratum in enumerate(strata):
        for quantity in range(samples.shape[1]):
            means[stratum, quantity] += samples[walk, quantity]
    for stratum, size in enumerate(sizes):
        for quantity in range(samples.shape[1]):
            means[stratum, quantity] /= size
    return means


@kernel
def _spread(
    samples: np.ndarray, strata: np.ndarray, centres: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each quantity's variance, and the sum of the squares of the walks' shares in it."""
    variance, concentration = np.zeros(samples.shape[1]), np.zeros(samples.shape[1])
    for walk, stratum in enumerate(strata):
        for quantity in range(variance.size):
            variance[quantity] += factors[stratum] * (samples[walk, quantity] - centres[stratum, quantity]) ** 2
    inverse = 1 / np.maximum(variance, _TINY)
    for walk, stratum in enumerate(strata):
        for quantity in range(variance.size):
            term = factors[stratum] * (samples[walk, quantity] - centres[stratum, quantity]) ** 2
            concentration[quantity] += (term * inverse[quantity]) ** 2
    return variance, concentration
