"""What solvers return: arrays with one entry, or one row of entries, for each game."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Answers:
    predictions: np.ndarray  # The value of the full coalition.
    exact: np.ndarray
    varies: np.ndarray  # games x players; False where a player is known to be null.
    model_rows: np.ndarray

    def __len__(self) -> int:
        return len(self.predictions)

    @classmethod
    def of_one_game(cls, **values: Any) -> Self:
        """From one game's own values. A field that `boxed` made is already an array over games."""
        arrays = {name: np.asarray(value) for name, value in values.items()}
        return cls(**{name: array if array.dtype == object else array[None] for name, array in arrays.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, games: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[games] for field in fields(self)))


@dataclass(frozen=True)
class ShapleyAnswers(Answers):
    values: np.ndarray  # games x players
    errors: np.ndarray
    base_values: np.ndarray
    base_errors: np.ndarray
    groups: np.ndarray  # Each game's `Groups`; None where it is additive, so that its values say it all.
    solvers: np.ndarray  # Names.

    @classmethod
    def exact_without_calls(
        cls,
        values: np.ndarray,
        base_values: np.ndarray,
        predictions: np.ndarray,
        solver: str,
        varies: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        count = len(values)
        return cls(
            predictions=predictions,
            exact=np.broadcast_to(True, count),
            varies=np.broadcast_to(True, values.shape) if varies is None else varies,
            model_rows=np.broadcast_to(0, count),
            values=values,
            errors=np.broadcast_to(0.0, values.shape),
            base_values=base_values,
            base_errors=np.broadcast_to(0.0, count),
            groups=boxed(None, count) if groups is None else groups,
            solvers=boxed(solver, count),
        )


@dataclass(frozen=True)
class LimeAnswers(Answers):
    weights: np.ndarray  # games x players
    errors: np.ndarray
    intercepts: np.ndarray
    r_squared: np.ndarray
    samples: np.ndarray  # A number, or "all".
    rows_per_sample: np.ndarray  # None where each mask met the whole background.


@dataclass(frozen=True)
class PatternAnswers(Answers):
    masks: np.ndarray  # For each game, a list of bitmasks.
    scores: np.ndarray  # For each game, an array with the class's score for each pattern.
    strict: np.ndarray  # For each game, an array of flags; None after a search.
    finished: np.ndarray


def boxed(value: Any, count: int = 1) -> np.ndarray:
    """An array with the same object for each of `count` games, which takes no memory per game."""
    box = np.empty(1, object)
    box[0] = value
    return box if count == 1 else np.broadcast_to(box, count)
