"""How a feature's values are spread in two data sets, as shares that tell of no single row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.containers import as_pandas, take_columns
from esvbench.data.values import FeatureValues

_BINS, _MOST_CATEGORIES = 28, 6
_LEAST_COUNT = 5  # A rarer category is not named, and the range leaves out so many at either end.
_TAIL_SHARE = 0.01
_MISSING, _OTHERS = "missing", "others"


class Movement(NamedTuple):
    """The shares of the rows in each bin or category."""

    player: int
    column: str  # For a group, its column that moved most. Otherwise it is empty.
    bins: list[str]
    before: list[float]
    after: list[float]
    ordered_bins: int  # So many of the first bins form a scale.

    @property
    def size(self) -> float:
        return float(np.abs(np.subtract(self.before, self.after)).sum())


def moved_distributions(
    before: FeatureValues, after: FeatureValues, columns: list[Any], players: list[int]
) -> tuple[Movement, ...]:
    def movement(player: int) -> Movement:
        indices = np.flatnonzero(after.players.owners == player).tolist()
        if len(indices) == 1 or player in after.players.categories:
            return _movement(player, "", before.of_player(player), after.of_player(player))
        earlier, later = (as_pandas(take_columns(values.cells, indices)) for values in (before, after))
        by_column = [
            _movement(player, str(columns[index]), earlier.iloc[:, number], later.iloc[:, number])
            for number, index in enumerate(indices)
        ]
        return max(by_column, key=lambda each: each.size)

    return tuple(map(movement, players))


def _movement(player: int, column: str, before: pd.Series, after: pd.Series) -> Movement:
    cells = pd.concat([before, after], ignore_index=True).infer_objects()
    is_scale = cells.dtype.kind in "iufM" and cells.nunique() > _MOST_CATEGORIES
    codes, bins = _on_a_scale(cells) if is_scale else _as_categories(cells)
    ordered_bins, is_missing = len(bins) * is_scale, cells.isna().to_numpy()
    if is_missing.any():
        codes, bins = np.where(is_missing, len(bins), codes), [*bins, _MISSING]
    earlier, later = (np.bincount(part, minlength=len(bins)) / part.size for part in np.split(codes, [len(before)]))
    return Movement(player, column, bins, earlier.tolist(), later.tolist(), ordered_bins)


def _on_a_scale(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The outermost bins take the tails."""
    is_date = cells.dtype.kind == "M"
    if is_date:
        cells = pd.Series((pd.DatetimeIndex(cells).tz_localize(None) - pd.Timestamp(0)).total_seconds())
    numbers = cells.to_numpy(float, na_value=np.nan)
    finite = numbers[np.isfinite(numbers)]
    for tail in (min(0.25, max(_TAIL_SHARE, _LEAST_COUNT / finite.size)), 0):
        low, high = np.quantile(finite, [tail, 1 - tail], method="nearest")
        if low < high:
            break
    step = _round_step((high - low) / (_BINS - 1))
    step = np.ceil(step) if (finite % 1 == 0).all() else step  # Bins of unequally many whole numbers would zigzag.
    low = step * np.floor(low / step)  # Otherwise it would be one row's own value.
    centres = low + step * np.arange(int(np.ceil((high - low) / step - 1e-9)) + 1)
    codes = np.searchsorted(centres[1:] - step / 2, numbers, side="right")
    if is_date:
        return codes, list(pd.to_datetime(centres, unit="s").strftime("%Y-%m-%d" if step >= 86400 else "%m-%d %H:%M"))
    separator = "," if max(-low, high) >= 1e4 else ""  # A year has none.
    decimals = int(max(0, -np.floor(np.log10(step))))
    return codes, [f"{centre + 0.0:{separator}.{decimals}f}" for centre in centres]


def _round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _as_categories(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(cells, sort=cells.dtype.kind in "biuf")
    counts = np.bincount(codes + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    named = commonest[counts[commonest] >= _LEAST_COUNT]
    named = np.sort(named) if cells.dtype.kind in "biuf" else named
    bins = np.full(counts.size + 1, named.size)
    bins[named] = np.arange(named.size)
    names = [f"{name:g}" if isinstance(name, float) else str(name) for name in distinct[named]]
    return bins[codes], names + [_OTHERS] * (named.size < counts.size)
