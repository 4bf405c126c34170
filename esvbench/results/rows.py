"""What was explained: which rows, with which values, and for which of the model's outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from esvbench.adapters.output import Output
from esvbench.data.containers import Selection
from esvbench.data.players import Players
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError, RowIndexError
from esvbench.solvers.answers import boxed

_WAYS_TO_SELECT = "Select rows by a position, a slice, a list of positions or a boolean mask."


class Sources(NamedTuple):
    """What a report names, in words."""

    model: str = ""
    data: str = ""  # Its file, if it came from one.
    background: str = ""


@dataclass(frozen=True)
class Rows:
    labels: pd.Index
    features: list[Any]
    values: FeatureValues | None  # None for a game.
    outputs: np.ndarray  # In words, such as "probability of class yes".
    targets: np.ndarray  # The explained class, if any.
    sources: Sources = Sources()  # noqa: RUF009
    dropped_shortcuts: dict[str, str] = field(default_factory=dict)  # The reason for each, by its name.

    @classmethod
    def of_model(
        cls,
        labels: pd.Index,
        values: FeatureValues,
        sources: Sources,
        dropped_shortcuts: dict[str, str],
        output: Output,
        columns: np.ndarray,
    ) -> Self:
        """`columns` has the explained one of the output's scores, for each row."""

        def by_row(of_column: Callable[[int], Any]) -> np.ndarray:
            if columns.min() == columns.max():
                return boxed(of_column(int(columns[0])), columns.size)
            return np.fromiter(map(of_column, range(columns.max() + 1)), object)[columns]

        outputs, targets = by_row(output.description), by_row(output.label)
        return cls(labels, values.players.names, values, outputs, targets, sources, dropped_shortcuts)

    @classmethod
    def of_game(cls, players: list[Any], description: str) -> Self:
        return cls(pd.Index([None]), players, None, boxed("Value of all players"), boxed(None), Sources(description))

    @cached_property
    def feature_index(self) -> pd.Index:
        if all(isinstance(name, str) for name in self.features):
            return _text_index(tuple(self.features)).copy()
        return pd.Index(self.features, tupleize_cols=False)

    @cached_property
    def label_list(self) -> list[Any]:
        """As Python's own types."""
        return self.labels.tolist()

    def take(self, rows: Selection) -> Self:
        values = self.values and self.values.take(rows)
        return replace(
            self, labels=self.labels[rows], values=values, outputs=self.outputs[rows], targets=self.targets[rows]
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        first, values = parts[0], None
        if first.values is not None:
            frame = pd.concat([own.values.by_player() for own in parts if own.values], ignore_index=True)
            values = FeatureValues(frame, Players.one_per_column(first.features))
        outputs, targets = (np.concatenate([getattr(own, name) for own in parts]) for name in ("outputs", "targets"))
        labels = first.labels.append([own.labels for own in parts[1:]])
        dropped = {name: reason for part in parts for name, reason in part.dropped_shortcuts.items()}
        return replace(first, labels=labels, values=values, outputs=outputs, targets=targets, dropped_shortcuts=dropped)

    def column(self, player: int) -> pd.Series:
        """One feature's values, numbered from 0."""
        if self.values is None:
            raise InputError("A game has no feature values.")
        return self.values.of_player(player)

    def position(self, index: int | np.integer) -> int:
        """From 0. A negative index counts from the end."""
        count = len(self.labels)
        if not -count <= index < count:
            raise RowIndexError(f"There is no row at position {index}; the number of rows is {count:,}.")
        return int(index) % count

    def selection(self, chosen: Any) -> Selection:
        """Of a slice, a boolean mask or a list of positions."""
        count = len(self.labels)
        if isinstance(chosen, pd.Series) and chosen.dtype.kind == "b":
            chosen = self.in_own_order(chosen).to_numpy(bool, na_value=False)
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

    def in_own_order(self, by_label: pd.Series) -> pd.Series:
        if by_label.index.equals(self.labels):
            return by_label
        if not by_label.index.is_unique or not self.labels.isin(by_label.index).all():
            raise InputError(
                "The Series' index does not match the rows' labels; pass its `.to_numpy()` to go by position."
            )
        return by_label.loc[self.labels]


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """The places of at most that many rows."""
    return np.arange(min(count, most)) * count // max(1, min(count, most))


@lru_cache(maxsize=1)
def _text_index(names: tuple[str, ...]) -> pd.Index:
    """pandas converts text slowly, and a loop over rows asks for the same names each time."""
    return pd.Index(names, tupleize_cols=False)
