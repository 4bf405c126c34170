"""The methods by name. Each is imported when it is first needed, since it stands above results, files and views."""

import pkgutil
from functools import cache
from typing import Any

from esvbench.errors import InputError, listing

# In the order in which they run. Shapley values go first, since their table makes the other methods free.
METHODS = {
    "shapley": "esvbench.explaining.methods.shapley:Shapley",
    "lime": "esvbench.explaining.methods.lime:Lime",
    "patterns": "esvbench.explaining.methods.patterns:Patterns",
}
_resolved = cache(pkgutil.resolve_name)


def find_method(name: str) -> Any:
    """The subclass of `Method` with that name."""
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}; choose from {listing(METHODS)}.")
    return _resolved(METHODS[name])
