"""Path-dependent TreeSHAP, which takes no background: the trees tell how the training data divided at each split."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, NoReturn, Self

import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.output import Kind, Output
from esvbench.data.base import Data
from esvbench.data.blank import blank_rows
from esvbench.data.containers import Container, column_names, form_of
from esvbench.data.players import Players
from esvbench.errors import InputError, ModelError
from esvbench.explaining.checks.shortcut import FEWEST_MIXES, ShortcutCheck
from esvbench.explaining.checks.tolerance import Summation, are_float32, summation_of
from esvbench.explaining.checks.trees import ReadTrees, check_on_edge_rows, score_edge_rows
from esvbench.explaining.checks.witnesses import Witnesses
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Batch, Call, MoreRows, ValueFunction
from esvbench.explaining.value_functions.reading import (
    ROWS_PER_MIX_IN_A_BATCH,
    CallReading,
    ModelReading,
    in_members,
    in_steps,
)
from esvbench.explaining.value_functions.routes import Route, exact_route, stand_in_route, why_no_route, with_advice
from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames
from esvbench.games.forest.reading import of_batch, read_covers, with_rows
from esvbench.games.structured import StructuredGames
from esvbench.games.summed import SummedGames
from esvbench.games.tabular import TabularModel

_WITNESSES, _MOST_EDGE_ROWS = 128, 2048


class _Input(NamedTuple):
    """The explained rows, as they reach some part of the model."""

    batch_of: Callable[[slice], Container]
    players: Players
    row_count: int


class _Trees(NamedTuple):
    """It is made of the model and the rows' dtypes alone, so that an explainer keeps no one's data."""

    games: ForestGames  # Of no rows.
    blank_row: Container  # As rows reach the trees.


class _Read(NamedTuple):
    """The checked games of a model, or of one of its members."""

    games: StructuredGames
    games_of: Callable[[Container, np.ndarray], StructuredGames]  # For other rows, as they reach the last step.
    summation: Summation
    witnesses: Witnesses | None


class PathDependent(ValueFunction):
    name = "path-dependent"
    takes_background = False

    def __init__(self, adapter: Adapter, output: Output) -> None:
        super().__init__(adapter, output)
        self._reading = ModelReading(adapter, output)

    @classmethod
    def for_model(cls, adapter: Adapter, model_output: str) -> Self:
        """Only a sum of trees has such values, so they are always of the raw score, or of the user's own method."""
        try:
            output = adapter.output() if adapter.method and model_output != "raw" else adapter.raw_output()
        except InputError:
            output = adapter.output()
        value_function = cls(adapter, output)
        value_function._require_trees()
        return value_function

    def row_games(self, output: Output, data: Data) -> TabularModel:
        raise InputError(
            "LIME, patterns and any solver but 'trees' need a background: typical rows, such as some training data."
        )

    def batch(self, call: Call, structure: type[Games]) -> Batch | None:
        if structure is not ForestGames:
            return None
        batch = call.dropped.attempt(Route.TREES.value, partial(self._read_batch, self._reading.of(call)))
        return batch or self._refuse(call.dropped[Route.TREES])

    def _read_batch(self, reading: CallReading) -> Batch:
        data, checked = reading.call.aligned.data, reading.check_model_for_batch()
        targets = target_columns(checked.output, reading.call.request, data.row_count, checked.classes)
        read = _read(self._reading, _Input(data.rows, data.players, data.row_count), data, targets)
        check = ShortcutCheck(checked, mixes=0, background=None, summation=read.summation)
        more_rows = MoreRows(self._reading.last_step, read.games_of, lambda: read.witnesses)
        return Batch(Route.TREES.value, read.games.of_scores(targets), targets, check, more_rows)

    def _require_trees(self) -> None:
        model = self._reading
        if exact_route(model) == Route.TREES:
            try:
                _read_every_forest(model)
            except Unreadable as reason:
                self._refuse(str(reason))
            return
        obstacle = why_no_route(model)
        if obstacle and obstacle.is_a_step:
            self._refuse(with_advice(obstacle, has_background=False))
        is_linked = self.output.kind == Kind.VOTE or stand_in_route(model) == Route.TREES
        if self.adapter.method and is_linked:
            self._refuse(f"{self.adapter.method} gives no sum of trees; for the raw score, pass the model itself")
        if stand_in_route(model) == Route.TREES:
            self._refuse("its output follows from its members' trees, and is no sum of them")
        self._refuse("the model is not a tree ensemble that esvbench reads")

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(
            f"{self.adapter.name} needs a background: typical rows, such as some of its training data. "
            f"Values without one are read off a model's trees, but here {reason}."
        )


