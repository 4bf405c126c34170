"""An output that follows from the outputs of other models, such as those in a vote or under a calibration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from esvbench.adapters.base import LastStep

# From each member's scores to the model's. The scores lie along the first axis, and any others may follow.
Combine = Callable[[list[np.ndarray]], np.ndarray]


class Combination(NamedTuple):
    """
    Attributes:
        members: Each with the columns that it is given, if it does not get the model's own input.
        may_be_steep: Whether `combine` is continuous, but may magnify the members' rounding.
        columns: Those of each member's scores that `combine` takes, if not all.
    """

    members: list[LastStep]
    combine: Combine
    may_be_steep: bool = False
    columns: list[int] | None = None


class Term(NamedTuple):
    member: int
    column: int  # Of its scores.
    weight: float


@dataclass(frozen=True)
class WeightedSum:
    """A `Combine` that keeps exact values exact.

    Attributes:
        weights: For each member, the model's scores x the member's. A number weights each score into the same column.
        offsets: For each of the model's scores.
    """

    weights: Sequence[np.ndarray | float]
    offsets: np.ndarray | None = None

    def __call__(self, by_member: list[np.ndarray]) -> np.ndarray:
        total = np.zeros(())
        for weight, scores in zip(self.weights, by_member, strict=True):
            total = total + np.tensordot(weight, scores, axes=1 if np.ndim(weight) else 0)
        return np.asarray(total if self.offsets is None else (total.T + self.offsets).T)

    def terms(self, column: int) -> list[Term]:
        """What that one of the model's scores adds up."""
        terms = []
        for member, weight in enumerate(self.weights):
            by_column = dict(enumerate(weight[column])) if isinstance(weight, np.ndarray) else {column: weight}
            terms += [Term(member, source, float(share)) for source, share in by_column.items() if share]
        return terms

    def offset(self, column: int) -> float:
        return 0.0 if self.offsets is None else float(self.offsets[column])
