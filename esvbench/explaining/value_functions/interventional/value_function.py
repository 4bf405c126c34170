"""The games of a model over a background, by the fastest way that agrees with the model."""

from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from esvbench.adapters.base import Adapter
from esvbench.adapters.fitted import MOST_COPIED_BYTES
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.links import Link
from esvbench.adapters.output import Output
from esvbench.data.base import Data
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import ShortcutCheck, score_background
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Batch, Call, MoreRows, StandIn, ValueFunction
from esvbench.explaining.value_functions.interventional import linear, members, pipeline, products, trees
from esvbench.explaining.value_functions.interventional.base import ReadGames, ReadStandIn
from esvbench.explaining.value_functions.reading import CallReading, ModelReading
from esvbench.explaining.value_functions.routes import (
    PIPELINE,
    Route,
    exact_route,
    stand_in_route,
    why_no_route,
    with_advice,
)
from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames
from esvbench.games.linear import LinearGames
from esvbench.games.products import ProductGames
from esvbench.games.summed import SummedGames
from esvbench.games.tabular import TabularModel

_STRUCTURES = {
    Route.LINEAR: LinearGames,
    Route.TREES: ForestGames,
    Route.PRODUCTS: ProductGames,
    Route.SUM: SummedGames,
}
_LEAST_BUDGET = 1000  # Checking a stand-in takes some model rows too, and reading it takes longer than these.


class Shortcut(NamedTuple):
    name: str
    model: TabularModel


class Interventional(ValueFunction):
    name = "interventional"

    def __init__(self, adapter: Adapter, output: Output) -> None:
        super().__init__(adapter, output)
        self._reading = ModelReading(adapter, output)

    def row_games(self, output: Output, data: Data) -> TabularModel:
        return TabularModel(output, data)

    def batch(self, call: Call, structure: type[Games]) -> Batch | None:
        route = exact_route(self._reading)
        if route is None or _STRUCTURES[route] is not structure:
            return None
        try:
            return call.dropped.attempt(route.value, partial(self._read_batch, route, self._reading.of(call)))
        except trees.PathTooLong:
            return None

    def has_stand_in(self, call: Call) -> bool:
        if call.request.budget is not None or call.dropped:
            return False
        return self._reading.last_step.encoder is not None or stand_in_route(self._reading) is not None

    def stand_in(self, call: Call, checked: CheckedModel, has_base_value: bool) -> StandIn | None:
        # The games outlive the call, and the user may change their arrays.
        reading = CallReading(self._reading, call, call.aligned.data.detached())
        route, budget = self._stand_in_route(call), call.request.budget
        if route and (budget is None or budget >= _LEAST_BUDGET):
            read = partial(self._read_stand_in, route, reading, checked)
            if stand_in := call.dropped.attempt(route.value, read):
                return stand_in
        return call.dropped.attempt(PIPELINE, partial(pipeline.read_stand_in, reading, checked, has_base_value))

    def link(self) -> Link | None:
        """From the raw scores to the output, if the model has trees or linear terms of its own."""
        with suppress(Unreadable):
            structure = self._reading.linear_terms or self._reading.forest
            return structure.link if structure else None
        return None

    def unchecked_stand_in(self, call: Call) -> Shortcut | None:
        """The fastest way to the scores of any mix. The caller must check it."""
        reading, last_step = self._reading.of(call), self._reading.last_step
        route = self._stand_in_route(call)
        if route and (read := call.dropped.attempt(route.value, partial(_read_stand_in, reading))):
            return Shortcut(route.value, read.model)
        data = call.dropped.attempt(PIPELINE, lambda: reading.data_at_last_step) if last_step.encoder else None
        return Shortcut(PIPELINE, TabularModel(last_step.output, data)) if data else None

    def check_of_answers(self, call: Call, checked: CheckedModel) -> ShortcutCheck | None:
        """The user's own code may go by the index or the dtypes in only a few rows. The base value shows that."""
        if call.request.budget is None and checked.background.differs_when_mixed and not self.adapter.is_rowwise():
            return ShortcutCheck(checked, mixes=0, background=cache(partial(score_background, checked)))
        return None

    def _stand_in_route(self, call: Call) -> Route | None:
        """If something stands in the way of one, the call is told."""
        route = stand_in_route(self._reading)
        if route is None and (obstacle := why_no_route(self._reading)):
            call.dropped[obstacle.shortcut] = with_advice(obstacle, has_background=True)
        return route

    def _read_batch(self, route: Route, reading: CallReading) -> Batch:
        checked = reading.check_model_for_batch()
        read = _read_games(reading)
        targets = target_columns(checked.output, reading.call.request, len(read.games), checked.classes)
        check = reading.batch_check(read.key, checked, read.summation, partial(read.check_mixes, targets))
        terms = self._reading.linear_terms
        is_compared_whole = terms is not None and terms.coefficients.nbytes <= MOST_COPIED_BYTES
        more_rows = MoreRows(
            self._reading.last_step,
            read.games_of,
            witnesses=lambda: None if is_compared_whole else reading.witnesses_of_last_step(check),
            has_local_edits=route != Route.PRODUCTS,
        )
        return Batch(route.value, read.games.of_scores(targets), targets, check, more_rows)

    def _read_stand_in(self, route: Route, reading: CallReading, checked: CheckedModel) -> StandIn:
        read = _read_stand_in(reading)
        check = reading.stand_in_check(checked, read.summation)
        read.check(check)
        return StandIn(route.value, read.model, check)


def _read_games(reading: CallReading) -> ReadGames:
    model = reading.model
    if model.linear_terms:
        return (linear if exact_route(model) == Route.LINEAR else products).read_games(reading)
    if model.forest:
        return trees.read_games(reading)
    return products.read_games(reading) if model.products else members.read_games(reading, _read_games)


def _read_stand_in(reading: CallReading) -> ReadStandIn:
    if reading.model.linear_terms:
        return linear.read_stand_in(reading)
    return trees.read_stand_in(reading) if reading.model.forest else members.read_stand_in(reading, _read_stand_in)
