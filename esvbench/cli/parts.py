"""Working through many rows a part at a time, so that memory stays flat and finished rows are kept."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from esvbench.cli.resuming import check_same_model, study_again, telling_numbers
from esvbench.cli.work import Work
from esvbench.explaining.advice import on_command_line
from esvbench.explaining.analysis import Analysis
from esvbench.files.unfinished import Part, Parts
from esvbench.results.overview import Overview
from esvbench.views import export
from esvbench.views.progress import progress_bar

_MOST_PART_CELLS = 1 << 17
_MOST_TABULATED_ROWS = 2000  # A row that calls the model may keep a small table until its part is written.
_FIRST_READ_ROWS = 64  # Where the model is not called, a part costs about as much for these as for one.
_PART_SECONDS = 2.0  # About as much work as a kill can lose.
_MOST_GROWTH = 8


def explain_in_parts(work: Work, parts: Parts) -> None:
    """Explains the rows that `parts` does not have yet."""
    rows = np.concatenate([np.arange(run.start, run.stop) for run in work.runs])
    width = work.inputs.table.shape[1]
    writes_page = ".html" in work.suffixes
    with progress_bar("Explaining", enabled=True) as show:

        def show_run(size: int, done: float) -> None:
            show((parts.rows + done * size) / rows.size)

        if parts.restored:
            check_same_model(work, parts, rows)
            if writes_page and any(method.answers_class.has_groups for method in work.methods):
                study_again(work, parts.restored, rows)
        while missing := parts.next_missing(rows.size):
            with work.analysis(rows[missing[: work.rows_at_once]]) as analysis:
                analysis.advise(show, on_command_line)
                for run in _timed_runs(analysis, max(1, _MOST_PART_CELLS // width)):
                    results = analysis.answer(run, partial(show_run, len(run)))
                    overviews = [Overview.of(result, parts.rows, rows.size) for result in results]
                    if not writes_page:
                        overviews = [replace(overview, studied=[]) for overview in overviews]
                    part = Part(overviews, export.lines(results, work.suffixes), telling_numbers(results))
                    parts.add(part, is_last=parts.rows + len(run) == rows.size)
                    show(parts.rows / rows.size)


def _timed_runs(analysis: Analysis, most: int) -> Iterator[range]:
    """Divides the rows into runs, each sized by how long the last one took."""
    fewest = 1
    size = _FIRST_READ_ROWS
    if pool := analysis.row_by_row_pool:
        fewest = size = 2 * pool.size if pool.size > 1 else 1  # So that workers get whole rows.
        most = min(most, _MOST_TABULATED_ROWS)
    start = 0
    while start < len(analysis.rows):
        began = time.monotonic()
        run = analysis.rows[start : start + size]
        yield run
        growth = min(_MOST_GROWTH, _PART_SECONDS / max(time.monotonic() - began, 1e-9))
        start = run.stop
        size = max(fewest, min(most, int(size * growth)))
