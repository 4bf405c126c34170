"""PyTorch's modules. One is called in evaluation mode and without gradients, and is left as it was found."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from esvbench.adapters import sklearn
from esvbench.adapters.base import Adapter
from esvbench.adapters.columns import NUMBER, Column, FileColumn
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.inputs import numbers
from esvbench.adapters.output import Kind, Output
from esvbench.errors import InputError, ModelError

_mode_lock = threading.RLock()  # One thread must not put the training mode back while another predicts.


def adapt(model: Any, method: str | None) -> Adapter:
    is_estimator = hasattr(model, "fit") and hasattr(model, "predict")
    if method or is_estimator:
        return sklearn.adapt(model, method)
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"The model must be a torch.nn.Module; got {type(model).__name__}.")
    return ModuleAdapter(model)


class ModuleAdapter(Adapter):
    def output(self) -> Output:
        return Output(partial(_forward, self.model), Kind.OUTPUT, numbers_its_classes=True, may_be_probability=True)

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return {column.name: NUMBER for column in columns}

    def fitted_state(self) -> list[Any]:
        return []  # Nothing is read of a module.


def _forward(module: torch.nn.Module, batch: Any) -> np.ndarray:
    with _evaluating(module), torch.no_grad():
        answer = module(_as_input(module, batch))
    if not isinstance(answer, torch.Tensor):
        raise ModelError(
            f"The module returns a {type(answer).__name__}, and not one tensor; "
            "wrap it in a module whose forward returns the tensor that you want explained."
        )
    return answer.cpu().double().numpy()


def _as_input(module: torch.nn.Module, batch: Any) -> torch.Tensor:
    """On the module's device and in its dtype. A module that starts with an embedding takes whole numbers."""
    try:
        matrix = numbers(batch, np.arange(batch.shape[1]))
    except Unreadable:
        raise InputError("A PyTorch module takes only numbers; pass a function that encodes the rest.") from None
    weights = (tensor for tensor in chain(module.parameters(), module.buffers()) if tensor.is_floating_point())
    like = next(weights, torch.empty(0))
    takes_codes = isinstance(_first_layer(module), torch.nn.Embedding | torch.nn.EmbeddingBag)
    if takes_codes and (matrix != np.trunc(matrix)).any():
        raise InputError("The module starts with an embedding, so the data must hold whole numbers.")
    return torch.from_numpy(np.ascontiguousarray(matrix)).to(like.device, torch.long if takes_codes else like.dtype)


def _first_layer(module: torch.nn.Module) -> torch.nn.Module:
    return _first_layer(module[0]) if isinstance(module, torch.nn.Sequential) and len(module) else module


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    with _mode_lock:
        modes = {part: part.training for part in module.modules()}
        with suppress(NotImplementedError):  # An exported module keeps the mode in which it was exported.
            module.eval()
        try:
            yield
        finally:
            with suppress(NotImplementedError):
                module.train(modes[module])
            for part, was_training in modes.items():
                part.training = was_training
