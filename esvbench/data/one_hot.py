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


def players_with_one_hot(columns: list[Any], groups: Any, one_hot: Any, background: Container | None) -> Players:
    """`one_hot` is a list of prefixes, or True for all. The background tells which columns are of that kind.

    With no background the names alone decide, since the players must not depend on the explained rows.
    """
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
        indices = np.flatnonzero(players.owners == player).tolist()
        names = [str(columns[index]) for index in indices]
        prefix = name if name in found else _shared_prefix(names, str(name))
        if name in found or (prefix is not None and background is not None and _are_one_hot(background, indices)):
            categories[player] = [_SEPARATOR.sub("", column.removeprefix(prefix or ""), count=1) for column in names]
    return replace(players, categories=categories)


def decoded(block: pd.DataFrame, categories: list[str]) -> np.ndarray:
    """Each row's category. A row that is not one-hot keeps its cells, as a tuple."""
    is_hot, is_cold = ((block == flag).to_numpy(bool, na_value=False) for flag in (1, 0))
    dropped = f"not {categories[0]}" if len(categories) == 1 else "(other)"
    codes = np.where(is_hot.any(axis=1), is_hot.argmax(axis=1), len(categories))
    values = np.array([*categories, dropped], object)[codes]
    for row in np.flatnonzero((is_hot.sum(axis=1) > 1) | ~(is_hot | is_cold).all(axis=1)):
        values[row] = tuple(block.iloc[row])
    return values


def _groups_by_prefix(columns: list[Any], one_hot: Any, players: Players, background: Container) -> dict[str, list]:
    if one_hot is None or one_hot is False:
        return {}
    is_alone = [player == column for player, column in zip(players.of_columns, columns, strict=True)]
    by_prefix: dict[str, list[int]] = {}
    for index in np.flatnonzero(is_alone).tolist():
        if (prefixes := _prefixes(str(columns[index]))) and _are_one_hot(background, [index]):
            for prefix in prefixes:
                by_prefix.setdefault(prefix, []).append(index)
    if one_hot is True:
        chosen = _every_prefix(by_prefix, background)
    else:
        chosen = _named_prefixes(by_prefix, one_hot, background)
    return {prefix: [columns[index] for index in indices] for prefix, indices in chosen.items()}


def _every_prefix(by_prefix: dict[str, list[int]], background: Container) -> dict[str, list[int]]:
    """The largest one-hot sets of columns, each named by the longest prefix that has just those columns."""
    chosen, taken = {}, set[int]()
    for indices in sorted(by_prefix.values(), key=len, reverse=True):
        if len(indices) > 1 and taken.isdisjoint(indices) and _are_one_hot(background, indices, must_be_hot_once=True):
            longest = max((prefix for prefix in by_prefix if by_prefix[prefix] == indices), key=len)
            chosen[longest] = indices
            taken.update(indices)
    return chosen


def _named_prefixes(by_prefix: dict[str, list[int]], wanted: Any, background: Container) -> dict[str, list[int]]:
    """The columns of each prefix that the user names. A column that fits several goes to the longest."""
    prefixes = [wanted] if isinstance(wanted, str) else wanted
    is_list = isinstance(prefixes, Sequence | pd.Index | np.ndarray)
    if not is_list or not all(isinstance(prefix, str) for prefix in prefixes):
        raise InputError("one_hot must be a list of prefixes, as in ['sex', 'race'], or True.")
    chosen, taken = {}, set[int]()
    for prefix in sorted({str(text).rstrip("_=:.") for text in prefixes}, key=lambda text: (-len(text), text)):
        if not (indices := [index for index in by_prefix.get(prefix, ()) if index not in taken]):
            known = listing(_every_prefix(by_prefix, background)) or "none"
            raise InputError(f"No column of 0 and 1 is named like '{prefix}_...'; one-hot prefixes here: {known}.")
        if not _are_one_hot(background, indices):
            raise InputError(f"Some background rows have a 1 in several columns of {prefix!r}; join those as a group.")
        chosen[prefix] = indices
        taken.update(indices)
    return chosen


def _prefixes(name: str) -> list[str]:
    return [name[: match.start()] for match in _SEPARATOR.finditer(name) if match.start()]


def _shared_prefix(names: list[str], group: str) -> str | None:
    prefixes = set.intersection(*(set(_prefixes(name)) for name in names)) if len(names) > 1 else set()
    return group if group in prefixes else max(prefixes, key=len, default=None)


def _are_one_hot(background: Container, indices: list[int], must_be_hot_once: bool = False) -> bool:
    if background is None:
        return True
    block = as_pandas(take_columns(background, indices))
    if any(dtype.kind not in "biuf" for dtype in block.dtypes):
        return False
    flags = block.to_numpy(float, na_value=np.nan)
    if not ((flags == 0) | (flags == 1)).all():
        return False
    most_hot = flags.sum(axis=1).max()
    return bool(most_hot == 1 if must_be_hot_once else most_hot <= 1)
