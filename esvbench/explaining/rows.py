"""Answering a job row by row, in this process or on workers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from esvbench.data.base import Mixes
from esvbench.errors import ModelError
from esvbench.explaining.budget import CountedCalls, RowBudget, spare_rows
from esvbench.explaining.checks.tolerance import check_repeated, is_close
from esvbench.explaining.job import Job
from esvbench.explaining.methods import AnswersByMethod, Question, answer_methods
from esvbench.explaining.request import PATTERNS, SHAPLEY
from esvbench.explaining.way_back import with_way_back
from esvbench.games.base import Games
from esvbench.solvers.answers import Answers, ShapleyAnswers, boxed
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.groups.base import Groups
from esvbench.solvers.groups.listed import UNLISTED, ListedGroups, lightened
from esvbench.solvers.groups.tabulated import TabulatedGroups
from esvbench.system.threads import available_cores, core_limit, in_order
from esvbench.system.workers import Pool, workers_disagree

_TASKS_PER_WORKER = 16
_ROWS_VERIFIED_BY_WORKERS = 8
_RUNS_PER_WORKER = 2  # Each run builds its own tables, and brings back its own copy of the model.

Progress = Callable[[float], None]


class ChangedAnswer(ModelError):
    """The model gave an explained row other scores among its mixes than as the user gave it."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def answer_job(job: Job, rows: range, pool: Pool, show: Progress) -> AnswersByMethod:
    count = len(rows)
    if pool.is_serial or count < 2 * pool.size:  # Spread each row's batches instead.
        answers = _answer_rows(job, rows, pool if job.model.calls_model else None, show)
    else:
        tasks, finished = _growing_runs(rows, pool.size), []
        for task, part in zip(tasks, pool.map(_answer_rows, tasks), strict=True):
            finished.append(part)
            show((task.stop - rows.start) / count)
        answers = _joined(finished)
    for target, own in enumerate(answers.get(SHAPLEY, ())):
        tabulate = lru_cache(maxsize=1)(partial(_tabulate_again, job, rows, target))
        estimate = partial(_estimate_again, job, rows, target)
        answers[SHAPLEY][target] = with_way_back(own, tabulate, estimate, job.request.max_group_size)
    return answers


def verify_job(job: Job) -> None:
    """In a worker, before it uses the model."""
    if job.model.calls_model:
        expected = job.scores[:_ROWS_VERIFIED_BY_WORKERS]
        scores = job.model.output(job.model.data.rows(slice(len(expected))))
        if not is_close(expected, scores, job.tolerance):
            raise workers_disagree("the model gives other scores there for the same rows")


def _growing_runs(rows: range, workers: int) -> list[range]:
    """Short ones first, so that progress soon tells how long all will take."""
    runs, start, longest = [], 0, -(-len(rows) // (_TASKS_PER_WORKER * workers))
    while start < len(rows):
        runs.append(rows[start : start + min(longest, 1 + start // (2 * workers))])
        start += len(runs[-1])
    return runs


def solve_in_runs(solver: Solver, games: Games, task: Task, rows: range, pool: Pool) -> list[ShapleyAnswers]:
    """For games that need no model calls. They are the pool's context."""
    if pool.is_serial or len(rows) < 2 * pool.size:
        return solver.solve(games.take(slice(rows.start, rows.stop)), task)
    runs = [slice(own[0], own[-1] + 1) for own in np.array_split(rows, min(len(rows), _RUNS_PER_WORKER * pool.size))]
    finished = []
    for part in pool.map(partial(_solve_run, solver, task._replace(on_progress=lambda fraction: None)), runs):
        finished.append(part)
        task.on_progress(len(finished) / len(runs))
    return [ShapleyAnswers.joined(by_output) for by_output in zip(*finished, strict=True)]


def _solve_run(solver: Solver, task: Task, games: Games, run: slice) -> list[ShapleyAnswers]:
    return solver.solve(games.take(run), task)


def _answer_rows(
    job: Job, rows: Sequence[int], pool: Pool | None = None, show: Progress = lambda fraction: None
) -> AnswersByMethod:
    finished: list[AnswersByMethod] = []
    ask = partial((pool or Pool(1, job)).map, _call_model)

    def show_row(fraction: float) -> None:
        show((len(finished) + fraction) / len(rows))

    def answer_on_one_core(row: int) -> AnswersByMethod:
        with core_limit(1):
            return _answer_row(job, int(row), CountedCalls(ask))

    answers: Iterable[AnswersByMethod]
    if job.model.calls_model or len(rows) == 1:
        answers = (_answer_row(job, int(row), CountedCalls(ask, show_row)) for row in rows)
    else:  # Our own kernels let go of the GIL, and a model's calls may not.
        answers = in_order(answer_on_one_core, rows, min(len(rows), available_cores()))
    for own in answers:
        finished.append(own)
        show_row(0)
    return _joined(finished)


def _answer_row(job: Job, row: int, calls: CountedCalls, is_kept: bool = True) -> AnswersByMethod:
    request, targets = job.request, job.targets[row].tolist()
    columns = list(range(job.scores.shape[1])) if PATTERNS in request.methods else targets
    outputs = [columns.index(column) for column in targets]
    game = job.model.game(row, columns, calls)
    spare = spare_rows(lambda: game, request.budget, job.most_check_rows)
    if not spare and job.model.calls_model:
        game.assume_full_value(job.scores[row, columns])
    budget = RowBudget(calls, request.budget, spare, len(request.methods))
    kept_class = 0 if job.classes is None else int(job.classes[row])
    question = Question(outputs, job.output.rule, kept_class)
    answers = answer_methods(
        game, request, question, budget, lambda: budget.model_rows(job.check_rows) if job.model.calls_model else 0
    )
    if job.model.calls_model:  # Trees were held against every row when they were read.
        try:
            check_repeated(job.scores[row, columns], game.full_value, job.tolerance[columns])
        except ModelError as error:
            raise ChangedAnswer(str(error), row) from None
    if SHAPLEY in answers and is_kept:
        answers[SHAPLEY] = [_lightened(own, len(job.scores), game.has_cheap_permutations) for own in answers[SHAPLEY]]
    return answers


def _call_model(job: Job, mixes: Mixes) -> np.ndarray:
    return job.model(mixes)


def _joined(parts: list[AnswersByMethod]) -> AnswersByMethod:
    by_target = {method: zip(*(part[method] for part in parts), strict=True) for method in parts[0]}
    return {method: [type(own[0]).joined(own) for own in targets] for method, targets in by_target.items()}


def _lightened(answers: Answers, rows: int, can_walk_again: bool) -> Answers:
    assert isinstance(answers, ShapleyAnswers)
    if can_walk_again and not answers.exact[0]:
        return replace(answers, groups=boxed(UNLISTED))
    return (
        answers
        if rows == 1
        else replace(answers, groups=boxed(answers.groups[0] and lightened(answers.groups[0], rows)))
    )


def _tabulate_again(job: Job, rows: range, target: int, place: int) -> TabulatedGroups:
    game = job.model.game(rows[place], [job.targets[rows[place], target]], partial(map, job.model))
    return TabulatedGroups(game.tabulate()[0], job.request.max_group_size)


def _estimate_again(job: Job, rows: range, target: int, place: int) -> Groups:
    """The seed gives the same walks."""
    calls = CountedCalls(partial(map, job.model))
    answers = _answer_row(job, rows[place], calls, is_kept=False)[SHAPLEY][target]
    assert isinstance(answers, ShapleyAnswers)
    return ListedGroups.of(answers.groups[0], ranked=False)
