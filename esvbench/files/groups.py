"""Writing the values of a game's groups."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from esvbench.files.writing import printable, replacing, spreadsheet_text
from esvbench.games.tables import player_count
from esvbench.solvers.tables.scales import extended_scales

SUFFIXES = (".csv", ".parquet", ".npy")
_BLOCK_BITS = 16


def write_groups(path: Path, values: np.ndarray, names: list[str]) -> None:
    """Write group values by bitmask as .npy, or as a table of each group's members and its value on both scales."""
    suffix = path.suffix.lower()
    with replacing(path) as stream:
        if suffix == ".npy":
            np.save(stream, values)
            return
        if suffix == ".csv":
            blocks = _blocks(values, _group_labels(list(map(printable, names)), spreadsheet_text))
        else:
            blocks = _blocks(values, _group_labels(names, str))
        first = next(blocks)
        open_writer = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
        with open_writer(stream, first.schema) as writer:
            writer.write_table(first)
            for block in blocks:
                writer.write_table(block)


def write_listed(path: Path, frame: pd.DataFrame) -> None:
    """Write some groups, whose members' names stand as tuples in the column "group"."""
    is_csv = path.suffix.lower() == ".csv"
    spell = spreadsheet_text if is_csv else str
    table = pa.table(frame.assign(group=[spell(" + ".join(map(str, members))) for members in frame["group"]]))
    write = pyarrow.csv.write_csv if is_csv else pyarrow.parquet.write_table
    with replacing(path) as stream:
        write(table, stream)


def _blocks(values: np.ndarray, labels_by_block: Iterator[pa.Array]) -> Iterator[pa.Table]:
    scales = extended_scales(player_count(values))
    for number, labels in enumerate(labels_by_block):
        masks = np.arange(len(labels)) + number * len(labels)
        sizes = np.bitwise_count(masks)
        block = {
            "mask": masks,
            "group": labels,
            "size": sizes,
            "group_value": values[masks],
            "extended_value": values[masks] * scales[sizes],
        }
        yield pa.table(block)


def _group_labels(names: list[str], spell: Callable[[str], str]) -> Iterator[pa.Array]:
    """The labels, a block at a time. Each is its low players' label and then its high players', so lists stay short."""
    low_labels, high_labels = _labels_by_mask(names[:_BLOCK_BITS]), _labels_by_mask(names[_BLOCK_BITS:])
    yield pa.array(map(spell, low_labels), pa.string())
    # A label's start decides whether it is a formula: "-1" is a number, and "-1 + " is not.
    starts = pa.array([spell(f"{label} + ") for label in low_labels[1:]], pa.string())
    for high_label in high_labels[1:]:
        alone = pa.array([spell(high_label)], pa.string())
        yield pa.concat_arrays([alone, pc.binary_join_element_wise(starts, high_label, "")])


def _labels_by_mask(names: list[str]) -> list[str]:
    labels = [""]
    for name in names:
        labels += [f"{label} + {name}" if label else name for label in labels]
    return labels
