"""Results as the file that a suffix names, whether they come from Python or, a part at a time, from a command."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from esvbench.errors import InputError
from esvbench.files import saved
from esvbench.files.writing import replacing, write_text
from esvbench.results.compared import Compared
from esvbench.results.overview import Overview
from esvbench.views import lines as line_files
from esvbench.views.row_labels import label_table
from esvbench.views.summaries import overviews_of

_LINE_SUFFIXES = (".csv", ".parquet", ".json")
_PICTURE_SUFFIXES = (".png", ".html")
SUFFIXES = (*_LINE_SUFFIXES, *_PICTURE_SUFFIXES)
_CELLS_AT_ONCE = 1 << 17
_SHOWN_FEATURES = 12


def lines(analysis: line_files.Analysis, suffixes: Iterable[str]) -> dict[str, bytes]:
    """For those of the suffixes whose files hold every row."""
    return {suffix: line_files.as_bytes(analysis, suffix) for suffix in suffixes if suffix in _LINE_SUFFIXES}


def save(shown: Any, given_path: str | os.PathLike[str]) -> None:
    """One row's result, many rows', or several side by side."""
    path, is_compared = Path(given_path), isinstance(shown, Compared)
    suffix, by = path.suffix.lower() or ".json", shown.by if is_compared else None
    allowed = _PICTURE_SUFFIXES if by else [own for own in SUFFIXES if own != ".json" or not is_compared]
    if suffix not in allowed:
        others = "; save each of the results by itself for the other formats" * is_compared
        raise InputError(f"The file's name must end in one of {', '.join(allowed)}, and {path.name} does not{others}.")
    if suffix == ".json":
        saved.save(shown, path)
        return
    analysis = [own.as_results() for own in (shown.values() if is_compared else [shown])]
    if not any(analysis):
        raise InputError("There are no rows to write.")
    overviews = overviews_of(shown) if suffix in _PICTURE_SUFFIXES else []
    write(path, overviews, partial(_parts, analysis), by)


def _parts(analysis: line_files.Analysis, suffix: str) -> Iterator[bytes]:
    labels = label_table(analysis[0].rows.labels, suffix)
    step = max(1, _CELLS_AT_ONCE // len(analysis[0].features))
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        yield line_files.as_bytes([results[rows] for results in analysis], suffix, labels[rows])


def write(
    path: Path, overviews: list[Overview], parts: Callable[[str], Iterable[bytes]], by: str | None = None
) -> None:
    """`parts` gives, for a suffix, what `lines` made of each part. `by` is for cohorts."""
    suffix = path.suffix.lower()
    if suffix in _LINE_SUFFIXES:
        with replacing(path) as stream:
            line_files.join(stream, suffix, parts(suffix))
    elif suffix == ".html":
        from esvbench.views.report import page

        write_text(path, page(overviews, by))
    else:
        _write_png(path, overviews, by)


def _write_png(path: Path, overviews: list[Overview], by: str | None) -> None:
    from esvbench.views import model_figures
    from esvbench.views.canvas import save_png, stacked_axes

    panels = stacked_axes(1 if by else len(overviews))
    if by:
        model_figures.compared(overviews, by, panels[0], _SHOWN_FEATURES)
    for overview, axes in () if by else zip(overviews, panels, strict=True):
        if overview.rows > 1:
            model_figures.summary(overview, axes, _SHOWN_FEATURES)
        else:
            overview.first_rows[0][0].plot(ax=axes)
    save_png(panels[0].figure, path)
