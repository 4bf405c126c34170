"""Reading games off a linear model's coefficients, for exact values or to stand in for the model."""

from functools import partial
from typing import Any

import numpy as np

from esvbench.adapters.forest import Unreadable
from esvbench.adapters.links import IDENTITY
from esvbench.adapters.output import LinearTerms
from esvbench.data.containers import Container
from esvbench.explaining.checks.permutations import check_permutations
from esvbench.explaining.checks.shortcut import ShortcutCheck
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.value_functions.interventional.base import (
    ReadGames,
    ReadStandIn,
    as_numbers,
    background_matrix,
    no_targets,
    row_matrix,
)
from esvbench.explaining.value_functions.reading import CallReading
from esvbench.games.linear import LinearGames, column_means
from esvbench.games.linear_model import LinearModel, parts_of
from esvbench.solvers.base import Task
from esvbench.solvers.linear import LinearSolver

_MOST_PARTS = 1 << 26


def read_games(reading: CallReading) -> ReadGames:
    terms, data = fitting_terms(reading), reading.data_at_last_step
    means, rows, players = background_means(reading), row_matrix(data), data.players

    def games_of(batch: Container, targets: np.ndarray) -> LinearGames:
        return LinearGames(terms, means, as_numbers(batch), players, targets)

    def check_mixes(targets: np.ndarray, check: ShortcutCheck) -> None:
        mixed = games_of(data.mix(check.mixes), targets[check.mixes.rows])
        check.check_mixed_answers(LinearSolver().solve(mixed, Task.exact(targets.shape[1])), targets)

    games = LinearGames(terms, means, rows, players, no_targets(data.row_count))
    return ReadGames(games, games_of, check_mixes, _summation(terms, rows), key="linear")


def read_stand_in(reading: CallReading) -> ReadStandIn:
    terms, data = fitting_terms(reading), reading.data_at_last_step
    if len(terms.intercepts) * data.background_size * len(data.players.names) > _MOST_PARTS:
        raise Unreadable(f"the background has more than {_MOST_PARTS:,} cells for all the scores together")
    parts = reading.once("parts", lambda: parts_of(terms, background_matrix(data), data.players))
    model = LinearModel(reading.model.last_step.output, data, terms, row_matrix(data), parts)

    def check(check: ShortcutCheck) -> None:
        check.check_stand_in(model)
        check.check_estimates = partial(check_permutations, model, check)

    return ReadStandIn(model, check, _summation(terms, model.rows) if terms.link == IDENTITY else Summation())


def fitting_terms(reading: CallReading) -> LinearTerms:
    terms = reading.model.linear_terms
    if terms is None or terms.coefficients.shape[1] != reading.data_at_last_step.players.owners.size:
        raise Unreadable("the coefficients do not fit the model's input")
    return terms


def background_means(reading: CallReading) -> np.ndarray:
    return reading.once("means", lambda: column_means(background_matrix(reading.data_at_last_step)))


def _summation(terms: LinearTerms, rows: Any) -> Summation:
    term_sizes = abs(rows[:1]) @ np.abs(terms.coefficients.T) + np.abs(terms.intercepts)
    return Summation(size=float(term_sizes.max()))
