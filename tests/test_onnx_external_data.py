"""An ONNX model cannot make us read another file."""

from pathlib import Path

import numpy as np
import pytest

from esvbench import EsvbenchError, explain

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
helper, FLOAT = onnx.helper, onnx.TensorProto.FLOAT

WEIGHTS = np.float32([[3], [5]])
OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]


def model_of(nodes, **tensors):
    """It multiplies its input by the tensor "w"."""
    graph = helper.make_graph(
        [*nodes, helper.make_node("MatMul", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", FLOAT, [None, 2])],
        [helper.make_tensor_value_info("y", FLOAT, [None, 1])],
        **tensors,
    )
    return helper.make_model(graph, opset_imports=OPSETS, ir_version=9)


def constant(tensor, name="w"):
    return helper.make_node("Constant", [], [name], value=tensor)


def sparse(tensor):
    del tensor.dims[1]
    return helper.make_sparse_tensor(tensor, onnx.numpy_helper.from_array(np.int64([0, 1])), [2, 1])


def in_subgraph(tensor):
    output = helper.make_tensor_value_info("inner", FLOAT, [2, 1])
    branch = helper.make_graph([constant(tensor, "inner")], "branch", [], [output])
    choice = helper.make_node("If", ["always"], ["w"], then_branch=branch, else_branch=branch)
    return model_of([constant(onnx.numpy_helper.from_array(np.array(True)), "always"), choice])


def in_function(tensor):
    model = model_of([helper.make_node("Weights", [], ["w"], domain="local")])
    model.functions.append(helper.make_function("local", "Weights", [], ["w"], [constant(tensor)], OPSETS))
    return model


def in_training_info(tensor):
    model = model_of([constant(onnx.numpy_helper.from_array(WEIGHTS))])
    model.training_info.add().initialization.initializer.append(tensor)
    return model


HOLDERS = {
    "initializer": lambda tensor: model_of([], initializer=[tensor]),
    "constant": lambda tensor: model_of([constant(tensor)]),
    "sparse initializer": lambda tensor: model_of([], sparse_initializer=[sparse(tensor)]),
    "subgraph": in_subgraph,
    "function": in_function,
    "training info": in_training_info,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_tensor_inside_the_file_is_used_wherever_it_stands(holder):
    model = HOLDERS[holder](onnx.numpy_helper.from_array(WEIGHTS, "w"))
    assert explain(model, np.ones(2), np.zeros(2)).shapley.tolist() == pytest.approx([3, 5])


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_tensor_in_another_file_is_refused_wherever_it_stands(cli, holder):
    tensor = onnx.numpy_helper.from_array(WEIGHTS, "w")
    onnx.external_data_helper.set_external_data(tensor, "other.bin")
    tensor.ClearField("raw_data")
    model = HOLDERS[holder](tensor)
    Path("other.bin").write_bytes(WEIGHTS.tobytes())
    Path("model.onnx").write_bytes(model.SerializeToString())
    Path("data.csv").write_text("a,b\n1,1\n0,0\n")
    assert cli("explain", "model.onnx", "data.csv").refused("in other files")
    with pytest.raises(EsvbenchError, match="in other files"):
        explain(model, np.ones(2), np.zeros(2))
