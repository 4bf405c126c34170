"""Reading games off a model's trees, for interventional TreeSHAP or to stand in for the model."""

from dataclasses import replace
from functools import partial

from esvbench.adapters.forest import Forest
from esvbench.adapters.links import IDENTITY
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.checks.trees import ReadTrees, check_mixing_kernel, check_permutations, check_tree_solver
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Batch, MoreRows, StandIn
from esvbench.explaining.value_functions.reading import CallReading
from esvbench.games.forest.model import ForestModel
from esvbench.games.forest.paths import MOST_SLOTS
from esvbench.games.forest.reading import of_batch, read_background, with_rows

SHORTCUT = "trees"
_LEAST_BUDGET = 1000  # Checking the trees takes some model rows too, and reading them takes longer than these.


def read_batch(reading: CallReading) -> Batch | None:
    """For an output that is a sum of trees."""
    forest = reading.model.forest
    if forest is None or forest.link != IDENTITY:
        return None
    checked = reading.check_model_for_batch()
    trees = _read(reading, forest)
    games, data, last_step = trees.games, reading.data_at_last_step, reading.model.last_step
    if max(score.paths.slots for score in games.scores) > MOST_SLOTS:
        return None
    targets = target_columns(checked.output, reading.call.request, len(games), checked.classes)
    check_mixes = partial(check_tree_solver, trees, data, targets)
    check = reading.batch_check((SHORTCUT, data.form, games.is_small_job), checked, trees.summation, check_mixes)
    more_rows = MoreRows(
        last_step,
        games_of=partial(of_batch, games, forest),
        witnesses=partial(reading.witnesses_of_last_step, check),
    )
    return Batch(SHORTCUT, replace(games, columns=targets), targets, check, more_rows)


def read_stand_in(reading: CallReading, checked: CheckedModel, has_base_value: bool) -> StandIn | None:
    """For any output that follows from sums of trees by a link function."""
    budget = reading.call.request.budget
    if (budget is not None and budget < _LEAST_BUDGET) or (forest := reading.model.forest) is None:
        return None
    trees = _read(reading, forest)
    model = ForestModel(checked.output, reading.data_at_last_step.detached(), trees.games, forest.link)
    summation = trees.summation if forest.link == IDENTITY else Summation(len(forest.trees), abs(forest.link.offset))
    check = reading.stand_in_check(checked, summation)
    check.check_stand_in(model)
    check_mixing_kernel(trees, model, check)
    check.check_estimates = lambda rows: check_permutations(model, check, rows)
    return StandIn(SHORTCUT, model, check)


def _read(reading: CallReading, forest: Forest) -> ReadTrees:
    _, adapter, output = reading.model.last_step
    sums = output if forest.link == IDENTITY else adapter.raw_output()
    data = reading.data_at_last_step
    without_rows = reading.once(("forest", data.form), lambda: read_background(forest, sums, data))
    return ReadTrees(forest, sums, with_rows(without_rows, forest, data.rows, data.row_count))
