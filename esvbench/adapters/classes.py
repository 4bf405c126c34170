"""How a classifier's scores give its class."""

from dataclasses import dataclass

import numpy as np

_TIE_DECIMALS = 12  # Rounding keeps an exact tie a tie, however a mean was summed.


@dataclass(frozen=True)
class ClassRule:
    """The class with the highest score or, given a cutoff, the one in `column` of two if its score reaches that."""

    column: int = 1
    cutoff: float | None = None

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """The column of each row's class."""
        if self.cutoff is None:
            return np.round(scores, _TIE_DECIMALS).argmax(axis=1)
        reaches = np.round(scores[:, self.column] - self.cutoff, _TIE_DECIMALS) >= 0
        return np.where(reaches, self.column, 1 - self.column)

    def shortfall(self, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """How far each row's scores are from giving the class in its column; 0 where they give it."""
        if self.cutoff is None:
            return scores.max(axis=1) - scores[np.arange(len(scores)), columns]
        return np.where(self(scores) == columns, 0, np.abs(scores[:, self.column] - self.cutoff))


HIGHEST_SCORE = ClassRule()
