"""From a model's trees and the user's data to the games of the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.output import Output
from esvbench.data.base import Data
from esvbench.data.containers import Container
from esvbench.data.players import Players
from esvbench.errors import describe
from esvbench.games.forest.games import ForestGames, Score, are_equal
from esvbench.games.forest.nodes import Nodes, tree_sums
from esvbench.games.forest.paths import Paths

_ROWS_AT_ONCE = 1 << 14
# Up to here a kernel that takes one row at a time is about as fast as any, and far quicker to compile.
_FEW_ROWS_WITH_BACKGROUND, _FEW_ROWS_WITHOUT = 4, 128


def read_background(forest: Forest, sums: Output, data: Data) -> ForestGames:
    """Interventional games of no rows yet. `sums` is the model's output that the trees add up to."""
    games = _read(forest, sums, data.players, data.background(slice(1)))
    background = _all_cells(forest, games.nodes, data.background, data.background_size)
    is_constant = are_equal(background, background[:, :1]).all(axis=1)
    return replace(games, background=background, is_constant=np.asarray(is_constant))


def read_covers(forest: Forest, sums: Output, players: Players, any_row: Container) -> ForestGames:
    """Path-dependent games of no rows yet."""
    games = _read(forest, sums, players, any_row)
    if not ((games.nodes.shares >= 0) & (games.nodes.shares <= 1)).all():
        raise Unreadable("its trees do not say how much of the training data went each way")
    numbers = {score.number for score in games.scores}
    means = {number: tree_sums(games.nodes, number, np.zeros((games.owners.size, 1)), False)[0] for number in numbers}
    return replace(games, scores=[replace(score, mean_by_cover=means[score.number]) for score in games.scores])


def with_rows(games: ForestGames, forest: Forest, batch_of: Callable[[slice], Container], count: int) -> ForestGames:
    """The games of that many rows. They have no targets yet."""
    few_rows = _FEW_ROWS_WITHOUT if games.background is None else _FEW_ROWS_WITH_BACKGROUND
    rows = _all_cells(forest, games.nodes, batch_of, count)
    return replace(games, rows=rows, columns=np.zeros((count, 0), int), is_small_job=count <= few_rows)


def of_batch(games: ForestGames, forest: Forest, batch: Container, targets: np.ndarray) -> ForestGames:
    """The same games for other rows."""
    return replace(games, rows=read_cells(forest, games.nodes, batch), columns=targets)


def read_cells(forest: Forest, nodes: Nodes, batch: Container) -> np.ndarray:
    """Used features x rows, as the kernels compare them."""
    if not nodes.has_splits:
        return np.zeros((1, batch.shape[0]))
    try:
        matrix = forest.read(batch, nodes.used_features)
    except Unreadable:
        raise
    except Exception as error:  # If the data is at fault, the model will say so when it is called.
        raise Unreadable(f"the data could not be read as the trees read it ({describe(error)})") from error
    return nodes.with_category_ranks(np.ascontiguousarray(matrix.T))


def feature_columns(forest: Forest, nodes: Nodes) -> np.ndarray:
    """The data's column behind each used feature."""
    return nodes.used_features if forest.columns is None else forest.columns[nodes.used_features]


def _read(forest: Forest, sums: Output, players: Players, any_row: Container) -> ForestGames:
    nodes = Nodes.of(forest.trees)
    owners = players.owners[feature_columns(forest, nodes)]
    cells = read_cells(forest, nodes, any_row)
    (model_scores,) = sums(any_row)
    paths = [Paths.of(nodes, number, owners) for number in range(nodes.scores)]
    scores = _with_constants(nodes, paths, cells, model_scores)
    leaf_sizes = np.where(nodes.left < 0, np.abs(nodes.values).max(axis=1), 0)
    largest_sum = np.maximum.reduceat(leaf_sizes, nodes.roots).sum()
    return ForestGames(
        nodes=nodes,
        scores=scores,
        background=None,
        is_constant=np.full(owners.size, not nodes.has_splits),
        rows=cells[:, :0],
        owners=owners,
        players=len(players.names),
        columns=np.zeros((0, 0), int),
        largest_score=largest_sum + max(abs(score.constant) for score in scores),
    )


def _all_cells(forest: Forest, nodes: Nodes, batch_of: Callable[[slice], Container], count: int) -> np.ndarray:
    batches = (batch_of(slice(start, start + _ROWS_AT_ONCE)) for start in range(0, count, _ROWS_AT_ONCE))
    return np.hstack([read_cells(forest, nodes, batch) for batch in batches])


def _with_constants(nodes: Nodes, paths: list[Paths], row: np.ndarray, model_scores: np.ndarray) -> list[Score]:
    """A score's constant is what the model adds to its trees, in one row."""
    if (model_scores.size, len(paths)) == (2, 1):  # Two classes share their trees.
        bare = [Score(paths[0], 0, sign, constant=0) for sign in (-1.0, 1.0)]
    elif model_scores.size == len(paths):
        bare = [Score(score_paths, number, sign=1.0, constant=0) for number, score_paths in enumerate(paths)]
    else:
        raise Unreadable(f"the trees give {len(paths)} scores for a row, and the model gives {model_scores.size}")
    sums = [tree_sums(nodes, number, row)[0] for number in range(len(paths))]
    return [
        replace(score, constant=total - score.sign * sums[score.number])
        for score, total in zip(bare, model_scores, strict=True)
    ]
