"""The model rows that one explained row may take, and the wrapper that counts them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from esvbench.data.base import Mixes
from esvbench.errors import TooLargeError
from esvbench.games.base import Game
from esvbench.games.tabular import Ask
from esvbench.system.memory import require_memory

# Without a budget, an exact answer is worth a longer wait than one more digit of an estimate.
DEFAULT_BUDGET = 4_000_000
DEFAULT_SAMPLE_ROWS = 250_000
MOST_CHECK_ROWS = 32
_ROWS_PER_CHECK_ROW = 32


def spare_rows(game: Callable[[], Game], budget: int | None, most: int) -> int:
    """How many of a row's budget may go to checking the model. They never cost an exact answer."""
    if budget is None:
        return most
    rows = budget - 1  # The row itself takes one.
    cost = game().table_cost(rows)
    return int(min(most, rows - cost if cost <= rows else rows // _ROWS_PER_CHECK_ROW))


class CountedCalls:
    """Stands between a game and the model."""

    def __init__(
        self, ask: Ask = lambda batches: (), on_progress: Callable[[float], None] = lambda fraction: None
    ) -> None:
        self._ask, self._on_progress = ask, on_progress
        self.rows = 0
        self._work_start, self._work_size = 0, 1.0

    def __call__(self, batches: Iterable[Mixes]) -> Iterator[np.ndarray]:
        for scores in self._ask(batches):
            self.add(len(scores))
            yield scores

    def add(self, rows: int) -> None:
        self.rows += rows
        self._on_progress(min(1.0, (self.rows - self._work_start) / self._work_size))

    def expect(self, rows: float) -> None:
        """Announce the next piece of work, for the progress bar."""
        self._work_start, self._work_size = self.rows, max(1.0, rows)


class RowBudget:
    """What is left for the methods. They share one table if there is one, and otherwise split the rows.

    Args:
        given: The user's budget.
        spare: The rows set aside for checking the model. The first is the full coalition's, in the first call.
    """

    def __init__(self, calls: CountedCalls, given: int | None, spare: int, methods: int) -> None:
        self.calls, self.total, self._is_given, self._spare = calls, given or DEFAULT_BUDGET, given is not None, spare
        self._allowance = self.total - 1 - (spare if self._is_given else min(spare, MOST_CHECK_ROWS))
        self.share = self._allowance // methods

    @property
    def left(self) -> int:
        return self._allowance - max(0, self.calls.rows - min(1, self._spare))

    @property
    def sample_rows(self) -> int:
        """For work that could go on for ever."""
        return self.share if self._is_given else DEFAULT_SAMPLE_ROWS

    def estimate_rows(self, is_patient: bool) -> int:
        """The most for an estimate. `is_patient` is for a precision that the user named, or rows that cost little."""
        return self.share if is_patient else self.sample_rows

    def covers_table(self, game: Game) -> bool:
        return game.table_cost(self.left) <= self.left

    def tabulate(self, game: Game) -> None:
        self.calls.expect(game.table_cost(self.left))
        game.tabulate()

    def tabulate_if_better(self, game: Game, usual: int, most: int) -> None:
        """If that is the cheaper way to the usual number of coalitions, or the only exact way to the most."""
        is_cheaper = game.table_cost(self.left) <= usual * game.call_cost
        if (is_cheaper or most * game.call_cost > self.share) and self.covers_table(game):
            self.tabulate(game)

    def require_table(self, game: Game, option: str) -> None:
        if not self.covers_table(game):
            raise TooLargeError(
                f"{option} needs up to {game.table_cost(self.left) + 1:,.6g} model rows, more than the budget of "
                f"{self.total:,}; raise the budget, join features with groups, or give a number."
            )
        require_memory(16 * game.outputs * 2.0 ** min(500, game.varies.sum()), option)
        self.tabulate(game)

    def model_rows(self, shared_check_rows: int) -> int:
        """So far. Rows that are explained together share one check, and each counts what it had room for."""
        return 1 + self.calls.rows + min(shared_check_rows, max(0, self._spare - 1))
