"""Every route against brute force, on models that nobody thought of. A failure names the seed that repeats it."""

import numpy as np
import pytest
from random_models.cases import draw_case
from random_models.checks import check_case

pytestmark = pytest.mark.filterwarnings("ignore")

QUICK_SEEDS, SLOW_SEEDS, STRESS_SEEDS = range(8), range(8, 72), range(72, 5112)


def check_seed(seed, folder, record_property):
    case = draw_case(seed)
    try:
        outcome = check_case(case, np.random.default_rng(seed), folder)
    except Exception as error:
        error.add_note(f"Seed {seed}: {case}")
        raise
    record_property("shortcuts", (outcome.shortcuts, outcome.unreadable, len(outcome.surprises)))
    # Calling the model gives the right answer too, and so would hide a broken reader.
    assert not outcome.surprises, f"Seed {seed}: {case}"


@pytest.mark.parametrize("seed", QUICK_SEEDS)
def test_every_route_gives_what_brute_force_gives(seed, tmp_path, record_property):
    check_seed(seed, tmp_path, record_property)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SLOW_SEEDS)
def test_on_dozens_of_models(seed, tmp_path, record_property):
    check_seed(seed, tmp_path, record_property)


@pytest.mark.stress
@pytest.mark.parametrize("seed", STRESS_SEEDS)
def test_on_thousands_of_models(seed, tmp_path, record_property):
    check_seed(seed, tmp_path, record_property)
