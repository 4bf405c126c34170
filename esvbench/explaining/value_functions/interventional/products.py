"""Reading product games off a kernel machine, or off a linear model with a log link."""

from dataclasses import replace
from typing import Any

import numpy as np

from esvbench.adapters.forest import Unreadable
from esvbench.data.containers import Container
from esvbench.explaining.checks.shortcut import ShortcutCheck, trial_background
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.value_functions.interventional.base import (
    ReadGames,
    as_numbers,
    background_matrix,
    no_targets,
    row_matrix,
)
from esvbench.explaining.value_functions.interventional.linear import background_means, fitting_terms
from esvbench.explaining.value_functions.reading import CallReading
from esvbench.games.products import ProductBackground, ProductGames, of_log_link
from esvbench.solvers.base import Task
from esvbench.solvers.structured.solver import ProductSolver


def read_games(reading: CallReading) -> ReadGames:
    data = reading.data_at_last_step
    background = reading.once("products", lambda: _read_background(reading))

    def games_of(batch: Container, targets: np.ndarray) -> ProductGames:
        return ProductGames(background, _own_copy(as_numbers(batch)), targets)

    def check_mixes(targets: np.ndarray, check: ShortcutCheck) -> None:
        trial = replace(background, cells=background.cells[trial_background(data.background_size)])
        mixed = ProductGames(trial, as_numbers(data.mix(check.mixes)), targets[check.mixes.rows])
        check.check_mixed_answers(ProductSolver().solve(mixed, Task.exact(targets.shape[1])), targets)

    weights = background.products.weights
    summation = Summation(weights.shape[1], float(np.abs(weights).sum(axis=1).max()))
    games = ProductGames(background, _own_copy(row_matrix(data)), no_targets(data.row_count))
    return ReadGames(games, games_of, check_mixes, summation, key="product games")


def _read_background(reading: CallReading) -> ProductBackground:
    data = reading.data_at_last_step
    products = reading.model.products or of_log_link(fitting_terms(reading), background_means(reading))
    owners = data.players.owners
    if products.vectors.shape[1] != owners.size:
        raise Unreadable("the vectors do not fit the model's input")
    return ProductBackground(products, _own_copy(background_matrix(data)), owners, len(data.players.names))


def _own_copy(matrix: Any) -> Any:
    """Results work out groups later, and the user may have changed their arrays by then."""
    return matrix.astype(np.float64, copy=True)
