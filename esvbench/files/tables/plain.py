"""The fast way through a regular text file: Arrow parses the columns whose first rows are plainly numbers.

It gives what the careful way would, or else nothing.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.files.tables.arrow import Body
from esvbench.files.tables.sheet import Numbers
from esvbench.files.tables.texts import USUAL_GAPS
from esvbench.system.jit import kernel
from esvbench.system.threads import available_cores, run_stages

_SEGMENT_BYTES = 1 << 22
_SEGMENT_BYTES_PER_COLUMN = 1 << 13  # Arrow has a cost for each column of each segment.
_GAP = "|".join(map(re.escape, USUAL_GAPS))
_WHOLE = re.compile(rf"(?:(?:-?\d{{1,18}}|{_GAP})\n)+")
_FRACTIONS = {mark: re.compile(rf"(?:(?:-?\d+(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?|{_GAP})\n)+") for mark in ".,"}
# A number whose mark cannot be a thousands separator.
_TELLING = {mark: re.compile(rf"[{mark}](?!\d{{3}}\b)|\d{{4}}[{mark}]|\b0[{mark}]") for mark in ".,"}


class PlainBody(NamedTuple):
    rows: int
    texts: Callable[[int], pa.ChunkedArray]
    numbers: Numbers


class _Plan(NamedTuple):
    """How each column is parsed, by what its first rows look like."""

    types: dict[int, pa.DataType]
    whole: list[int]
    numeric: list[int]
    mark: str
    telling_marks: set[str]
    may_turn_fractional: bool  # Whether a whole column's later 1.234 would be beyond doubt.


class _Segment(NamedTuple):
    """A run of lines. Reading a few megabytes at a time lets Arrow use the same memory again."""

    body: Body
    rows: slice


def read_plainly(body: Body, first_rows: list[list[str]], dots_are_decimal: bool) -> PlainBody | None:
    if not first_rows or any(len(row) != body.width for row in first_rows):
        return None
    plan = _plan(["\n".join(cells) + "\n" for cells in zip(*first_rows, strict=True)], dots_are_decimal)
    if not plan.numeric:
        return None
    segments = _segments(body)
    numbers = np.empty((len(plan.numeric), segments[-1].rows.stop))
    read = run_stages(
        lambda place: _read_segment(segments[place], plan, numbers), [range(len(segments))], available_cores()
    )
    if not all(read):
        return None
    parts = [own for own in read if own]

    values = {}
    for column, place in zip(numbers, plan.numeric, strict=True):
        as_integers = [segment.rows for segment, part in zip(segments, parts, strict=True) if place in part.integers]
        for rows in as_integers if len(as_integers) < len(segments) else ():
            column[rows] = column[rows].view(np.int64)
        values[place] = column.view(np.int64) if len(as_integers) == len(segments) else column

    @cache
    def texts(place: int) -> pa.ChunkedArray:
        if place not in values:
            column = pa.chunked_array([chunk for part in parts for chunk in part.texts[place].chunks])
            if not (body.has_quotes and any(map(_has_na, column.chunks))):
                return column
        return (body.read_texts([place]) or [])[0]

    return PlainBody(numbers.shape[1], texts, Numbers(values, plan.telling_marks))


def _plan(samples: list[str], dots_are_decimal: bool) -> _Plan:
    """`samples` has each column's first cells, a line each."""
    whole = {place for place, text in enumerate(samples) if _WHOLE.fullmatch(text) and re.search(r"\d", text)}
    by_mark = {mark: _fraction_columns(samples, whole, mark, dots_are_decimal) for mark in ".,"}
    mark = max(by_mark, key=lambda mark: len(by_mark[mark]))
    numeric = dict.fromkeys(whole, pa.int64()) | dict.fromkeys(by_mark[mark], pa.float64())
    types = {place: numeric.get(place) or _text_type(text) for place, text in enumerate(samples)}
    telling = {mark} if any(_TELLING[mark].search(samples[place]) for place in by_mark[mark]) else set()
    return _Plan(types, sorted(whole), sorted(numeric), mark, telling, dots_are_decimal and mark == ".")


def _segments(body: Body) -> list[_Segment]:
    text, segments, start, rows = np.frombuffer(body.data, np.uint8), [], body.start, 0
    size = max(_SEGMENT_BYTES, _SEGMENT_BYTES_PER_COLUMN * body.width)
    while start < body.stop:
        stop = body.data.find(b"\n", start + size, body.stop) + 1 or body.stop
        lines = _count_lines(text[start : stop - 1]) + 1
        segments.append(_Segment(replace(body, start=start, stop=stop), slice(rows, rows + lines)))
        start, rows = stop, rows + lines
    return segments


class _Read(NamedTuple):
    texts: dict[int, pa.ChunkedArray]
    integers: set[int]  # The columns whose place in `numbers` holds the bits of integers.


def _read_segment(segment: _Segment, plan: _Plan, numbers: np.ndarray) -> _Read | None:
    """Writes its rows of the numeric columns into `numbers`."""
    body, options = segment.body, {"null_values": list(USUAL_GAPS), "decimal_point": plan.mark}
    # Arrow would read 0x1F as a whole number.
    may_have_hex = bool(plan.whole) and any(body.holds(letter) and body.holds(b"0" + letter) for letter in (b"x", b"X"))
    columns = None if may_have_hex else body.read(plan.types, threaded=False, **options)
    if columns is None and plan.may_turn_fractional:
        columns = body.read(plan.types | dict.fromkeys(plan.whole, pa.float64()), threaded=False, **options)
    if columns is None or len(columns[0]) != segment.rows.stop - segment.rows.start or body.has_line_breaks(columns):
        return None
    if _has_row_of_gaps([columns[place] for place in plan.numeric]):
        return None  # It may be an empty row, or a remark.
    read, whole = _Read(dict(enumerate(columns)), set()), set(plan.whole)
    for target, place in zip(numbers[:, segment.rows], plan.numeric, strict=True):
        values = read.texts.pop(place).to_numpy()
        if place in whole and values.dtype.kind == "f" and (values == values.round()).all():
            if np.abs(values).max() >= 2**53:
                return None  # Digits may have been lost.
            values = values.astype(np.int64)
        if values.dtype.kind == "i":
            read.integers.add(place)
        target.view(values.dtype)[:] = values
    return read


def _fraction_columns(samples: list[str], whole: set[int], mark: str, dots_are_decimal: bool) -> set[int]:
    is_certain = mark == "." and dots_are_decimal
    return {
        place
        for place, text in enumerate(samples)
        if place not in whole
        and mark in text
        and _FRACTIONS[mark].fullmatch(text)
        and (is_certain or _TELLING[mark].search(text))
    }


def _text_type(sample: str) -> pa.DataType:
    cells = sample.split("\n")
    return pa.dictionary(pa.int32(), pa.string()) if 2 * len(set(cells)) < len(cells) else pa.string()


def _has_na(cells: pa.Array) -> bool:
    return pc.any(pc.equal(getattr(cells, "dictionary", cells), "NA")).as_py()


def _has_row_of_gaps(columns: list[pa.ChunkedArray]) -> bool:
    if not all(column.null_count for column in columns):
        return False
    return pc.any(reduce(pc.and_, (column.is_null() for column in columns))).as_py()


@kernel
def _count_lines(text: np.ndarray) -> int:
    count = 0
    for place in range(np.uint64(text.size)):
        count += text[place] == np.uint8(ord("\n"))
    return count
