"""The factory of games. A value function says what a coalition of features is worth to a model and a row."""

from esvbench.errors import InputError, listing
from esvbench.explaining.value_functions.base import ValueFunction
from esvbench.explaining.value_functions.interventional.value_function import Interventional

# The first is the default.
VALUE_FUNCTIONS: list[type[ValueFunction]] = [
    Interventional,
]


def find_value_function(name: str) -> type[ValueFunction]:
    for value_function in VALUE_FUNCTIONS:
        if name in ("auto", value_function.name):
            return value_function
    names = ["auto", *(value_function.name for value_function in VALUE_FUNCTIONS)]
    raise InputError(f"Unknown value_function {name!r}; choose from {listing(names)}.")
