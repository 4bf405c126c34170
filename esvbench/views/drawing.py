"""Finding the figure that a user asks for."""

import inspect
from collections.abc import Mapping
from typing import Any

from esvbench.errors import InputError, OptionError, listing, whole_number
from esvbench.results.base import Result, Results, mean_of
from esvbench.results.compared import Compared
from esvbench.results.rows import Question
from esvbench.views import means, model_figures
from esvbench.views.canvas import Draw
from esvbench.views.methods.base import views_of
from esvbench.views.summaries import overviews_of


def figures_of(shown: Any) -> Mapping[str, Draw]:
    if isinstance(shown, Compared):
        return {"compared": _compared}
    if isinstance(shown, Result):
        return row_figures(shown)
    return {**model_figures.FIGURES, "cohorts": _cohorts, **views_of(shown.method).model_figures}


def row_figures(result: Result) -> Mapping[str, Draw]:
    figures, mean = views_of(result.method).row_figures, mean_of(result)
    return {"shift": means.shift_figure, **figures} if mean and mean.question == Question.SHIFT else figures


def draw(shown: Any, kind: str | None, axes: Any, max_features: int, options: dict[str, Any]) -> Any:
    """A figure's options are its function's keyword-only parameters."""
    from matplotlib.axes import Axes

    figures = figures_of(shown)
    kind = next(iter(figures)) if kind is None else kind
    if not isinstance(kind, str) or kind not in figures:
        raise InputError(f"Unknown figure {kind!r}; choose from {listing(figures)}.")
    figure = figures[kind]
    if unknown := [name for name in options if name not in inspect.getfullargspec(figure).kwonlyargs]:
        raise OptionError(f"The figure {kind!r} has no option {listing(unknown)}.")
    if axes is not None and not isinstance(axes, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(axes).__name__}.")
    if not isinstance(shown, Result) and not len(shown):
        raise InputError("There are no rows to draw.")
    if isinstance(shown, Results) and figure is not _cohorts:
        (shown,) = overviews_of(shown)
    return figure(shown, axes, whole_number("max_features", max_features), **options)


def _compared(compared: Compared[Any], axes: Any, most: int, *, signed: bool = False) -> Any:
    return model_figures.compared(overviews_of(compared), axes, most, signed=signed)


def _cohorts(results: Results[Any], axes: Any, most: int, *, by: Any = None, signed: bool = False) -> Any:
    if by is None:
        raise InputError("The figure 'cohorts' needs `by`: a feature's name, or a label for each row.")
    return _compared(results.cohorts(by), axes, most, signed=signed)
