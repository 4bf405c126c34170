"""The ledger of one game's model rows: those reserved for the check, those spent, and those remaining."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from esvbench.data.base import Mixes
from esvbench.games.base import Game
from esvbench.games.tabular import Ask

# Without a budget, an exact answer is worth a longer wait than one more digit of an estimate.
DEFAULT_BUDGET = 4_000_000
DEFAULT_SAMPLE_ROWS = 250_000
MOST_CHECK_ROWS = 32
_ROWS_PER_CHECK_ROW = 32  # An estimate gives up one row in this many for the check.

Progress = Callable[[float], None]  # Told the fraction of the work that is done.


def no_progress(fraction: float) -> None:
    pass


class CheckRows(NamedTuple):
    """The check's part of one game's budget."""

    reserved: int
    used: int  # By the check's own calls.
    repeats: int = 0  # Evaluations of the game that are paid from the reserve, since they repeat one of those calls.


def affordable_check_rows(game: Game, budget: int | None, wanted: int) -> int:
    """How many rows the check may take, besides the explained row itself. They never cost an exact answer."""
    if budget is None:
        return wanted
    available = budget - 1
    table_cost = game.table_cost(available)
    spare = available - table_cost if table_cost <= available else available // _ROWS_PER_CHECK_ROW
    return int(min(wanted, spare))


class Ledger:
    """The methods that explain a game share one table if they can afford it, and otherwise split what remains.

    Args:
        budget: The user's limit, if they gave one.
        methods: How many methods share it.
    """

    def __init__(self, budget: int | None, methods: int, on_progress: Progress = no_progress) -> None:
        self.limit = budget or DEFAULT_BUDGET
        self.check = CheckRows(reserved=0, used=0)
        self.evaluations = 0
        self._is_users_limit, self._methods = budget is not None, methods
        self._on_progress = on_progress
        self._step_start, self._step_size = 0, 1.0

    @property
    def spent(self) -> int:
        return max(0, self.evaluations - self.check.repeats)

    @property
    def remaining(self) -> int:
        return self.limit - self.check.reserved - self.spent

    @property
    def per_method(self) -> int:
        return (self.limit - self.check.reserved) // self._methods

    @property
    def sample_rows(self) -> int:
        """The most rows for work that could go on for ever."""
        return self.per_method if self._is_users_limit else DEFAULT_SAMPLE_ROWS

    @property
    def model_rows(self) -> int:
        """All that the model has been sent so far."""
        return self.check.used + self.evaluations

    def spend(self, rows: int) -> None:
        self.evaluations += rows
        self._on_progress(min(1.0, (self.evaluations - self._step_start) / self._step_size))

    def expect(self, rows: float) -> None:
        """Announce the next step of the work, for the progress bar."""
        self._step_start, self._step_size = self.evaluations, max(1.0, rows)

    def counting(self, ask: Ask) -> Ask:
        """The same way to the model, with every row entered here."""

        def ask_and_count(batches: Iterable[Mixes]) -> Iterator[np.ndarray]:
            for scores in ask(batches):
                self.spend(len(scores))
                yield scores

        return ask_and_count
