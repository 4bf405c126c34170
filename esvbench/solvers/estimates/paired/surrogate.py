"""A fitted stand-in for one part of a game."""

from typing import NamedTuple

import numpy as np

from esvbench.games.tables import coalitions_to_masks
from esvbench.solvers.estimates.paired.covariance import Covariance, Sides
from esvbench.solvers.estimates.paired.link import Link
from esvbench.solvers.estimates.paired.pieces import Piece
from esvbench.solvers.estimates.paired.terms import Terms

_SPLITS_AT_ONCE = 512


class Surrogate(NamedTuple):
    covariance: Covariance
    centres: np.ndarray  # The splits that the process has seen.
    centre_coefficients: np.ndarray
    leading: np.ndarray  # The players behind the terms' bits.
    terms: Terms
    term_coefficients: np.ndarray
    link: Link | None
    link_coefficient: float

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        """At splits, each given by its smaller side."""
        parity, centres, values = self.covariance.parity, Sides.of(self.centres), np.empty(len(coalitions))
        for start in range(0, len(values), _SPLITS_AT_ONCE):
            own = coalitions[start : start + _SPLITS_AT_ONCE]
            total = self.covariance.between(Sides.of(own), centres) @ self.centre_coefficients
            total += self.terms.columns(coalitions_to_masks(own[:, self.leading]), parity) @ self.term_coefficients
            total += self.link_coefficient * self.link.part(own, parity) if self.link else 0
            values[start : start + _SPLITS_AT_ONCE] = total
        return values

    def scaled(self, factor: float) -> "Surrogate":
        return self._replace(
            centre_coefficients=factor * self.centre_coefficients,
            term_coefficients=factor * self.term_coefficients,
            link_coefficient=factor * self.link_coefficient,
        )

    def pieces(self) -> list[Piece]:
        """Games whose sum has this part."""
        pieces = self.covariance.as_pieces(Sides.of(self.centres), self.centre_coefficients)
        pieces.append(self.terms.as_products(self.term_coefficients, self.leading, self.centres.shape[1]))
        return [*pieces, self.link.as_products(self.link_coefficient)] if self.link else pieces
