"""The solvers against closed forms, at sizes where nothing else can check them."""

import numpy as np
import pytest

from esvbench import group_values, shapley_values
from esvbench.system.memory import available_bytes


def unanimity_mix(n, offset, magnitudes):
    """offset + sum of c * [T is present], with c chosen so that the table holds it without rounding."""
    random = np.random.default_rng(n)
    table, terms = np.full((2,) * n, offset), []
    for _ in range(12):
        players = random.choice(n, random.integers(1, 7), replace=False)
        factor = random.integers(-99, 99) * 2.0 ** random.integers(*magnitudes)
        table[tuple(1 if n - 1 - axis in players else slice(None) for axis in range(n))] += factor
        terms.append((int((1 << players).sum()), factor))
    return table.ravel(), terms


def closed_form(groups, terms):
    """A group that meets T counts as one player among T's others."""
    return sum(factor * (groups & mask != 0) / (np.bitwise_count(~groups & mask) + 1) for mask, factor in terms)


@pytest.mark.parametrize(
    ("offset", "magnitudes"), [(0.0, (0, 1)), (2.0**50, (0, 1)), (2.0**20, (-20, 20))], ids=["plain", "offset", "mixed"]
)
@pytest.mark.parametrize("n", [20, *(pytest.param(n, marks=pytest.mark.stress) for n in (26, 28, 30))])
def test_errors_stay_at_rounding_level(n, offset, magnitudes):
    if available_bytes() < 9 << n:
        pytest.skip("not enough memory")
    table, terms = unanimity_mix(n, offset, magnitudes)
    singles = 1 << np.arange(n)
    groups = np.r_[singles, np.random.default_rng(0).integers(2**n, size=200_000)]
    scale = max(abs(factor) for _, factor in terms)
    single_error = np.abs(shapley_values(table) - closed_form(singles, terms)).max() / scale
    group_error = np.abs(group_values(table, overwrite=True)[groups] - closed_form(groups, terms)).max() / scale
    print(f"\nn = {n}: groups {group_error:.1e}, singles {single_error:.1e}")  # noqa: T201
    assert group_error < 5e-15 and single_error < 5e-14
