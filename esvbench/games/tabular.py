"""The interventional game of a model and a row: the mean output when absent features come from the background."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from esvbench.adapters.output import Output
from esvbench.data.base import Data, Mixes
from esvbench.data.containers import as_pandas
from esvbench.games.base import Game
from esvbench.games.mixture import Evaluations, Evaluator, Mixture, positions_in

# Batches never depend on the worker count, so neither does the model's rounding.
_BATCH_ROWS = 1 << 15
_CHEAP_BATCH_ROWS = 1 << 12  # Where a call costs little, a batch that fits the cache is faster.
_BATCH_CELLS = 1 << 20
_FEWEST_BATCH_ROWS = 64

RowNumbers = int | np.ndarray  # One explained row for all permutations, or one for each.
Ask = Callable[[Iterable[Mixes]], Iterable[np.ndarray]]  # The model's scores for each batch, in order.


@dataclass(frozen=True)
class TabularModel:
    """Makes the rows' games. It has one of the model's outputs, and the data in the form that this takes."""

    output: Output
    data: Data

    @property
    def uses_threads(self) -> bool:
        """Whether it runs on all cores by itself, so that workers would add nothing."""
        return False

    def __call__(self, mixes: Mixes) -> np.ndarray:
        return self.output(self.data.mix(mixes))

    def in_batches(self, mixes: Mixes) -> np.ndarray:
        """The scores of any number of mixes."""
        starts = range(0, len(mixes.rows), self.batch_rows)
        return np.concatenate([self(mixes.take(slice(start, start + self.batch_rows))) for start in starts])

    def along_permutations(
        self, rows: RowNumbers, background_rows: np.ndarray, orders: np.ndarray, columns: list[int]
    ) -> np.ndarray:
        """As `Mixture.along_permutations`, for those columns of the scores."""
        scores = self.in_batches(permutation_mixes(rows, background_rows, orders))
        return scores.T[columns].reshape(len(columns), len(orders), 2, -1)

    @property
    def may_be_steep(self) -> bool:
        """Whether a few of its scores may be further from the model's own than rounding alone would put them."""
        return False

    @cached_property
    def row_outputs(self) -> np.ndarray:
        """The scores of all the explained rows."""
        return self.in_batches(Mixes.of_whole_rows(np.arange(self.data.row_count), len(self.data.players.names)))

    @property
    def batch_rows(self) -> int:
        is_cheap = self.output.has_cheap_calls and not self.data.gives_frames
        most = _CHEAP_BATCH_ROWS if is_cheap else _BATCH_ROWS
        return max(_FEWEST_BATCH_ROWS, min(most, _BATCH_CELLS // self.data.cells_per_row))

    def game(self, row: int, columns: list[int], ask: Ask) -> Game:
        """One component per distinct background row, and one output for each of those columns of the scores."""
        game = self._mixture(row, columns, ask)
        game.ranks = lambda: self.data.background_ranks
        return game

    def _mixture(self, row: int, columns: list[int], ask: Ask) -> Mixture:
        counts = self.data.distinct_background.counts
        return Mixture(self._tokens(row), counts, self._evaluator(row, columns, ask), self._seed_of(row))

    def _seed_of(self, row: int) -> Callable[[], int]:
        """From the row's values, whatever types its batch has given them."""

        def seed() -> int:
            if isinstance(self.data.row_matrix, np.ndarray):
                cells = self.data.row_matrix[row].tolist()
            else:
                cells = as_pandas(self.data.rows(slice(row, row + 1))).to_numpy(object)[0]
            return zlib.crc32(ascii([float(cell) if isinstance(cell, Real) else str(cell) for cell in cells]).encode())

        return seed

    def _tokens(self, row: int) -> np.ndarray:
        return self.data.distinct_background.tokens - self.data.row_tokens(row)

    def _evaluator(self, row: int, columns: list[int], ask: Ask) -> Evaluator:
        numbers = self.data.distinct_background.numbers

        def evaluate(batches: Iterable[Evaluations]) -> Iterator[np.ndarray]:
            mixes = (Mixes(np.full(len(present), row), numbers[components], present) for components, present in batches)
            return (scores.take(columns, axis=1) for scores in ask(mixes))

        return Evaluator(evaluate, len(columns), self.batch_rows)


def permutation_mixes(rows: RowNumbers, background_rows: np.ndarray, orders: np.ndarray) -> Mixes:
    """Every step of each permutation, forward and then backward."""
    count, players = orders.shape
    has_passed = positions_in(orders)[:, None, :] < np.arange(players + 1)[:, None]
    present = np.stack([has_passed, ~has_passed], axis=1).reshape(-1, players)
    steps = len(present) // count
    return Mixes(np.repeat(np.broadcast_to(rows, count), steps), np.repeat(background_rows, steps), present)
