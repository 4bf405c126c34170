"""Making a wrong call of a public function one of our own errors."""

import functools
import inspect
from collections.abc import Callable

from esvbench.errors import OptionError, listing


def public[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """An unknown or missing argument raises an `OptionError`, which is a `TypeError` too."""

    @functools.wraps(function)
    def checked(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except TypeError:
            signature, name = inspect.signature(function), function.__qualname__.removesuffix(".__init__")
            try:
                signature.bind(*arguments, **options)
            except TypeError as mistake:
                unknown = [option for option in options if option not in signature.parameters]
                cause = f" has no option {listing(unknown)}" if unknown else f": {mistake}"
                parameters = [parameter for parameter in signature.parameters if parameter != "self"]
                raise OptionError(f"{name}{cause}. It takes {listing(parameters, 30) or 'no arguments'}.") from None
            raise

    return checked
