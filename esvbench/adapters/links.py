"""How a model's output follows from its raw scores."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logit, softmax

_TELLING_CHANCE = 1e-3  # Nearer to 0 or 1, a float32 probability says little of its score.


class Link(NamedTuple):
    """offset + factor * curve(scale * raw)"""

    curve: Literal["identity", "logistic", "softmax", "exp"]
    scale: float = 1.0
    factor: float = 1.0
    offset: float = 0.0

    @property
    def mixes_scores(self) -> bool:
        return self.curve == "softmax"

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


def likely_links(raw: np.ndarray, outputs: np.ndarray) -> Iterator[Link]:
    """From rows x scores of each. They are only candidates, to be held against the model."""
    if raw.shape != outputs.shape:
        return
    yield from (Link("logistic"), Link("softmax"), Link("exp"))
    # Some losses and options stretch the scores.
    chances = np.where((outputs > _TELLING_CHANCE) & (outputs < 1 - _TELLING_CHANCE), outputs, np.nan)
    yield Link("logistic", _slope(raw, logit(chances)))
    yield Link("softmax", _slope(np.diff(raw), np.diff(np.log(chances))))


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    known = ~np.isnan(y) & (x != 0)
    return float(np.median(y[known] / x[known])) if known.any() else 1.0
