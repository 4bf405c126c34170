"""A plain function from a batch of rows to one value, or one row of class scores, per row."""

from typing import Any

from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Kind, Output
from esvbench.errors import InputError


def adapt(model: Any, method: str | None) -> Adapter:
    function = getattr(model, method) if method else model
    if not callable(function):
        raise InputError(f"The model must be callable or have a predict method; got {type(model).__name__}.")
    return FunctionAdapter(function)


class FunctionAdapter(Adapter):
    def fitted_state(self) -> list[Any]:
        return []  # Nothing is read of a function.

    def output(self) -> Output:
        return Output(self.model, Kind.OUTPUT, numbers_its_classes=True, has_cheap_calls=True)
