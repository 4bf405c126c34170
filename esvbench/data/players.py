"""Who the players are: each column alone, or the user's groups of columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing


class Position(int):
    """A column's position, which is not to be taken for a name where the columns are named by numbers."""


@dataclass(frozen=True)
class Players:
    names: list[Any]
    owners: np.ndarray  # Each column's player.
    categories: Mapping[int, list[str]] = field(default_factory=dict)  # For a one-hot player, its columns' categories.
    members: Mapping[int, list[str]] = field(default_factory=dict)  # For a player of several columns, their names.

    @classmethod
    def one_per_column(cls, names: list[Any]) -> Players:
        return cls(names, np.arange(len(names)))

    @property
    def of_columns(self) -> list[Any]:
        """The name of each column's player."""
        return [self.names[owner] for owner in self.owners]

    @cached_property
    def are_columns(self) -> bool:
        return self.owners.size == len(self.names) and bool((self.owners == np.arange(self.owners.size)).all())


def assign_players(columns: list[Any], groups: Mapping[Any, Any]) -> Players:
    """A group stands where its first column does."""
    group_of: dict[int, Any] = {}
    for group, listed in groups.items():
        indices = [find_feature(columns, member) for member in listed]
        if not indices:
            raise InputError(f"The group {group!r} has no columns.")
        for index in indices:
            if group_of.setdefault(index, group) != group:
                raise InputError(f"{columns[index]!r} is in two groups: {group_of[index]!r} and {group!r}.")
    if clashes := [name for index, name in enumerate(columns) if index not in group_of and name in groups]:
        raise InputError(f"The group {clashes[0]!r} has the name of a column outside it.")
    numbers: dict[Any, int] = {}
    owners = [numbers.setdefault(group_of.get(index, name), len(numbers)) for index, name in enumerate(columns)]
    names: dict[int, list[str]] = {}
    for index in sorted(group_of):
        names.setdefault(owners[index], []).append(str(columns[index]))
    members = {player: each for player, each in names.items() if len(each) > 1}
    return Players(list(numbers), np.array(owners), members=members)


def named_groups(groups: Any) -> Mapping[Any, Any]:
    if _is_list(groups):
        lists = list(groups.values() if isinstance(groups, Mapping) else groups)
        if all(map(_is_list, lists)):
            if isinstance(groups, Mapping):
                return groups
            return {" + ".join(map(str, members)): members for members in lists}
    raise InputError(
        "groups must map each name to a list of columns, as in {'place': ['lat', 'lon']}, or be 'correlated'."
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def find_feature(names: list[Any], feature: Any) -> int:
    """The index of a feature that is given by name or, failing that, by position."""
    if isinstance(feature, Position):
        return int(feature)
    if feature is not pd.NA and pd.api.types.is_hashable(feature) and feature in names:
        return names.index(feature)
    if isinstance(feature, int | np.integer) and 0 <= feature < len(names):
        return int(feature)
    raise InputError(f"Unknown feature {feature!r}; the features are {listing(names, 30)}.")


def find_features(names: list[Any], features: Any) -> list[int]:
    """The ascending indices of one feature, or of several."""
    return sorted({find_feature(names, feature) for feature in (features if _is_list(features) else [features])})
