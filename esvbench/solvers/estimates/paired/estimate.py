"""Values and their errors from the fits to some samples, whose games add up to the game that is estimated.

A value is that of the surrogates, plus their residuals at the sampled pairs, plus a *correction* for the pairs that
were not drawn: each leave-one-out residual times its unsampled weight. The correction removes bias and adds noise.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import comb, stdtrit

from esvbench.solvers.estimates.paired.fit import Effort, PartFit, PartFitter
from esvbench.solvers.estimates.paired.pieces import INTERACTION, Contrast, Points, shapley_weights
from esvbench.solvers.estimates.paired.sample import PairSample
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.listing import groups_of_size
from esvbench.solvers.groups.sampled import SampledGroups
from esvbench.system.threads import one_blas_thread

_BYTES_PER_FITTED_PAIR = 64


class _Fits(NamedTuple):
    by_sample: list[PartFit]
    trust: float  # The weight of the correction.


class PairedEstimate(SampledGroups):
    """The estimate from each cluster's sample. The samples are of one output, and over `players` alone."""

    def __init__(self, samples: list[PairSample], players: np.ndarray, max_size: int) -> None:
        self.players, self.max_size = players, max_size
        self.empty_value, self.empty_error = sum(sample.empty_value for sample in samples), 0.0
        # Squares of very large or small values would overflow.
        self._unit = max(np.ptp(sample.values) for sample in samples)
        self._samples = [
            sample._replace(values=(sample.values - sample.empty_value) / (self._unit or 1)) for sample in samples
        ]

    @property
    def nbytes(self) -> int:
        return sum(sample.coalitions.nbytes + _BYTES_PER_FITTED_PAIR * sample.pairs for sample in self._samples)

    def _values(self, indices: np.ndarray) -> Measured:
        return self._measure(self._odd, indices, Contrast.of_group(indices.shape[1]))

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
            return [sample.largest_jump() for sample in self._samples]

    @one_blas_thread()
    def _fitted(self, contrast: Contrast) -> _Fits:
        """The first sample chooses the covariance, and suggests terms to the others."""
        first, *others = (
            PartFitter(sample, contrast.parity, Effort.of(sample.pairs, len(self._samples))) for sample in self._samples
        )
        covariance = first.tune()
        fits = [first.fit(covariance, seeks_curve=not others)]
        fits += [fitter.fit(covariance, seeks_curve=False, suggested=fits[0].surrogate) for fitter in others]
        return _Fits(fits, self._trust(fits, contrast))

    def _trust(self, fits: list[PartFit], contrast: Contrast) -> float:
        """The correction is shrunk by its share of noise (James and Stein), up to the share that one process saw."""
        groups = groups_of_size(self.players.size, contrast.members)
        corrections, noise = np.zeros(len(groups)), 0.0
        for sample, fit in zip(self._samples, fits, strict=True):
            corrections += _points(sample, sample.unsampled_weights * fit.leave_one_out).values_of(groups, contrast)
            noise += _unit_variances(sample, contrast) @ fit.leave_one_out**2
        observed = np.mean(corrections**2)
        seen_share = len(fits[0].surrogate.centres) / self._samples[0].pairs / len(fits)
        return 1 - min(seen_share, noise / observed if observed > noise else 1)

    @one_blas_thread()
    def _measure(self, fits: _Fits, groups: np.ndarray, contrast: Contrast) -> Measured:
        values = np.zeros(len(groups))
        for sample, fit in zip(self._samples, fits.by_sample, strict=True):
            points = _points(sample, fit.residuals + fits.trust * sample.unsampled_weights * fit.leave_one_out)
            values += sum(piece.values_of(groups, contrast) for piece in [*fit.surrogate.pieces(), points])
        error = self._unit * self._error(fits.by_sample, contrast) if self._unit else np.inf
        return Measured(self._unit * values, np.full(len(groups), error))

    def _error(self, fits: list[PartFit], contrast: Contrast) -> float:
        """Combines the whole correction's error, by the worse kind of residual, with one event that was never met."""
        leave_one_out, held_out, unseen = [], [], 0.0
        for sample, fit, jump in zip(self._samples, fits, self._jumps, strict=True):
            units = _unit_variances(sample, contrast)
            is_held_out = ~np.isnan(fit.held_out)
            leave_one_out.append(units * fit.leave_one_out**2)
            held_out.append((units * fit.held_out**2)[is_held_out] / is_held_out.mean())
            unseen = max(unseen, units.mean() * jump**2)
        variance = max(_widened_sum(np.concatenate(leave_one_out)), _widened_sum(np.concatenate(held_out)))
        return np.sqrt(variance + unseen)


def _points(sample: PairSample, part: np.ndarray) -> Points:
    """Returns a game that has that part at the sampled pairs. It is 0 at their larger sides, hence the factor 2."""
    return Points(sample.coalitions, 2 * part)


def _unit_variances(sample: PairSample, contrast: Contrast) -> np.ndarray:
    """Returns what a residual of 1 at each pair adds to the variance of the correction, on average over the groups."""
    players, members = sample.coalitions.shape[1], contrast.members
    sizes = np.arange(players // 2 + 1)
    others = sizes - contrast.patterns.sum(axis=1)[:, None]  # For each pattern of the members, and each size.
    pattern_shares = comb(players - members, others) / comb(players, sizes)
    weights = 2 * shapley_weights(others, players - members)[:, sample.sizes] / sample.probabilities
    return (1 - sample.probabilities) * (pattern_shares[:, sample.sizes] * weights**2).sum(axis=0)


def _widened_sum(variances: np.ndarray) -> float:
    """Widens the sum by Student's t, since a sum that few terms dominate is known only as well as those few tell it."""
    total = variances.sum()
    if not total:
        return 0.0
    freedom = 2 / ((variances / total) ** 2).sum()
    return total * (stdtrit(freedom, 0.975) / 1.96) ** 2
