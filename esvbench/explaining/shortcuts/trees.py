"""Reading a model's trees, and holding the kernels that work on them against the model."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.links import IDENTITY
from esvbench.adapters.output import Output
from esvbench.data.base import Data, Mixes
from esvbench.errors import ModelError
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import ShortcutCheck, check_totals, require_close
from esvbench.explaining.checks.sides import evenly_spread
from esvbench.explaining.checks.tolerance import Summation, tolerance_for
from esvbench.explaining.request import Request
from esvbench.explaining.shortcuts.base import MIXES_PER_BATCHED_ROW, MIXES_PER_SINGLE_ROW, ModelParts, ReadGames
from esvbench.explaining.targets import target_columns
from esvbench.games.forest.edges import edge_rows
from esvbench.games.forest.games import ForestGames
from esvbench.games.forest.model import ForestModel
from esvbench.games.forest.paths import MOST_SLOTS
from esvbench.games.forest.reading import feature_columns, read_cells, read_games
from esvbench.games.tabular import TabularModel
from esvbench.solvers.base import Task
from esvbench.solvers.trees.solver import TreeSolver

_TRIAL_BACKGROUND_ROWS = 16
_ROWS_PER_WALKED_ROW, _WALKS_PER_ROW = 16, 8
_MIX, _EDGE = "a mix of two rows", "a row with values next to the trees' thresholds, or missing"


class _Edges(NamedTuple):
    cells: np.ndarray  # Used features x rows.
    sums: np.ndarray  # The model's own scores for them, before any link function.
    tolerance: np.ndarray


def read_forest_games(parts: ModelParts, request: Request) -> ReadGames | None:
    """For an output that is a sum of trees."""
    forest = parts.forest
    if forest is None or forest.link != IDENTITY:
        return None
    model = parts.checked_for_reading(request)
    games = _read(parts, forest)
    if max(score.paths.slots for score in games.scores) > MOST_SLOTS:
        return None
    targets = target_columns(model.output, request, len(games), model.classes)
    check = ShortcutCheck(model, MIXES_PER_BATCHED_ROW, _summation(forest, games))
    _check_solver(games, targets, check, _edges(parts, forest, games, check))
    return ReadGames(replace(games, columns=targets), targets, check)


def forest_model(parts: ModelParts, model: CheckedModel) -> tuple[ForestModel, ShortcutCheck] | None:
    """For any output that follows from sums of trees, so that the model need not be asked for it."""
    if (forest := parts.forest) is None:
        return None
    games = _read(parts, forest)
    trees = ForestModel(model.output, parts.data_at_last_step.detached(), games, forest.link)
    check = ShortcutCheck(model, MIXES_PER_SINGLE_ROW, _summation(forest, games))
    check.check_stand_in(trees)

    edges = _edges(parts, forest, games, check)
    rows = np.arange(len(edges.sums))
    whole_rows = Mixes(rows, np.zeros_like(rows), np.ones((rows.size, games.players), bool))
    require_close(trees.sums_of(edges.cells, whole_rows), edges.sums, edges.tolerance, _EDGE)
    return trees, check


def check_permutations(trees: ForestModel, check: ShortcutCheck, rows: range) -> None:
    """An estimate takes its values from another kernel, which works out whole permutations of the players."""
    data, players, random = check.model.data, trees.games.players, check.random
    walks, ours, mixes = np.arange(_WALKS_PER_ROW), [], []
    for row in rows[::_ROWS_PER_WALKED_ROW]:
        background_rows = random.integers(data.background_size, size=walks.size)
        orders = random.random((walks.size, players)).argsort(axis=1).astype(np.int32)
        steps, is_backward = random.integers(players + 1, size=walks.size), walks % 2
        scores = trees.along_permutations(row, background_rows, orders, list(range(len(trees.games.scores))))
        ours.append(scores[:, walks, is_backward, steps].T)
        present = (orders.argsort(axis=1) < steps[:, None]) != is_backward[:, None]
        mixes.append(Mixes(np.full(walks.size, row), background_rows, present))
    theirs = TabularModel(check.model.output, data).in_batches(Mixes(*map(np.concatenate, zip(*mixes, strict=True))))
    require_close(np.vstack(ours), theirs, np.maximum(check.tolerance, check.tolerance_for(theirs)), _MIX)


def _read(parts: ModelParts, forest: Forest) -> ForestGames:
    return read_games(forest, _sums_output(parts, forest), parts.data_at_last_step)


def _summation(forest: Forest, games: ForestGames) -> Summation:
    return Summation(len(forest.trees), games.largest_score if forest.link == IDENTITY else 0.0)


def _sums_output(parts: ModelParts, forest: Forest) -> Output:
    """The output that the trees add up to."""
    return parts.last_step.output if forest.link == IDENTITY else parts.last_step.adapter.raw_output()


def _edges(parts: ModelParts, forest: Forest, games: ForestGames, check: ShortcutCheck) -> _Edges:
    """As many as the check has mixes, up to a batch."""
    data: Data = parts.data_at_last_step
    output = _sums_output(parts, forest)
    like = data.mix(check.mixes.take(slice(TabularModel(output, data).batch_rows)))
    rows = edge_rows(games.nodes, feature_columns(forest, games.nodes), like, check.random)
    for batch in (rows.with_missing, rows.complete):  # Not every model takes missing values.
        cells = read_cells(forest, games.nodes, batch)
        with suppress(ModelError):
            sums = output(batch)
            return _Edges(cells, sums, tolerance_for(sums, summation=Summation(len(forest.trees), games.largest_score)))
    raise Unreadable("the model refused the rows on which its trees are checked")


def _check_solver(games: ForestGames, targets: np.ndarray, check: ShortcutCheck, edges: _Edges) -> None:
    """The solver explains the mixes and the edge rows too, and their values must add up to the model's scores."""
    mixes, edge_count = check.mixes, len(edges.sums)
    mixed_cells = np.where(
        mixes.present.T[games.owners], games.rows[:, mixes.rows], games.background[:, mixes.background_rows]
    )
    background = games.background[:, evenly_spread(games.background.shape[1], _TRIAL_BACKGROUND_ROWS)]
    columns = targets[np.append(mixes.rows, mixes.rows[:edge_count])]
    trial = replace(games, rows=np.hstack([mixed_cells, edges.cells]), background=background, columns=columns)
    scores = np.vstack([check.mixed_scores, edges.sums])
    tolerance = np.maximum(check.tolerance, edges.tolerance)
    for answers, explained in zip(TreeSolver().solve(trial, Task.exact(columns.shape[1])), columns.T, strict=True):
        predictions = scores[np.arange(len(scores)), explained]
        for rows, what in ((slice(len(mixes.rows)), _MIX), (slice(len(mixes.rows), None), _EDGE)):
            check_totals(answers.take(rows), predictions[rows], tolerance[explained[rows]], what)
