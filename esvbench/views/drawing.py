"""Finding the figure that a user asks for."""

from typing import Any

from esvbench.errors import InputError, OptionError, listing, whole_number
from esvbench.results.base import Result
from esvbench.results.compared import Compared
from esvbench.views import figures, model_figures
from esvbench.views.summaries import overviews_of

_OPTIONS = {"dependence": ("feature", "color"), "cohorts": ("by",)}


def draw(shown: Any, kind: str | None, axes: Any, max_features: int, options: dict[str, Any]) -> Any:
    if kind is not None and kind not in shown.plot_kinds:
        raise InputError(f"Unknown figure {kind!r}; choose from {listing(shown.plot_kinds)}.")
    kind, most = kind or shown.plot_kinds[0], whole_number("max_features", max_features)
    if unknown := [name for name in options if name not in _OPTIONS.get(kind, ())]:
        raise OptionError(f"The figure {kind!r} has no option {listing(unknown)}.")
    if isinstance(shown, Result):
        return figures.FIGURES[kind](shown, axes, most)
    if not len(shown):
        raise InputError("There are no rows to draw.")
    if kind == "cohorts":
        if "by" not in options:
            raise InputError("The figure 'cohorts' needs `by`: a feature's name, or a label for each row.")
        shown = shown.cohorts(options["by"])
    if isinstance(shown, Compared):
        return model_figures.compared(overviews_of(shown), shown.by, axes, most)
    return model_figures.FIGURES[kind](overviews_of(shown)[0], axes, most, **options)
