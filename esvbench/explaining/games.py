"""Explaining a game that the user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError
from esvbench.games.function import TableGame
from esvbench.games.tables import check_finite, player_count, table_on
from esvbench.results.many import ShapleyResults
from esvbench.results.rows import Rows
from esvbench.results.shapley import Explanation
from esvbench.solvers.answers import boxed
from esvbench.solvers.base import Task
from esvbench.solvers.table import TableSolver
from esvbench.system.gpu import copy_table, device_of, on_gpu


def solve(table: Any, names: Sequence[Any] | None = None, *, device: str | None = None) -> Explanation:
    """Explain a game given as 2^n values by bitmask.

    Args:
        table: Bit i of an index means that player i is present.
        names: The players' names; 0, 1, ... by default.
        device: "cpu" or "cuda"; by default, where the table is.
    """
    checked = table_on(device, table)
    check_finite(checked)
    players = player_count(checked)
    features = list(range(players) if names is None else names)
    if len(features) != players or len(set(features)) != players:
        raise InputError(f"The table has {players} players, so it needs {players} different names.")
    game = TableGame(copy_table(checked, device_of(checked)) if _may_change(table, checked) else checked)
    (answers,) = TableSolver().solve_game(game, Task([0], budget=0, sample_rows=0, max_group_size=players, seed=0))
    rows = Rows(pd.Index([None]), features, None, boxed("Value of all players"), boxed(None))
    return ShapleyResults(rows, answers)[0]


def _may_change(given: Any, table: np.ndarray) -> bool:
    """Whether the caller could still write to the table. The result works lazily, and must not see that."""
    if on_gpu(table):
        return on_gpu(given)
    return isinstance(given, np.ndarray) and table.flags.writeable and np.may_share_memory(given, table)
