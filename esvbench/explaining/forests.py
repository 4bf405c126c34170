"""Reading a model's trees, and holding them against the model where readings go wrong."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data
from esvbench.data.containers import Container
from esvbench.errors import ModelError
from esvbench.explaining.edges import edge_rows
from esvbench.explaining.request import Request
from esvbench.explaining.shortcuts import ReadGames, check_briefly, data_at_last_step
from esvbench.explaining.targets import needs_classes, target_columns
from esvbench.explaining.tolerance import is_close, tolerance_for
from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.paths import MOST_SLOTS, Nodes, Paths

_ROWS_AT_ONCE = 1 << 14


def read_forest_games(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> ReadGames | None:
    split = adapter.split(output)
    core, core_output = (split.adapter, split.output) if split else (adapter, output)
    try:
        forest = core.forest(core_output) if core.is_librarys_own else None
    except Exception:  # A library has changed its form, and its model can still be called.
        return None
    if forest is None or not forest.trees:
        return None
    check = check_briefly(adapter, output, aligned, request)
    if (data := data_at_last_step(split, aligned.data)) is None:
        return None

    try:
        games = _games(forest, core_output, data)
        assert check.probes is not None
        probes = data.mix(check.probes)
        if games is None or not check.agrees(_scores(games, forest, probes)):
            return None
        if not all(_agree(games, forest, core_output, batch) for batch in _rows_with_gaps(games, data)):
            return None
        if not _agree_on_edges(games, forest, core_output, probes):
            return None
    except Exception:  # The model says what is wrong with the data when it is called.
        return None

    classes = None
    if needs_classes(check.output, request):
        classes = np.concatenate([_classes(check.output, aligned.data.rows(rows)) for rows in _blocks(data.row_count)])
    targets = target_columns(check.output, request, data.row_count, classes)
    return ReadGames(replace(games, columns=targets), check.output, targets)


def _games(forest: Forest, output: Output, data: Data) -> ForestGames | None:
    nodes = Nodes.of(forest.trees)
    used = nodes.used_features
    owners = data.players.owners[_columns(forest, nodes)]
    paths = [Paths.of(nodes, number, owners) for number in range(nodes.scores)]
    if max(own.slots for own in paths) > MOST_SLOTS:
        return None
    background = np.hstack([_cells(forest, used, data.background(rows)) for rows in _blocks(data.background_size)])
    explained = np.hstack([_cells(forest, used, data.rows(rows)) for rows in _blocks(data.row_count)])

    (first_scores,) = output(data.background(slice(1)))
    scores = _with_constants(paths, background[:, :1].copy(), first_scores)
    no_targets = np.zeros((data.row_count, 0), int)
    return ForestGames(nodes, scores, background, explained, owners, len(data.players.names), no_targets)


def _with_constants(paths: list[Paths], row: np.ndarray, model_scores: np.ndarray) -> list[Score]:
    """A score's constant is what the model adds to its trees, in one row."""
    if (model_scores.size, len(paths)) == (2, 1):
        bare = [Score(paths[0], 0, sign, constant=0) for sign in (-1.0, 1.0)]
    else:
        bare = [Score(own, number, sign=1.0, constant=0) for number, own in enumerate(paths)]
    return [replace(score, constant=own - score(row)[0]) for score, own in zip(bare, model_scores, strict=True)]


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]


def _cells(forest: Forest, features: np.ndarray, batch: Container) -> np.ndarray:
    return np.ascontiguousarray(forest.read(batch, features).T)


def _scores(games: ForestGames, forest: Forest, batch: Container) -> np.ndarray:
    cells = _cells(forest, games.nodes.used_features, batch)
    return np.column_stack([score(cells) for score in games.scores])


def _agree(games: ForestGames, forest: Forest, output: Output, batch: Container) -> bool:
    ours, expected = _scores(games, forest, batch), output(batch)
    return is_close(ours, expected, tolerance_for(expected, ours))


def _rows_with_gaps(games: ForestGames, data: Data) -> list[Container]:
    """For each feature, the first row and background row in which it is missing, infinite or an unseen category."""
    batches = []
    for cells, fetch in ((games.background, data.background), (games.rows, data.rows)):
        flags = (np.isnan(cells), np.isinf(cells))
        if (rows := np.unique(np.concatenate([own.argmax(axis=1)[own.any(axis=1)] for own in flags]))).size:
            batches.append(fetch(rows))
    return batches


def _agree_on_edges(games: ForestGames, forest: Forest, output: Output, like: Container) -> bool:
    if (rows := edge_rows(games.nodes, _columns(forest, games.nodes), like)) is None:
        return True
    with suppress(ModelError):  # Not every model takes gaps.
        return _agree(games, forest, output, rows.with_gaps)
    return _agree(games, forest, output, rows.without_gaps)


def _columns(forest: Forest, nodes: Nodes) -> np.ndarray:
    """The data's column behind each used feature."""
    return nodes.used_features if forest.columns is None else forest.columns[nodes.used_features]


def _classes(output: Output, batch: Container) -> np.ndarray:
    return output.predicted_columns(batch) if output.predict else np.asarray(output.classes_by_rule(output(batch)))
