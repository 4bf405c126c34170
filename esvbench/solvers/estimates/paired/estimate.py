"""Values and their errors from the fits to some samples, whose games add up to the one in question.

A value is the surrogates' own, plus what they leave at the sampled splits, plus a *correction*: their misses
there, each standing for the splits that were not drawn. The correction removes bias and adds noise.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import comb, stdtrit

from esvbench.solvers.estimates.paired.fit import Effort, Fit, Part
from esvbench.solvers.estimates.paired.pieces import INTERACTION, Contrast, Points, chances_of
from esvbench.solvers.estimates.paired.sample import Sample
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.listing import groups_of_size
from esvbench.solvers.groups.sampled import SampledGroups
from esvbench.system.threads import one_blas_thread

_BYTES_PER_FITTED_SPLIT = 64


class _Fits(NamedTuple):
    by_sample: list[Fit]
    trust: float  # The weight of the correction.


class SplitEstimate(SampledGroups):
    """The samples are of one output, and over `players` alone."""

    def __init__(self, samples: list[Sample], players: np.ndarray, max_size: int) -> None:
        self.players, self.max_size = players, max_size
        self.empty_value, self.empty_error = sum(own.values[0, 0, 0] for own in samples), 0.0
        # Squares of very large or small values would overflow.
        self._unit = max(np.ptp(own.values) for own in samples)
        self._samples = [own._replace(values=(own.values - own.values[0, 0]) / (self._unit or 1)) for own in samples]

    @property
    def nbytes(self) -> int:
        return sum(own.coalitions.nbytes + _BYTES_PER_FITTED_SPLIT * own.chances.size for own in self._samples)

    def _values(self, places: np.ndarray) -> Measured:
        return self._measure(self._odd, places, Contrast.of_group(places.shape[1]))

    def interactions(self) -> Measured:
        return self._interactions

    @cached_property
    def _interactions(self) -> Measured:
        return self._measure(self._fitted(INTERACTION), groups_of_size(self.players.size, 2), INTERACTION)

    @cached_property
    def _odd(self) -> _Fits:
        return self._fitted(Contrast.of_group(1))

    @cached_property
    def _jumps(self) -> list[float]:
        with one_blas_thread():
            return [own.largest_jump() for own in self._samples]

    @one_blas_thread()
    def _fitted(self, contrast: Contrast) -> _Fits:
        """The first sample chooses the covariance, and suggests terms to the others."""
        count = len(self._samples)
        first, *others = (Part(own, contrast.parity, Effort.of(own.chances.size, count)) for own in self._samples)
        covariance = first.tune()
        fits = [first.fit(covariance, seeks_link=not others)]
        fits += [own.fit(covariance, seeks_link=False, suggested=fits[0].surrogate) for own in others]
        return _Fits(fits, self._trust(fits, contrast))

    def _trust(self, fits: list[Fit], contrast: Contrast) -> float:
        """The share of the corrections that is not noise (James and Stein), but no less than the share of the
        evidence that one process has not seen."""
        groups, corrections, noise = groups_of_size(self.players.size, contrast.patterns.shape[1]), np.zeros(1), 0.0
        for sample, fit in zip(self._samples, fits, strict=True):
            corrections = corrections + _points(sample, sample.stand_ins * fit.misses).read(groups, contrast)
            noise += _unit_variances(sample, contrast) @ fit.misses**2
        observed, seen = np.mean(corrections**2), len(fits[0].surrogate.centres) / fits[0].misses.size / len(fits)
        return 1 - min(seen, noise / observed if observed > noise else 1)

    @one_blas_thread()
    def _measure(self, fits: _Fits, groups: np.ndarray, contrast: Contrast) -> Measured:
        values = np.zeros(len(groups))
        for sample, fit in zip(self._samples, fits.by_sample, strict=True):
            points = _points(sample, fit.residuals + fits.trust * sample.stand_ins * fit.misses)
            values += sum(piece.read(groups, contrast) for piece in [*fit.surrogate.pieces(), points])
        error = self._unit * self._error(fits.by_sample, contrast) if self._unit else np.inf
        return Measured(self._unit * values, np.full(len(groups), error))

    def _error(self, fits: list[Fit], contrast: Contrast) -> float:
        """That of the whole correction, by all misses or by the honest ones, and of one event that was never met."""
        from_all, from_honest, unmet = [], [], 0.0
        for sample, fit, jump in zip(self._samples, fits, self._jumps, strict=True):
            units, is_honest = _unit_variances(sample, contrast), ~np.isnan(fit.honest_misses)
            from_all.append(units * fit.misses**2)
            from_honest.append((units * fit.honest_misses**2)[is_honest] / is_honest.mean())
            unmet = max(unmet, units.mean() * jump**2)
        return np.sqrt(max(_widened_sum(np.concatenate(own)) for own in (from_all, from_honest)) + unmet)


def _points(sample: Sample, part: np.ndarray) -> Points:
    """A game with that part at the splits, since it is 0 at their larger sides."""
    return Points(sample.coalitions, 2 * part)


def _unit_variances(sample: Sample, contrast: Contrast) -> np.ndarray:
    """What a miss of 1 at each split adds to the variance of the correction, on average over the groups."""
    players, members = sample.coalitions.shape[1], contrast.patterns.shape[1]
    sizes = np.arange(players // 2 + 1)
    others = sizes - contrast.patterns.sum(axis=1)[:, None]  # For each pattern of the members, and each size.
    pattern_shares = comb(players - members, others) / comb(players, sizes)
    weights = 2 * chances_of(others, players - members)[:, sample.sizes] / sample.chances
    return (1 - sample.chances) * (pattern_shares[:, sample.sizes] * weights**2).sum(axis=0)


def _widened_sum(variances: np.ndarray) -> float:
    """By Student's t, since a sum that few terms dominate is known only as well as those few tell it."""
    if not (total := variances.sum()):
        return 0.0
    freedom = 2 / ((variances / total) ** 2).sum()
    return total * (stdtrit(freedom, 0.975) / 1.96) ** 2
