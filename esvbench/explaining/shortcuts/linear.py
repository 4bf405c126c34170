"""Reading a linear model's games off its coefficients."""

from typing import Any

import numpy as np

from esvbench.adapters.forest import Unreadable
from esvbench.adapters.inputs import numbers
from esvbench.data.containers import Container, is_sparse
from esvbench.data.dense import DenseData
from esvbench.data.sparse import SparseData
from esvbench.explaining.checks.shortcut import ShortcutCheck, check_totals
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.request import Request
from esvbench.explaining.shortcuts.base import MIXES_PER_BATCHED_ROW, ModelParts, ReadGames
from esvbench.explaining.targets import target_columns
from esvbench.games.linear import LinearGames
from esvbench.solvers.base import Task
from esvbench.solvers.linear import LinearSolver


def read_linear_games(parts: ModelParts, request: Request) -> ReadGames | None:
    terms = parts.last_step.output.linear_terms
    if terms is None:
        return None
    model = parts.checked_for_reading(request)
    data = parts.data_at_last_step
    if terms.coefficients.shape != (model.output.width, data.players.owners.size):
        raise Unreadable("the coefficients do not fit the model's input and output")
    if isinstance(data, DenseData | SparseData):
        background, rows = data.background_matrix, data.row_matrix
    else:
        background, rows = _as_matrix(data.background(slice(None))), _as_matrix(data.rows(slice(None)))
    targets = target_columns(model.output, request, data.row_count, model.classes)

    term_sizes = abs(rows[:1]) @ np.abs(terms.coefficients.T) + np.abs(terms.intercepts)
    check = ShortcutCheck(model, MIXES_PER_BATCHED_ROW, Summation(size=float(term_sizes.max())))
    columns = targets[check.mixes.rows]
    mixed = LinearGames(terms, background[:1], _as_matrix(data.mix(check.mixes)), data.players, columns)
    for answers, explained in zip(LinearSolver().solve(mixed, Task.exact(columns.shape[1])), columns.T, strict=True):
        predictions = check.mixed_scores[np.arange(len(explained)), explained]
        check_totals(answers, predictions, check.tolerance[explained], "a mix of two rows")

    return ReadGames(LinearGames(terms, background, rows, data.players, targets), targets, check, False)


def _as_matrix(batch: Container) -> Any:
    return batch if is_sparse(batch) else numbers(batch, np.arange(batch.shape[1]))
