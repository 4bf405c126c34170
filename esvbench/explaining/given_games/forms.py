"""The forms in which a user can give a game."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from esvbench.data.names import as_names
from esvbench.errors import InputError, listing, whole_number
from esvbench.games.tables import as_table, check_finite, player_count

_MOST_PLAYERS = 100_000


class GivenGame(NamedTuple):
    """A table that the caller cannot change, or else a function."""

    names: list[Any]
    table: np.ndarray | None = None
    function: Callable[[np.ndarray], Any] | None = None


def given_game(game: Any, names: Sequence[Any] | None, players: int | None) -> GivenGame:
    names = as_names("names", names)
    if players is not None:
        whole_number("players", players, most=_MOST_PLAYERS)
    if callable(game):
        return GivenGame(_function_names(game, names, players), function=game)
    names_in_game = None
    if isinstance(game, str | os.PathLike | Mapping):
        from esvbench.files.games import read_game

        game, names_in_game = _listed(game, names) if isinstance(game, Mapping) else read_game(Path(game))
        game.flags.writeable = False  # It is ours, so it needs no copy.
    table = as_table(game)
    check_finite(table)
    kept_table = table.copy() if _may_change(game, table) else table
    return GivenGame(_checked_names(names or names_in_game, player_count(table), players), kept_table)


def _checked_names(names: list[Any] | None, count: int, players: int | None) -> list[Any]:
    if players not in (None, count):
        raise InputError(f"The game has {count} players, not {players}.")
    if names is not None and (len(names) != count or len(set(names)) != count):
        raise InputError(f"The game has {count} players, so it needs {count} different names.")
    return list(range(count)) if names is None else names


def _function_names(function: Any, names: list[Any] | None, players: int | None) -> list[Any]:
    """A `shapiq.Game` knows its players."""
    count = getattr(function, "n_players", None) or players or len(names or ())
    if not count:
        raise InputError("A game that is a function needs `players`, or their `names`.")
    indices = getattr(function, "player_name_lookup", None)
    return _checked_names(names or (sorted(indices, key=indices.get) if indices else None), count, players)


def _listed(game: Mapping[Any, Any], names: list[Any] | None) -> tuple[np.ndarray, list[Any]]:
    """Its keys hold the members. Where they are not among the names, they are the names' indices."""
    from esvbench.files.games import assemble, natural_order

    if strangers := [key for key in game if isinstance(key, str | bytes) or not isinstance(key, Iterable)]:
        raise InputError(
            f"A coalition must be a tuple or frozenset of players, such as ('Ann',), not {strangers[0]!r}."
        )
    met = sorted({player for key in game for player in key}, key=lambda player: natural_order(str(player)))
    order = met if names is None else names if set(met) <= set(names) else list(range(len(names)))
    if unknown := set(met) - set(order):
        raise InputError(f"The game has the player {listing(unknown)}, which is not among the names.")
    if any(len(set(key)) < len(key) for key in game):
        raise InputError("A coalition names a player twice; its key must list the members, and not a flag for each.")
    bits, keys = {player: 1 << index for index, player in enumerate(order)}, list(game)
    try:
        values = np.array(list(game.values()), np.float64).reshape(len(keys))
    except (TypeError, ValueError) as error:
        raise InputError("Each coalition's value must be one number.") from error
    masks = [sum(bits[player] for player in key) for key in keys]
    return assemble("The game", masks, values, list(map(str, order)), lambda row: repr(keys[row])).table, order


def _may_change(given: Any, table: np.ndarray) -> bool:
    """Whether the caller could still write to the table. The result works lazily, and must not see that."""
    return isinstance(given, np.ndarray) and table.flags.writeable and np.may_share_memory(given, table)
