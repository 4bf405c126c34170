"""Every route against brute force, on models that nobody thought of. A failure names the seed that repeats it."""

import numpy as np
import pytest
from random_models.cases import draw_case
from random_models.checks import check_case

pytestmark = pytest.mark.filterwarnings("ignore")

QUICK_MODELS, STRESS_MODELS = 72, 5040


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


@pytest.mark.parametrize("seed", range(QUICK_MODELS))
def test_every_route_gives_what_brute_force_gives(seed, tmp_path, record_property):
    check_seed(seed, tmp_path, record_property)


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(QUICK_MODELS, QUICK_MODELS + STRESS_MODELS))
def test_on_thousands_of_models(seed, tmp_path, record_property):
    check_seed(seed, tmp_path, record_property)
