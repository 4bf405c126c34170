"""Printing, drawing and saving as methods.

Views and files are functions of results, so they stand above them. This file alone reaches up, when it is called.
"""

# `inspect.signature` would fail on a bare name that is imported only for type checkers.
# ruff: noqa: UP037

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from esvbench.results.rows import text_index
from esvbench.system.reporting import reporting_to
from esvbench.system.signatures import public

if TYPE_CHECKING:
    import shap
    from matplotlib.axes import Axes


class Displayed:
    def __repr__(self) -> str:
        from esvbench.views import sections, summaries

        return sections.plain_text(summaries.sections_of(self))

    def _repr_html_(self) -> str:
        from esvbench.views import sections, summaries

        return sections.html(summaries.sections_of(self))

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        """The figures that `plot` can draw."""
        from esvbench.views import drawing

        return tuple(drawing.figures_of(self))

    @public
    def plot(
        self, kind: str | None = None, *, ax: "Axes | None" = None, max_features: int = 12, **options: Any
    ) -> "Axes":
        """Draws one of `plot_kinds`, by default the first, and returns the Matplotlib axes.

        "dependence" takes `feature`, by default the most important, and `color`, by default its strongest
        partner, or False. "cohorts" takes `by`, as `cohorts` does, and `signed`, for mean effects with their signs.
        """
        from esvbench.views import drawing

        return drawing.draw(self, kind, ax, max_features, options)

    @public
    def save(
        self,
        path: str | os.PathLike[str],
        *,
        layout: Literal["long", "wide"] | None = None,
        reasons: int | None = None,
        direction: Literal["up", "down"] | None = None,
        keep: pd.DataFrame | pd.Series | Mapping[str, Any] | None = None,
        title: str | None = None,
        notes: str | Sequence[str] | None = None,
        class_names: Mapping[Any, str] | Sequence[str] | None = None,
        sections: Sequence[str] | None = None,
    ) -> None:
        """Writes a .html report, a .png figure, a .csv or .parquet table, or a .json file for `esvbench.load`.

        None of them holds a background row. The first four options are for tables, and the others for the report.

        Args:
            path: The file. Its suffix chooses the format.
            layout: "long" has a line for each row and feature. "wide" has a line for each row, and a column for each
                feature. The default is "long", unless there are `reasons`.
            reasons: Write a line for each row, with this many of its largest effects.
            direction: "up" or "down" takes as reasons only the effects that raise or lower the output.
            keep: Columns to carry through, such as `data["id"]`. They are matched to the rows by index, or by
                position if they come as a dict.
            title: The report's heading.
            notes: A paragraph, or several, to stand under the heading.
            class_names: What to call the classes: a dict by label, or a list if the labels are 0, 1 and so on.
            sections: Some of "importance", "effects", "groups", "hierarchy", "interactions", "dependence", "examples"
                and "terms". The default is all of them.
        """
        from esvbench.views import export
        from esvbench.views.layouts import Layout
        from esvbench.views.report_options import ReportOptions

        options = ReportOptions.of(title, notes, class_names, sections)
        export.save(self, path, Layout(layout, reasons, direction), keep, options)


@contextmanager
def showing_progress(description: str) -> Iterator[None]:
    """For a question that may take seconds."""
    from esvbench.views.progress import progress_bar

    with progress_bar(description, enabled=True, forecasts=False) as show, reporting_to(show):
        yield


class ForShap:
    @public
    def to_shap(self, interactions: bool = False) -> "shap.Explanation":
        """Returns the same values as a `shap.Explanation`, for shap's plots. Several classes make a last axis.

        With `interactions`, each row has shap's matrix of features x features. That holds half of a pair's interaction
        on either side of the diagonal, and on the diagonal what is left of each feature's Shapley value.
        """
        from esvbench.views.shap import as_explanation

        return as_explanation(self, interactions)


class EscapingFrame(pd.DataFrame):
    """A DataFrame of real values, whose `to_csv` and `to_excel` escape text that a spreadsheet would run."""

    @classmethod
    def of_columns(cls, columns: dict[str, Any]) -> EscapingFrame:
        """Takes arrays as they are. pandas' usual constructor takes longer than explaining a linear model's row."""
        arrays = list(columns.values())
        blocks = [
            (array[None] if isinstance(array, np.ndarray) else array, np.array([position]))
            for position, array in enumerate(arrays)
        ]
        index = pd.RangeIndex.from_range(range(len(arrays[0])))
        frame = create_dataframe_from_blocks(blocks, index, text_index(tuple(columns)))
        frame.__class__ = cls  # It adds only methods.
        return frame

    @property
    def _constructor(self) -> type[EscapingFrame]:
        """pandas' documented hook for subclasses: a selection from this frame then escapes too."""
        return EscapingFrame

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        return self._escaped().to_csv(*arguments, **options)

    def to_excel(self, *arguments: Any, **options: Any) -> None:
        self._escaped().to_excel(*arguments, **options)

    def _escaped(self) -> pd.DataFrame:
        from esvbench.files.spreadsheets import escaped_frame

        return escaped_frame(self)
