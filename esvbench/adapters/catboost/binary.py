"""CatBoost's binary form, which it writes ten times as fast as its JSON.

The file has a magic word, a length, a FlatBuffer of that length with the trees, and then the categories' tables.
The fields below are numbered as in CatBoost's schemas, model.fbs, features.fbs and ctr_data.fbs.
"""

import tempfile
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers import number_types, table

_HEADER_BYTES, _OFFSET_BYTES = 8, 4
_TREES_OF_THE_MODEL = 1


class Trees(IntEnum):
    SCORES = 0
    SPLITS = 1  # For each node, the number of its test.
    SIZES = 2
    CATEGORICAL_FEATURES = 4
    FLOAT_FEATURES = 5
    ONE_HOT_FEATURES = 6
    STATISTICS = 7
    LEAF_VALUES = 8
    LEAF_WEIGHTS = 9
    DISTANCES_TO_CHILDREN = 10  # This and the next are empty for symmetric trees.
    VALUE_STARTS = 11


class FloatFeature(IntEnum):
    COLUMN = 2
    BORDERS = 3
    MISSING_TREATMENT = 5


class CategoricalFeature(IntEnum):
    NUMBER = 0
    COLUMN = 1


class OneHotFeature(IntEnum):
    NUMBER = 0  # Of its categorical feature.
    VALUES = 1


class Statistic(IntEnum):
    DEFINITION = 0  # Its first field's first field is a `Combination`.
    BORDERS = 1


class Combination(IntEnum):
    CATEGORICAL_FEATURES = 0
    FLOAT_SPLITS = 1
    ONE_HOT_SPLITS = 2


class Table(table.Table):
    """A table whose fields are read by their numbers."""

    def number(self, field: int, default: int = -1, kind: Any = number_types.Int32Flags) -> int:
        return self.GetSlot(_slot(field), default, kind)

    def length(self, field: int) -> int:
        offset = self.Offset(_slot(field))
        return self.VectorLen(offset) if offset else 0

    def array(self, field: int, dtype: str) -> np.ndarray:
        length = self.length(field)
        return np.frombuffer(self.Bytes, dtype, length, self.Vector(self.Offset(_slot(field))) if length else 0)

    def table(self, field: int) -> Table:
        return Table(self.Bytes, self.Indirect(self.Pos + self.Offset(_slot(field))))

    def tables(self, field: int) -> list[Table]:
        start = self.Vector(self.Offset(_slot(field))) if self.length(field) else 0
        return [Table(self.Bytes, self.Indirect(start + _OFFSET_BYTES * item)) for item in range(self.length(field))]


def saved_bytes(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder) / "model.cbm"))
        return path.read_bytes()


def trees_table(content: bytes) -> Table:
    """It has the fields of `Trees`."""
    root = Table(content, 0).Indirect(_HEADER_BYTES)
    return Table(content, root).table(_TREES_OF_THE_MODEL)


def _slot(field: int) -> int:
    return 4 + 2 * field
