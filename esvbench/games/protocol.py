"""What the solvers need from a masked model."""

from collections.abc import Callable
from typing import Protocol

import numpy as np


class Mixture(Protocol):
    """A weighted mean of component games, such as one game per distinct background row.

    Every player has a token in every component, which is 0 where the player is null. The wrapping sum of
    the absent players' tokens is an evaluation's *key*: equal keys have equal values, across components
    too, and key 0 is the full coalition. That is how repeated model rows are found without building them.
    """

    tokens: np.ndarray  # components x players, uint64
    counts: np.ndarray  # How many background rows each component stands for.

    @property
    def outputs(self) -> int: ...

    def evaluate(
        self, keys: np.ndarray, describe: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], repeats: bool = True
    ) -> np.ndarray:
        """A row of outputs for each key.

        `describe` maps places in `keys` to components and coalitions. `repeats=False` promises distinct keys.
        """
        ...
