"""The two plans that the driver runs: all rows at once from their structure, or one game at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from esvbench.data.base import Mixes
from esvbench.errors import ModelError
from esvbench.explaining.budget import MOST_CHECK_ROWS, CheckRows, Ledger, Progress, affordable_check_rows, no_progress
from esvbench.explaining.checks.tolerance import check_repeated, is_close
from esvbench.explaining.driver import MethodAnswers, Plan, answer_problem, concat_answers
from esvbench.explaining.methods.base import Method
from esvbench.explaining.problem import Problem
from esvbench.explaining.request import Request
from esvbench.games.base import Game, Games
from esvbench.games.tabular import Ask, TabularModel
from esvbench.solvers.answers import Answers
from esvbench.solvers.base import Solver, Task
from esvbench.solvers.patterns.table import Rule
from esvbench.system.threads import available_cores, core_limit, in_order
from esvbench.system.workers import Pool, workers_disagree

_BATCHES_PER_WORKER = 2  # Each builds its own tables, and brings back its own copy of the trees.
_RUNS_PER_WORKER = 16
_ROWS_VERIFIED_BY_WORKERS = 8


@dataclass(frozen=True)
class AllAtOnce(Plan):
    """For games whose structure a solver can use, with no model calls."""

    method: Method
    solver: Solver
    games: Games
    task: Task

    def answer(self, rows: range, show: Progress, pool: Pool | None = None) -> MethodAnswers:
        games = self.games.take(slice(rows.start, rows.stop))
        return {self.method: list(self.solver.solve(games, self.task._replace(on_progress=show)))}

    def runs(self, rows: range, workers: int) -> list[range]:
        size = -(-len(rows) // (_BATCHES_PER_WORKER * workers))
        return [rows[start : start + size] for start in range(0, len(rows), size)]


class ChangedAnswer(ModelError):
    """The model gave an explained row other scores among its mixes than as the user gave it."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class OneByOne(Plan):
    """Makes each row's game, and lets every method answer it within the row's budget.

    Attributes:
        model: Makes the games. It may be only the last step of the user's pipeline, or the model's trees.
        scores: The whole model's scores for each explained row, as the user gave it.
        classes: The column of each row's class, where that matters.
        targets: rows x targets of columns of the scores.
        check_rows: What the checks took for one row and what they may take, if the budget has room.
    """

    methods: tuple[Method, ...]
    request: Request
    model: TabularModel
    scores: np.ndarray
    tolerance: np.ndarray
    class_rule: Rule | None
    classes: np.ndarray | None
    targets: np.ndarray
    check_rows: CheckRows

    def answer(self, rows: range, show: Progress, pool: Pool | None = None) -> MethodAnswers:
        finished: list[MethodAnswers] = []

        def show_row(fraction: float) -> None:
            show((len(finished) + fraction) / len(rows))

        if self.model.uses_threads and len(rows) > 1:
            by_row = in_order(self._answer_on_one_core, rows, min(len(rows), available_cores()))
        else:
            ask = partial(pool.map, _call_model) if pool and not self.model.uses_threads else self._ask_here
            by_row = (self._answer_row(row, ask, show_row) for row in rows)
        for answers in by_row:
            finished.append(answers)
            show_row(0)
        return concat_answers(finished)

    def runs(self, rows: range, workers: int) -> list[range]:
        """Short runs come first, so that progress soon tells how long all will take."""
        longest = -(-len(rows) // (_RUNS_PER_WORKER * workers))
        runs, start = [], 0
        while start < len(rows):
            runs.append(rows[start : start + min(longest, 1 + start // (2 * workers))])
            start += len(runs[-1])
        return runs

    def verify(self) -> None:
        expected = self.scores[:_ROWS_VERIFIED_BY_WORKERS]
        scores = self.model(Mixes.of_whole_rows(np.arange(len(expected)), len(self.model.data.players.names)))
        if not is_close(expected, scores, self.tolerance):
            raise workers_disagree("the model gives other scores there for the same rows")

    def finish(self, answers: MethodAnswers, rows: range) -> MethodAnswers:
        return {
            method: [
                method.with_lazy_parts(target_answers, partial(self._answer_again, method, target, rows))
                for target, target_answers in enumerate(by_target)
            ]
            for method, by_target in answers.items()
        }

    def first_game(self) -> Game:
        return self.model.game(0, [0], self._ask_here)

    def _ask_here(self, batches: Iterable[Mixes]) -> Iterator[np.ndarray]:
        return map(self.model, batches)

    def _answer_on_one_core(self, row: int) -> MethodAnswers:
        with core_limit(1):
            return self._answer_row(row, self._ask_here, no_progress)

    def _answer_row(self, row: int, ask: Ask, show: Progress) -> MethodAnswers:
        problem = self._problem(row, ask, show)
        answered = answer_problem(problem, self.methods)
        columns = self._columns(row)
        try:
            check_repeated(self.scores[row, columns], problem.game.full_value, self.tolerance[columns])
        except ModelError as error:
            raise ChangedAnswer(str(error), row) from None
        return {
            method: [method.compacted(answers, problem, len(self.scores)) for answers in by_target]
            for method, by_target in answered.items()
        }

    def _answer_again(self, method: Method, target: int, rows: range, index: int) -> Answers:
        methods = self.methods[: self.methods.index(method) + 1]
        problem = self._problem(rows[index], self._ask_here, no_progress)
        return answer_problem(problem, methods)[method][target]

    def _columns(self, row: int) -> list[int]:
        """Those of the model's scores that the row's game has as its outputs."""
        if any(method.explains_predicted_class for method in self.methods):
            return list(range(self.scores.shape[1]))
        return self.targets[row].tolist()

    def _problem(self, row: int, ask: Ask, show: Progress) -> Problem:
        budget, columns = self.request.budget, self._columns(row)
        ledger = Ledger(budget, len(self.methods), show)
        game = self.model.game(row, columns, ledger.counting(ask))

        # The row itself has been asked about. If the budget allows, it is asked about again among its mixes.
        affordable = affordable_check_rows(game, budget, self.check_rows.reserved)
        repeats = min(1, affordable)
        ledger.check = CheckRows(
            reserved=1 + (MOST_CHECK_ROWS if budget is None else affordable),
            used=1 + min(self.check_rows.used, affordable - repeats),
            repeats=repeats,
        )
        if not repeats and game.calls_model:
            game.assume_full_value(self.scores[row, columns])

        outputs = [columns.index(column) for column in self.targets[row].tolist()]
        predicted_class = 0 if self.classes is None else int(self.classes[row])
        return Problem(game, outputs, self.request, ledger, self.class_rule, predicted_class)


def _call_model(plan: OneByOne, mixes: Mixes) -> np.ndarray:
    return plan.model(mixes)
