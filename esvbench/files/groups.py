"""Writing the values of a game's groups."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from esvbench.files.writing import replacing, spreadsheet_text
from esvbench.solvers.tables.scales import extended_scales

SUFFIXES = (".csv", ".parquet", ".npy")
_BLOCK_BITS = 16


def write_groups(path: Path, values: np.ndarray, names: list[str]) -> None:
    """Group values by bitmask as .npy, or as a table with each group's members and its value on both scales."""
    suffix = path.suffix.lower()
    with replacing(path) as stream:
        if suffix == ".npy":
            np.save(stream, values)
            return
        blocks = _blocks(values, names, spreadsheet_text if suffix == ".csv" else str)
        first, open_writer = next(blocks), pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
        with open_writer(stream, first.schema) as writer:
            writer.write_table(first)
            for block in blocks:
                writer.write_table(block)


def write_listed(path: Path, frame: pd.DataFrame) -> None:
    """Some groups, whose members' names stand as tuples in the column "group"."""
    is_csv = path.suffix.lower() == ".csv"
    spell = spreadsheet_text if is_csv else str
    table = pa.table(frame.assign(group=[spell(" + ".join(map(str, members))) for members in frame["group"]]))
    with replacing(path) as stream:
        (pyarrow.csv.write_csv if is_csv else pyarrow.parquet.write_table)(table, stream)


def _blocks(values: np.ndarray, names: list[str], spell: Callable[[str], str]) -> Iterator[pa.Table]:
    scales = extended_scales(len(names))
    # A label is its low players' label joined to its high players', so only short lists are built here.
    low, high = [""], [""]
    for player, name in enumerate(map(spell, names)):
        labels = low if player < _BLOCK_BITS else high
        labels += [f"{label} + {name}" if label else name for label in labels]
    low_labels = pa.array([label or None for label in low], pa.string())
    for number, high_label in enumerate(high):
        masks = np.arange(len(low)) + number * len(low)
        ends = pa.array([high_label or None] * len(low), pa.string())
        joined = pc.binary_join_element_wise(low_labels, ends, " + ")
        sizes = np.bitwise_count(masks)
        block = {
            "mask": masks,
            "group": pc.coalesce(joined, low_labels, ends, ""),
            "size": sizes,
            "group_value": values[masks],
            "extended_value": values[masks] * scales[sizes],
        }
        yield pa.table(block)
