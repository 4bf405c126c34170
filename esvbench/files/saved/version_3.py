"""Format 3, which is the one that is written: one array over the rows for each field."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from esvbench.adapters.output import Kind
from esvbench.data.containers import as_frame
from esvbench.data.distributions import Movement
from esvbench.data.players import Players
from esvbench.data.values import FeatureValues
from esvbench.files.saved.groups import groups_content, read_groups
from esvbench.files.saved.scalars import from_json, objects, to_json
from esvbench.results.base import Results, answers_of, rows_of
from esvbench.results.registry import find_method
from esvbench.results.rows import Mean, Quantity, Question, Rows, Sources
from esvbench.solvers.answers import Answers


def content(results: Results[Any]) -> dict[str, Any]:
    rows, answers, values = rows_of(results), answers_of(results), results.feature_values
    levels = [rows.labels.get_level_values(level) for level in range(rows.labels.nlevels)]
    return {
        "method": results.method,
        "labels": [{"name": to_json(level.name)} | _column_content(level) for level in levels],
        "features": list(map(to_json, rows.features)),
        "feature_values": None if values is None else [_column_content(column) for _, column in values.items()],
        "quantity": rows.quantity._asdict(),
        "outputs": rows.outputs.tolist(),
        "targets": list(map(to_json, rows.targets)),
        "sources": rows.sources._asdict(),
        "dropped_shortcuts": rows.dropped_shortcuts,
        "value_function": rows.value_function,
        "mean": rows.mean and rows.mean._asdict() | {"movements": [each._asdict() for each in rows.mean.movements]},
        "members": list(rows.members.items()),
        "answers": {field.name: _field_content(answers, field.name) for field in fields(answers)},
    }


def read(saved: dict[str, Any]) -> Results[Any]:
    features = list(map(from_json, saved["features"]))
    levels = [
        pd.Index(_read_column(level), name=from_json(level["name"]), tupleize_cols=False) for level in saved["labels"]
    ]
    labels = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    values = None
    if saved["feature_values"] is not None:
        frame = as_frame(list(map(_read_column, saved["feature_values"])))
        values = FeatureValues(frame, Players.one_per_column(features))
    rows = Rows(
        labels=labels,
        features=features,
        values=values,
        quantity=read_quantity(saved["quantity"]),
        outputs=objects(saved["outputs"]),
        targets=objects(list(map(from_json, saved["targets"]))),
        sources=Sources(**saved["sources"]),
        dropped_shortcuts=saved["dropped_shortcuts"],
        value_function=saved["value_function"],
        mean=_read_mean(saved.get("mean")),
        members=dict(saved.get("members", ())),
    )
    arrays = {name: _read_field(name, field, len(features)) for name, field in saved["answers"].items()}
    return assemble(saved["method"], rows, arrays)


def _read_mean(saved: dict[str, Any] | None) -> Mean | None:
    if saved is None:
        return None
    return Mean(Question(saved["question"]), saved["rows"], tuple(Movement(**each) for each in saved["movements"]))


def read_quantity(saved: dict[str, Any]) -> Quantity:
    return Quantity(Kind(saved["kind"]), saved["words"], saved["has_classes"])


def assemble(method_name: str, rows: Rows, arrays: dict[str, np.ndarray]) -> Results[Any]:
    method = find_method(method_name)
    answers = method.answers_class(**arrays)
    by_row = (len(rows.labels),)
    by_feature = (len(rows.labels), len(rows.features))
    fits = (
        all(array.shape in (by_row, by_feature) for array in arrays.values())
        and rows.outputs.shape == rows.targets.shape == answers.predictions.shape == answers.exact.shape == by_row
        and answers.varies.shape == answers.effects.shape == answers.effect_errors.shape == by_feature
        and (rows.values is None or rows.values.cells.shape == by_feature)
    )
    if not fits:
        raise ValueError("an array does not fit the rows and features")
    return method.make_results(rows, answers)


def _field_content(answers: Answers, name: str) -> Any:
    array = getattr(answers, name)
    if name == "groups":
        return groups_content(array)
    return array.tolist() if array.dtype == object else array


def _read_field(name: str, saved: Any, features: int) -> np.ndarray:
    if name == "groups":
        return objects([read_groups(row, features) for row in saved])
    return saved if isinstance(saved, np.ndarray) else objects(saved)


def _column_content(column: pd.Series | pd.Index) -> dict[str, Any]:
    """A categorical column keeps only the categories of its own cells: the others are the background's."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "bif"
    return {"dtype": str(column.dtype), "cells": column.to_numpy() if is_plain else list(map(to_json, column))}


def _read_column(saved: dict[str, Any]) -> pd.Series:
    cells = saved["cells"]
    if isinstance(cells, np.ndarray):
        column = pd.Series(cells)
    else:
        column = pd.Series(objects(list(map(from_json, cells))), dtype=object)
    if saved["dtype"] == "category":
        return column.infer_objects().astype("category")
    with suppress(TypeError, ValueError, NotImplementedError):  # pandas cannot parse an Arrow decimal's name.
        return column.astype(saved["dtype"])
    return column.infer_objects()
