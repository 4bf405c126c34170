"""Labels and cells in JSON. A value of a type that JSON lacks becomes `{"type": name, "value": ...}`."""

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd


class _Form(NamedTuple):
    python_type: type
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def to_json(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.timedelta64):
        value = pd.Timedelta(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for name, form in _FORMS.items():
        if isinstance(value, form.python_type):
            return {"type": name, "value": form.write(value)}
    return str(value)


def from_json(value: Any) -> Any:
    return _FORMS[value["type"]].read(value["value"]) if isinstance(value, dict) else value


def objects(values: list[Any]) -> np.ndarray:
    """One entry per value, also where the values are sequences."""
    return np.fromiter(values, object, len(values))


def _write_time(moment: datetime.datetime) -> list[str | None]:
    zone = getattr(moment.tzinfo, "key", getattr(moment.tzinfo, "zone", None))
    return [moment.isoformat(), zone]


def _read_time(saved: list[Any]) -> pd.Timestamp:
    text, zone = saved
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


# A subclass stands before its base.
_FORMS = {
    "float": _Form(float, repr, float),
    "NA": _Form(type(pd.NA), lambda _: None, lambda _: pd.NA),
    "NaT": _Form(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "tuple": _Form(tuple, lambda items: list(map(to_json, items)), lambda items: tuple(map(from_json, items))),
    "timestamp": _Form(datetime.datetime, _write_time, _read_time),
    "date": _Form(datetime.date, str, datetime.date.fromisoformat),
    "time": _Form(datetime.time, str, datetime.time.fromisoformat),
    "timedelta": _Form(datetime.timedelta, lambda span: pd.Timedelta(span).isoformat(), pd.Timedelta),
    "period": _Form(
        pd.Period, lambda period: [str(period.start_time), period.freqstr], lambda saved: pd.Period(*saved)
    ),
    "interval": _Form(
        pd.Interval,
        lambda span: to_json((span.left, span.right, span.closed)),
        lambda saved: pd.Interval(*from_json(saved)),
    ),
    "decimal": _Form(Decimal, str, Decimal),
    "uuid": _Form(UUID, str, UUID),
    "bytes": _Form(bytes, bytes.hex, bytes.fromhex),
}
