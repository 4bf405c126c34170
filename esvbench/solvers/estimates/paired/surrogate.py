"""The fitted surrogate of one part of a game: the sum of a Gaussian process, terms, and perhaps a logistic curve."""

from typing import NamedTuple

import numpy as np

from esvbench.games.tables import coalitions_to_masks
from esvbench.solvers.estimates.paired.covariance import Covariance, Sides
from esvbench.solvers.estimates.paired.curve import LogisticCurve
from esvbench.solvers.estimates.paired.pieces import Piece
from esvbench.solvers.estimates.paired.terms import Terms

_PAIRS_AT_ONCE = 512


class Surrogate(NamedTuple):
    covariance: Covariance
    centres: np.ndarray  # The pairs that the process has seen.
    centre_coefficients: np.ndarray
    leading: np.ndarray  # The players behind the terms' bits.
    terms: Terms
    term_coefficients: np.ndarray
    curve: LogisticCurve | None
    curve_coefficient: float

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        """Predicts the part at pairs, each given by its smaller side."""
        parity, centres = self.covariance.parity, Sides.of(self.centres)
        values = np.empty(len(coalitions))
        for start in range(0, len(values), _PAIRS_AT_ONCE):
            chunk = coalitions[start : start + _PAIRS_AT_ONCE]
            total = self.covariance.between(Sides.of(chunk), centres) @ self.centre_coefficients
            total += self.terms.columns(coalitions_to_masks(chunk[:, self.leading]), parity) @ self.term_coefficients
            total += self.curve_coefficient * self.curve.part(chunk, parity) if self.curve else 0
            values[start : start + _PAIRS_AT_ONCE] = total
        return values

    def scaled(self, factor: float) -> Surrogate:
        return self._replace(
            centre_coefficients=factor * self.centre_coefficients,
            term_coefficients=factor * self.term_coefficients,
            curve_coefficient=factor * self.curve_coefficient,
        )

    def pieces(self) -> list[Piece]:
        """Returns games whose sum has this part."""
        pieces = self.covariance.as_pieces(Sides.of(self.centres), self.centre_coefficients)
        pieces.append(self.terms.as_products(self.term_coefficients, self.leading, self.centres.shape[1]))
        return [*pieces, self.curve.as_products(self.curve_coefficient)] if self.curve else pieces
