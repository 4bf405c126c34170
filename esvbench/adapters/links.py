"""Link functions: how a model's output follows from its raw scores."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax


class Link(NamedTuple):
    """offset + factor * curve(scale * raw). An adapter takes it from the model's objective and parameters."""

    curve: Literal["identity", "logistic", "softmax", "normalised logistic", "exp"]
    scale: float = 1.0
    factor: float = 1.0
    offset: float = 0.0

    @property
    def mixes_scores(self) -> bool:
        return self.curve in ("softmax", "normalised logistic")

    @property
    def gives_probabilities(self) -> bool:
        return self.curve == "logistic" or self.mixes_scores

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """The scores lie along the first axis."""
        if self.curve == "identity":
            return raw
        if self.curve == "softmax":
            return softmax(self.scale * raw, axis=0)
        if self.curve == "normalised logistic":
            return normalised(self._replace(curve="logistic")(raw))
        values = raw * (-self.scale if self.curve == "logistic" else self.scale)
        with np.errstate(over="ignore"):
            np.exp(values, out=values)  # Several times as fast as SciPy's `expit`.
        if self.curve == "exp":
            return self.offset + self.factor * values
        values += 1
        return np.reciprocal(values, out=values)


def normalised(chances: np.ndarray, if_all_zero: float | None = None) -> np.ndarray:
    """Makes them add up to 1 along the first axis. By default, classes that all have 0 get equal shares."""
    totals = chances.sum(axis=0)
    shares = np.full_like(chances, 1 / len(chances) if if_all_zero is None else if_all_zero)
    return np.divide(chances, totals, out=shares, where=totals != 0)


IDENTITY = Link("identity")
LOGISTIC = Link("logistic")
SOFTMAX = Link("softmax")
EXP = Link("exp")
