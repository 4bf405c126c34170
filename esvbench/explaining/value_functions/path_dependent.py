"""Path-dependent TreeSHAP, which takes no background: the trees tell how the training data divided at each split."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, NoReturn, Self

import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.links import IDENTITY
from esvbench.adapters.output import Kind, Output
from esvbench.data.base import Data
from esvbench.data.blank import blank_rows
from esvbench.data.containers import Container, form_of
from esvbench.data.players import Players
from esvbench.errors import InputError, ModelError
from esvbench.explaining.checks.shortcut import FEWEST_MIXES, ShortcutCheck
from esvbench.explaining.checks.trees import ReadTrees, check_on_edge_rows, score_edge_rows
from esvbench.explaining.checks.witnesses import Witnesses
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Batch, Call, MoreRows, ValueFunction
from esvbench.explaining.value_functions.reading import ROWS_PER_MIX_IN_A_BATCH, CallReading, ModelReading, in_steps
from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames
from esvbench.games.forest.reading import of_batch, read_covers, with_rows
from esvbench.games.tabular import TabularModel

_SHORTCUT = "trees"
_WITNESSES, _MOST_EDGE_ROWS = 128, 2048


class _Reading(NamedTuple):
    """It is made of the model and the rows' dtypes alone, so that an explainer keeps no one's data."""

    games: ForestGames  # Of no rows.
    blank_row: Container  # As rows reach the trees.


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
        value_function._forest()
        return value_function

    def row_games(self, output: Output, data: Data) -> TabularModel:
        raise InputError(
            "LIME, patterns and any solver but 'trees' need a background: typical rows, such as some training data."
        )

    def batch(self, call: Call, structure: type[Games]) -> Batch | None:
        if structure is not ForestGames:
            return None
        batch = call.dropped.attempt(_SHORTCUT, partial(self._read_batch, self._reading.of(call)))
        return batch or self._refuse(call.dropped[_SHORTCUT])

    def _read_batch(self, reading: CallReading) -> Batch:
        forest, last_step, data = self._forest(), self._reading.last_step, reading.call.aligned.data
        checked = reading.check_model_for_batch()
        targets = target_columns(checked.output, reading.call.request, data.row_count, checked.classes)

        first_rows = self._at_last_step(data, slice(1))
        key = (_SHORTCUT, form_of(first_rows))
        read = reading.once(key, partial(self._read, forest, data.players, first_rows))
        games = with_rows(read.games, forest, partial(self._at_last_step, data), data.row_count)
        trees = ReadTrees(forest, last_step.output, games)
        witnesses = self._check(reading, (key, games.is_small_job), trees, read.blank_row, targets)

        check = ShortcutCheck(checked, mixes=0, background=None, summation=trees.summation)
        games_of = partial(of_batch, replace(read.games, is_small_job=True), forest)
        more_rows = MoreRows(last_step, games_of, lambda: witnesses)
        return Batch(_SHORTCUT, replace(games, columns=targets), targets, check, more_rows)

    def _read(self, forest: Forest, players: Players, like: Container) -> _Reading:
        encoder, _, output = self._reading.last_step
        if encoder:
            with in_steps():
                players = encoder.players(players)
        if players.owners.size != like.shape[1]:
            raise Unreadable("the pipeline's steps give other columns than they are documented to")
        blank_row = blank_rows(like, 1)
        try:
            return _Reading(read_covers(forest, output, players, blank_row), blank_row)
        except ModelError as error:
            raise Unreadable("it refused the rows on which its trees are checked") from error

    def _check(
        self, reading: CallReading, key: object, trees: ReadTrees, blank_row: Container, targets: np.ndarray
    ) -> Witnesses:
        """Once a reading has passed its first edge rows, only calls with many rows add more."""
        witnesses: Witnesses | None = reading.kept.get(key)
        if witnesses:
            witnesses.confirm(trees.sums)
        count = min(_MOST_EDGE_ROWS, len(targets) // ROWS_PER_MIX_IN_A_BATCH + (0 if witnesses else FEWEST_MIXES))
        if witnesses and not count:
            return witnesses
        edges = score_edge_rows(trees, blank_rows(blank_row, max(count, _WITNESSES)), np.random.default_rng(0))
        check_on_edge_rows(trees, edges, targets[np.arange(count) % len(targets)])
        first = slice(_WITNESSES)
        return reading.once(key, lambda: Witnesses(edges.batch[first], edges.sums[first], edges.tolerance))

    def _at_last_step(self, data: Data, rows: slice) -> Container:
        encoder = self._reading.last_step.encoder
        with in_steps():
            return encoder.terms(data.rows(rows)) if encoder else data.rows(rows)

    def _forest(self) -> Forest:
        try:
            forest = self._reading.forest
        except Unreadable as reason:
            self._refuse(str(reason))
        if forest is None and (step := self.adapter.unread_step()):
            self._refuse(f"the step {step} comes first, and is not known to read one column at a time")
        is_linked = self.output.kind == Kind.VOTE or (forest is not None and forest.link != IDENTITY)
        if self.adapter.method and is_linked:
            self._refuse(f"{self.adapter.method} gives no sum of trees; for the raw score, pass the model itself")
        if forest is None or is_linked:
            self._refuse("it is not a tree ensemble that esvbench reads")
        return forest

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(
            f"{self.adapter.name} needs a background: typical rows, such as some of its training data. "
            f"Values without one are read off a model's trees, but here {reason}."
        )
