"""From a model's trees and the user's data to the games of the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.output import Output
from esvbench.data.base import Data
from esvbench.data.containers import Container
from esvbench.errors import describe
from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.paths import MOST_SLOTS, Nodes, Paths, tree_sums

_ROWS_AT_ONCE = 1 << 14


def read_background(forest: Forest, sums: Output, data: Data) -> ForestGames:
    """Games of no rows yet. `sums` is the model's output that the trees add up to."""
    nodes = Nodes.of(forest.trees)
    owners = data.players.owners[feature_columns(forest, nodes)]
    (model_scores,) = sums(data.background(slice(1)))
    background = _all_cells(forest, nodes, data.background, data.background_size)
    paths = [Paths.of(nodes, number, owners) for number in range(nodes.scores)]
    scores = _with_constants(nodes, paths, background[:, :1].copy(), model_scores)
    leaf_sizes = np.where(nodes.left < 0, np.abs(nodes.values).max(axis=1), 0)
    largest_sum = np.maximum.reduceat(leaf_sizes, nodes.roots).sum()
    return ForestGames(
        nodes=nodes,
        scores=scores,
        background=background,
        rows=background[:, :0],
        owners=owners,
        players=len(data.players.names),
        columns=np.zeros((0, 0), int),
        largest_score=largest_sum + max(abs(score.constant) for score in scores),
    )


def with_rows(games: ForestGames, forest: Forest, data: Data) -> ForestGames:
    """The games of the data's rows. They have no targets yet."""
    rows = _all_cells(forest, games.nodes, data.rows, data.row_count)
    return replace(games, rows=rows, columns=np.zeros((data.row_count, 0), int))


def read_cells(forest: Forest, nodes: Nodes, batch: Container) -> np.ndarray:
    """Used features x rows, as the kernels compare them."""
    if (nodes.left < 0).all():  # No tree tests anything.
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
    sums = [_tree_sum(nodes, score_paths, number, row) for number, score_paths in enumerate(paths)]
    return [
        replace(score, constant=total - score.sign * sums[score.number])
        for score, total in zip(bare, model_scores, strict=True)
    ]


def _tree_sum(nodes: Nodes, paths: Paths, score: int, row: np.ndarray) -> float:
    if paths.slots > MOST_SLOTS:  # A whole row reaches the same leaves if all its features are one player.
        paths = Paths.of(nodes, score, owners=np.zeros(nodes.used_features.size, np.int64))
    return tree_sums(paths, row)[0]
