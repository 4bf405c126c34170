"""Answering a request's methods for one game, within its budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esvbench.explaining.budget import RowBudget
from esvbench.explaining.lime_plans import fit_lime
from esvbench.explaining.pattern_plans import find_patterns
from esvbench.explaining.planner import choose_solver
from esvbench.explaining.request import LIME, PATTERNS, SHAPLEY, Request
from esvbench.games.base import Game, GameList
from esvbench.solvers.answers import Answers, ShapleyAnswers
from esvbench.solvers.base import Task
from esvbench.solvers.patterns.table import Rule

AnswersByMethod = dict[str, list[Answers]]  # One set of answers for each target.


class Question(NamedTuple):
    outputs: list[int]  # Those of the game's outputs to explain.
    rule: Rule | None  # For patterns, with the class that they keep.
    kept_class: int


def answer_methods(
    game: Game, request: Request, question: Question, budget: RowBudget, model_rows: Callable[[], int]
) -> AnswersByMethod:
    """Shapley values go first, since their table makes the other methods free. `model_rows` counts those so far."""

    def counted(answers: Sequence[Answers]) -> list[Answers]:
        return [replace(own, model_rows=np.array([model_rows()])) for own in answers]

    # Before any method runs, so that none spends what the table needs, and a refusal comes at once.
    if LIME in request.methods and request.samples == "all":
        budget.require_table(game, "samples='all'")
    if PATTERNS in request.methods and request.limit is None:
        budget.require_table(game, "limit=None")
    answers = {}
    if SHAPLEY in request.methods:
        answers[SHAPLEY] = counted(_solve(game, request, question, budget))
    if LIME in request.methods:
        answers[LIME] = counted(fit_lime(game, question.outputs, request, budget))
    if PATTERNS in request.methods:
        assert question.rule is not None
        answers[PATTERNS] = counted([find_patterns(game, question.rule, question.kept_class, request, budget)])
    return answers


def _solve(game: Game, request: Request, question: Question, budget: RowBudget) -> list[ShapleyAnswers]:
    games, sample_rows = (
        GameList([game]),
        budget.estimate_rows(game.has_cheap_permutations or request.precision is not None),
    )
    task = Task(question.outputs, budget.left, sample_rows, request.max_group_size, request.seed)
    has_expensive_rows = request.budget is not None or game.has_expensive_calls
    task = task._replace(precision=request.stopping_precision(SHAPLEY), has_expensive_rows=has_expensive_rows)
    solver = choose_solver(games, task, request.solver)
    budget.calls.expect(solver.cost(games, task) or 0)
    return solver.solve(games, task)
