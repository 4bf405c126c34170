"""Working through many rows a part at a time, so that memory stays flat and finished rows are kept."""

import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from esvbench.cli.inputs import Inputs
from esvbench.explaining.engine import Analysis, prepare
from esvbench.explaining.request import Request
from esvbench.files.unfinished import Part, Parts
from esvbench.results.overview import Overview
from esvbench.version import __version__
from esvbench.views import export
from esvbench.views.progress import progress_bar

_PREPARED_CELLS = 1 << 20  # The model is checked, and the background prepared, once for this many cells of the rows.
_MOST_PART_CELLS = 1 << 17
_MOST_TABULATED_ROWS = 2000  # A row that calls the model may keep a small table until its part is written.
_FIRST_READ_ROWS = 64  # Where the model is not called, a part costs about as much for these as for one.
_PART_SECONDS = 2.0  # About as much work as a kill can lose.
_MOST_GROWTH = 8


@dataclass(frozen=True)
class Work:
    inputs: Inputs
    runs: list[range]  # Of the table's rows.
    request: Request
    groups: dict[str, list[str]]
    background_sample: int | None
    suffixes: list[str]

    def fingerprint(self) -> str:
        """Of all that the results depend on. The number of workers is not part of it."""
        inputs, settings = self.inputs, (self.runs, self.request, self.groups, self.background_sample, self.suffixes)
        digest = hashlib.sha256(repr((__version__, settings, list(inputs.table.columns))).encode())
        digest.update(inputs.model_file.read_bytes() if inputs.model_file else b"")
        for frame in (inputs.table, inputs.background):
            digest.update(pd.util.hash_pandas_object(frame).to_numpy())
        return digest.hexdigest()


def explain_in_parts(work: Work, parts: Parts, workers: Any) -> None:
    """The rows that `parts` does not have yet."""
    inputs, rows = work.inputs, np.concatenate([np.arange(run.start, run.stop) for run in work.runs])
    width = inputs.table.shape[1]
    options = {"groups": work.groups, "workers": workers, "background_sample": work.background_sample}
    with progress_bar("Explaining", enabled=True) as show:

        def show_run(size: int, done: float) -> None:
            show((parts.rows + done * size) / rows.size)

        while parts.rows < rows.size:
            table = inputs.table.iloc[rows[parts.rows :][: max(1, _PREPARED_CELLS // width)]]
            with prepare(inputs.model, table, inputs.background, work.request, **options) as analysis:
                for run in _timed_runs(analysis, max(1, _MOST_PART_CELLS // width)):
                    results = analysis.answer(run, partial(show_run, len(run)))
                    overviews = [Overview.of_part(own, parts.rows, rows.size) for own in results]
                    is_last = parts.rows + len(run) == rows.size
                    parts.add(Part(overviews, export.lines(results, work.suffixes)), is_last)
                    show(parts.rows / rows.size)


def _timed_runs(analysis: Analysis, most: int) -> Iterator[range]:
    """Each is sized by how long the last one took."""
    fewest = 2 * analysis.workers if analysis.workers > 1 else 1  # So that workers get whole rows.
    most = min(most, _MOST_TABULATED_ROWS) if analysis.calls_model else most
    start, size = 0, fewest if analysis.calls_model else _FIRST_READ_ROWS
    while start < len(analysis.rows):
        began, run = time.monotonic(), analysis.rows[start : start + size]
        yield run
        growth = min(_MOST_GROWTH, _PART_SECONDS / max(time.monotonic() - began, 1e-9))
        start, size = run.stop, max(fewest, min(most, int(size * growth)))
