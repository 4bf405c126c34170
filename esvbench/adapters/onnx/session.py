"""Running an ONNX graph on a batch of rows."""

import os
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.data.containers import is_sparse
from esvbench.errors import InputError, import_extra


class Input(NamedTuple):
    name: str
    dtype: np.dtype
    shape: list[int]  # 0 where a size is free.
    missing_text: str  # How this input spells a missing value, if it takes text.


class Session:
    """Takes one matrix, or a frame with one column per input."""

    def __init__(self, serialised: bytes, inputs: list[Input], by_name: bool) -> None:
        self._serialised, self._inputs, self._by_name = serialised, inputs, by_name

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_runtime"}

    def run(self, outputs: list[str], batch: Any) -> np.ndarray:
        """The outputs side by side."""
        batch = batch.toarray() if is_sparse(batch) else batch
        feeds = {one.name: _feed(one, batch[one.name] if self._by_name else batch) for one in self._inputs}
        rows = batch.shape[0]
        size = self._inputs[0].shape[0] or rows  # A graph may fix its batch's size.
        answers = []
        for start in range(0, rows, size):
            chosen = slice(None) if size == rows else np.arange(start, start + size) % rows
            tensors = self._runtime.run(outputs, {name: feed[chosen] for name, feed in feeds.items()})
            answers.append(np.hstack([tensor.reshape(size, -1) for tensor in tensors]))
        return np.vstack(answers)[:rows]

    @cached_property
    def _runtime(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # Set in workers; it ignores that itself.
            options.intra_op_num_threads = int(threads)
        return runtime.InferenceSession(self._serialised, options, providers=["CPUExecutionProvider"])


def _feed(declared: Input, values: Any) -> np.ndarray:
    if declared.dtype.kind == "O":
        given = np.asarray(values, dtype=object)
        feed = np.where(pd.isna(given), declared.missing_text, given)
    else:
        given = np.asarray(values)
        with np.errstate(invalid="ignore"):
            feed = given.astype(declared.dtype)
        if declared.dtype.kind in "iub" and (feed != given).any():
            raise InputError(f"The ONNX input {declared.name!r} takes whole numbers, and the data has others.")
    return feed.reshape(len(feed), -1) if len(declared.shape) == 2 else feed.ravel()
