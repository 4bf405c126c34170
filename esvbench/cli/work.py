"""All that `esvbench explain` has been asked to do."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from esvbench.cli.inputs import Inputs
from esvbench.explaining.analysis import Analysis
from esvbench.explaining.explainer import OneCallExplainer
from esvbench.explaining.methods.base import Method
from esvbench.system.captured.fingerprint import fingerprint
from esvbench.version import __version__

_CELLS_AT_ONCE = 1 << 20  # Of the rows that are aligned and checked together.


@dataclass(frozen=True)
class Work:
    """
    Attributes:
        runs: Of the table's rows.
        options: Those of `Explainer` on which the results depend.
        suffixes: Of the files to write.
    """

    inputs: Inputs
    runs: list[range]
    methods: list[Method]
    options: dict[str, Any]
    suffixes: list[str]
    workers: Any

    @property
    def rows_at_once(self) -> int:
        return max(1, _CELLS_AT_ONCE // self.inputs.table.shape[1])

    @cached_property
    def explainer(self) -> OneCallExplainer:
        explainer = OneCallExplainer(self.inputs.model, self.inputs.background, workers=self.workers, **self.options)
        explainer.find_any_groups_in(self.inputs.table)
        return explainer

    def analysis(self, rows: np.ndarray) -> Analysis:
        return self.explainer.analysis(self.methods, self.inputs.table.iloc[rows], self.inputs.names)

    def fingerprint(self) -> str:
        """Of all that the results depend on. The workers are not part of it."""
        inputs = self.inputs
        settings = (__version__, self.runs, self.methods, self.options, self.suffixes, list(inputs.table.columns))
        digest = hashlib.sha256(repr(settings).encode())
        digest.update(inputs.model_file.read_bytes() if inputs.model_file else b"")
        if inputs.model_file and inputs.model_file.suffix == ".py":  # It may have loaded its weights from elsewhere.
            digest.update(repr(fingerprint({"model": inputs.model})).encode())
        for frame in (inputs.table, inputs.background):
            digest.update(b"none" if frame is None else pd.util.hash_pandas_object(frame).to_numpy())
        return digest.hexdigest()
