"""Link functions: how a model's output follows from its raw scores."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax


class Link(NamedTuple):
    """offset + factor * curve(scale * raw). An adapter takes it from the model's objective and parameters."""

    curve: Literal["identity", "logistic", "softmax", "exp"]
    scale: float = 1.0
    factor: float = 1.0
    offset: float = 0.0

    @property
    def mixes_scores(self) -> bool:
        return self.curve == "softmax"

    @property
    def gives_probabilities(self) -> bool:
        return self.curve in ("logistic", "softmax")

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """The scores lie along the first axis."""
        if self.curve == "identity":
            return raw
        if self.curve == "softmax":
            return softmax(self.scale * raw, axis=0)
        values = raw * (-self.scale if self.curve == "logistic" else self.scale)
        with np.errstate(over="ignore"):
            np.exp(values, out=values)  # Several times as fast as SciPy's `expit`.
        if self.curve == "exp":
            return self.offset + self.factor * values
        values += 1
        return np.reciprocal(values, out=values)


IDENTITY = Link("identity")
LOGISTIC = Link("logistic")
SOFTMAX = Link("softmax")
EXP = Link("exp")
