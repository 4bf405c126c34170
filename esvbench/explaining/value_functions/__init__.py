"""The factory of games. A value function says what a coalition of features is worth to a model and a row."""

from esvbench.errors import InputError, listing
from esvbench.explaining.value_functions.base import ValueFunction
from esvbench.explaining.value_functions.interventional.value_function import Interventional
from esvbench.explaining.value_functions.path_dependent import PathDependent

# The default is the first that fits the call, with its background or without one.
VALUE_FUNCTIONS: list[type[ValueFunction]] = [
    Interventional,
    PathDependent,
]


def find_value_function(name: str, has_background: bool) -> type[ValueFunction]:
    named = [value_function for value_function in VALUE_FUNCTIONS if name in ("auto", value_function.name)]
    if not named:
        names = ["auto", *(value_function.name for value_function in VALUE_FUNCTIONS)]
        raise InputError(f"Unknown value_function {name!r}; choose from {listing(names)}.")
    for value_function in named:
        if value_function.takes_background == has_background:
            return value_function
    if has_background:
        raise InputError(f"The value function {name!r} takes no background; leave the background out.")
    raise InputError(f"The value function {name!r} needs a background: typical rows, such as some training data.")
