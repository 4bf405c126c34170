"""Fitting one part of a game: a Gaussian process, with a logistic curve and terms where the evidence favours them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from esvbench.games.tables import coalitions_to_masks
from esvbench.solvers.estimates.paired.covariance import Covariance, Sides, tuned_covariance
from esvbench.solvers.estimates.paired.curve import LogisticCurve, fit_curve, is_saturated
from esvbench.solvers.estimates.paired.process import GaussianProcess
from esvbench.solvers.estimates.paired.sample import ODD, PairSample
from esvbench.solvers.estimates.paired.search import MOST_PLAYERS, TermSearch
from esvbench.solvers.estimates.paired.selection import TermSelection
from esvbench.solvers.estimates.paired.surrogate import Surrogate
from esvbench.solvers.estimates.paired.terms import NO_TERMS, Terms

_HELD_OUT_SHARE = 1 / 6
_CURVE_EVIDENCE = 1.5  # The squared z-score that a curve needs, for each player.
_LEAST_CARRIED = 0.1  # Of the terms' improvement on the pairs that chose them, this much must show on the others.
_SEARCH_BLOCK = 200  # Every candidate is whitened, so the search has a small process.
_PAIRS_PER_TERM = 3
_MOST_ROUNDS = 8  # Of the search for terms.
_ROUNDS_TO_FILL = 5  # It takes at least this many rounds to reach the most terms.
_ROUNDS_WITH_NEW_LEADERS = (2, 4, 6)
_LEAST_PROGRESS = 0.95  # Another round follows one that cuts the variance to this.
_MOST_CURVE_PAIRS = 4000
_MOST_COVARIANCES = 60_000_000


class Effort(NamedTuple):
    """The limits of a fit."""

    tuning: int  # The most pairs that tune the covariance.
    block: int  # The most pairs that the process sees.
    training: int  # The most pairs that are fitted.
    terms: int

    @classmethod
    def of(cls, pairs: int, samples: int) -> Effort:
        """Several samples, whose errors average out, each get less."""
        block = min(np.clip(pairs // 2, 1000, 2000), _MOST_COVARIANCES // pairs) // samples
        return cls(
            tuning=int(np.clip(pairs // 14, 200, 400)),
            block=int(max(_SEARCH_BLOCK, block)),
            training=max(3000, 12_000 // samples),
            terms=max(300, 1000 // samples),
        )


class PartFit(NamedTuple):
    surrogate: Surrogate
    residuals: np.ndarray  # What the surrogate leaves of each pair.
    leave_one_out: np.ndarray  # The residuals, had the process not seen that pair.
    held_out: np.ndarray  # The residuals of a fit in which the pair had no say at all, or NaN if there was none.


class PartFitter:
    """Fits the odd part of a sample, or its even part less a constant, on which no value depends.

    Attributes:
        training: The first pairs, which are fitted. The others only correct the result.
        seen: How many of those choose the covariance, the curve and the terms. The rest are held out.
    """

    def __init__(self, sample: PairSample, parity: int, effort: Effort) -> None:
        self._sample, self.parity, self._effort = sample, parity, effort
        self.training = sample.take(slice(effort.training))
        self.seen = self.training.pairs - max(1, int(_HELD_OUT_SHARE * self.training.pairs))
        values = sample.part(parity) if parity == ODD else sample.part(parity) - np.median(sample.part(parity))
        self._scale = _root_mean_square(values)
        self.values = values / self._scale

    def tune(self) -> Covariance:
        """Chooses the covariance. Players start as relevant as their slopes are large."""
        tuning = slice(min(self._effort.tuning, self.seen))
        sides, values = Sides.of(self.training.coalitions[tuning]), self.values[tuning]
        relevances = self._odd_slopes / (self._odd_slopes.mean() or 1) + 0.1
        return tuned_covariance(sides, values / _root_mean_square(values), self.parity, relevances)

    @cached_property
    def _odd_slopes(self) -> np.ndarray:
        return _slope_sizes(self.training.coalitions, self.training.part(ODD))

    def fit(self, covariance: Covariance, seeks_curve: bool, suggested: Surrogate | None = None) -> PartFit:
        """`suggested` is the surrogate of a similar sample. Starting from its terms keeps the search short."""
        leading = _leading_players(self._odd_slopes) if suggested is None else suggested.leading
        regression = _Regression(self, covariance, _SEARCH_BLOCK, leading)
        if seeks_curve and is_saturated(self.training.take(slice(self.seen))):
            regression.try_curve(self._curve_on(self.seen))
        most_terms = min(self._effort.terms, self.training.pairs // _PAIRS_PER_TERM)
        rounds = _MOST_ROUNDS
        if suggested is not None:
            regression.offer(suggested.terms)
            rounds = 2 if suggested.terms.total else 0
        changes_leaders = suggested is None and self.parity == ODD and self._odd_slopes.size > MOST_PLAYERS
        for number in range(rounds):
            if changes_leaders and number in _ROUNDS_WITH_NEW_LEADERS:
                regression = regression.with_new_leaders()
            if not regression.search(most_terms, most_terms // _ROUNDS_TO_FILL):
                break
        if min(self.training.pairs, self._effort.block) > _SEARCH_BLOCK and not regression.selection.is_exact:
            regression = regression.with_block(self._effort.block)
        regression.drop_terms_unless_they_carry_over()
        held_out = regression.step_residuals()[self.seen :]

        regression.include_held_out(self._curve_on(self.training.pairs) if regression.curve else None)
        if regression.selection.terms.total and suggested is None:
            regression.search(most_terms, most_terms // (2 * _ROUNDS_TO_FILL))
        return self._finished(regression, held_out)

    def _curve_on(self, pairs: int) -> LogisticCurve:
        return fit_curve(self.training.take(slice(min(pairs, _MOST_CURVE_PAIRS))))

    def _finished(self, regression: _Regression, held_out: np.ndarray) -> PartFit:
        process, surrogate = regression.process, regression.surrogate()
        unfitted = slice(self.training.pairs, None)
        of_unfitted = self.values[unfitted] - surrogate(self._sample.coalitions[unfitted])
        outside_block = np.r_[regression.step_residuals()[process.block :], of_unfitted]
        residuals = np.r_[surrogate.centre_coefficients * process.noise, outside_block]
        leave_one_out = np.r_[surrogate.centre_coefficients * process.variances[: process.block], outside_block]
        return PartFit(
            surrogate.scaled(self._scale),
            residuals=self._scale * residuals,
            leave_one_out=self._scale * leave_one_out,
            held_out=self._scale * np.r_[np.full(self.seen, np.nan), held_out, of_unfitted],
        )


class _Regression:
    """Generalised least squares of the training pairs on a process, a selection of terms, and perhaps a curve."""

    def __init__(
        self,
        part: PartFitter,
        covariance: Covariance,
        block: int,
        leading: np.ndarray,
        curve: LogisticCurve | None = None,
    ) -> None:
        self._part, self._leading, self.curve = part, leading, curve
        self._coalitions = part.training.coalitions
        self._masks = coalitions_to_masks(self._coalitions[:, leading])
        self.process = GaussianProcess(covariance, self._coalitions, block)
        self._target = self.process.whiten(part.values[: part.training.pairs, None])[:, 0]
        self.selection = self._without_terms(curve)

    def with_block(self, block: int) -> _Regression:
        """Fits again with a larger process, which may leave some terms with nothing to add."""
        larger = _Regression(self._part, self.process.covariance, block, self._leading, self.curve)
        larger.offer(self.selection.terms)
        return larger

    def with_new_leaders(self) -> _Regression:
        """With the terms taken out, the slopes are less noisy, and show the players that were wrongly left out."""
        terms = self.selection.terms
        seen = slice(self._part.seen)
        bits = 1 << np.arange(self._leading.size)
        effects = terms.columns(self._masks[seen], ODD) * self.selection.coefficients[: terms.total]
        squares = _slope_sizes(self._coalitions[seen], self._part.values[seen] - effects.sum(axis=1)) ** 2
        squares[self._leading] += np.mean(effects**2, axis=0) @ (terms.members[:, None] & bits != 0)
        chosen, leading = _leading_players(squares), self._leading.copy()
        is_dropped = ~np.isin(leading, chosen)
        leading[is_dropped] = np.setdiff1d(chosen, leading)  # The others keep their bits, and so their terms.
        changed = _Regression(self._part, self.process.covariance, self.process.block, leading, self.curve)
        changed.offer(terms.take(terms.members & bits[is_dropped].sum() == 0))
        return changed

    def try_curve(self, curve: LogisticCurve) -> None:
        selection = self._without_terms(curve)
        needed_ratio = np.exp(-_CURVE_EVIDENCE * curve.weights.size / selection.rows)
        if selection.variance < self.selection.variance * needed_ratio:
            self.curve, self.selection = curve, selection

    def offer(self, terms: Terms, most: int | None = None) -> None:
        if terms.total:
            columns = self.process.whiten(terms.columns(self._masks, self._part.parity))
            self.selection.add(terms, columns, most or terms.total)
            self.selection.prune()

    def search(self, most: int, most_new: int) -> bool:
        """Runs one round of the search for terms, and returns whether another is worth trying."""
        count = min(most - self.selection.terms.total, most_new)
        if count <= 0 or self.selection.is_exact:
            return False
        variance = self.selection.variance
        is_seen = np.arange(self._target.size) < self.selection.rows
        pulls = self.process.pulls(self.selection.residuals * is_seen)
        self.offer(self._search.candidates(pulls, self.selection.strongest_first(), count), count)
        return self.selection.variance < _LEAST_PROGRESS * variance

    def drop_terms_unless_they_carry_over(self) -> None:
        plain, seen = self._without_terms(self.curve), self._part.seen
        improvements = plain.residuals**2 - self.selection.residuals**2
        if not improvements[seen:].mean() > _LEAST_CARRIED * improvements[:seen].mean():
            self.selection = plain

    def include_held_out(self, curve: LogisticCurve | None) -> None:
        self.curve = curve
        self.selection.use(self._columns_of(curve), self._target.size)

    def step_residuals(self) -> np.ndarray:
        """Returns each pair's residual when the process has seen only the earlier pairs of its block."""
        return self.selection.residuals * self.process.step_deviations

    def surrogate(self) -> Surrogate:
        terms, coefficients = self.selection.terms, self.selection.coefficients
        return Surrogate(
            covariance=self.process.covariance,
            centres=self._coalitions[: self.process.block],
            centre_coefficients=self.process.coefficients(self.selection.residuals),
            leading=self._leading,
            terms=terms,
            term_coefficients=coefficients[: terms.total],
            curve=self.curve,
            curve_coefficient=coefficients[terms.total :].sum(),
        )

    @cached_property
    def _search(self) -> TermSearch:
        return TermSearch(self._masks, self._leading.size, self._part.parity, 1 / self.process.variances)

    def _without_terms(self, curve: LogisticCurve | None) -> TermSelection:
        return TermSelection(self._target, self._columns_of(curve), self._part.seen)

    def _columns_of(self, curve: LogisticCurve | None) -> np.ndarray:
        if curve is None:
            return NO_TERMS.columns(self._masks, self._part.parity)
        return self.process.whiten(curve.part(self._coalitions, self._part.parity)[:, None])


def _slope_sizes(coalitions: np.ndarray, odd_values: np.ndarray) -> np.ndarray:
    signs = Sides.of(coalitions).signs
    return np.abs(np.linalg.solve(signs.T @ signs + 0.1 * np.eye(signs.shape[1]), odd_values @ signs))


def _leading_players(importances: np.ndarray) -> np.ndarray:
    return np.argsort(-importances, kind="stable")[:MOST_PLAYERS]


def _root_mean_square(values: np.ndarray) -> float:
    largest = np.abs(values).max()
    return float(largest * np.sqrt(np.mean((values / largest) ** 2))) if largest else 1.0
