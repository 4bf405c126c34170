"""Holding each of the kernels that work on a model's trees against the model."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.output import Output
from esvbench.data.base import Data, Mixes
from esvbench.data.containers import Container
from esvbench.errors import ModelError
from esvbench.explaining.checks.shortcut import ShortcutCheck, check_totals, require_close, trial_background
from esvbench.explaining.checks.tolerance import Summation, tolerance_for
from esvbench.games.forest.edges import edge_rows
from esvbench.games.forest.games import ForestGames
from esvbench.games.forest.model import ForestModel
from esvbench.games.forest.reading import feature_columns, read_cells
from esvbench.games.tabular import TabularModel
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.base import Task
from esvbench.solvers.structured.solver import TreeSolver

_EDGE = "a row with values next to the trees' thresholds, or missing"


class ReadTrees(NamedTuple):
    forest: Forest
    sums: Output  # The model's output that the trees add up to.
    games: ForestGames

    @property
    def summation(self) -> Summation:
        return Summation(len(self.forest.trees), self.games.largest_score)


class ScoredEdgeRows(NamedTuple):
    batch: Container
    cells: np.ndarray  # Used features x rows.
    sums: np.ndarray  # The model's own scores for them, before any link function.
    tolerance: np.ndarray


def check_tree_solver(trees: ReadTrees, data: Data, targets: np.ndarray, check: ShortcutCheck) -> None:
    """The solver explains the mixes and the edge rows too, and their values must add up to the model's scores."""
    games, mixes, edges = trees.games, check.mixes, _edges_of_mixes(trees, data, check)
    assert games.background is not None
    from_rows, from_background = games.rows[:, mixes.rows], games.background[:, mixes.background_rows]
    mixed_cells = np.where(mixes.present.T[games.owners], from_rows, from_background)
    edge_targets = targets[mixes.rows[: len(edges.sums)]]
    trial = replace(
        games,
        rows=np.hstack([mixed_cells, edges.cells]),
        background=games.background[:, trial_background(games.background.shape[1])],
        columns=np.vstack([targets[mixes.rows], edge_targets]),
    )
    by_target = TreeSolver().solve(trial, Task.exact(targets.shape[1]))
    count = mixes.rows.size
    check.check_mixed_answers([answers.take(slice(count)) for answers in by_target], targets)
    _check_edge_answers([answers.take(slice(count, None)) for answers in by_target], edge_targets, edges)


def check_on_edge_rows(trees: ReadTrees, edges: ScoredEdgeRows, targets: np.ndarray) -> None:
    """The solver explains the first edge rows, one for each row of the targets."""
    trial = replace(trees.games, rows=edges.cells[:, : len(targets)], columns=targets)
    _check_edge_answers(TreeSolver().solve(trial, Task.exact(targets.shape[1])), targets, edges)


def check_mixing_kernel(trees: ReadTrees, model: ForestModel, check: ShortcutCheck) -> None:
    edges = _edges_of_mixes(trees, model.data, check)
    whole_rows = Mixes.of_whole_rows(np.arange(len(edges.sums)), trees.games.players)
    require_close(model.sums_of(edges.cells, whole_rows), edges.sums, edges.tolerance, _EDGE)


def score_edge_rows(trees: ReadTrees, like: Container, random: np.random.Generator) -> ScoredEdgeRows:
    """Makes an edge row of each of those rows, and asks the model about them."""
    forest, nodes = trees.forest, trees.games.nodes
    rows = edge_rows(nodes, feature_columns(forest, nodes), like, random)
    for batch in (rows.with_missing, rows.complete):  # Not every model takes missing values.
        cells = read_cells(forest, nodes, batch)
        with suppress(ModelError):
            sums = trees.sums(batch)
            return ScoredEdgeRows(batch, cells, sums, tolerance_for(sums, summation=trees.summation))
    raise Unreadable("the model refused the rows on which its trees are checked")


def _edges_of_mixes(trees: ReadTrees, data: Data, check: ShortcutCheck) -> ScoredEdgeRows:
    """As many as the check has mixes, up to one batch. `data` is as it reaches the trees."""
    like = data.mix(check.mixes.take(slice(TabularModel(trees.sums, data).batch_rows)))
    return score_edge_rows(trees, like, check.random)


def _check_edge_answers(by_target: list[ShapleyAnswers], targets: np.ndarray, edges: ScoredEdgeRows) -> None:
    for answers, columns in zip(by_target, targets.T, strict=True):
        check_totals(answers, edges.sums[np.arange(columns.size), columns], edges.tolerance[columns], _EDGE)
