"""Results as the file that a suffix names, whether they come from Python or, a part at a time, from a command."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from esvbench.errors import InputError
from esvbench.files import saved
from esvbench.files.writing import replacing, write_text
from esvbench.results.base import as_results, rows_of
from esvbench.results.compared import Compared
from esvbench.results.overview import Overview
from esvbench.system.reporting import reporting_to
from esvbench.views import lines as line_files
from esvbench.views import model_figures, report
from esvbench.views.canvas import SHOWN_FEATURES, drawn, save_png, stacked_axes
from esvbench.views.layouts import Layout
from esvbench.views.progress import progress_bar
from esvbench.views.report_options import ReportOptions
from esvbench.views.row_labels import RowColumns, kept_table
from esvbench.views.summaries import overviews_of

_LINE_SUFFIXES = (".csv", ".parquet", ".json")
PICTURE_SUFFIXES = (".png", ".html")
SUFFIXES = (*_LINE_SUFFIXES, *PICTURE_SUFFIXES)
_TABLE_SUFFIXES = (".csv", ".parquet")


def lines(
    all_results: line_files.AllResults, suffixes: Iterable[str], layout: Layout, kept: pa.Table | None
) -> dict[str, bytes]:
    """A file of these rows for each of the suffixes whose files hold every row."""
    labels = rows_of(all_results[0]).labels
    return {
        suffix: line_files.as_bytes(all_results, suffix, layout, RowColumns.of(labels, kept, suffix))
        for suffix in suffixes
        if suffix in _LINE_SUFFIXES
    }


def check_options(suffixes: Collection[str], layout: Layout, options: ReportOptions) -> None:
    """An option that no file would follow is a mistake."""
    if layout != Layout() and not any(suffix in suffixes for suffix in _TABLE_SUFFIXES):
        raise InputError("A layout and reasons are for a .csv or .parquet file.")
    if options != ReportOptions() and ".html" not in suffixes:
        raise InputError("A title, notes, class names and sections are for an .html report.")


def save(shown: Any, given_path: str | os.PathLike[str], layout: Layout, keep: Any, options: ReportOptions) -> None:
    """Takes one row's result, many rows', or several side by side."""
    if not isinstance(given_path, str | os.PathLike) or "\0" in str(given_path):
        raise InputError(f"save takes the path of a file, not {given_path!r:.60}.")
    path = Path(given_path)
    suffix = path.suffix.lower() or ".json"
    members, allowed, advice = [shown], list(SUFFIXES), ""
    if isinstance(shown, Compared):
        members = list(shown.values())
        allowed = list(PICTURE_SUFFIXES) if shown.by else [name for name in SUFFIXES if name != ".json"]
        advice = "; save each of the results by itself for the other formats"
    if suffix not in allowed:
        raise InputError(f"The file's name must end in one of {', '.join(allowed)}, and {path.name} does not{advice}.")
    check_options([suffix], layout, options)
    if keep is not None and suffix not in _TABLE_SUFFIXES:
        raise InputError("Columns can be kept in a .csv or .parquet file.")
    if suffix == ".json":
        with progress_bar("Saving", enabled=True) as show, reporting_to(show):
            saved.save(shown, path)
        return
    all_results = list(map(as_results, members))
    if not any(all_results):
        raise InputError("There are no rows to write.")
    kept = None if keep is None else kept_table(keep, rows_of(all_results[0]))
    overviews = overviews_of(shown) if suffix in PICTURE_SUFFIXES else []
    write(path, overviews, partial(_parts, all_results, layout, kept), options)


def write(
    path: Path, overviews: list[Overview], parts: Callable[[str], Iterable[bytes]], options: ReportOptions
) -> None:
    """`parts` gives, for a suffix, what `lines` made of each part."""
    suffix = path.suffix.lower()
    if suffix in _LINE_SUFFIXES:
        with replacing(path) as stream:
            line_files.join(stream, suffix, parts(suffix))
    elif suffix == ".html":
        with progress_bar("Drawing the report", enabled=True) as show:
            write_text(path, report.page(overviews, options, show))
    else:
        save_png(_picture(overviews), path)


def _parts(all_results: line_files.AllResults, layout: Layout, kept: pa.Table | None, suffix: str) -> Iterator[bytes]:
    row_columns, count = RowColumns.of(rows_of(all_results[0]).labels, kept, suffix), len(all_results[0])
    step = max(1, layout.cells_at_once // len(all_results[0].features))
    with progress_bar("Saving", enabled=True) as show:
        for start in range(0, count, step):
            rows = slice(start, start + step)
            yield line_files.as_bytes(
                [results[rows] for results in all_results], suffix, layout, row_columns.take(rows)
            )
            show(min(1, rows.stop / count))


def _picture(overviews: list[Overview]) -> Any:
    """Cohorts share one panel, and each method and target has its own."""
    if overviews[0].by:
        return drawn(model_figures.compared, overviews)
    panels = stacked_axes(len(overviews))
    for overview, axes in zip(overviews, panels, strict=True):
        if overview.rows > 1:
            model_figures.summary(overview, axes, SHOWN_FEATURES)
        else:
            overview.first_rows[0][0].plot(ax=axes)
    return panels[0].figure