def _read_every_forest(model: ModelReading) -> None:
    for member in [] if model.forest else model.members:
        _read_every_forest(member)


def _read(model: ModelReading, given: _Input, data: Data, targets: np.ndarray | None) -> _Read:
    """A member has no `targets`, and is checked on all its scores. Of `data`, only the form is used."""
    rows = _at_last_step(model, given)
    return _read_trees(model, model.forest, rows, data, targets) if model.forest else _read_sum(model, rows, data)


def _at_last_step(model: ModelReading, given: _Input) -> _Input:
    encoder = model.last_step.encoder
    if encoder is None:
        return given

    def batch_of(rows: slice) -> Container:
        with in_steps():
            return encoder.terms(given.batch_of(rows))

    with in_steps():
        players = encoder.players(given.players, column_names(given.batch_of(slice(1))))
    return _Input(batch_of, players, given.row_count)


def _read_trees(model: ModelReading, forest: Forest, rows: _Input, data: Data, targets: np.ndarray | None) -> _Read:
    first_row, output, kept = rows.batch_of(slice(1)), model.last_step.output, model.kept_for(data)
    key = ("trees", form_of(first_row))
    if key not in kept:
        kept[key] = _without_rows(forest, output, rows.players, first_row)
    without_rows, blank_row = kept[key]
    games = with_rows(without_rows, forest, rows.batch_of, rows.row_count)
    trees = ReadTrees(forest, output, games)
    if targets is None:
        targets = np.arange(max(rows.row_count, len(games.scores)))[:, None] % len(games.scores)
    check_key = (key, games.is_small_job)
    witnesses = kept[check_key] = _check(trees, blank_row, targets, kept.get(check_key))
    games_of = partial(of_batch, replace(without_rows, is_small_job=True), forest)
    return _Read(games, games_of, trees.summation, witnesses)


def _without_rows(forest: Forest, output: Output, players: Players, like: Container) -> _Trees:
    if players.owners.size != like.shape[1]:
        raise Unreadable("the pipeline's steps give other columns than they are documented to")
    blank_row = blank_rows(like, 1)
    try:
        return _Trees(read_covers(forest, output, players, blank_row), blank_row)
    except ModelError as error:
        raise Unreadable("it refused the rows on which its trees are checked") from error


def _check(trees: ReadTrees, blank_row: Container, targets: np.ndarray, witnesses: Witnesses | None) -> Witnesses:
    """Once a reading has passed its first edge rows, it has witnesses, and only calls with many rows add more."""
    if witnesses:
        witnesses.confirm(trees.sums)
    count = min(_MOST_EDGE_ROWS, len(targets) // ROWS_PER_MIX_IN_A_BATCH + (0 if witnesses else FEWEST_MIXES))
    if witnesses and not count:
        return witnesses
    edges = score_edge_rows(trees, blank_rows(blank_row, max(count, _WITNESSES)), np.random.default_rng(0))
    check_on_edge_rows(trees, edges, targets[np.arange(count) % len(targets)])
    first = slice(_WITNESSES)
    return witnesses or Witnesses(edges.batch[first], edges.sums[first], edges.tolerance)


def _read_sum(model: ModelReading, rows: _Input, data: Data) -> _Read:
    combine = model.weighted_sum
    shared_rows = rows._replace(batch_of=cache(rows.batch_of)) if model.last_step.encoder else rows
    with in_members():
        read = [_read(member, shared_rows, data, targets=None) for member in model.members]
    last_steps = [member.last_step for member in model.members]
    # What later calls use must hold nothing of this call's rows.
    makers, witnesses = [one.games_of for one in read], [one.witnesses for one in read]

    def games_of(batch: Container, targets: np.ndarray) -> SummedGames:
        members = []
        for (encoder, _, output), make, of_member in zip(last_steps, makers, witnesses, strict=True):
            if of_member:
                of_member.confirm(output)
            members.append(make(encoder.terms(batch) if encoder else batch, targets))
        return SummedGames.of(members, combine)

    games = SummedGames.of([one.games for one in read], combine)
    has_float32 = any(are_float32(of_member.scores) for of_member in witnesses if of_member)
    summation = summation_of(combine, [one.summation for one in read]).with_float32(has_float32)
    return _Read(games, games_of, summation, witnesses=None)
