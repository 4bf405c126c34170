"""Reading games off a model's trees, for interventional TreeSHAP or to stand in for the model."""

from functools import partial

from esvbench.adapters.links import IDENTITY
from esvbench.explaining.checks.permutations import check_permutations
from esvbench.explaining.checks.shortcut import ShortcutCheck
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.checks.trees import ReadTrees, check_mixing_kernel, check_tree_solver
from esvbench.explaining.value_functions.interventional.base import ReadGames, ReadStandIn
from esvbench.explaining.value_functions.reading import CallReading
from esvbench.games.forest.model import ForestModel
from esvbench.games.forest.paths import MOST_SLOTS
from esvbench.games.forest.reading import of_batch, read_background, with_rows


class PathTooLong(Exception):
    """It rules out only the exact route, so it is no reason to drop the trees."""


def read_games(reading: CallReading) -> ReadGames:
    """For an output that is a sum of trees."""
    trees, data = _read(reading), reading.data_at_last_step
    games = trees.games
    if max(score.paths.slots for score in games.scores) > MOST_SLOTS:
        raise PathTooLong
    key = ("trees", data.form, games.is_small_job)
    games_of = partial(of_batch, games, trees.forest)
    return ReadGames(games, games_of, partial(check_tree_solver, trees, data), trees.summation, key)


def read_stand_in(reading: CallReading) -> ReadStandIn:
    """For any output that follows from sums of trees by a link function."""
    trees = _read(reading)
    link = trees.forest.link
    model = ForestModel(reading.model.last_step.output, reading.data_at_last_step, trees.games, link)

    def check(check: ShortcutCheck) -> None:
        check.check_stand_in(model)
        check_mixing_kernel(trees, model, check)
        check.check_estimates = partial(check_permutations, model, check)

    summation = trees.summation if link == IDENTITY else Summation(len(trees.forest.trees), abs(link.offset))
    return ReadStandIn(model, check, summation)


def _read(reading: CallReading) -> ReadTrees:
    forest = reading.model.forest
    assert forest is not None
    _, adapter, output = reading.model.last_step
    sums = output if forest.link == IDENTITY else adapter.raw_output()
    data = reading.data_at_last_step
    without_rows = reading.once(("forest", data.form), lambda: read_background(forest, sums, data))
    return ReadTrees(forest, sums, with_rows(without_rows, forest, data.rows, data.row_count))
