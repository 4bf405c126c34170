"""The data of an explanation: who the players are, and how to mix a row with the background."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing
from esvbench.models.alignment import Aligned, as_frame
from esvbench.system.jit import inline, kernel


class Inputs:
    """Rows are numbered through the background first, then the explained rows."""

    def __init__(self, aligned: Aligned, groups: Any = None) -> None:
        self._values, self.frame_columns, self.column_names, self.background_size, self.row_labels = aligned
        self.players, self.owners = _assign_players(self.column_names, groups)
        if isinstance(self._values, np.ndarray):
            self._values = np.ascontiguousarray(self._values)

    def mix(self, row: int, background_rows: np.ndarray, present: np.ndarray) -> Any:
        """A fresh batch for the model, with present players from `row` and the rest from the background."""
        if len(self.players) < self.owners.size:
            present = present[:, self.owners]
        if isinstance(self._values, list):
            sources = np.where(present.T, row, background_rows)
            return as_frame(
                [one.take(rows) for one, rows in zip(self._values, sources, strict=True)], self.frame_columns
            )
        if self._values.dtype in (np.float64, np.float32, np.int64):
            return self._for_model(_mix_numbers(self._values, row, background_rows, np.ascontiguousarray(present)))
        return self._for_model(np.where(present, self._values[row], self._values[background_rows]))

    def whole_rows(self, rows: slice) -> Any:
        """A fresh batch of unmixed rows."""
        if isinstance(self._values, list):
            return as_frame([column[rows].copy() for column in self._values], self.frame_columns)
        return self._for_model(self._values[rows].copy())

    def _for_model(self, matrix: np.ndarray) -> Any:
        if self.frame_columns is None:
            return matrix
        return pd.DataFrame(matrix, columns=self.frame_columns, dtype=matrix.dtype, copy=False)

    @cached_property
    def tokens(self) -> np.ndarray:
        """rows x players of well-mixed 64-bit numbers, equal where the values are equal."""
        values = self._values
        if isinstance(values, np.ndarray) and values.dtype in (np.float64, np.float32):
            # A float's bits identify it, once all NaNs and both zeros are made alike.
            codes = np.where(values != values, np.nan, values + 0.0).astype(np.float64).view(np.int64)
        else:
            try:  # Every kind of missing value gets the code -1.
                codes = np.column_stack(
                    [pd.factorize(one)[0] for one in (values if isinstance(values, list) else values.T)]
                )
            except TypeError as error:
                raise InputError(f"The data holds values that cannot be compared ({error}).") from error
        return _tokens(codes, self.owners, len(self.players))

    @cached_property
    def distinct_background(self) -> tuple[np.ndarray, np.ndarray]:
        """The first of each set of equal background rows, and how many each stands for."""
        keys = self.tokens[: self.background_size].sum(axis=1)
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        order = np.argsort(firsts)
        return firsts[order], counts[order]

    def shown_values(self, row: int) -> Sequence[str]:
        """Each player's value in a row, as text for labels."""
        cells = [column[row] for column in self._values] if isinstance(self._values, list) else self._values[row].copy()
        return _ShownValues(cells, self.owners, len(self.players))


class _ShownValues(Sequence[str]):
    """Formats a row only if someone looks at it."""

    def __init__(self, cells: Any, owners: np.ndarray, players: int) -> None:
        self._cells, self._owners, self._players = cells, owners, players

    def __len__(self) -> int:
        return self._players

    def __getitem__(self, player: Any) -> Any:
        return self._texts[player]

    def __repr__(self) -> str:
        return repr(self._texts)

    @cached_property
    def _texts(self) -> list[str]:
        shown: list[list[str]] = [[] for _ in range(self._players)]
        for owner, cell in zip(self._owners.tolist(), self._cells, strict=True):
            shown[owner].append(_show(cell))
        return [", ".join(texts) for texts in shown]


@kernel
def _mix_numbers(matrix: np.ndarray, row: int, background_rows: np.ndarray, present: np.ndarray) -> np.ndarray:
    mixed = np.empty(present.shape, matrix.dtype)
    for place, other in enumerate(background_rows):
        for column in range(matrix.shape[1]):
            own, others = matrix[row, column], matrix[other, column]
            mixed[place, column] = own if present[place, column] else others
    return mixed


@inline
def _scramble(bits: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser, which maps different numbers to different, random-looking ones."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def _tokens(codes: np.ndarray, owners: np.ndarray, players: int) -> np.ndarray:
    tokens = np.zeros((len(codes), players), np.uint64)
    for row in range(len(codes)):
        for column, owner in enumerate(owners):
            salt = np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
            tokens[row, owner] += _scramble(_scramble(np.uint64(codes[row, column])) + salt)
    return tokens


def _show(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "missing" if value != value else f"{value:.{6 if abs(float(value)) < 1e6 else 15}g}"
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return str(value)


def _assign_players(names: list[Any], groups: Any) -> tuple[list[Any], np.ndarray]:
    """The players' names, and each column's player. A group stands where its first column does."""
    if groups is None:
        return names, np.arange(len(names))
    lists: list[Any] = (
        list(groups.values() if isinstance(groups, Mapping) else groups) if isinstance(groups, Iterable) else [0]
    )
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
