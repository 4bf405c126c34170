"""What solvers return: arrays with one entry, or one row of entries, for each game."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from esvbench.games.base import Game
from esvbench.games.tables import masks_to_coalitions


@dataclass(frozen=True)
class Answers(ABC):
    has_groups: ClassVar[bool] = False  # Whether they know the values of groups, and interactions.

    predictions: np.ndarray  # The value of the full coalition.
    exact: np.ndarray
    varies: np.ndarray  # games x players; False where a player is known to be null.
    model_rows: np.ndarray

    def __len__(self) -> int:
        return len(self.predictions)

    @property
    @abstractmethod
    def effects(self) -> np.ndarray:
        """Games x players of the method's own measure, which importance and the figures of many rows go by."""

    @property
    def effect_errors(self) -> np.ndarray:
        return np.broadcast_to(0.0, self.varies.shape)

    @classmethod
    def of_output(cls, game: Game, output: int, exact: bool, **values: Any) -> Self:
        """Answers for one of a game's outputs. The driver counts the model rows later."""
        prediction = game.full_value[output]
        return cls.of_one_game(predictions=prediction, exact=exact, varies=game.varies, model_rows=0, **values)

    @classmethod
    def of_one_game(cls, **values: Any) -> Self:
        """Takes each field's value for one game. A field that `boxed` made is already an array over games."""
        arrays = {name: np.asarray(value) for name, value in values.items()}
        return cls(**{name: array if array.dtype == object else array[None] for name, array in arrays.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, games: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[games] for field in fields(self)))

    def without_groups(self) -> Self:
        return self


@dataclass(frozen=True)
class EffectAnswers(Answers):
    """Answers that are one effect for each player, with its standard error."""

    values: np.ndarray  # games x players
    errors: np.ndarray

    @classmethod
    def exactly(cls, game: Game, output: int, values: np.ndarray) -> Self:
        return cls.of_output(game, output, exact=True, values=values, errors=np.zeros(game.players))

    @property
    def effects(self) -> np.ndarray:
        return self.values

    @property
    def effect_errors(self) -> np.ndarray:
        return self.errors


@dataclass(frozen=True)
class ShapleyAnswers(EffectAnswers):
    has_groups = True

    base_values: np.ndarray
    base_errors: np.ndarray
    groups: np.ndarray  # Each game's `Groups`; None where it is additive, or where they have been dropped.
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
            exact=for_each_game(True, count),
            varies=for_each_game(True, *values.shape) if varies is None else varies,
            model_rows=for_each_game(0, count),
            values=values,
            errors=for_each_game(0.0, *values.shape),
            base_values=base_values,
            base_errors=for_each_game(0.0, count),
            groups=boxed(None, count) if groups is None else groups,
            solvers=boxed(solver, count),
        )

    def without_groups(self) -> Self:
        return replace(self, groups=boxed(None, len(self)))


@dataclass(frozen=True)
class LimeAnswers(Answers):
    weights: np.ndarray  # games x players
    errors: np.ndarray
    intercepts: np.ndarray
    r_squared: np.ndarray
    samples: np.ndarray  # A number, or "all".
    rows_per_sample: np.ndarray  # None where each mask met the whole background.

    @property
    def effects(self) -> np.ndarray:
        return self.weights

    @property
    def effect_errors(self) -> np.ndarray:
        return self.errors


@dataclass(frozen=True)
class PatternAnswers(Answers):
    masks: np.ndarray  # For each game, a list of bitmasks.
    scores: np.ndarray  # For each game, an array with the class's score for each pattern.
    strict: np.ndarray  # For each game, an array of flags; None after a search.
    finished: np.ndarray

    @property
    def effects(self) -> np.ndarray:
        """The share of each game's patterns that hold each player."""
        shares = np.zeros(self.varies.shape)
        for game, masks in enumerate(self.masks):
            shares[game] = masks_to_coalitions(masks, self.varies.shape[1]).sum(axis=0) / max(1, len(masks))
        return shares


@lru_cache(maxsize=64, typed=True)
def for_each_game(number: float, *shape: int) -> np.ndarray:
    """A read-only array with the same number throughout. Single rows ask for the same few again and again."""
    return np.broadcast_to(number, shape)


def boxed(value: Any, count: int = 1) -> np.ndarray:
    """An array with the same object for each of `count` games, which takes no memory per game."""
    box = np.empty(1, object)
    box[0] = value
    return box if count == 1 else np.broadcast_to(box, count)
