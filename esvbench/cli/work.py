"""All that `esvbench explain` has been asked to do."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from esvbench.cli.inputs import Inputs
from esvbench.explaining.engine import Analysis, prepare
from esvbench.explaining.request import Request
from esvbench.version import __version__

_PREPARED_CELLS = 1 << 20  # The model is checked, and the background prepared, once for this many cells of the rows.


@dataclass(frozen=True)
class Work:
    inputs: Inputs
    runs: list[range]  # Of the table's rows.
    request: Request
    groups: dict[str, list[str]]
    one_hot: list[str] | bool | None
    background_sample: int | None
    suffixes: list[str]

    @property
    def rows_at_once(self) -> int:
        return max(1, _PREPARED_CELLS // self.inputs.table.shape[1])

    def prepared(self, rows: np.ndarray, workers: Any) -> AbstractContextManager[Analysis]:
        model, _, table, background, files = self.inputs
        options: dict[str, Any] = {name: getattr(self, name) for name in ("groups", "one_hot", "background_sample")}
        return prepare(model, table.iloc[rows], background, self.request, files=files, workers=workers, **options)

    def fingerprint(self) -> str:
        """Of all that the results depend on. The number of workers is not part of it."""
        inputs = self.inputs
        settings = (self.runs, self.request, self.groups, self.one_hot, self.background_sample, self.suffixes)
        digest = hashlib.sha256(repr((__version__, settings, list(inputs.table.columns))).encode())
        digest.update(inputs.model_file.read_bytes() if inputs.model_file else b"")
        for frame in (inputs.table, inputs.background):
            digest.update(pd.util.hash_pandas_object(frame).to_numpy())
        return digest.hexdigest()
