"""Printing, drawing and saving as methods.

Views and files are functions of results, so they stand above them. This file alone reaches up, when it is called.
"""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd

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
        partner, or False. "cohorts" takes `by`, as `cohorts` does.
        """
        from esvbench.views import drawing

        return drawing.draw(self, kind, ax, max_features, options)

    @public
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .html report, a .png figure, a .csv or .parquet table, or a .json file for `esvbench.load`.

        None of them holds a background row.
        """
        from esvbench.views import export

        export.save(self, path)


class ForShap:
    @public
    def to_shap(self) -> "shap.Explanation":
        """Returns the same values as a `shap.Explanation`, for shap's plots."""
        from esvbench.views.shap import as_explanation

        return as_explanation(self)


class EscapingFrame(pd.DataFrame):
    """A DataFrame of real values, whose `to_csv` and `to_excel` escape text that a spreadsheet would run."""

    @property
    def _constructor(self) -> type["EscapingFrame"]:
        """pandas' documented hook for subclasses: a selection from this frame then escapes too."""
        return EscapingFrame

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        return self._escaped().to_csv(*arguments, **options)

    def to_excel(self, *arguments: Any, **options: Any) -> None:
        self._escaped().to_excel(*arguments, **options)

    def _escaped(self) -> pd.DataFrame:
        from esvbench.files.spreadsheets import escaped_frame

        return escaped_frame(self)
