"""Printing, drawing and saving as methods.

Views and files are functions of results, so they stand above them. This file alone reaches up, when it is called.
"""

import os
from typing import Any


class Displayed:
    def __repr__(self) -> str:
        from esvbench.views import sections, summaries

        return sections.plain_text(summaries.sections_of(self))

    def _repr_html_(self) -> str:
        from esvbench.views import sections, summaries

        return sections.html(summaries.sections_of(self))

    def plot(self, kind: str | None = None, *, ax: Any = None, max_features: int = 12) -> Any:
        """Draw one of `plot_kinds`, by default the first, and return the Matplotlib axes."""
        from esvbench.views import figures

        return figures.draw(self, kind, ax, max_features)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `esvbench.load`. It holds answers, and no background row."""
        from esvbench.files import saved

        saved.save(self, path)
