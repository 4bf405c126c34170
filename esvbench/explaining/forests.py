"""Reading a model's trees, and holding them against the model where readings go wrong."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from esvbench.adapters.base import Adapter
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data
from esvbench.data.containers import Container, is_sparse
from esvbench.errors import ModelError
from esvbench.explaining.request import Request
from esvbench.explaining.shortcuts import ReadGames, behind_encoder, check_briefly
from esvbench.explaining.targets import needs_classes, target_columns
from esvbench.explaining.tolerance import is_close, tolerance_for
from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.paths import MOST_SLOTS, Nodes, Paths

_ROWS_AT_ONCE = 1 << 14
_EDGE_ROWS = 48
_GAP_SHARE = 0.15


def read_forest_games(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> ReadGames | None:
    split = adapter.split(output)
    core, core_output = (split.adapter, split.output) if split else (adapter, output)
    try:
        forest = core.forest(core_output) if core.is_librarys_own else None
    except Exception:  # A library has changed its form, and its model can still be called.
        return None
    if forest is None or not forest.trees:
        return None
    check, data = check_briefly(adapter, output, aligned, request), aligned.data
    if split and split.encoder:
        if (shortcut := behind_encoder(adapter, check.output, data)) is None:
            return None
        data = shortcut.data

    try:
        games = _games(forest, core_output, data)
        assert check.probes is not None
        if games is None or not check.agrees(_scores(games, forest, data.mix(check.probes))):
            return None
        if not all(_agree(games, forest, core_output, batch) for batch in _rows_with_gaps(games, data)):
            return None
        if not _agree_on_edges(games, forest, core_output, data.mix(check.probes)):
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
    owners = data.players.owners[used if forest.columns is None else forest.columns[used]]
    paths = [Paths.of(nodes, number, owners) for number in range(nodes.scores)]
    if max(own.slots for own in paths) > MOST_SLOTS:
        return None
    background = np.hstack([_cells(forest, used, data.background(rows)) for rows in _blocks(data.background_size)])
    explained = np.hstack([_cells(forest, used, data.rows(rows)) for rows in _blocks(data.row_count)])

    (first_scores,) = output(data.background(slice(1)))
    is_two_sided = (first_scores.size, len(paths)) == (2, 1)
    trees = (
        [Score(paths[0], 0, sign, 0) for sign in (-1.0, 1.0)]
        if is_two_sided
        else [Score(own, number, 1.0, 0) for number, own in enumerate(paths)]
    )
    first_row = background[:, :1].copy()
    scores = [
        replace(score, constant=own - score(first_row)[0]) for score, own in zip(trees, first_scores, strict=True)
    ]
    return ForestGames(
        nodes, scores, background, explained, owners, len(data.players.names), np.zeros((data.row_count, 0), int)
    )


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


def _agree_on_edges(games: ForestGames, forest: Forest, output: Output, probes: Container) -> bool:
    """On rows whose numbers lie on thresholds or just past them, and then with gaps too if the model takes any."""
    random, nodes = np.random.default_rng(0), games.nodes
    if not isinstance(probes, pd.DataFrame | np.ndarray) and not is_sparse(probes):
        return True
    rows = np.arange(_EDGE_ROWS) % probes.shape[0]
    frame = pd.DataFrame(probes.toarray() if is_sparse(probes) else probes).iloc[rows].reset_index(drop=True)
    columns = nodes.used_features if forest.columns is None else forest.columns[nodes.used_features]
    is_float = np.array([isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in frame.dtypes])
    splits = np.flatnonzero((nodes.left >= 0) & (nodes.categories_size < 0) & (np.abs(nodes.thresholds) < 1e30))
    splits = splits[is_float[columns[nodes.features[splits]]]]
    if not splits.size or (not isinstance(probes, pd.DataFrame) and not is_float.all()):
        return True
    edges, places = frame.loc[:, is_float].to_numpy(np.float64, copy=True), np.cumsum(is_float) - 1
    chosen = random.choice(splits, (_EDGE_ROWS, 2 * columns.size))
    above = np.nextafter(nodes.thresholds[chosen].astype(np.float32), np.float32(np.inf))
    values = np.where(random.random(chosen.shape) < 0.5, nodes.thresholds[chosen], above)
    edges[np.arange(_EDGE_ROWS)[:, None], places[columns[nodes.features[chosen]]]] = values

    def as_batch(floats: np.ndarray) -> Container:
        if isinstance(probes, pd.DataFrame) and frame.dtypes.nunique() == 1:
            return pd.DataFrame(floats.astype(frame.dtypes.iloc[0]), columns=frame.columns)
        if not isinstance(probes, pd.DataFrame):
            return type(probes)(floats.astype(probes.dtype)) if is_sparse(probes) else floats.astype(probes.dtype)
        changed = pd.DataFrame(floats, columns=frame.columns[is_float]).astype(frame.dtypes[is_float])
        return pd.concat([changed, frame.loc[:, ~is_float]], axis=1)[frame.columns]

    with suppress(ModelError):
        with_gaps = np.where(random.random(edges.shape) < _GAP_SHARE, np.nan, edges)
        return _agree(games, forest, output, as_batch(with_gaps))
    return _agree(games, forest, output, as_batch(edges))


def _classes(output: Output, batch: Container) -> np.ndarray:
    return output.predicted_columns(batch) if output.predict else np.asarray(output.classes_by_rule(output(batch)))
