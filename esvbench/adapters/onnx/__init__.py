"""An ONNX graph, as `onnx.load` gives it."""

from pathlib import Path
from typing import Any

import onnx

from esvbench.adapters.onnx.adapter import OnnxAdapter

adapt = OnnxAdapter


def load(path: Path) -> Any:
    return onnx.load_from_string(path.read_bytes())  # This opens no other file.
