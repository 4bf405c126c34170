"""Refusing an ONNX model that names other files. The runtime would read them from the working folder."""

from collections.abc import Iterator
from typing import Any

import onnx

from esvbench.errors import InputError


def refuse_external_data(model: onnx.ModelProto) -> None:
    if any(map(onnx.external_data_helper.uses_external_data, _tensors_in(model))):
        raise InputError(
            "The ONNX model keeps tensors in other files, which esvbench does not read. If you trust it, "
            'save it as one file: onnx.save(onnx.load("model.onnx"), "whole.onnx").'
        )


def _tensors_in(message: Any) -> Iterator[onnx.TensorProto]:
    """Follows every field: tensors also stand in attributes, subgraphs, functions and sparse tensors."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, content in message.ListFields():
        if field.message_type is None:
            continue
        is_one_message = hasattr(content, "ListFields")
        for child in [content] if is_one_message else content:
            yield from _tensors_in(child)
