"""Reading a linear model's games off its coefficients."""

from typing import Any

import numpy as np

from esvbench.adapters.fitted import MOST_COPIED_BYTES
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.inputs import numbers
from esvbench.data.containers import Container, is_sparse
from esvbench.explaining.checks.shortcut import ShortcutCheck
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Batch, MoreRows
from esvbench.explaining.value_functions.reading import CallReading
from esvbench.games.linear import LinearGames, column_means
from esvbench.solvers.base import Task
from esvbench.solvers.linear import LinearSolver

SHORTCUT = "linear"


def read_batch(reading: CallReading) -> Batch | None:
    terms = reading.model.last_step.output.linear_terms
    if terms is None:
        return None
    checked = reading.check_model_for_batch()
    data = reading.data_at_last_step
    if terms.coefficients.shape != (checked.output.width, data.players.owners.size):
        raise Unreadable("the coefficients do not fit the model's input and output")
    means = reading.once("means", lambda: column_means(_matrix(data.background_matrix, data.background)))
    rows = _matrix(data.row_matrix, data.rows)
    targets = target_columns(checked.output, reading.call.request, data.row_count, checked.classes)

    def check_mixes(check: ShortcutCheck) -> None:
        mixed_rows = _as_numbers(data.mix(check.mixes))
        mixed = LinearGames(terms, means, mixed_rows, data.players, targets[check.mixes.rows])
        check.check_mixed_answers(LinearSolver().solve(mixed, Task.exact(targets.shape[1])), targets)

    term_sizes = abs(rows[:1]) @ np.abs(terms.coefficients.T) + np.abs(terms.intercepts)
    check = reading.batch_check(SHORTCUT, checked, Summation(size=float(term_sizes.max())), check_mixes)
    players, is_compared_whole = data.players, terms.coefficients.nbytes <= MOST_COPIED_BYTES
    more_rows = MoreRows(
        reading.model.last_step,
        games_of=lambda batch, columns: LinearGames(terms, means, _as_numbers(batch), players, columns),
        witnesses=lambda: None if is_compared_whole else reading.witnesses_of_last_step(check),
    )
    return Batch(SHORTCUT, LinearGames(terms, means, rows, players, targets), targets, check, more_rows)


def _matrix(matrix: Any, batch_of: Any) -> Any:
    """The data's own matrix if it has one, since a copy would cost as much as the answer."""
    return _as_numbers(batch_of(slice(None))) if matrix is None else matrix


def _as_numbers(batch: Container) -> Any:
    is_ready = is_sparse(batch) or (isinstance(batch, np.ndarray) and batch.dtype == np.float64)
    return batch if is_ready else numbers(batch, np.arange(batch.shape[1]))
