"""What was explained: which rows, with which values, and for which of the model's outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from esvbench.adapters.output import LOG_ODDS, Kind, Output
from esvbench.data.containers import Selection
from esvbench.data.distributions import Movement
from esvbench.data.players import Players
from esvbench.data.row_index import in_order_of
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError, RowIndexError
from esvbench.solvers.answers import boxed

_WAYS_TO_SELECT = "Select rows by a position, a slice, a list of positions or a boolean mask."


class Sources(NamedTuple):
    """What a report names, in words."""

    model: str = ""
    data: str = ""  # Its file, if it came from one.
    background: str = ""


class Quantity(NamedTuple):
    """What the explained scores are, whichever of them a row explains."""

    kind: Kind
    words: str  # Such as "raw score (log-odds)".
    has_classes: bool  # Whether the targets are classes, and not the numbers of several outputs.

    @property
    def is_log_odds(self) -> bool:
        return self.words.endswith(f"({LOG_ODDS})")


class Question(StrEnum):
    LOSS = "loss"
    SHIFT = "shift"


class Mean(NamedTuple):
    """What is known of a result that explains a mean over a whole data set."""

    question: Question
    rows: int
    movements: tuple[Movement, ...] = ()  # For a shift, those of its leading features.


@dataclass(frozen=True)
class Rows:
    labels: pd.Index
    features: list[Any]
    values: FeatureValues | None  # None for a game, and for a mean.
    quantity: Quantity
    outputs: np.ndarray  # In words, such as "probability of class yes".
    targets: np.ndarray  # The explained class, if any.
    sources: Sources = Sources()  # noqa: RUF009
    dropped_shortcuts: dict[str, str] = field(default_factory=dict)  # The reason for each, by its name.
    value_function: str | None = None  # Its name. A game has none.
    mean: Mean | None = None
    members: Mapping[int, list[str]] = field(default_factory=dict)  # The names of each group's columns.

    @classmethod
    def of_game(cls, players: list[Any], description: str) -> Self:
        quantity = Quantity(Kind.OUTPUT, "Value of all players", has_classes=False)
        return cls(pd.Index([None]), players, None, quantity, boxed(quantity.words), boxed(None), Sources(description))

    @cached_property
    def feature_index(self) -> pd.Index:
        if all(isinstance(name, str) for name in self.features):
            return text_index(tuple(self.features))
        return pd.Index(self.features, tupleize_cols=False)

    @cached_property
    def label_list(self) -> list[Any]:
        """The labels as Python's own types."""
        return self.labels.tolist()

    def class_labels(self) -> np.ndarray:
        """What tells each row's output from the others, such as "class yes"."""
        if not self.quantity.has_classes:
            return self.outputs
        codes, classes = pd.factorize(self.targets, use_na_sentinel=False)
        return np.array([f"class {label}" for label in classes], object)[codes]

    def take(self, rows: Selection) -> Self:
        values = None if self.values is None else self.values.take(rows)
        return replace(
            self, labels=self.labels[rows], values=values, outputs=self.outputs[rows], targets=self.targets[rows]
        )

    @classmethod
    def joined(cls, chunks: Sequence[Self]) -> Self:
        first = chunks[0]
        values = None
        if first.values is not None:
            frame = pd.concat([chunk.values.by_player() for chunk in chunks if chunk.values], ignore_index=True)
            values = FeatureValues(frame, Players.one_per_column(first.features))
        return replace(
            first,
            labels=first.labels.append([chunk.labels for chunk in chunks[1:]]),
            values=values,
            outputs=np.concatenate([chunk.outputs for chunk in chunks]),
            targets=np.concatenate([chunk.targets for chunk in chunks]),
            dropped_shortcuts={name: reason for chunk in chunks for name, reason in chunk.dropped_shortcuts.items()},
        )

    def column(self, player: int) -> pd.Series:
        """One feature's values, numbered from 0."""
        if self.values is None:
            raise InputError("A game has no feature values.")
        return self.values.of_player(player)

    def position(self, index: int | np.integer) -> int:
        """Checks a position, and counts it from 0. A negative one counts from the end."""
        count = len(self.labels)
        if not -count <= index < count:
            raise RowIndexError(f"There is no row at position {index}; the number of rows is {count:,}.")
        return int(index) % count

    def selection(self, chosen: Any) -> Selection:
        """Checks a slice, a boolean mask or a list of positions."""
        count = len(self.labels)
        if isinstance(chosen, pd.Series) and chosen.dtype.kind == "b":
            chosen = self.in_row_order(chosen).to_numpy(bool, na_value=False)
        try:
            if isinstance(chosen, slice):
                chosen.indices(count)  # Refuses labels as bounds, and a step of 0.
                return chosen
            array = np.asarray(chosen)
        except (TypeError, ValueError) as error:
            raise InputError(_WAYS_TO_SELECT) from error
        if array.ndim != 1 or (array.size and array.dtype.kind not in "biu"):
            raise InputError(_WAYS_TO_SELECT)
        if array.dtype == bool:
            if array.size != count:
                raise InputError(f"The mask has {array.size:,} entries for {count:,} rows.")
            return np.flatnonzero(array)
        if array.size:  # If these two exist, all do.
            self.position(array.min())
            self.position(array.max())
        return np.arange(count)[array.astype(np.intp)]

    def in_row_order(self, by_label: pd.Series) -> pd.Series:
        return in_order_of(self.labels, by_label, "the Series", "to go by position, pass its `.to_numpy()`")


@dataclass(frozen=True)
class Describer:
    """What all the rows of one call have in common."""

    output: Output
    sources: Sources
    dropped_shortcuts: dict[str, str]
    value_function: str

    def rows(self, labels: pd.Index, values: FeatureValues, columns: np.ndarray) -> Rows:
        """`columns` has the explained one of the output's scores, for each row."""
        is_uniform = columns.size == 1 or columns.min() == columns.max()

        def by_row(of_column: Callable[[int], Any]) -> np.ndarray:
            if is_uniform:
                return boxed(of_column(int(columns[0])), columns.size)
            return np.fromiter(map(of_column, range(columns.max() + 1)), object)[columns]

        return Rows(
            labels=labels,
            features=values.players.names,
            values=values,
            quantity=self._quantity,
            outputs=by_row(self.output.description),
            targets=by_row(self.output.label),
            sources=self.sources,
            dropped_shortcuts=self.dropped_shortcuts,
            value_function=self.value_function,
            members=values.players.members,
        )

    @cached_property
    def _quantity(self) -> Quantity:
        return Quantity(self.output.kind, self.output.quantity, has_classes=self.output.classes is not None)


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """The positions of at most that many rows."""
    return np.arange(min(count, most)) * count // max(1, min(count, most))


def text_index(names: tuple[str, ...]) -> pd.Index:
    """pandas converts text slowly, and a loop over rows asks for the same names each time."""
    return _shared_text_index(names).view()


@lru_cache(maxsize=8)
def name_column(names: tuple[Any, ...]) -> Any:
    """Names to take some of, for a column of a frame. Arrow's text would be ten times as slow to take from."""
    if all(isinstance(name, str) for name in names):
        return pd.array(names, pd.StringDtype("python", na_value=np.nan))
    return pd.Index(names, tupleize_cols=False).to_numpy()


@lru_cache(maxsize=8)
def _shared_text_index(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names, "str")
