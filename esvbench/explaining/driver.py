"""Running a plan over some of the rows, in this process or on workers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from esvbench.explaining.budget import Progress, no_progress
from esvbench.explaining.methods.base import Method
from esvbench.explaining.problem import Problem
from esvbench.solvers.answers import Answers
from esvbench.system.workers import Pool

MethodAnswers = dict[Method, list[Answers]]  # Each method has one set of answers for each target.


class Plan(ABC):
    """How some methods will be answered for any of the rows. A worker is sent it once."""

    @abstractmethod
    def answer(self, rows: range, show: Progress, pool: Pool | None = None) -> MethodAnswers:
        """A pool is given if there are too few rows to spread, so that a row's own batches may be spread."""

    @abstractmethod
    def runs(self, rows: range, workers: int) -> list[range]:
        """The rows, divided into the workers' tasks."""

    def verify(self) -> None:  # noqa: B027
        """Runs in each worker before any task, and raises an error if the model answers differently there."""

    def finish(self, answers: MethodAnswers, rows: range) -> MethodAnswers:
        """Runs in this process, once the workers' answers are joined."""
        return answers


def drive(plan: Plan, rows: range, pool: Pool, show: Progress) -> MethodAnswers:
    """The plan is the pool's context."""
    if pool.is_serial or len(rows) < 2 * pool.size:
        return plan.finish(plan.answer(rows, show, pool), rows)
    runs, finished = plan.runs(rows, pool.size), []
    for run, answers in zip(runs, pool.map(_answer_run, runs), strict=True):
        finished.append(answers)
        show((run.stop - rows.start) / len(rows))
    return plan.finish(concat_answers(finished), rows)


def verify_plan(plan: Plan) -> None:
    plan.verify()


def answer_problem(problem: Problem, methods: Sequence[Method]) -> MethodAnswers:
    """Each method in turn, with the model rows that had been taken when it finished."""
    for method in methods:
        method.before_any_method(problem)
    answered = {}
    for method in methods:
        by_target = method.answer(problem)
        model_rows = np.array([problem.ledger.model_rows if problem.game.calls_model else 0])
        answered[method] = [replace(answers, model_rows=model_rows) for answers in by_target]
    return answered


def concat_answers(chunks: list[MethodAnswers]) -> MethodAnswers:
    """Joins the answers of consecutive rows."""
    joined = {}
    for method in chunks[0]:
        per_target = zip(*(chunk[method] for chunk in chunks), strict=True)
        joined[method] = [type(pieces[0]).joined(pieces) for pieces in per_target]
    return joined


def _answer_run(plan: Plan, rows: range) -> MethodAnswers:
    return plan.answer(rows, no_progress)
