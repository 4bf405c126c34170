"""The games of a model over a background, by the fastest way that agrees with the model."""

from contextlib import suppress
from functools import cache, partial

from esvbench.adapters.base import Adapter
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.output import Output
from esvbench.data.base import Data
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import ShortcutCheck, score_background
from esvbench.explaining.value_functions.base import Batch, Call, StandIn, ValueFunction
from esvbench.explaining.value_functions.interventional import linear, pipeline, trees
from esvbench.explaining.value_functions.reading import ModelReading
from esvbench.games.base import Games
from esvbench.games.forest.games import ForestGames
from esvbench.games.linear import LinearGames
from esvbench.games.tabular import TabularModel

# Each of these modules has a `SHORTCUT`, which is its name, and `read_batch` or `read_stand_in`.
_BATCH_READERS = {LinearGames: linear, ForestGames: trees}
_STAND_IN_READERS = (trees, pipeline)


class Interventional(ValueFunction):
    name = "interventional"

    def __init__(self, adapter: Adapter, output: Output) -> None:
        super().__init__(adapter, output)
        self._reading = ModelReading(adapter, output)

    def row_games(self, output: Output, data: Data) -> TabularModel:
        return TabularModel(output, data)

    def batch(self, call: Call, structure: type[Games]) -> Batch | None:
        if structure not in _BATCH_READERS:
            return None
        reader = _BATCH_READERS[structure]
        return call.dropped.attempt(reader.SHORTCUT, partial(reader.read_batch, self._reading.of(call)))

    def has_stand_in(self, call: Call) -> bool:
        if call.request.budget is not None or call.dropped:
            return False
        with suppress(Unreadable):
            return self._reading.last_step.encoder is not None or self._reading.forest is not None
        return False

    def stand_in(self, call: Call, checked: CheckedModel, has_base_value: bool) -> StandIn | None:
        reading = self._reading.of(call)
        for reader in _STAND_IN_READERS:
            read = partial(reader.read_stand_in, reading, checked, has_base_value)
            if stand_in := call.dropped.attempt(reader.SHORTCUT, read):
                return stand_in
        return None

    def check_of_answers(self, call: Call, checked: CheckedModel) -> ShortcutCheck | None:
        """The user's own code may go by the index or the dtypes in only a few rows. The base value shows that."""
        if call.request.budget is None and checked.background.differs_when_mixed and not self.adapter.is_rowwise():
            return ShortcutCheck(checked, mixes=0, background=cache(partial(score_background, checked)))
        return None
