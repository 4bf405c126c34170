"""Results as an Arrow table: a line for each row and feature, or a line for each row.

A table's types do not depend on its rows, so that the parts of a long job can be joined.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.errors import InputError, whole_number
from esvbench.results.base import POSITION, Direction, Results, answers_of, headers_of, long_frame, rows_of
from esvbench.results.reasons import NO_REASON, largest_effects
from esvbench.results.registry import find_method
from esvbench.results.rows import Rows
from esvbench.views.labels import shown_value


@dataclass(frozen=True)
class Layout:
    """`save` describes the options."""

    name: str | None = None
    reasons: int | None = None
    direction: Direction = None

    def __post_init__(self) -> None:
        if self.name not in (None, "long", "wide"):
            raise InputError(f"Unknown layout {self.name!r}; choose from 'long', 'wide'.")
        if self.reasons is None and self.direction is not None:
            raise InputError("A direction chooses among reasons; say how many reasons to write.")
        if self.reasons is not None:
            whole_number("reasons", self.reasons)
            if self.name == "long":
                raise InputError("Reasons take one line for each row, so they do not go with the long layout.")

    @property
    def is_long(self) -> bool:
        return self.name != "wide" and self.reasons is None

    @property
    def cells_at_once(self) -> int:
        """Rows times features. In the long layout each is a whole line."""
        return 1 << 17 if self.is_long else 1 << 20


class Value(NamedTuple):
    """A column has one type, so each feature value stands as text, and a number also as itself."""

    text: pa.Array
    number: pa.Array


class Lines(NamedTuple):
    """What one method has for one target."""

    positions: np.ndarray  # Of each line's row.
    columns: dict[str, pa.Array | Value]
    by_feature: dict[str, pa.Array]  # These have the user's names, which may be those of other columns.


def lines_of(results: Results[Any], layout: Layout) -> Lines:
    if layout.is_long:
        frame = long_frame(results).drop(columns="row")
        positions = frame.pop(POSITION).to_numpy(np.intp)
        return Lines(positions, {name: _column(name, cells) for name, cells in frame.items()}, {})
    answers, headers = answers_of(results), headers_of(results)
    columns = {name: _column(name, pd.Series(cells)) for name, cells in headers.items() if name != "row"}
    columns["largest_std_error"] = pa.array(answers.effect_errors.max(axis=1))
    if layout.reasons:
        columns |= _reasons(results, largest_effects(answers.effects, layout.reasons, layout.direction))
    by_feature = {}
    if layout.name == "wide":
        by_feature = dict(zip(map(str, results.features), map(pa.array, answers.effects.T + 0.0), strict=True))
        if len(by_feature) < len(results.features):
            raise InputError("Two features have names that are written alike, so they cannot each head a column.")
    return Lines(np.arange(len(results)), columns, by_feature)


def _column(name: str, cells: pd.Series) -> pa.Array | Value:
    if name == "value":
        return _value(cells)
    if name in ("output", "feature"):
        codes, distinct = pd.factorize(cells)
        return pa.array(list(map(str, distinct)), pa.string()).take(codes)
    if cells.dtype == object:  # Tuples of features.
        return pa.array([" + ".join(map(str, features)) for features in cells], pa.string())
    return pa.array(cells)


def _reasons(results: Results[Any], players: np.ndarray) -> dict[str, pa.Array | Value]:
    """`players` is rows x ranks. The columns are those of `results.reasons()`."""
    rows, effects, is_empty = rows_of(results), answers_of(results).effects, players == NO_REASON
    names = pa.array(list(map(str, rows.features)), pa.string())
    chosen_effects = np.take_along_axis(effects, players, axis=1)
    values, places = _chosen_values(rows, players)
    columns: dict[str, pa.Array | Value] = {}
    for rank, empty in enumerate(is_empty.T):
        place = pa.array(places[:, rank], mask=empty)
        columns[f"feature_{rank + 1}"] = names.take(pa.array(players[:, rank], mask=empty))
        columns[f"value_{rank + 1}"] = Value(values.text.take(place), values.number.take(place))
        columns[f"{find_method(results.method).effect_name}_{rank + 1}"] = pa.array(chosen_effects[:, rank], mask=empty)
    return columns


def _chosen_values(rows: Rows, players: np.ndarray) -> tuple[Value, np.ndarray]:
    """The reasons' values feature by feature, and for each reason its place among them."""
    pieces, places, count = [_value(pd.Series([np.nan]))], np.zeros(players.shape, np.intp), 1
    for player in np.unique(players[players != NO_REASON]).tolist() if rows.values else ():
        positions, ranks = np.nonzero(players == player)
        pieces.append(_value(rows.column(player).iloc[positions]))
        places[positions, ranks] = count + np.arange(positions.size)
        count += positions.size
    return Value(*map(pa.concat_arrays, zip(*pieces, strict=True))), places


def _in_full(value: Any) -> str:
    """A label rounds a group's numbers, and a file must not."""
    if isinstance(value, tuple):
        return ", ".join(map(_in_full, value))
    is_number = isinstance(value, float | np.floating) and not np.isnan(value)
    return str(value).removesuffix(".0") if is_number else shown_value(value)


def _value(cells: pd.Series) -> Value:
    if cells.dtype.kind in "iuf":
        typed = pa.table([pa.array(cells, from_pandas=True)], ["cells"])[0].combine_chunks()
        return Value(pc.cast(typed, pa.string()), pc.cast(typed, pa.float64(), safe=False))
    values = cells.to_numpy(object)
    type_codes, types = pd.factorize(np.frompyfunc(type, 1, 1)(values))
    texts, numbers = np.empty(values.size, object), np.full(values.size, np.nan)
    for code, cell_type in enumerate(types):
        alike = type_codes == code
        if issubclass(cell_type, Real) and cell_type is not bool:
            numbers[alike] = values[alike]
        texts[alike] = list(map(str if issubclass(cell_type, Real | str) else _in_full, values[alike]))
    return Value(pa.array(texts, pa.string(), mask=pd.isna(values)), pa.array(numbers, from_pandas=True))
