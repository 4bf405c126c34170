"""When two of a model's answers count as the same."""

from typing import NamedTuple

import numpy as np

from esvbench.adapters.combination import Combine, WeightedSum
from esvbench.errors import ModelError

INDEPENDENCE = "a row's output must not depend on the other rows of a batch"
_SHARE_OF_SPREAD = 1e-4  # A float32 model rounds about a tenth as differently in batches of different sizes.
_FLOAT32_ROUNDING, _FLOAT64_ROUNDING = 5e-7, 1e-12


class Summation(NamedTuple):
    """What is known of the sum that gives a score, whose rounding grows with both."""

    terms: int = 1
    size: float = 0.0  # Of the terms together. They may cancel, and leave a far smaller score.
    has_float32_terms: bool = False  # Whether a member rounds to float32, which the wrapper's scores may not show.

    def with_float32(self, is_float32: bool) -> Summation:
        return self._replace(has_float32_terms=self.has_float32_terms or is_float32)


def summation_of(combine: Combine, of_members: list[Summation]) -> Summation:
    """Of a wrapper. Only a weighted sum tells how large its members' terms come out."""
    terms = sum(member.terms for member in of_members)
    has_float32_terms = any(member.has_float32_terms for member in of_members)
    if not isinstance(combine, WeightedSum):
        return Summation(terms, 0.0, has_float32_terms)
    sizes = [np.abs(weight).max() * member.size for weight, member in zip(combine.weights, of_members, strict=True)]
    return Summation(terms, float(sum(sizes)), has_float32_terms)


def tolerance_for(*batches: np.ndarray, summation: Summation | None = None) -> np.ndarray:
    """For each column of these scores. It follows their spread: a large offset must not hide noise."""
    terms, size, has_float32_terms = summation or Summation()
    seen = np.concatenate(batches)
    is_float32 = has_float32_terms or any(map(are_float32, batches))
    rounding = (_FLOAT32_ROUNDING if is_float32 else _FLOAT64_ROUNDING) * max(1, np.sqrt(terms) / 2)
    return _SHARE_OF_SPREAD * (seen.max(axis=0) - seen.min(axis=0)) + rounding * max(size, np.abs(seen).max())


def are_float32(scores: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return bool((scores.astype(np.float32) == scores).all())


def is_close(first: np.ndarray, second: np.ndarray, tolerance: np.ndarray) -> bool:
    return first.shape == second.shape and bool((np.abs(first - second) <= tolerance).all())


def check_repeated(first: np.ndarray, second: np.ndarray, tolerance: np.ndarray) -> None:
    """The same rows' scores from two batches."""
    if not is_close(first, second, tolerance):
        raise ModelError(f"{two_answers(first, second)}; it must be deterministic, and {INDEPENDENCE}.")


def two_answers(first: np.ndarray, second: np.ndarray) -> str:
    index = np.abs(first - second).argmax()
    return f"The model answered {first.flat[index]:.12g} and then {second.flat[index]:.12g} for the same row"
