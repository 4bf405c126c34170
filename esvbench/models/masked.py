"""The game of a model and a row: the mean output when absent features come from the background."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.errors import ModelError
from esvbench.models.inputs import Inputs
from esvbench.models.predictor import Predictor
from esvbench.system.workers import Pool

# Batches never depend on the worker count, so neither does the model's rounding.
_BATCH_ROWS = 1 << 14
_BATCH_CELLS = 1 << 20
_REPEAT_TOLERANCE = 1e-5  # A float32 model rounds differently in batches of different sizes.


class Subject(NamedTuple):
    """What a worker is sent once."""

    predictor: Predictor
    inputs: Inputs

    @property
    def batch_rows(self) -> int:
        return max(64, min(_BATCH_ROWS, _BATCH_CELLS // len(self.inputs.owners)))


class Batch(NamedTuple):
    row: int
    background_rows: np.ndarray
    present: np.ndarray


def predict_batch(subject: Subject, batch: Batch) -> np.ndarray:
    return subject.predictor(subject.inputs.mix(*batch))


def predict_row(subject: Subject, row: int) -> np.ndarray:
    """All of the model's outputs for an explained row."""
    return predict_batch(subject, _copies(subject, row, 1))[0]


def _copies(subject: Subject, row: int, count: int) -> Batch:
    return Batch(row, np.zeros(count, np.intp), np.ones((count, len(subject.inputs.players)), bool))


class MaskedModel:
    """A `Mixture` with one component per distinct background row, and the outputs in `columns`."""

    def __init__(
        self,
        subject: Subject,
        row: int,
        scores: np.ndarray,
        columns: np.ndarray,
        pool: Pool,
        on_progress: Callable[[float], None],
    ) -> None:
        self._subject, self._row, self._scores, self._columns = subject, row, scores, columns
        self._pool, self._on_progress = pool, on_progress
        self._background_rows, self.counts = subject.inputs.distinct_background
        self.tokens = subject.inputs.tokens[self._background_rows] - subject.inputs.tokens[row]
        self.outputs = columns.size
        self.model_rows = self.spare_rows = 0
        self._done = self._expected = 0.0

    def expect(self, rows: float, spare_rows: int) -> None:
        """Announce the next piece of work, and the rows left over for checking that the model repeats itself."""
        self._done, self._expected, self.spare_rows = 0, rows, spare_rows

    def evaluate(self, keys: np.ndarray, describe: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        codes, distinct = pd.factorize(keys)
        places = np.empty(len(distinct), np.intp)
        places[codes] = np.arange(len(codes))
        wanted = np.flatnonzero(distinct)
        values = np.tile(self._scores[self._columns], (len(distinct), 1))
        if not wanted.size:
            return values[codes]

        slices = np.array_split(wanted, -(-wanted.size // self._subject.batch_rows))
        repeats = min(self.spare_rows, 1 + len(slices[0]) // 256)
        self.spare_rows = 0

        def batches() -> Iterator[Batch]:
            for number, chosen in enumerate(slices):
                components, present = describe(places[chosen])
                batch = Batch(self._row, self._background_rows[components], present)
                if number == 0 and repeats:
                    _, rows, whole = _copies(self._subject, self._row, repeats)
                    batch = Batch(self._row, np.r_[batch.background_rows, rows], np.vstack([present, whole]))
                yield batch

        for chosen, outputs in zip(slices, self._pool.map(predict_batch, batches()), strict=True):
            self._check(outputs, outputs[len(chosen) :])
            values[chosen] = outputs[: len(chosen), self._columns]
            self.model_rows += len(outputs)
            self._done += len(chosen) * len(keys) / wanted.size  # Repeated keys are done too.
            self._on_progress(min(1.0, self._done / max(1.0, self._expected)))
        return values[codes]

    def _check(self, outputs: np.ndarray, repeated: np.ndarray) -> None:
        if outputs.shape[1] != self._scores.size:
            raise ModelError(
                f"The model's output changed shape, from {self._scores.size} to {outputs.shape[1]} values per row."
            )
        gaps = np.abs(repeated - self._scores)
        if gaps.size and gaps.max() > _REPEAT_TOLERANCE * np.abs(outputs).max():
            repeat, column = np.unravel_index(gaps.argmax(), gaps.shape)
            raise ModelError(
                f"The model answered {self._scores[column]:.6g} and then {repeated[repeat, column]:.6g} for the "
                "same row; it must be deterministic, and must not depend on the other rows of a batch."
            )
