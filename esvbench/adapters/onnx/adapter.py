"""What an ONNX graph's outputs mean. Their names do not tell: a linear SVM's scores are called "probabilities"."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from esvbench.adapters.base import Adapter
from esvbench.adapters.columns import NUMBER, TEXT, Column, FileColumn
from esvbench.adapters.onnx.external_data import refuse_external_data
from esvbench.adapters.onnx.graph import Graph, has_attribute
from esvbench.adapters.onnx.session import Input, Session
from esvbench.adapters.output import Function, Kind, Output, two_sided, votes
from esvbench.data.alignment import ModelColumns
from esvbench.errors import InputError


class OnnxAdapter(Adapter):
    def __init__(self, model: Any, method: str | None = None) -> None:
        refuse_external_data(model)
        super().__init__(onnx.ModelProto())
        self.model.CopyFrom(model)
        self._graph = Graph(self.model.graph)
        self._inputs = [self._input(one) for one in self.model.graph.input if one.name not in self._graph.constants]
        if not self._inputs or not self.model.graph.output:
            raise InputError("The ONNX model needs at least one input and one output.")
        # A classifier's outputs are its label, then its scores.
        outputs = list(self.model.graph.output)
        self._label = None if _holds_scores(outputs[0]) else outputs[0].name
        self._scores = [self._as_tensor(output.name) for output in outputs if _holds_scores(output)]
        self._classes = self._graph.classes(self._label) if self._label else None
        self._session = Session(self.model.SerializeToString(), self._inputs, by_name=len(self._inputs) > 1)

    def output(self) -> Output:
        if self._classes is None:
            return self._output_without_classes()
        is_binary = len(self._classes) == 2
        if not self._scores or (self._scores_pairs and not is_binary):
            return self._votes()
        one_per_class = len(self._scores) == len(self._classes)  # As zipmap="columns" exports them.
        function = self._function(self._scores if one_per_class else self._scores[:1])
        if self._scores_pairs:  # The operator puts the second class's score first.
            function = partial(_reversed, function)
        output = Output(two_sided(function, 0), Kind.SCORE, "scores", self._classes, predict=self._predict)
        if self._label_is_svm and not self._scores_pairs:  # Its label comes from votes, and its scores do not.
            output = replace(output, rule=None)
        return replace(output, may_be_probability=True)

    def deciding_output(self) -> Output:
        output = self.output()
        return self._votes() if output.rule is None else output

    def columns(self) -> ModelColumns:
        if len(self._inputs) > 1:
            return ModelColumns([one.name for one in self._inputs], len(self._inputs))
        shape = self._inputs[0].shape
        return ModelColumns(None, shape[-1] or None if len(shape) > 1 else 1, trained_on_array=True)

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        inputs = self._inputs if len(self._inputs) > 1 else self._inputs * len(columns)
        return {column.name: self._kind(one) for column, one in zip(columns, inputs, strict=False)}

    def _kind(self, declared: Input) -> Column:
        if declared.dtype.kind != "O":
            return NUMBER
        categories = self._graph.known_texts(declared.name) - {"", "nan"}
        return Column("category", tuple(sorted(categories))) if categories else TEXT

    def _output_without_classes(self) -> Output:
        """The first output that holds numbers. A later one is something beside it, such as a deviation."""
        if not self._scores:
            raise InputError("The ONNX model returns only labels, and does not list its classes.")
        function = self._function(self._scores[:1])
        if self._label is None:
            is_regressor = getattr(self._graph.origin(self._scores[0]), "op_type", "").endswith("Regressor")
            return Output(function, Kind.OUTPUT, numbers_its_classes=not is_regressor)
        picked_by = getattr(self._graph.origin(self._label), "op_type", None)
        if picked_by in ("ArgMax", "ArgMin"):  # The label is a score's number.
            return Output(
                function, Kind.SCORE, numbers_its_classes=True, may_be_probability=True, predict=self._predict
            )
        return Output(function, Kind.SCORE)

    def _votes(self) -> Output:
        assert self._classes is not None
        return votes(self._predict, self._classes)

    @property
    def _predict(self) -> Function:
        return self._function([str(self._label)])

    def _function(self, outputs: list[str]) -> Function:
        return partial(self._session.run, outputs)

    @property
    def _label_is_svm(self) -> bool:
        return self._graph.origin(str(self._label)).op_type == "SVMClassifier"

    @property
    def _scores_pairs(self) -> bool:
        """Whether the scores are an SVM's own, with one for each pair of classes."""
        node = self._graph.origin(self._scores[0])
        is_svm = node is not None and node.op_type == "SVMClassifier"
        return is_svm and has_attribute(node, "support_vectors") and not has_attribute(node, "prob_a")

    def _input(self, declared: Any) -> Input:
        tensor = declared.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        # An exported imputer looks for an empty text, and an exported encoder spells NaN out.
        missing_text = "" if dtype.kind == "O" and "" in self._graph.known_texts(declared.name) else "nan"
        return Input(declared.name, dtype, [size.dim_value for size in tensor.shape.dim] or [0, 0], missing_text)

    def _as_tensor(self, output: str) -> str:
        """Scores as they are before they become dictionaries."""
        node = self._graph.producer(output)
        if node is None or node.op_type != "ZipMap":
            return output
        self.model.graph.output.append(onnx.ValueInfoProto(name=node.input[0]))
        return node.input[0]


def _holds_scores(output: Any) -> bool:
    if not output.type.HasField("tensor_type"):
        return True  # A list of dictionaries.
    return onnx.helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type).kind == "f"


def _reversed(function: Function, batch: Any) -> np.ndarray:
    return function(batch)[:, ::-1]
