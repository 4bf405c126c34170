"""A model as an `Explainer` keeps it: adapted once, with the value functions that make its games."""

from functools import cached_property
from typing import Any

from esvbench.adapters import adapt
from esvbench.adapters.fitted import is_same_state
from esvbench.errors import naming_model_errors
from esvbench.explaining.value_functions.base import ValueFunction


class PreparedModel:
    """
    Attributes:
        explained: Makes the games of the output that the user chose.
        was_used: Whether a call has gone through it, and may have read the model.
    """

    def __init__(self, model: Any, model_output: str, value_function: type[ValueFunction]) -> None:
        with naming_model_errors():
            self.adapter = adapt(model)
            self.columns = self.adapter.columns()
            output = self.adapter.raw_output() if model_output == "raw" else self.adapter.output()
            self._fitted_state = self.adapter.fitted_state()
        self.explained = value_function(self.adapter, output)
        self.was_used = False

    @cached_property
    def deciding(self) -> ValueFunction:
        """Makes the games of the scores from which the model's `predict` takes its class."""
        return type(self.explained)(self.adapter, self.adapter.deciding_output())

    @property
    def was_refitted(self) -> bool:
        with naming_model_errors():
            return not is_same_state(self._fitted_state, self.adapter.fitted_state())
