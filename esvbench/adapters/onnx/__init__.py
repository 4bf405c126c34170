"""An ONNX graph, as `onnx.load` gives it."""

from esvbench.adapters.onnx.adapter import OnnxAdapter

adapt = OnnxAdapter
