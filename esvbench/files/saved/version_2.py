"""Formats 2 and 3: one array over the rows for each field. Format 3 adds the shortcuts that were dropped."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.containers import as_frame
from esvbench.data.players import Players
from esvbench.data.values import FeatureValues
from esvbench.files.saved.groups import groups_content, read_groups
from esvbench.files.saved.scalars import from_json, objects, to_json
from esvbench.results.base import Results
from esvbench.results.registry import find_method
from esvbench.results.rows import Rows, Sources
from esvbench.solvers.answers import Answers

_BY_FEATURE = ("varies", "values", "errors", "weights")


def content(results: Results[Any]) -> dict[str, Any]:
    rows, values = results.rows, results.feature_values
    levels = [rows.labels.get_level_values(level) for level in range(rows.labels.nlevels)]
    return {
        "method": results.method,
        "labels": [{"name": to_json(level.name)} | _column_content(level) for level in levels],
        "features": list(map(to_json, rows.features)),
        "feature_values": None if values is None else [_column_content(column) for _, column in values.items()],
        "outputs": rows.outputs.tolist(),
        "targets": list(map(to_json, rows.targets)),
        "sources": rows.sources._asdict(),
        "dropped_shortcuts": rows.dropped_shortcuts,
        "answers": {field.name: _field_content(results.answers, field.name) for field in fields(results.answers)},
    }


def read(saved: dict[str, Any]) -> Results[Any]:
    features = list(map(from_json, saved["features"]))
    levels = [
        pd.Index(_read_column(level), name=from_json(level["name"]), tupleize_cols=False) for level in saved["labels"]
    ]
    labels = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
    values = None
    if saved["feature_values"] is not None:
        values = FeatureValues(
            as_frame(list(map(_read_column, saved["feature_values"]))), Players.one_per_column(features)
        )
    outputs, targets = objects(saved["outputs"]), objects(list(map(from_json, saved["targets"])))
    sources, dropped_shortcuts = Sources(**saved.get("sources", {})), saved.get("dropped_shortcuts", {})
    rows = Rows(labels, features, values, outputs, targets, sources, dropped_shortcuts)
    answers = {name: _read_field(name, field, len(features)) for name, field in saved["answers"].items()}
    return assemble(saved["method"], rows, answers)


def assemble(method: str, rows: Rows, answers: dict[str, np.ndarray]) -> Results[Any]:
    count = len(rows.labels)
    if method == "lime" and "errors" not in answers:  # Sampled weights that were saved without have no interval.
        answers = answers | {"errors": np.where((answers["weights"] != 0) & ~answers["exact"][:, None], np.inf, 0)}
    shapes_fit = all(
        own.shape == (count, len(rows.features))[: 1 + (name in _BY_FEATURE)] for name, own in answers.items()
    )
    values_fit = rows.values is None or rows.values.cells.shape == (count, len(rows.features))
    if not (shapes_fit and values_fit and len(rows.outputs) == len(rows.targets) == count):
        raise ValueError("an array does not fit the rows and features")
    kind = find_method(method).results_type
    return kind(rows, kind.answers_type(**answers))


def _field_content(answers: Answers, name: str) -> Any:
    array = getattr(answers, name)
    if name == "groups":
        return groups_content(array)
    return array.tolist() if array.dtype == object else array


def _read_field(name: str, saved: Any, features: int) -> np.ndarray:
    if name == "groups":
        return objects([read_groups(own, features) for own in saved])
    return saved if isinstance(saved, np.ndarray) else objects(saved)


def _column_content(column: pd.Series | pd.Index) -> dict[str, Any]:
    """A categorical column keeps only the categories of its own cells: the others are the background's."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "bif"
    return {"dtype": str(column.dtype), "cells": column.to_numpy() if is_plain else list(map(to_json, column))}


def _read_column(saved: dict[str, Any]) -> pd.Series:
    cells = saved["cells"]
    column = (
        pd.Series(cells)
        if isinstance(cells, np.ndarray)
        else pd.Series(objects(list(map(from_json, cells))), dtype=object)
    )
    if saved["dtype"] == "category":
        return column.infer_objects().astype("category")
    # Before version 3, pandas takes "str" as an order to spell every cell out, a missing one too.
    if saved["dtype"] != "str":
        with suppress(TypeError, ValueError, NotImplementedError):  # pandas cannot parse an Arrow decimal's name.
            return column.astype(saved["dtype"])
    return column.infer_objects()
