"""A model as an `Explainer` keeps it: adapted once, with the value functions that make its games."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import pandas as pd

from esvbench.adapters import adapt
from esvbench.adapters.columns import Column
from esvbench.adapters.fitted import is_same_state
from esvbench.adapters.lone_rows import kinds_for, with_types
from esvbench.errors import naming_model_errors
from esvbench.explaining.single_row import SingleRowRoute
from esvbench.explaining.value_functions.base import ValueFunction
from esvbench.solvers.base import Solver

_MOST_ROUTES = 8


class PreparedModel:
    """
    Attributes:
        explained: Makes the games of the output that the user chose.
        was_used: Whether a call has gone through it, and may have read the model.
        routes: For later single rows, by their form.
    """

    def __init__(self, model: Any, model_output: str, value_function: type[ValueFunction]) -> None:
        with naming_model_errors():
            self.adapter = adapt(model)
            self.columns = self.adapter.columns()
            self._fitted_state = self.adapter.fitted_state()
            self.explained = value_function.for_model(self.adapter, model_output)
        self.was_used = False
        self.routes: dict[Hashable, SingleRowRoute] = {}
        self._solvers: dict[str, Solver] = {}
        self._kinds: list[Column] | None = None

    def keep_route(self, form: Hashable, route: SingleRowRoute) -> None:
        self.routes = (self.routes if len(self.routes) < _MOST_ROUTES else {}) | {form: route}

    def solver_for_single_rows(self, solver: Solver) -> Solver:
        """All the routes share it, and so the tables that it prepares."""
        return self._solvers.setdefault(solver.name, solver.for_single_rows())

    def with_types(self, row: pd.DataFrame) -> pd.DataFrame:
        """Gives a row that came without dtypes those that the model takes."""
        self._kinds = self._kinds or kinds_for(self.adapter, row)
        return with_types(row, self._kinds)

    @cached_property
    def deciding(self) -> ValueFunction:
        """Makes the games of the scores from which the model's `predict` takes its class."""
        return type(self.explained)(self.adapter, self.adapter.deciding_output())

    @property
    def was_refitted(self) -> bool:
        try:
            return not is_same_state(self._fitted_state, self.adapter.fitted_state())
        except Exception:  # Reading it again will say what is wrong.
            return True
