"""A feature's values as the colours of dots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.association import associations
from esvbench.results.overview import ROWS_IN_FULL
from esvbench.results.rows import Rows
from esvbench.views import labels
from esvbench.views.canvas import LOWERS, NEUTRAL, RAISES, SERIES, add_legend, as_text, leading, short
from esvbench.views.words import counted

_GREY = "#9aa3ad"
_CATEGORY_COLOURS = ("#009e73", "#e69f00", "#1c2128")  # None of them is on the scale from low to high.
_LONGEST_CATEGORY = 20
_LEAST_NAMED_ROWS = 3  # A rarer value may be one person's.


class Shading(NamedTuple):
    """What the dots' colours stand for: a scale, or a list of categories."""

    values: np.ndarray  # Numbers on the scale, or indices into `categories`. NaN is grey.
    label: str
    limits: tuple[float, float] = (0, 1)
    categories: Sequence[str] = ()
    end_labels: Sequence[str] = ()  # In place of the scale's numbers.

    def colours(self) -> np.ndarray:
        from matplotlib.colors import to_rgba_array

        if self.categories:
            palette = to_rgba_array([*SERIES[: len(self.categories)], _GREY])
            return palette[np.nan_to_num(self.values, nan=-1).astype(int)]
        return self._scale().to_rgba(np.ma.masked_invalid(self.values))

    def add_key(self, axes: Any) -> None:
        from matplotlib.lines import Line2D

        if self.categories:
            dots = [Line2D([], [], ls="", marker="o", color=colour) for colour in SERIES[: len(self.categories)]]
            add_legend(axes, dots, self.categories, self.label)
        elif not np.isnan(self.values).all():
            scale = axes.figure.colorbar(self._scale(), ax=axes, aspect=max(35, 5 * axes.figure.get_figheight()))
            scale.set_label(short([self.label])[0], **as_text())
            scale.outline.set_visible(False)
            if self.end_labels:
                scale.set_ticks(self.limits, labels=self.end_labels)

    def _scale(self) -> Any:
        from matplotlib import cm, colors

        low_to_high = colors.LinearSegmentedColormap.from_list("low to high", [LOWERS, "#9678b6", RAISES])
        low, high = self.limits
        return cm.ScalarMappable(colors.Normalize(low, high), low_to_high.with_extremes(bad=_GREY))


class Swarm(NamedTuple):
    """The colours of one feature's dots in a beeswarm."""

    colours: np.ndarray  # rows x RGBA
    key: dict[str, str]  # Words to write beside the dots, each with its colour.
    is_on_scale: bool


LOW_TO_HIGH = Shading(np.zeros(1), "feature value", end_labels=["low", "high"])


def grey_swarm(rows: int) -> Swarm:
    return Swarm(LOW_TO_HIGH._replace(values=np.full(rows, np.nan)).colours(), {}, is_on_scale=False)


class Shown(NamedTuple):
    """The values by which a feature is drawn."""

    cells: pd.Series
    member: str | None = None  # For a group, the one whose values these are.


def shown_column(rows: Rows, player: int, effects: np.ndarray) -> Shown:
    """A group is drawn by the member that tells most of its effect."""
    cells = rows.column(player)
    if not isinstance(cells.iloc[0], tuple):
        return Shown(cells)
    columns = pd.DataFrame(cells.tolist())
    telling = int(associations(columns.assign(effect=effects))[-1, :-1].argmax())
    members = rows.members.get(player)  # A file of an earlier release has no names for them.
    return Shown(columns[telling], members[telling] if members else f"member {telling + 1}")


def swarm_of(shown: Shown) -> Swarm:
    swarm = _swarm_of_column(shown.cells)
    if shown.member is None:
        return swarm
    return swarm._replace(key={f"colour: {short([shown.member], _LONGEST_CATEGORY)[0]}": NEUTRAL} | swarm.key)


def _swarm_of_column(cells: pd.Series) -> Swarm:
    from matplotlib.colors import to_rgba_array

    shades = shades_of(cells)
    if not np.isnan(shades).all() or cells.isna().all():
        return Swarm(LOW_TO_HIGH._replace(values=shades).colours(), {}, is_on_scale=True)
    codes, categories = commonest(cells, len(_CATEGORY_COLOURS))
    palette = [*_CATEGORY_COLOURS, _GREY]
    key = {f"● {name}": colour for name, colour in zip(short(categories, _LONGEST_CATEGORY), palette, strict=False)}
    return Swarm(to_rgba_array(palette)[codes], key, is_on_scale=False)


def as_numbers(cells: pd.Series) -> np.ndarray | None:
    """Numbers as floats, or dates. None for categories, which booleans are too."""
    cells = cells.infer_objects()
    if cells.dtype.kind == "M":
        # By way of NumPy's own type, since Arrow's dates have no time zone to drop.
        return pd.DatetimeIndex(cells).tz_localize(None).to_numpy()
    return cells.to_numpy(float, na_value=np.nan) if cells.dtype.kind in "iuf" else None


def _limits(numbers: np.ndarray) -> tuple[float, float]:
    """The ends of a scale. They leave out the outer twentieths, unless those hold all the differences."""
    finite = numbers[np.isfinite(numbers)]
    if not finite.size:
        return -1, 1
    for share in (0.05, 0.01, 0):
        low, high = np.quantile(finite, [share, 1 - share]).tolist()
        if low < high:
            return low, high
    middle = float(finite[0])
    return middle - abs(middle) - 1, middle + abs(middle) + 1


def in_order_of_categories(cells: pd.Series) -> pd.Series:
    """Booleans and ordered categories as numbers, and any other cells as they are."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
        return cells.cat.codes.where(cells.notna())
    return cells.astype("Float64") if cells.infer_objects().dtype.kind == "b" else cells


def shades_of(cells: pd.Series) -> np.ndarray:
    """Each cell's shade from 0 to 1, or NaN for what has no order."""
    numbers = as_numbers(in_order_of_categories(cells))
    if numbers is None:
        return np.full(len(cells), np.nan)
    numbers = np.where(np.isfinite(numbers), numbers.astype(float), np.nan)
    low, high = _limits(numbers)
    return (numbers - low) / (high - low)


def shading_of(cells: pd.Series, name: str) -> Shading:
    if (numbers := as_numbers(cells)) is None:
        codes, categories = commonest(cells, len(SERIES) - 1)
        return Shading(codes.astype(float), name, categories=categories)
    if numbers.dtype.kind == "M":
        return Shading(shades_of(cells), name, end_labels=["early", "late"])
    return Shading(numbers, name, _limits(numbers))


def commonest(cells: pd.Series, most: int) -> tuple[np.ndarray, list[str]]:
    """Each cell's index among the commonest categories, and their names. The last may stand for all the others."""
    texts = pd.Series(list(map(labels.shown_value, cells.array)), dtype=object)
    counts = texts.value_counts()
    common = len(counts) if len(cells) <= ROWS_IN_FULL else int((counts >= _LEAST_NAMED_ROWS).sum())
    names = counts.index.to_numpy()
    shown, rest = leading(names, most) if common == len(counts) else np.split(names, [min(most, common)])
    codes = pd.Index(shown).get_indexer(texts)
    others = [counted(rest.size, "other")] if rest.size else []
    return np.where(codes < 0, shown.size, codes), [*shown, *others]
