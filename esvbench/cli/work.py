"""All that `esvbench explain` has been asked to do."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from esvbench.cli.inputs import Inputs
from esvbench.data.association import sampled_rows
from esvbench.data.correlated import CORRELATED
from esvbench.explaining.analysis import Analysis
from esvbench.explaining.explainer import OneCallExplainer
from esvbench.explaining.methods.base import Method
from esvbench.files.tables.spooling import Records
from esvbench.system.captured.fingerprint import fingerprint
from esvbench.version import __version__
from esvbench.views.layouts import Layout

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
    layout: Layout
    workers: Any

    @property
    def row_count(self) -> int:
        return sum(map(len, self.runs))

    @property
    def rows_at_once(self) -> int:
        return max(1, _CELLS_AT_ONCE // len(self.inputs.table.columns))

    def row_numbers(self, positions: range | np.ndarray) -> np.ndarray:
        """From positions among the job's rows to those in the table."""
        wanted = np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions
        ends = np.cumsum(list(map(len, self.runs)))
        shifts = np.array([run.stop for run in self.runs]) - ends
        return wanted + shifts[ends.searchsorted(wanted, side="right")]

    def records(self, positions: range | np.ndarray) -> Records:
        return self.inputs.table.take(self.row_numbers(positions))

    @cached_property
    def explainer(self) -> OneCallExplainer:
        inputs = self.inputs
        explainer = OneCallExplainer(inputs.model, inputs.background, workers=self.workers, **self.options)
        if inputs.background is None and self.options["groups"] == CORRELATED:
            explainer.find_any_groups_in(inputs.table.take(sampled_rows(len(inputs.table))).features)
        return explainer

    def analysis(self, records: Records) -> Analysis:
        return self.explainer.analysis(self.methods, records.features, self.inputs.names)

    def fingerprint(self) -> str:
        """Of all that the results depend on. The workers are not part of it."""
        inputs = self.inputs
        settings = (__version__, self.runs, self.methods, self.options, self.suffixes, self.layout)
        digest = hashlib.sha256(repr((*settings, list(inputs.table.columns))).encode())
        digest.update(inputs.model_file.read_bytes() if inputs.model_file else b"")
        if inputs.model_file and inputs.model_file.suffix == ".py":  # It may have loaded its weights from elsewhere.
            digest.update(repr(fingerprint({"model": inputs.model})).encode())
        for features, kept in chain(inputs.table, [Records(inputs.background, None)]):
            digest.update(b"none" if features is None else pd.util.hash_pandas_object(features).to_numpy())
            digest.update(b"" if kept is None else repr(kept.to_pydict()).encode())
        return digest.hexdigest()
