"""The game of a model and a row: the mean output when absent features come from the background."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.errors import ModelError
from esvbench.models.inputs import Inputs
from esvbench.models.predictor import Predictor
from esvbench.models.structure import is_repeatable
from esvbench.system.workers import Pool

# Batches never depend on the worker count, so neither does the model's rounding.
_BATCH_ROWS = 1 << 15
_ARRAY_BATCH_ROWS = 1 << 12  # A function of arrays has little cost per call, and gains from the cache.
_BATCH_CELLS = 1 << 20
_REPEAT_TOLERANCE = 1e-5  # A float32 model rounds differently in batches of different sizes.


class Subject(NamedTuple):
    """What a worker is sent once."""

    predictor: Predictor
    inputs: Inputs

    @property
    def batch_rows(self) -> int:
        plain = self.predictor.estimator is None and self.inputs.frame_columns is None
        return max(64, min(_ARRAY_BATCH_ROWS if plain else _BATCH_ROWS, _BATCH_CELLS // self.inputs.owners.size))


class Batch(NamedTuple):
    row: int
    background_rows: np.ndarray
    present: np.ndarray


def predict_batch(subject: Subject, batch: Batch) -> np.ndarray:
    return subject.predictor(subject.inputs.mix(*batch))


class MaskedModel:
    """A `Mixture` with one component per distinct background row.

    Args:
        choose_column: Picks the one output to keep from the row's scores. None keeps them all.
    """

    def __init__(
        self,
        subject: Subject,
        row: int,
        choose_column: Callable[[np.ndarray], int] | None,
        pool: Pool,
        on_progress: Callable[[float], None],
    ) -> None:
        self._subject, self._row, self._choose_column = subject, row, choose_column
        self._pool, self._on_progress = pool, on_progress
        self._background_rows, self.counts = subject.inputs.distinct_background
        self.tokens = subject.inputs.tokens[self._background_rows] - subject.inputs.tokens[row]
        self.model_rows = 1  # The row itself.
        self.spare_rows = 0
        self._done = self._expected = 0.0
        # The row can ride along with the first batch and save a call, unless a second answer is needed to
        # check the model.
        self._scores = None if is_repeatable(subject.predictor.estimator) else self._ask_alone()

    @property
    def scores(self) -> np.ndarray:
        """All of the model's outputs for the explained row."""
        if self._scores is None:
            self._scores = self._ask_alone()
        return self._scores

    @property
    def outputs(self) -> int:
        return 1 if self._choose_column else self.scores.size

    @cached_property
    def _columns(self) -> list[int]:
        return [self._choose_column(self.scores)] if self._choose_column else list(range(self.outputs))

    def _ask_alone(self) -> np.ndarray:
        return self._subject.predictor(self._subject.inputs.whole_rows(slice(self._row, self._row + 1)))[0]

    def expect(self, rows: float, spare_rows: int) -> None:
        """Announce the next piece of work, and the rows left over for checking that the model repeats itself."""
        self._done, self._expected, self.spare_rows = 0, rows, spare_rows

    def evaluate(
        self, keys: np.ndarray, describe: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], repeats: bool = True
    ) -> np.ndarray:
        codes, distinct = pd.factorize(keys) if repeats else (np.arange(keys.size), keys)
        places = np.empty(len(distinct), np.intp)
        places[codes] = np.arange(len(codes))
        wanted = np.flatnonzero(distinct)
        values = np.empty((len(distinct), self.outputs))
        slices = np.array_split(wanted, -(-wanted.size // self._subject.batch_rows)) if wanted.size else []

        def batches(copies: int) -> Iterator[Batch]:
            for chosen in slices:
                components, present = describe(places[chosen])
                rows = self._background_rows[components]
                if copies:
                    rows = np.concatenate([rows, np.zeros(copies, np.intp)])
                    present, copies = np.vstack([present, np.ones((copies, present.shape[1]), bool)]), 0
                yield Batch(self._row, rows, present)

        copies = 1 if self._scores is None else min(self.spare_rows, 1 + wanted.size // 256)
        for chosen, outputs in zip(slices, self._pool.map(predict_batch, batches(copies)), strict=True):
            if self._scores is None:
                self._scores, outputs = outputs[-1], outputs[:-1]
            self._check(outputs, outputs[len(chosen) :])
            values[chosen] = outputs[: len(chosen), self._columns]
            self.model_rows, self.spare_rows = self.model_rows + len(outputs), 0
            self._done += len(chosen) * len(keys) / wanted.size  # Repeated keys are done too.
            self._on_progress(min(1.0, self._done / max(1.0, self._expected)))
        values[distinct == 0] = self.scores[self._columns]
        return values.take(codes, axis=0)

    def _check(self, outputs: np.ndarray, repeated: np.ndarray) -> None:
        if outputs.shape[1] != self.scores.size:
            raise ModelError(
                f"The model's output changed shape, from {self.scores.size} to {outputs.shape[1]} values per row."
            )
        gaps = np.abs(repeated - self.scores)
        if gaps.size and gaps.max() > _REPEAT_TOLERANCE * np.abs(outputs).max():
            repeat, column = np.unravel_index(gaps.argmax(), gaps.shape)
            raise ModelError(
                f"The model answered {self.scores[column]:.6g} and then {repeated[repeat, column]:.6g} for the "
                "same row; it must be deterministic, and must not depend on the other rows of a batch."
            )
