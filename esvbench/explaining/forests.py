"""Reading a model's trees, and holding them against the model where readings go wrong."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esvbench.adapters.base import Adapter, Split
from esvbench.adapters.forest import Forest
from esvbench.adapters.links import IDENTITY, Link, likely_links
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data
from esvbench.data.containers import Container
from esvbench.errors import InputError, ModelError
from esvbench.explaining.check import CheckedModel
from esvbench.explaining.edges import edge_rows
from esvbench.explaining.request import Request
from esvbench.explaining.shortcuts import ReadGames, check_briefly, data_at_last_step
from esvbench.explaining.targets import needs_classes, target_columns
from esvbench.explaining.tolerance import is_close, tolerance_for
from esvbench.games.forest.games import ForestGames, Score
from esvbench.games.forest.model import ForestModel
from esvbench.games.forest.paths import MOST_SLOTS, Nodes, Paths

_ROWS_AT_ONCE = 1 << 14


class _Asked(NamedTuple):
    batch: Container
    scores: np.ndarray  # The model's own.


class _Reading(NamedTuple):
    games: ForestGames
    data: Data  # As it reaches the trees.
    link: Link


def trees_in_place_of(adapter: Adapter, aligned: Aligned, check: CheckedModel) -> ForestModel | None:
    """For any output that follows from sums of trees, so that it need not be asked for."""
    core = _core(adapter, check.output)
    forest, sums = _forest(core.adapter, core.output), core.output
    if forest is None:
        with suppress(InputError):  # It has no raw score.
            forest = _forest(core.adapter, sums := core.adapter.raw_output())
    reading = forest and _checked_reading(forest, core, sums, aligned, check)
    return ForestModel(check.output, reading.data.detached(), reading.games, reading.link) if reading else None


def read_forest_games(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> ReadGames | None:
    core = _core(adapter, output)
    if (forest := _forest(core.adapter, core.output)) is None:
        return None
    check = check_briefly(adapter, output, aligned, request)
    reading = _checked_reading(forest, core, core.output, aligned, check)
    if reading is None or max(score.paths.slots for score in reading.games.scores) > MOST_SLOTS:
        return None

    games, data = reading.games, reading.data
    classes = None
    if needs_classes(check.output, request):
        classes = np.concatenate([_classes(check.output, aligned.data.rows(rows)) for rows in _blocks(data.row_count)])
    targets = target_columns(check.output, request, data.row_count, classes)
    return ReadGames(replace(games, columns=targets), check.output, targets)


def _core(adapter: Adapter, output: Output) -> Split:
    return adapter.split(output) or Split(None, adapter, output)


def _forest(adapter: Adapter, output: Output) -> Forest | None:
    try:
        forest = adapter.forest(output) if adapter.is_librarys_own else None
    except Exception:  # A library has changed its form, and its model can still be called.
        return None
    return forest if forest and forest.trees else None


def _checked_reading(
    forest: Forest, core: Split, sums: Output, aligned: Aligned, check: CheckedModel
) -> _Reading | None:
    """`sums` is the output that the trees add up to. It is the core's own, or the raw score behind that."""
    if check.probes is None or (data := data_at_last_step(core, aligned.data)) is None:
        return None
    try:
        games, probes = _games(forest, sums, data), data.mix(check.probes)
        asked = [_Asked(batch, core.output(batch)) for batch in _rows_with_gaps(games, data)]
        asked += [_Asked(probes, check.probe_scores), *_edges(games, forest, core.output, probes)]
        explained = np.column_stack([score(np.ascontiguousarray(games.rows[:, check.rows])) for score in games.scores])
        raw = np.vstack([explained, *(_scores(games, forest, own.batch) for own in asked)])
        expected = np.vstack([check.scores, *(own.scores for own in asked)])
    except Exception:  # The model says what is wrong with the data when it is called.
        return None

    tolerance = tolerance_for(expected)
    links = [IDENTITY] if sums is core.output else [*core.adapter.links(), *likely_links(raw, expected)]
    link = next((link for link in links if is_close(link(raw.T).T, expected, tolerance)), None)
    return link and _Reading(games, data, link)


def _games(forest: Forest, output: Output, data: Data) -> ForestGames:
    nodes = Nodes.of(forest.trees)
    used = nodes.used_features
    owners = data.players.owners[_columns(forest, nodes)]
    paths = [Paths.of(nodes, number, owners) for number in range(nodes.scores)]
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


def _rows_with_gaps(games: ForestGames, data: Data) -> list[Container]:
    """For each feature, the first row and background row in which it is missing, infinite or an unseen category."""
    batches = []
    for cells, fetch in ((games.background, data.background), (games.rows, data.rows)):
        flags = (np.isnan(cells), np.isinf(cells))
        if (rows := np.unique(np.concatenate([own.argmax(axis=1)[own.any(axis=1)] for own in flags]))).size:
            batches.append(fetch(rows))
    return batches


def _edges(games: ForestGames, forest: Forest, output: Output, like: Container) -> list[_Asked]:
    if (rows := edge_rows(games.nodes, _columns(forest, games.nodes), like)) is None:
        return []
    with suppress(ModelError):  # Not every model takes gaps.
        return [_Asked(rows.with_gaps, output(rows.with_gaps))]
    return [_Asked(rows.without_gaps, output(rows.without_gaps))]


def _columns(forest: Forest, nodes: Nodes) -> np.ndarray:
    """The data's column behind each used feature."""
    return nodes.used_features if forest.columns is None else forest.columns[nodes.used_features]


def _classes(output: Output, batch: Container) -> np.ndarray:
    return output.predicted_columns(batch) if output.predict else np.asarray(output.classes_by_rule(output(batch)))
