"""Parquet files. Every row is data, and every cell has its type."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from esvbench.errors import InputError
from esvbench.files.tables.sheet import Sheet, loose
from esvbench.system.memory import require_memory

_BYTES_PER_CELL = 32


def read_parquet(path: Path, names: Sequence[str] | None) -> Sheet:
    with pyarrow.parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        cells = sum(group.num_rows * group.num_columns for group in groups)
        require_memory(_BYTES_PER_CELL * cells + sum(group.total_byte_size for group in groups), f"Reading {path}")
        table = file.read()
    return parquet_sheet(path, table, names)


def parquet_sheet(path: Path, table: pyarrow.Table, names: Sequence[str] | None) -> Sheet:
    """The frame's index counts only if one of the names is found there."""
    frame = table.to_pandas()
    if not len(frame):
        raise InputError(f"{path} has no rows.")
    only_in_index = set(map(loose, frame.index.names)) - set(map(loose, frame.columns))
    frame = frame.reset_index(drop=only_in_index.isdisjoint(map(loose, names or ())))
    columns = [cells for _, cells in frame.items()]
    return Sheet(
        path, list(map(str, frame.columns)), texts=None, typed=columns, lines=np.arange(len(frame)), stored=table
    )
