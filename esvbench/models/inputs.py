"""The data of an explanation: who the players are, and how to mix a row with the background."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing
from esvbench.models.alignment import Aligned


class Inputs:
    """Rows are numbered through the background first, then the explained rows."""

    def __init__(self, aligned: Aligned, groups: Any = None) -> None:
        data, self.column_names, self.background_size, self.row_labels = aligned
        self.players, self.owners = _assign_players(self.column_names, groups)
        self._frame_columns = data.columns if isinstance(data, pd.DataFrame) else None
        self._matrix: np.ndarray | None = None
        self._columns: list[Any]
        dtypes = set(data.dtypes) if isinstance(data, pd.DataFrame) else {data.dtype}
        if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
            self._matrix = np.ascontiguousarray(data)
            self._columns = list(self._matrix.T)
        else:
            self._columns = [
                column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
                for _, column in pd.DataFrame(data).items()
            ]

    def mix(self, row: int, background_rows: np.ndarray, present: np.ndarray) -> Any:
        """A fresh batch for the model, with present players from `row` and the rest from the background."""
        if len(self.players) < len(self._columns):
            present = present[:, self.owners]
        if self._matrix is not None:
            others = self._matrix[background_rows] if background_rows.any() else self._matrix[:1]
            matrix = np.where(present, self._matrix[row], others)
            if self._frame_columns is None:
                return matrix
            return pd.DataFrame(matrix, columns=self._frame_columns, dtype=matrix.dtype, copy=False)
        columns = {}
        for place, column in enumerate(self._columns):
            taken = column.take(np.where(present[:, place], row, background_rows))
            # pandas would otherwise turn an object column into text or dates.
            columns[place] = pd.Series(taken, dtype=object, copy=False) if taken.dtype == object else taken
        frame = pd.DataFrame(columns, copy=False)
        frame.columns = self._frame_columns
        return frame

    @cached_property
    def tokens(self) -> np.ndarray:
        """rows x players of well-mixed 64-bit numbers, equal exactly where the values are equal."""
        codes = np.empty((len(self._columns), len(self._columns[0])), np.uint64)
        for place, column in enumerate(self._columns):
            try:  # Every kind of missing value gets the code -1.
                codes[place] = (pd.factorize(column)[0] + 2) * len(self._columns) + place
            except TypeError as error:
                raise InputError(f"{self.column_names[place]!r} holds values that cannot be compared.") from error
        scrambled = pd.util.hash_array(codes.ravel()).reshape(codes.shape)
        tokens = np.zeros((len(self.players), codes.shape[1]), np.uint64)
        for owner, column in zip(self.owners, scrambled, strict=True):
            tokens[owner] += column
        return np.ascontiguousarray(tokens.T)

    @cached_property
    def distinct_background(self) -> tuple[np.ndarray, np.ndarray]:
        """The first of each set of equal background rows, and how many each stands for."""
        keys = self.tokens[: self.background_size].sum(axis=1)
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        order = np.argsort(firsts)
        return firsts[order], counts[order]

    def shown_values(self, row: int) -> list[str]:
        """Each player's value in a row, as text for labels."""
        shown: list[list[str]] = [[] for _ in self.players]
        for owner, column in zip(self.owners, self._columns, strict=True):
            shown[owner].append(_show(column[row]))
        return [", ".join(values) for values in shown]


def _show(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "missing" if value != value else f"{value:.{6 if abs(value) < 1e6 else 15}g}"
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return str(value)


def _assign_players(names: list[Any], groups: Any) -> tuple[list[Any], np.ndarray]:
    """The players' names, and each column's player. A group stands where its first column does."""
    if groups is None:
        groups = {}
    lists = list(groups.values() if isinstance(groups, Mapping) else groups) if isinstance(groups, Iterable) else [0]
    if any(isinstance(columns, str) or not isinstance(columns, Iterable) for columns in lists):
        raise InputError("groups must map each name to a list of columns, as in {'place': ['lat', 'lon']}.")
    if not isinstance(groups, Mapping):
        groups = {" + ".join(map(str, columns)): columns for columns in lists}
    player_of: dict[int, Any] = {}
    for group, columns in groups.items():
        places = [find_feature(names, column) for column in columns]
        if not places:
            raise InputError(f"The group {group!r} has no columns.")
        for place in places:
            if player_of.setdefault(place, group) != group:
                raise InputError(f"{names[place]!r} is in two groups: {player_of[place]!r} and {group!r}.")
    if clashes := [name for place, name in enumerate(names) if place not in player_of and name in groups]:
        raise InputError(f"The group {clashes[0]!r} has the name of a column outside it.")
    numbers: dict[Any, int] = {}
    owners = [numbers.setdefault(player_of.get(place, name), len(numbers)) for place, name in enumerate(names)]
    return list(numbers), np.array(owners)


def find_feature(names: list[Any], feature: Any) -> int:
    """The place of a feature given by name or, failing that, by position."""
    if feature in names:
        return names.index(feature)
    if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
        return int(feature)
    raise InputError(f"Unknown feature {feature!r}; the features are {listing(names, 30)}.")
