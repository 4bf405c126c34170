"""Picking the solver: the first in the list that applies to the games, and fits their budget."""

from collections.abc import Callable

from esvbench.errors import InputError, TooLargeError, listing
from esvbench.games.base import Games
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.estimates.solver import EstimateSolver
from esvbench.solvers.linear import LinearSolver
from esvbench.solvers.structured.solver import ProductSolver, SumSolver, TreeSolver
from esvbench.solvers.table import TableSolver

# In order of preference. The last one applies to any game, within any budget.
SOLVERS: list[Solver] = [
    LinearSolver(),
    TreeSolver(),
    ProductSolver(),
    SumSolver(),
    TableSolver(),
    EstimateSolver(),
]


def allowed_solvers(name: str) -> list[Solver]:
    allowed = [solver for solver in SOLVERS if name in ("auto", solver.name)] if isinstance(name, str) else []
    if not allowed:
        names = ["auto", *(solver.name for solver in SOLVERS)]
        raise InputError(f"Unknown solver {name!r}; choose from {listing(names)}.")
    return allowed


def first_structure[T](name: str, offer: Callable[[type[Games]], T | None]) -> T | None:
    """What `offer` gives for the first structure that it has and an allowed solver needs.

    Such a solver takes all the rows at once, with no model calls, so it goes before any that takes them one by one.
    """
    for solver in allowed_solvers(name):
        if solver.structure and (offered := offer(solver.structure)):
            return offered
    return None


def choose_solver(games: Games, task: Task, name: str) -> Solver:
    for solver in allowed_solvers(name):
        cost = solver.cost(games, task) if issubclass(games.structure, solver.structure or Games) else None
        if cost is not None and cost <= task.budget:
            return solver
    if cost is None:
        raise InputError(f"solver={name!r} does not apply here: it needs {solver.needs}.")
    raise TooLargeError(f"solver={name!r} would take up to {cost:,.6g} model rows: it needs {solver.needs}.")
