"""Shapley values, with interactions and group values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from esvbench.errors import whole_number
from esvbench.explaining.methods.base import Method
from esvbench.explaining.planner import allowed_solvers, choose_solver
from esvbench.explaining.problem import Problem
from esvbench.games.base import GameList
from esvbench.results.many import ShapleyResults
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.base import Task
from esvbench.solvers.groups.lazy import with_compact_groups, with_lazy_groups
from esvbench.views.methods.shapley import SHAPLEY_VIEWS

DEFAULT_PRECISION = 0.01


@dataclass(frozen=True)
class Shapley(Method):
    name = "shapley"
    effect_name = "shapley"
    answers_class = ShapleyAnswers
    results_class = ShapleyResults
    views = SHAPLEY_VIEWS

    solver: str = "auto"
    max_group_size: int = 2

    def __post_init__(self) -> None:
        allowed_solvers(self.solver)
        whole_number("max_group_size", self.max_group_size)

    def answer(self, problem: Problem) -> list[ShapleyAnswers]:
        game, request, ledger = problem.game, problem.request, problem.ledger
        # An estimate may take the whole budget if the user named a precision, or if its rows cost little.
        is_patient = request.precision is not None or game.has_cheap_permutations
        task = Task(
            outputs=problem.outputs,
            budget=ledger.remaining,
            sample_rows=ledger.per_method if is_patient else ledger.sample_rows,
            max_group_size=self.max_group_size,
            seed=request.seed,
            precision=request.stopping_precision(DEFAULT_PRECISION),
            has_expensive_rows=request.budget is not None or game.has_expensive_calls,
        )
        games = GameList([game])
        solver = choose_solver(games, task, self.solver)
        ledger.expect(solver.cost(games, task) or 0)
        return solver.solve(games, task)

    def compacted(self, answers: Any, problem: Problem, total_rows: int) -> ShapleyAnswers:
        return with_compact_groups(answers, total_rows, is_cheap_to_repeat=problem.game.has_cheap_permutations)

    def with_lazy_parts(self, answers: Any, answer_again: Callable[[int], Any]) -> ShapleyAnswers:
        return with_lazy_groups(answers, answer_again, self.max_group_size)
