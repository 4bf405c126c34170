"""A model inside a wrapper, with the output that the wrapper takes of it."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from esvbench import adapters
from esvbench.adapters.base import LastStep
from esvbench.data.encoding import Encoder

RAW, DECIDING = "raw", "deciding"


def member(model: Any, method: str, columns: np.ndarray | None = None) -> LastStep:
    """
    Args:
        method: One of its methods, or RAW, or DECIDING for the scores that its class follows from.
        columns: Those that it is given as a matrix, if it does not get the wrapper's own input.
    """
    adapter: Any = adapters.adapt(model)
    others = {RAW: adapter.raw_output, DECIDING: adapter.deciding_output}
    output = others[method]() if method in others else adapter.output_of(method)
    encoder = None if columns is None else Encoder(partial(_columns_of, columns), partial(_sources, columns))
    return LastStep(encoder, adapter, output)


def _columns_of(columns: np.ndarray, batch: Any) -> Any:
    return check_array(batch, accept_sparse="csr", dtype=None, ensure_all_finite=False)[:, columns]


def _sources(columns: np.ndarray, width: int, names: Any) -> np.ndarray:
    return columns
