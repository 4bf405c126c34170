"""Working through many rows a part at a time, so that memory stays flat and finished rows are kept."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from esvbench.cli.inputs import Inputs
from esvbench.explaining.advice import on_command_line
from esvbench.explaining.engine import Analysis, prepare
from esvbench.explaining.request import SHAPLEY, Request
from esvbench.files.unfinished import Part, Parts
from esvbench.results.many import ShapleyResults
from esvbench.results.overview import Overview, studied_rows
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
    one_hot: list[str] | bool | None
    background_sample: int | None
    suffixes: list[str]

    def prepared(self, rows: np.ndarray, workers: Any) -> AbstractContextManager[Analysis]:
        model, _, table, background, files = self.inputs
        options: dict[str, Any] = {name: getattr(self, name) for name in ("groups", "one_hot", "background_sample")}
        return prepare(model, table.iloc[rows], background, self.request, files=files, workers=workers, **options)

    def fingerprint(self) -> str:
        """Of all that the results depend on. The number of workers is not part of it."""
        inputs = self.inputs
        settings = (self.runs, self.request, self.groups, self.one_hot, self.background_sample, self.suffixes)
        digest = hashlib.sha256(repr((__version__, settings, list(inputs.table.columns))).encode())
        digest.update(inputs.model_file.read_bytes() if inputs.model_file else b"")
        for frame in (inputs.table, inputs.background):
            digest.update(pd.util.hash_pandas_object(frame).to_numpy())
        return digest.hexdigest()


def explain_in_parts(work: Work, parts: Parts, workers: Any) -> None:
    """The rows that `parts` does not have yet."""
    inputs, rows = work.inputs, np.concatenate([np.arange(run.start, run.stop) for run in work.runs])
    width = inputs.table.shape[1]
    writes_page = ".html" in work.suffixes
    with progress_bar("Explaining", enabled=True) as show:

        def show_run(size: int, done: float) -> None:
            show((parts.rows + done * size) / rows.size)

        if writes_page and parts.rows and SHAPLEY in work.request.methods:
            _study_again(work, parts, rows, workers)
        while parts.rows < rows.size:
            with work.prepared(rows[parts.rows :][: max(1, _PREPARED_CELLS // width)], workers) as analysis:
                analysis.introduce(show, on_command_line)
                for run in _timed_runs(analysis, max(1, _MOST_PART_CELLS // width)):
                    results = analysis.answer(run, partial(show_run, len(run)))
                    overviews = [Overview.of(own, parts.rows, rows.size) for own in results]
                    overviews = overviews if writes_page else [replace(own, studied=[]) for own in overviews]
                    is_last = parts.rows + len(run) == rows.size
                    parts.add(Part(overviews, export.lines(results, work.suffixes)), is_last)
                    show(parts.rows / rows.size)


def _study_again(work: Work, parts: Parts, rows: np.ndarray, workers: Any) -> None:
    """A page needs the groups of some rows, which a stopped job has not kept."""
    places = studied_rows(rows.size, len(parts.overviews[0].features))
    with work.prepared(rows[places[places < parts.rows]], workers) as analysis:
        results = analysis.answer(analysis.rows, lambda _: None)
    parts.overviews = [
        replace(overview, studied=[own]) if isinstance(own, ShapleyResults) else overview
        for overview, own in zip(parts.overviews, results, strict=True)
    ]


def _timed_runs(analysis: Analysis, most: int) -> Iterator[range]:
    """Each is sized by how long the last one took."""
    fewest = 2 * analysis.workers if analysis.workers > 1 else 1  # So that workers get whole rows.
    most = min(most, _MOST_TABULATED_ROWS) if analysis.goes_row_by_row else most
    start, size = 0, fewest if analysis.goes_row_by_row else _FIRST_READ_ROWS
    while start < len(analysis.rows):
        began, run = time.monotonic(), analysis.rows[start : start + size]
        yield run
        growth = min(_MOST_GROWTH, _PART_SECONDS / max(time.monotonic() - began, 1e-9))
        start, size = run.stop, max(fewest, min(most, int(size * growth)))
