"""One row's answers about groups, as they are saved.

A wide game's tables belong to single background rows, so only lists of its answers are saved.
"""

from collections.abc import Iterable
from itertools import groupby
from math import comb
from typing import Any

import numpy as np

from esvbench.games.sums import SubTable, TableSum
from esvbench.games.tables import as_table
from esvbench.solvers.groups.base import DOWN, UP, Groups, Measured, RankedGroup
from esvbench.solvers.groups.stored import NARROW_PLAYERS, StoredGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups

_DIRECTIONS = {"up": UP, "down": DOWN}


def groups_content(rows: Iterable[Any]) -> list[dict[str, Any] | None]:
    """Each row has its `Groups`, or None."""
    content: list[dict[str, Any] | None] = []
    for cls, run in groupby(rows, type):
        if issubclass(cls, Groups):
            content += map(_row_content, cls.for_saving(list(run)))
        else:
            content += run
    return content


def _row_content(groups: Groups) -> dict[str, Any]:
    shared = {"players": groups.players, "max_size": groups.max_size}
    if isinstance(groups, TabulatedGroups) and groups.players.size <= max(NARROW_PLAYERS, groups.max_size):
        return shared | {"coalition_values": groups.tables.merged().table}
    stored = groups if isinstance(groups, StoredGroups) and groups.best else StoredGroups.of(groups)
    assert stored.best is not None
    return shared | {
        "by_size": list(map(_measured_content, stored.by_size)),
        "interactions": _measured_content(stored.pairs),
        "best": {name: [group._asdict() for group in stored.best[sign]] for name, sign in _DIRECTIONS.items()},
    }


def read_groups(saved: dict[str, Any] | None, features: int) -> Groups | None:
    if saved is None:
        return None
    players, max_size = saved["players"], int(saved["max_size"])
    if "coalition_values" in saved:
        table = checked_part(players, saved["coalition_values"], features)
        return TabulatedGroups(TableSum(features, [table]), max_size)
    check_players(players, features)
    by_size = [_read_measured(lists, comb(players.size, size)) for size, lists in enumerate(saved["by_size"], 1)]
    best = {sign: [RankedGroup(**group) for group in saved["best"][name]] for name, sign in _DIRECTIONS.items()}
    for group in (*best[UP], *best[DOWN]):
        check_players(np.array(group.members), features)
    return StoredGroups(players, max_size, by_size, _read_measured(saved["interactions"], comb(players.size, 2)), best)


def checked_part(players: np.ndarray, table: np.ndarray, features: int) -> SubTable:
    """The kernels check no bounds."""
    check_players(players, features)
    if table.size != 1 << players.size:
        raise ValueError("a table does not fit its players")
    return SubTable(players, as_table(table))


def check_players(players: np.ndarray, features: int) -> None:
    if players.dtype.kind != "i" or not np.array_equal(players, np.intersect1d(players, range(features))):
        raise ValueError("a list of players does not fit the features")


def _measured_content(measured: Measured) -> dict[str, Any]:
    return {"values": measured.values, "errors": measured.errors if measured.errors.any() else None}


def _read_measured(saved: dict[str, Any], count: int) -> Measured:
    measured = Measured.exactly(saved["values"]) if saved["errors"] is None else Measured(**saved)
    if any(array.shape != (count,) for array in measured):
        raise ValueError("a list of groups does not fit its players")
    return measured
