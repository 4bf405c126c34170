"""Working through many rows a part at a time, so that memory stays flat and finished rows are kept."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from esvbench.cli.resuming import check_same_model, study_again, telling_numbers
from esvbench.cli.work import Work
from esvbench.explaining.advice import on_command_line
from esvbench.explaining.analysis import Analysis
from esvbench.files.unfinished import Part, Parts
from esvbench.results.overview import Overview
from esvbench.views import export
from esvbench.views.progress import progress_bar
from esvbench.views.report_options import ReportOptions

_MOST_TABULATED_ROWS = 2000  # A row that calls the model may keep a small table until its part is written.
_FIRST_READ_ROWS = 64  # Where the model is not called, a part costs about as much for these as for one.
_PART_SECONDS = 2.0  # About as much work as a kill can lose.
_MOST_GROWTH = 8


def explain_in_parts(work: Work, parts: Parts, report: ReportOptions) -> None:
    """Explains the rows that `parts` does not have yet."""
    total, writes_page = work.row_count, ".html" in work.suffixes
    sizer = _PartSizer(most=max(1, work.layout.cells_at_once // len(work.inputs.table.columns)))
    with progress_bar("Explaining", enabled=True) as show:

        def show_run(size: int, done: float) -> None:
            show((parts.rows + done * size) / total)

        if parts.restored:
            check_same_model(work, parts)
            if writes_page and any(method.answers_class.has_groups for method in work.methods):
                study_again(work, parts.restored)
        while missing := parts.next_missing(total):
            records = work.records(missing[: work.rows_at_once])
            with work.analysis(records) as analysis:
                analysis.advise(show, on_command_line)
                for run in sizer.timed_runs(analysis):
                    results = analysis.answer(run, partial(show_run, len(run)))
                    overviews = [Overview.of(result, parts.rows, total) for result in results]
                    if not parts.rows:  # A wrong class name must not wait for the end of the job.
                        report.with_class_names(overviews)
                    if not writes_page:
                        overviews = [replace(overview, studied=[]) for overview in overviews]
                    kept = None if records.kept is None else records.kept[run.start : run.stop]
                    lines = export.lines(results, work.suffixes, work.layout, kept)
                    parts.add(Part(overviews, lines, telling_numbers(results)), is_last=parts.rows + len(run) == total)
                    show(parts.rows / total)


@dataclass
class _PartSizer:
    """Sizes each run of rows by how long the last one took."""

    most: int
    size: int | None = None

    def timed_runs(self, analysis: Analysis) -> Iterator[range]:
        fewest, first, most = 1, _FIRST_READ_ROWS, self.most
        if pool := analysis.row_by_row_pool:
            fewest = first = 2 * pool.size if pool.size > 1 else 1  # So that workers get whole rows.
            most = min(most, _MOST_TABULATED_ROWS)
        start = 0
        while start < len(analysis.rows):
            began = time.monotonic()
            size = self.size or first
            run = analysis.rows[start : start + size]
            yield run
            rows_in_time = len(run) * _PART_SECONDS / max(time.monotonic() - began, 1e-9)
            start = run.stop
            if len(run) == size or rows_in_time > size:  # The last few rows of a batch say little of a full run.
                self.size = max(fewest, min(most, _MOST_GROWTH * size, int(rows_in_time)))
