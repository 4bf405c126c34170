"""Explaining a game that the user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError
from esvbench.games.function import TableGame
from esvbench.games.tables import as_table, check_finite, player_count
from esvbench.results.rows import Rows
from esvbench.results.shapley import Explanation, ShapleyResults
from esvbench.solvers.answers import boxed
from esvbench.solvers.base import Task
from esvbench.solvers.table import TableSolver


def solve(table: Any, names: Sequence[Any] | None = None) -> Explanation:
    """Explain a game given as 2^n values by bitmask. Players are named 0, 1, ... by default."""
    checked = as_table(table)
    check_finite(checked)
    players = player_count(checked)
    features = list(range(players) if names is None else names)
    if len(features) != players or len(set(features)) != players:
        raise InputError(f"The table has {players} players, so it needs {players} different names.")
    # The result works lazily, so it must not see later changes to the caller's array.
    shared = isinstance(table, np.ndarray) and checked.flags.writeable and np.may_share_memory(table, checked)
    game = TableGame(checked.copy() if shared else checked)
    (answers,) = TableSolver().solve_game(game, Task([0], budget=0, sample_rows=0, max_group_size=players, seed=0))
    rows = Rows(pd.Index([None]), features, None, boxed("Value of all players"), boxed(None))
    return ShapleyResults(rows, answers)[0]
