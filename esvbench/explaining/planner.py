"""Picking the solver for Shapley values."""

from esvbench.errors import InputError, TooLargeError, listing
from esvbench.games.base import Games
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.estimates.solver import EstimateSolver
from esvbench.solvers.linear import LinearSolver
from esvbench.solvers.table import TableSolver
from esvbench.solvers.trees.solver import TreeSolver

# In order of preference. The last one applies to any game, within any budget.
SOLVERS: list[Solver] = [
    LinearSolver(),
    TreeSolver(),
    TableSolver(),
    EstimateSolver(),
]


def allowed_solvers(name: str) -> list[Solver]:
    allowed = [solver for solver in SOLVERS if name in ("auto", solver.name)]
    if not allowed:
        raise InputError(f"Unknown solver {name!r}; choose from {listing(['auto', *(one.name for one in SOLVERS)])}.")
    return allowed


def choose_solver(games: Games, task: Task, name: str) -> Solver:
    """The first that applies within the budget."""
    for solver in allowed_solvers(name):
        cost = solver.cost(games, task)
        if cost is not None and cost <= task.budget:
            return solver
    if cost is None:
        raise InputError(f"solver={name!r} does not apply here: it needs {solver.needs}.")
    raise TooLargeError(f"solver={name!r} would take up to {cost:,.6g} model rows: it needs {solver.needs}.")
