"""From one number per walk to a mean and its standard error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from esvbench.solvers.estimates.walks import Walks
from esvbench.solvers.groups.base import Measured

_WIDENING = stdtrit(np.arange(1, 500), 0.975) / 1.96  # By degrees of freedom, from 1.
_CELLS_AT_ONCE = 1 << 17
_REPEATS_TO_TRUST = 30  # Components with two walks that it takes to speak for those with one.


@dataclass(frozen=True)
class Design:
    """How walks combine into a mean and its standard error: a two-stage sample, stratified by component."""

    firsts: np.ndarray  # Each visited component's first walk.
    sizes: np.ndarray
    shares: np.ndarray  # Each visited component's weight in the mean.
    everywhere: bool  # Whether every component has a walk.
    stratified: bool  # Whether enough have two to measure the variance within components alone.
    complete: bool

    @classmethod
    def of(cls, walks: Walks, counts: np.ndarray, population: np.ndarray) -> "Design":
        visited, firsts, sizes = np.unique(walks.components, return_index=True, return_counts=True)
        total = counts[population].sum() / counts.sum()
        everywhere = visited.size == population.size
        shares = counts[visited] / counts.sum() if everywhere else total * sizes / sizes.sum()
        stratified = everywhere and (sizes > 1).sum() >= min(_REPEATS_TO_TRUST, sizes.size)
        return cls(firsts, sizes, shares, everywhere, bool(stratified), walks.complete)

    def mean_and_error(self, samples: np.ndarray) -> Measured:
        """For walks x quantities. The error is widened so that 1.96 of it is a 95% interval."""
        means = self.means(samples)
        overall = self.shares @ means
        if not self.complete or len(samples) == 1:
            return Measured(overall, np.full(overall.shape, np.inf))
        if self.stratified:
            repeated, freedom = self.sizes > 1, len(samples) - self.sizes.size
            # Components with one walk are assumed to vary as the others do on average.
            weights = self.shares**2 / self.sizes + (self.shares[~repeated] ** 2).sum() / repeated.sum()
            factors, centres = weights / np.maximum(self.sizes - 1, 1), np.repeat(means, self.sizes, axis=0)
        else:
            freedom, centres = len(samples) - 1, overall / self.shares.sum()
            factors = (self.shares / self.sizes) ** 2 * len(samples) / freedom
        terms = np.repeat(factors, self.sizes)[:, None] * (samples - centres) ** 2
        variance = terms.sum(axis=0)
        # Where a few walks dominate the variance, it is known only as well as those few tell it.
        terms /= np.where(variance > 0, variance, 1)
        dominant = 1 / np.maximum(np.einsum("wq,wq->q", terms, terms), 1 / len(samples))
        widening = _WIDENING[np.minimum((2 * dominant).round().astype(int), min(freedom, _WIDENING.size)) - 1]
        return Measured(overall, np.sqrt(variance) * widening)

    def means(self, samples: np.ndarray) -> np.ndarray:
        return np.add.reduceat(samples, self.firsts, axis=0) / self.sizes[:, None]

    def centred(self, samples: np.ndarray) -> np.ndarray:
        """Each walk less the mean of its component's other walks or, if some have none, of all others."""
        if self.sizes.min() == 1:
            return (samples - samples.mean(axis=0)) * len(samples) / max(1, len(samples) - 1)
        deviations = samples - np.repeat(self.means(samples), self.sizes, axis=0)
        return deviations * np.repeat(self.sizes / (self.sizes - 1), self.sizes)[:, None]

    def in_chunks(self, samples: Callable[[np.ndarray], np.ndarray], groups: np.ndarray) -> Measured:
        """`samples` gives walks x groups for some of the groups."""
        step = max(1, _CELLS_AT_ONCE // int(self.sizes.sum()))
        results = np.empty((2, len(groups)))
        for start in range(0, len(groups), step):
            results[:, start : start + step] = self.mean_and_error(samples(groups[start : start + step]))
        return Measured(*results)
