"""How much longer to sample, for errors within a share of the largest value."""

import numpy as np

from esvbench.solvers.groups.base import Measured

_MOST_GROWTH = 3.0  # In one round.
_MARGIN = 1.1  # Errors are estimates too, and a further round has its own cost.


def growth_needed(measured: Measured, precision: float | None) -> float:
    """Returns the further samples that the precision seems to take, as a multiple of those so far."""
    if precision is None:
        return 0
    allowed = precision * np.abs(measured.values).max()
    error = measured.errors.max()
    if not allowed:  # Every sample so far was 0.
        return np.inf
    return _MARGIN * (error / allowed) ** 2 - 1 if error > allowed else 0


def next_rows(rows: int, growth: float) -> int:
    return int(rows * min(growth, _MOST_GROWTH))
