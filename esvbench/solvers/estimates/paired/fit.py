"""Fitting one part of a game: a Gaussian process, with a link and terms where the evidence favours them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from esvbench.games.tables import coalitions_to_masks
from esvbench.solvers.estimates.paired.covariance import Covariance, Sides, tuned_covariance
from esvbench.solvers.estimates.paired.link import Link, fit_link, looks_like_a_link
from esvbench.solvers.estimates.paired.process import Process
from esvbench.solvers.estimates.paired.sample import ODD, Sample
from esvbench.solvers.estimates.paired.search import MOST_PLAYERS, Search
from esvbench.solvers.estimates.paired.selection import Selection
from esvbench.solvers.estimates.paired.surrogate import Surrogate
from esvbench.solvers.estimates.paired.terms import NO_TERMS, Terms

_HELD_OUT_SHARE = 1 / 6
_LINK_EVIDENCE = 1.5  # The squared z-score that a link needs, for each player.
_LEAST_CARRIED = 0.1  # Of the terms' gain on the splits that chose them, this much must show on the others.
_SEARCH_BLOCK = 200  # Every candidate is whitened, so the search has a small process.
_SPLITS_PER_TERM = 3
_ROUNDS_TO_FILL = 5
_ROUNDS_WITH_NEW_LEADERS = (2, 4, 6)
_LEAST_PROGRESS = 0.95  # Another round follows one that cuts the variance to this.
_MOST_LINK_SPLITS = 4000
_MOST_COVARIANCES = 60_000_000


class Effort(NamedTuple):
    """The most splits that each step takes, and the limits of the search for terms."""

    tuning: int
    block: int
    training: int
    terms: int
    rounds: int

    @classmethod
    def of(cls, splits: int, samples: int) -> "Effort":
        """Several samples, whose errors average out, each get less."""
        block = min(np.clip(splits // 2, 1000, 2000), _MOST_COVARIANCES // splits) // samples
        return cls(
            tuning=int(np.clip(splits // 14, 200, 400)),
            block=int(max(_SEARCH_BLOCK, block)),
            training=max(3000, 12_000 // samples),
            terms=max(300, 1000 // samples),
            rounds=8,
        )


class Fit(NamedTuple):
    surrogate: Surrogate
    residuals: np.ndarray  # What the surrogate leaves of each split.
    misses: np.ndarray  # The same, had the process not seen that split.
    honest_misses: np.ndarray  # From a fit in which the split had no say at all; NaN where there was none.


class Part:
    """The odd part of a sample, or its even part less a constant, on which no value depends.

    Attributes:
        training: The first splits, which are fitted. The others only correct the result.
        seen: How many of those choose the settings, the link and the terms.
    """

    def __init__(self, sample: Sample, parity: int, effort: Effort) -> None:
        self._sample, self.parity, self.training = sample, parity, sample.take(slice(effort.training))
        values = sample.part(parity) if parity == ODD else sample.part(parity) - np.median(sample.part(parity))
        self._scale, self._effort, self.count = _spread(values), effort, len(self.training.coalitions)
        self.values, self.seen = values / self._scale, self.count - max(1, int(_HELD_OUT_SHARE * self.count))

    def tune(self) -> Covariance:
        """Players start as relevant as their slopes are large."""
        slopes, tuning = self._odd_slopes, slice(min(self._effort.tuning, self.seen))
        sides, values = Sides.of(self.training.coalitions[tuning]), self.values[tuning]
        return tuned_covariance(sides, values / _spread(values), self.parity, slopes / (slopes.mean() or 1) + 0.1)

    @cached_property
    def _odd_slopes(self) -> np.ndarray:
        return _slope_sizes(self.training.coalitions, self.training.part(ODD))

    def fit(self, covariance: Covariance, seeks_link: bool, suggested: Surrogate | None = None) -> Fit:
        """With the terms of a surrogate that suited a like sample, the search is short."""
        leading = _leading_players(self._odd_slopes) if suggested is None else suggested.leading
        regression = _Regression(self, covariance, _SEARCH_BLOCK, leading)
        if seeks_link and looks_like_a_link(self.training.take(slice(self.seen))):
            regression.try_link(self._link_on(self.seen))
        most, rounds = min(self._effort.terms, self.count // _SPLITS_PER_TERM), self._effort.rounds
        if suggested is not None:
            regression.offer(suggested.terms)
            rounds = 2 if suggested.terms.total else 0
        changes_leaders = suggested is None and self.parity == ODD and self._odd_slopes.size > MOST_PLAYERS
        for number in range(rounds):
            if changes_leaders and number in _ROUNDS_WITH_NEW_LEADERS:
                regression = regression.with_new_leaders()
            if not regression.search(most, most // _ROUNDS_TO_FILL):
                break
        if min(self.count, self._effort.block) > _SEARCH_BLOCK and not regression.selection.is_exact:
            regression = regression.with_block(self._effort.block)
        regression.drop_terms_unless_they_carry_over()
        held_out = regression.step_misses()[self.seen :]

        regression.take_in_all(self._link_on(self.count) if regression.link else None)
        if regression.selection.terms.total and suggested is None:
            regression.search(most, most // (2 * _ROUNDS_TO_FILL))
        return self._finished(regression, held_out)

    def _link_on(self, splits: int) -> Link:
        return fit_link(self.training.take(slice(min(splits, _MOST_LINK_SPLITS))))

    def _finished(self, regression: "_Regression", held_out: np.ndarray) -> Fit:
        process, surrogate = regression.process, regression.surrogate()
        beyond = self.values[self.count :] - surrogate(self._sample.coalitions[self.count :])
        outside_block = np.r_[regression.step_misses()[process.block :], beyond]
        return Fit(
            surrogate.scaled(self._scale),
            residuals=self._scale * np.r_[surrogate.centre_coefficients * process.noise, outside_block],
            misses=self._scale
            * np.r_[surrogate.centre_coefficients * process.variances[: process.block], outside_block],
            honest_misses=self._scale * np.r_[np.full(self.seen, np.nan), held_out, beyond],
        )


class _Regression:
    """A part's training splits, on a process, perhaps a link, and a selection of terms."""

    def __init__(
        self, part: Part, covariance: Covariance, block: int, leading: np.ndarray, link: Link | None = None
    ) -> None:
        self._part, self._coalitions, self.link = part, part.training.coalitions, link
        self.process = Process(covariance, self._coalitions, block)
        self._leading = leading
        self._masks = coalitions_to_masks(self._coalitions[:, self._leading])
        self._target = self.process.whiten(part.values[: part.count, None])[:, 0]
        self.selection = self._without_terms(link)

    def with_block(self, block: int) -> "_Regression":
        """A larger process, which may leave some terms with nothing to add."""
        larger = _Regression(self._part, self.process.covariance, block, self._leading, self.link)
        larger.offer(self.selection.terms)
        return larger

    def with_new_leaders(self) -> "_Regression":
        """With the terms taken out, the slopes are less noisy, and show the players that were wrongly left out."""
        terms, seen, bits = self.selection.terms, slice(self._part.seen), 1 << np.arange(self._leading.size)
        effects = terms.columns(self._masks[seen], ODD) * self.selection.coefficients[: terms.total]
        squares = _slope_sizes(self._coalitions[seen], self._part.values[seen] - effects.sum(axis=1)) ** 2
        squares[self._leading] += np.mean(effects**2, axis=0) @ (terms.members[:, None] & bits != 0)
        chosen, leading = _leading_players(squares), self._leading.copy()
        leaves = ~np.isin(leading, chosen)
        leading[leaves] = np.setdiff1d(chosen, leading)  # The others keep their bits, and so their terms.
        changed = _Regression(self._part, self.process.covariance, self.process.block, leading, self.link)
        changed.offer(terms.take(terms.members & bits[leaves].sum() == 0))
        return changed

    def try_link(self, link: Link) -> None:
        selection = self._without_terms(link)
        if selection.variance < self.selection.variance * np.exp(-_LINK_EVIDENCE * link.weights.size / selection.rows):
            self.link, self.selection = link, selection

    def offer(self, terms: Terms, most: int | None = None) -> None:
        if terms.total:
            columns = self.process.whiten(terms.columns(self._masks, self._part.parity))
            self.selection.add(terms, columns, most or terms.total)
            self.selection.prune()

    def search(self, most: int, most_new: int) -> bool:
        """One round. Returns whether another is worth trying."""
        room, variance = min(most - self.selection.terms.total, most_new), self.selection.variance
        if room <= 0 or self.selection.is_exact:
            return False
        pulls = self.process.pulls(self.selection.residuals * (np.arange(self._part.count) < self.selection.rows))
        self.offer(self._search.candidates(pulls, self.selection.strongest_first(), room), room)
        return self.selection.variance < _LEAST_PROGRESS * variance

    def drop_terms_unless_they_carry_over(self) -> None:
        plain, seen = self._without_terms(self.link), self._part.seen
        gains = plain.residuals**2 - self.selection.residuals**2
        if not gains[seen:].mean() > _LEAST_CARRIED * gains[:seen].mean():
            self.selection = plain

    def take_in_all(self, link: Link | None) -> None:
        self.link = link
        self.selection.use(self._columns_of(link), self._part.count)

    def step_misses(self) -> np.ndarray:
        """Of each split, when the process has seen only the block's earlier ones."""
        return self.selection.residuals * self.process.step_deviations

    def surrogate(self) -> Surrogate:
        of_terms, of_link = np.split(self.selection.coefficients, [self.selection.terms.total])
        centres, of_centres = (
            self._coalitions[: self.process.block],
            self.process.coefficients(self.selection.residuals),
        )
        terms = self.selection.terms
        return Surrogate(
            self.process.covariance, centres, of_centres, self._leading, terms, of_terms, self.link, of_link.sum()
        )

    @cached_property
    def _search(self) -> Search:
        return Search(self._masks, self._leading.size, self._part.parity, 1 / self.process.variances)

    def _without_terms(self, link: Link | None) -> Selection:
        return Selection(self._target, self._columns_of(link), self._part.seen)

    def _columns_of(self, link: Link | None) -> np.ndarray:
        if link is None:
            return NO_TERMS.columns(self._masks, self._part.parity)
        return self.process.whiten(link.part(self._coalitions, self._part.parity)[:, None])


def _slope_sizes(coalitions: np.ndarray, odd_values: np.ndarray) -> np.ndarray:
    signs = Sides.of(coalitions).signs
    return np.abs(np.linalg.solve(signs.T @ signs + 0.1 * np.eye(signs.shape[1]), odd_values @ signs))


def _leading_players(importances: np.ndarray) -> np.ndarray:
    return np.argsort(-importances, kind="stable")[:MOST_PLAYERS]


def _spread(values: np.ndarray) -> float:
    largest = np.abs(values).max()
    return float(largest * np.sqrt(np.mean((values / largest) ** 2))) if largest else 1.0
