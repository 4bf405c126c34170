"""Mean games whose values follow from each row's, where those are read off trees or linear terms (docs/methods.md)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from esvbench.adapters.output import Output
from esvbench.explaining.checks.shortcut import Disagreement
from esvbench.explaining.means.measures import LogLossOfRawScores, Score, SquaredError
from esvbench.explaining.planner import choose_solver, first_structure
from esvbench.explaining.value_functions.base import Call, DroppedShortcuts
from esvbench.explaining.value_functions.interventional.value_function import Interventional
from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames
from esvbench.games.means import Measure
from esvbench.games.summed import SummedGames
from esvbench.solvers.base import Task
from esvbench.solvers.groups.means import WeightedRows

_MOST_WORK = 4e9  # Rows times nodes. Pairs of features then take some seconds.
_ROWS_PER_BLOCK, _ROWS_PER_WORD, _MOST_SHALLOW_SLOTS = 1024, 64, 12


Weights = dict[int, np.ndarray]  # For some of the model's scores, a weight for each row.


def weights_of(measure: Measure, rows: int, is_symmetric: bool) -> Weights | None:
    """The mean game's Shapley and group values are the rows' own, with these weights.

    For a loss, the rows must be their own background. Two rows' losses then differ by a term that is linear in a score.
    """
    if isinstance(measure, Score):
        return {measure.columns[0]: np.full(rows, 1 / rows)}
    if is_symmetric and isinstance(measure, SquaredError):
        deviations = (measure.labels - measure.labels.mean(axis=0)) / measure.labels.size
        return dict(zip(measure.columns, -2 * deviations.T, strict=True))
    if is_symmetric and isinstance(measure, LogLossOfRawScores):
        is_of_class = {column: measure.labels == column for column in measure.columns}
        return {column: (flags.mean() - flags) / rows for column, flags in is_of_class.items()}
    return None


def weighted_rows(
    value_function: Interventional, output: Output, weights: Weights, call: Call, show: Callable[[float], None]
) -> list[WeightedRows] | None:
    """None if the rows' values cannot be read off the model, or would take long."""
    labels = None if output.width == 1 else [output.label(column) for column in weights]
    call = Call(call.aligned, replace(call.request, target=labels), DroppedShortcuts())
    structures = (first_structure(name, partial(value_function.batch, call)) for name in ("linear", "trees"))
    batch = next(filter(None, structures), None)
    if batch is None or _work(batch.games) > _MOST_WORK:
        return None
    task = Task.exact(len(weights))._replace(on_progress=show)
    by_column = choose_solver(batch.games, task, "auto").solve(batch.games, task)
    try:
        for answers, columns in zip(by_column, batch.targets.T, strict=True):
            batch.check.check_answers(answers, range(len(answers)), columns)
    except Disagreement:  # Sampling will meet it too, and say so.
        return None
    return list(map(WeightedRows, by_column, weights.values(), strict=True))


def _work(games: Games) -> float:
    """The background goes down the trees for each block of rows, and at a deep leaf it meets each row."""
    if isinstance(games, SummedGames):
        return sum(map(_work, games.members))
    if not isinstance(games, ForestGames) or games.background is None:
        return 0
    rows, background = len(games), games.background.shape[1]
    work = 0.0
    for paths in {score.number: score.paths for score in games.scores}.values():
        deep_leaves = np.count_nonzero(paths.steps["value"][paths.steps["slots"] > _MOST_SHALLOW_SLOTS])
        work += paths.steps.size * (rows + background) * -(-rows // _ROWS_PER_BLOCK)
        work += deep_leaves * rows * background / _ROWS_PER_WORD
    return work
