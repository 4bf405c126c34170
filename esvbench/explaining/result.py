"""What every result of one row has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing, whole_number
from esvbench.files.documents import write_document
from esvbench.views.sections import Section, html, number, plain_text

FORMAT = "esvbench explanation"
SHOWN_ROWS = 20


class Displayed(ABC):
    """Prints as its sections do, in a terminal and in a notebook."""

    @abstractmethod
    def sections(self) -> list[Section]: ...

    def __repr__(self) -> str:
        return plain_text(self.sections())

    def _repr_html_(self) -> str:
        return html(self.sections())


@dataclass(frozen=True, repr=False, eq=False)
class Result(Displayed):
    """Attributes:
    row: The row's index label, if it had one.
    features: The players' names.
    feature_values: Their values in the row, as text; None for a game.
    varies: Whether each differs from the background at all.
    output: What is explained, in words, such as "probability of class yes".
    target: The explained class, if any.
    prediction: That output for the row.
    model_rows: How many rows the model was asked about.
    exact: False if anything was sampled.
    """

    method: ClassVar[str]
    plot_kinds: ClassVar[tuple[str, ...]]

    row: Any
    features: list[Any]
    feature_values: Sequence[str] | None
    varies: np.ndarray
    output: str
    target: Any
    prediction: float
    model_rows: int
    exact: bool

    @abstractmethod
    def to_frame(self) -> pd.DataFrame: ...

    @abstractmethod
    def _draw(self, kind: str, axes: Any, most: int) -> Any: ...

    def plot(self, kind: str | None = None, *, ax: Any = None, max_features: int = 12) -> Any:
        """Draw one of `plot_kinds`, by default the first, and return the Matplotlib axes."""
        if kind is not None and kind not in self.plot_kinds:
            raise InputError(f"Unknown figure {kind!r}; choose from {listing(self.plot_kinds)}.")
        return self._draw(kind or self.plot_kinds[0], ax, whole_number("max_features", max_features))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--format json` prints them."""
        names = ("row", "output", "target", "prediction", "model_rows", "exact")
        return {name: getattr(self, name) for name in names}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `esvbench.load` restores whole."""
        write_document(path, FORMAT, {"result": self.state()})

    def state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"method": self.method} | state | {"feature_values": self.feature_values and list(self.feature_values)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        # JSON has no tuples, which name the columns of a MultiIndex.
        features = [tuple(name) if isinstance(name, list) else name for name in state["features"]]
        values: dict[str, Any] = {field.name: state[field.name] for field in fields(cls)} | {"features": features}
        result = cls(**values)
        result.to_frame()  # Fails now, and not on first use, if the fields do not fit together.
        return result

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.features, tupleize_cols=False)

    def _labels(self, players: Iterable[int]) -> list[str]:
        if self.feature_values is None:
            return [str(self.features[player]) for player in players]
        return [f"{self.features[player]} = {self.feature_values[player]}" for player in players]

    def _ranking(self, values: np.ndarray) -> np.ndarray:
        """Players by falling size of value; those that never differ from the background come last."""
        return np.lexsort((~self.varies, -np.abs(values)))

    def _ranked_frame(self, **columns: np.ndarray) -> pd.DataFrame:
        shown = {} if self.feature_values is None else {"value": list(self.feature_values)}
        frame = pd.DataFrame({"feature": self._index, **shown, **columns})
        return frame.iloc[self._ranking(next(iter(columns.values())))].reset_index(drop=True)

    @property
    def _heading(self) -> str:
        row = "" if self.row is None else f"Row {self.row}: "
        return f"{row}{self.output} = {number(self.prediction)}"


def leading_rows(title: str, notes: list[str], frame: pd.DataFrame, total: int | None = None) -> Section:
    total = len(frame) if total is None else total
    if total > SHOWN_ROWS:
        notes = [*notes, f"The first {SHOWN_ROWS} of {total:,} are shown."]
    return Section(title, notes, frame.head(SHOWN_ROWS) if total else None)


def membership_grid(groups: list[list[int]]) -> tuple[list[int], np.ndarray]:
    """The players in order of appearance, and groups x those players of booleans."""
    players = list(dict.fromkeys(player for group in groups for player in group))
    grid = [[player in group for player in players] for group in groups]
    return players, np.array(grid, dtype=bool).reshape(len(groups), len(players))
