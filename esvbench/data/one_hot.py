"""Columns that together hold one category, such as `sex_Female` and `sex_Male`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, as_pandas, take_columns
from esvbench.data.players import Players, assign_players, named_groups
from esvbench.errors import InputError, listing

_SEPARATOR = re.compile(r"[_=:.]+(?=.)")


def players_with_one_hot(columns: list[Any], groups: Any, one_hot: Any, background: Container) -> Players:
    """`one_hot` is a list of prefixes, or True for all. The background tells which columns are of that kind."""
    if groups is None and one_hot is None:
        return Players.one_per_column(columns)
    given = {} if groups is None else named_groups(groups)
    found = _groups_by_prefix(columns, one_hot, assign_players(columns, given), background)
    if clashes := [name for name in found if name in given]:
        raise InputError(f"{clashes[0]!r} is both a group and a one-hot prefix.")
    players = assign_players(columns, {**given, **found})
    categories = {}
    for name in (*given, *found):
        player = players.names.index(name)
        places = np.flatnonzero(players.owners == player).tolist()
        names = [str(columns[place]) for place in places]
        prefix = name if name in found else _shared_prefix(names, str(name))
        if prefix is not None and _are_one_hot(background, places):
            categories[player] = [_SEPARATOR.sub("", own.removeprefix(prefix), count=1) for own in names]
    return replace(players, categories=categories)


def decoded(block: pd.DataFrame, categories: list[str]) -> np.ndarray:
    """Each row's category. A row that is not one-hot keeps its cells, as a tuple."""
    is_hot, is_cold = ((block == flag).to_numpy(bool, na_value=False) for flag in (1, 0))
    dropped = f"not {categories[0]}" if len(categories) == 1 else "(other)"
    values = np.array([*categories, dropped], object)[np.where(is_hot.any(axis=1), is_hot.argmax(axis=1), -1)]
    for row in np.flatnonzero((is_hot.sum(axis=1) > 1) | ~(is_hot | is_cold).all(axis=1)):
        values[row] = tuple(block.iloc[row])
    return values


def _groups_by_prefix(columns: list[Any], one_hot: Any, players: Players, background: Container) -> dict[str, list]:
    if one_hot is None or one_hot is False:
        return {}
    is_alone = [players.names[owner] == column for owner, column in zip(players.owners, columns, strict=True)]
    by_prefix: dict[str, list[int]] = {}
    for place in np.flatnonzero(is_alone).tolist():
        if (prefixes := _prefixes(str(columns[place]))) and _are_one_hot(background, [place]):
            for prefix in prefixes:
                by_prefix.setdefault(prefix, []).append(place)
    chosen = (
        _every_prefix(by_prefix, background) if one_hot is True else _named_prefixes(by_prefix, one_hot, background)
    )
    return {prefix: [columns[place] for place in places] for prefix, places in chosen.items()}


def _every_prefix(by_prefix: dict[str, list[int]], background: Container) -> dict[str, list[int]]:
    """The shortest that fit, each named by the longest with the same columns."""
    chosen, taken = {}, set[int]()
    for places in sorted(by_prefix.values(), key=len, reverse=True):
        if len(places) > 1 and taken.isdisjoint(places) and _are_one_hot(background, places, is_ever_hot=True):
            chosen[max((prefix for prefix, own in by_prefix.items() if own == places), key=len)] = places
            taken.update(places)
    return chosen


def _named_prefixes(by_prefix: dict[str, list[int]], wanted: Any, background: Container) -> dict[str, list[int]]:
    """A column that fits several goes to the longest."""
    prefixes = [wanted] if isinstance(wanted, str) else wanted
    if not isinstance(prefixes, Sequence | pd.Index | np.ndarray) or not all(isinstance(own, str) for own in prefixes):
        raise InputError("one_hot must be a list of prefixes, as in ['sex', 'race'], or True.")
    chosen, taken = {}, set[int]()
    for prefix in sorted({str(own).rstrip("_=:.") for own in prefixes}, key=lambda own: (-len(own), own)):
        if not (places := [place for place in by_prefix.get(prefix, ()) if place not in taken]):
            known = listing(_every_prefix(by_prefix, background)) or "none"
            raise InputError(f"No column of 0 and 1 is named like '{prefix}_...'; one-hot prefixes here: {known}.")
        if not _are_one_hot(background, places):
            raise InputError(f"Some background rows have a 1 in several columns of {prefix!r}; join those as a group.")
        chosen[prefix] = places
        taken.update(places)
    return chosen


def _prefixes(name: str) -> list[str]:
    return [name[: match.start()] for match in _SEPARATOR.finditer(name) if match.start()]


def _shared_prefix(names: list[str], group: str) -> str | None:
    prefixes = set.intersection(*(set(_prefixes(name)) for name in names)) if len(names) > 1 else set()
    return group if group in prefixes else max(prefixes, key=len, default=None)


def _are_one_hot(background: Container, places: list[int], is_ever_hot: bool = False) -> bool:
    block = as_pandas(take_columns(background, places))
    if any(dtype.kind not in "biuf" for dtype in block.dtypes):
        return False
    flags = block.to_numpy(float, na_value=np.nan)
    return bool(((flags == 0) | (flags == 1)).all() and is_ever_hot <= flags.sum(axis=1).max() <= 1)
