"""An ONNX file as a model."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from esvbench.errors import InputError, import_extra
from esvbench.models.predictor import Predictor
from esvbench.models.schema import NUMBER, TEXT


class OnnxModel:
    """Takes one matrix, or one named input per column."""

    def __init__(self, serialised: bytes, inputs: dict[str, np.dtype], width: int | None, output: str) -> None:
        self._serialised, self._inputs, self._output = serialised, inputs, output
        by_name = len(inputs) > 1
        self.feature_names_in_ = list(inputs) if by_name else None
        self.n_features_in_ = len(inputs) if by_name else width
        kinds = [TEXT if dtype.kind == "O" else NUMBER for dtype in inputs.values()]
        self.column_kinds = kinds if by_name else kinds * (width or 0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @cached_property
    def _session(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = import_extra("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.log_severity_level = 4
        # From bytes, so that the file cannot name other files to read.
        return runtime.InferenceSession(self._serialised, options, providers=["CPUExecutionProvider"])

    def __call__(self, batch: Any) -> np.ndarray:
        feeds = {}
        for declared in self._session.get_inputs():
            dtype = self._inputs[declared.name]
            values = batch[declared.name] if self.feature_names_in_ else batch
            given = np.asarray(values.fillna("") if dtype.kind == "O" and hasattr(values, "fillna") else values)
            with np.errstate(invalid="ignore"):
                feed = given.astype(dtype)
            if dtype.kind in "iub" and (feed != given).any():
                raise InputError(f"The ONNX input {declared.name!r} takes whole numbers, and the data has others.")
            feeds[declared.name] = feed.reshape(len(batch), -1) if len(declared.shape) == 2 else feed.ravel()
        return self._session.run([self._output], feeds)[0]


def load_onnx(path: Path) -> Predictor:
    onnx = import_extra("onnx", "onnx")
    model = onnx.load_from_string(path.read_bytes())
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    if any(map(onnx.external_data_helper.uses_external_data, constants.values())):
        raise InputError(f"{path} keeps its weights in other files; save it as one file.")
    declared = {entry.name: entry.type.tensor_type for entry in graph.input if entry.name not in constants}
    inputs = {name: onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) for name, tensor in declared.items()}
    width = next(iter(declared.values())).shape.dim[-1].dim_value or None

    # A classifier's outputs are its labels, then its scores. Take those before they become dictionaries.
    output, classes = graph.output[-1].name, None
    if "classes" in constants:
        classes = onnx.numpy_helper.to_array(constants["classes"]).ravel().tolist()
    for node in graph.node:
        if node.op_type == "ZipMap":
            output = node.input[0]
            graph.output.append(onnx.ValueInfoProto(name=output))
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels"):
                classes = [label.decode() for label in attribute.strings] or list(attribute.ints)
    function = OnnxModel(model.SerializeToString(), inputs, width, output)
    if classes is None:
        return Predictor(function, function)
    return Predictor(function, function, tuple(classes), "probability" if "prob" in output else "score")
