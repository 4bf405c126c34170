"""From the user's model, rows and request to results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.adapters import adapt
from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned, align
from esvbench.data.containers import as_container, take_rows
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError, naming_model_errors, whole_number
from esvbench.explaining.advice import Spelling, advice, in_python
from esvbench.explaining.checks.shortcut import Disagreement, ShortcutCheck
from esvbench.explaining.job import Job, PreparedJob, prepare_job
from esvbench.explaining.planner import allowed_solvers, choose_solver
from esvbench.explaining.request import PATTERNS, SHAPLEY, Request
from esvbench.explaining.rows import ChangedAnswer, Progress, answer_job, solve_in_runs, verify_job
from esvbench.explaining.shortcuts.base import LINEAR, TREES, DroppedShortcuts, ModelParts, ReadGames
from esvbench.explaining.shortcuts.linear import read_linear_games
from esvbench.explaining.shortcuts.trees import check_permutations, read_forest_games
from esvbench.games.forest.model import ForestModel
from esvbench.results.base import Results
from esvbench.results.methods import RESULT_TYPES
from esvbench.results.rows import Rows, Sources
from esvbench.solvers.answers import Answers, ShapleyAnswers, boxed
from esvbench.solvers.base import Task
from esvbench.system.workers import Pool, check_workers
from esvbench.views.progress import Waiting, progress_bar
from esvbench.views.words import counted, from_file

# Ways to read all the rows' games off a model, each with the solver that they are for.
_READERS = {LINEAR: read_linear_games, TREES: read_forest_games}


class _Solved(NamedTuple):
    method: str
    answers: Answers
    output: Output
    columns: np.ndarray  # The explained score of each row.


_NO_FILES = Sources()


class _Source(NamedTuple):
    """A way to the answers for some of the methods."""

    solve: Callable[[range, Progress], list[_Solved]]
    shortcut: str | None  # The one that it takes, if any.


class Analysis:
    """A checked model and aligned data, from which any run of the rows can be answered.

    Args:
        pools: Closes the workers' pools when the analysis ends.
    """

    def __init__(self, parts: ModelParts, request: Request, workers: Any, names: Sources, pools: ExitStack) -> None:
        self._parts, self._request, self._workers, self._names, self._pools = parts, request, workers, names, pools
        self._dropped = DroppedShortcuts()
        self.rows = range(len(parts.aligned.labels))
        self._plan()

    @property
    def goes_row_by_row(self) -> bool:
        return bool(self._jobs)

    def introduce(self, waiting: Waiting, spell: Spelling) -> None:
        def advise() -> str:
            job, background_rows = next(iter(self._jobs), None), self._parts.aligned.data.background_size
            return advice(job, self.workers == 1, background_rows, self._dropped, spell)

        waiting.advice = advise
        if any(job.model.calls_model for job in self._jobs):
            waiting.watch_first_step()

    def answer(self, rows: range, show: Progress) -> list[Results[Any]]:
        """Results for each requested method in turn, and within it for each target."""
        solved = self._solve(rows, show)
        chosen, (data, labels, given_rows, _) = slice(rows.start, rows.stop), self._parts.aligned
        cells = take_rows(given_rows, chosen) if isinstance(given_rows, pd.DataFrame) else data.rows(chosen)
        values = FeatureValues(cells, data.players)
        return [
            RESULT_TYPES[one.method](_rows(labels[chosen], values, one, self._names, self._dropped), one.answers)
            for one in solved
        ]

    def _solve(self, rows: range, show: Progress) -> list[_Solved]:
        """If a shortcut's finished answers are not the model's, the rows are solved again without it."""
        solved = []
        for source in self._sources:
            try:
                solved += source.solve(rows, show)
            except Disagreement as reason:
                assert source.shortcut is not None
                self._dropped[source.shortcut] = str(reason)
                self._plan()
                return self._solve(rows, show)
        return solved

    def _plan(self) -> None:
        """Takes every shortcut that applies and has not been dropped."""
        self._sources: list[_Source] = []
        self._jobs: list[Job] = []
        self.workers = 1
        request, methods = self._request, self._request.methods
        if SHAPLEY in methods and self._plan_reading():
            methods = tuple(method for method in methods if method != SHAPLEY)
        for parts, asked in _by_output(self._parts, request, methods):
            prepared = prepare_job(parts, asked, self._dropped)
            pool = self._pools.enter_context(Pool(self._workers, prepared.job, verify=verify_job))
            shortcut = prepared.shortcut.name if prepared.shortcut else None
            self._sources.append(_Source(partial(_call_for, prepared, pool), shortcut))
            self._jobs.append(prepared.job)
            self.workers = pool.size

    def _plan_reading(self) -> bool:
        """Whether the model's structure gives the Shapley values of all the rows, with no model calls."""
        request = self._request
        for name, reader in _READERS.items():
            if request.solver not in ("auto", name):
                continue
            if read := self._dropped.attempt(name, partial(reader, self._parts, replace(request, methods=(SHAPLEY,)))):
                pool = self._pools.enter_context(Pool(self._workers if read.is_worth_spreading else 1, read.games))
                self._sources.append(_Source(partial(_solve_read, read, request, pool), name))
                return True
            if request.solver in self._dropped:
                raise InputError(f"solver={name!r} does not apply here: {self._dropped[name]}.")
        return False


def analyse(
    model: Any, rows: Any, background: Any, request: Request, *, progress: bool = True, **options: Any
) -> list[Results[Any]]:
    """All the rows at once. The options are those of `prepare`."""
    with prepare(model, rows, background, request, **options) as analysis, progress_bar("Explaining", progress) as show:
        analysis.introduce(show, in_python)
        return analysis.answer(analysis.rows, show)


@contextmanager
def prepare(
    model: Any,
    rows: Any,
    background: Any,
    request: Request,
    *,
    single: bool = False,
    groups: Any = None,
    one_hot: Any = None,
    files: Sources = _NO_FILES,
    workers: Any = 1,
    background_sample: int | None = None,
    feature_names: Sequence[Any] | None = None,
) -> Iterator[Analysis]:
    allowed_solvers(request.solver)
    check_workers(workers)
    with naming_model_errors():
        adapter = adapt(model)
        columns = adapter.columns()
        output = adapter.raw_output() if request.model_output == "raw" else adapter.output()
    sample = _sampled(background, background_sample, request.seed)
    aligned = align(columns, rows, sample, feature_names, groups, one_hot)
    if single and (count := len(aligned.labels)) > 1:
        raise InputError(f"Expected one row and got {count:,}; for several, use the function ending in _many.")

    names = _named_sources(adapter, aligned, files, is_sample=sample is not background)
    with ExitStack() as pools:
        yield Analysis(ModelParts(adapter, output, aligned), request, workers, names, pools)


def _sampled(background: Any, count: int | None, seed: int) -> Any:
    if count is None:
        return background
    whole = as_container(background, "background")
    if whole_number("background_sample", count) >= whole.shape[0]:
        return background
    return take_rows(whole, np.sort(np.random.default_rng(seed).choice(whole.shape[0], count, replace=False)))


def _named_sources(adapter: Adapter, aligned: Aligned, files: Sources, is_sample: bool) -> Sources:
    background = counted(aligned.data.background_size, "random row" if is_sample else "row")
    return Sources(from_file(adapter.name, files.model), files.data, from_file(background, files.background))


def _solve_read(read: ReadGames, request: Request, pool: Pool, rows: range, show: Progress) -> list[_Solved]:
    task = Task(list(range(read.targets.shape[1])), 0, 0, request.max_group_size, request.seed, show)
    solver = choose_solver(read.games, task, request.solver)
    by_target = solve_in_runs(solver, read.games, task, rows, pool)
    solved = [
        _Solved(SHAPLEY, answers, read.check.model.output, columns)
        for answers, columns in zip(by_target, read.targets[rows.start : rows.stop].T, strict=True)
    ]
    _check_finished(read.check, solved, rows)
    return solved


def _by_output(parts: ModelParts, request: Request, methods: tuple[str, ...]) -> list[tuple[ModelParts, Request]]:
    """Patterns go by the scores that decide the class. If the other methods explain others, the budget is split."""
    if PATTERNS not in methods:
        return [(parts, replace(request, methods=methods))] if methods else []
    deciding = ModelParts(parts.adapter, parts.adapter.deciding_output(), parts.aligned)
    others = tuple(method for method in methods if method != PATTERNS)
    if not others or (request.model_output != "raw" and deciding.output.source == parts.output.source):
        return [(deciding, replace(request, methods=methods))]
    share = request.budget and request.budget // len(methods)
    return [
        (parts, replace(request, methods=others, budget=share and share * len(others))),
        (deciding, replace(request, methods=(PATTERNS,), budget=share, target=None)),
    ]


def _call_for(prepared: PreparedJob, pool: Pool, rows: range, show: Progress) -> list[_Solved]:
    job, checked, shortcut = prepared
    try:
        by_method = answer_job(job, rows, pool, show)
    except ChangedAnswer as error:
        checked.rows.refuse_if_form_matters(checked.output, np.array([error.row]), checked.tolerance)
        raise
    solved = []
    for method, by_target in by_method.items():
        explained: Any = [job.classes] if method == PATTERNS else job.targets.T
        for answers, columns in zip(by_target, explained, strict=True):
            solved.append(_Solved(method, answers, job.output, columns[rows.start : rows.stop]))
    if shortcut:
        _check_finished(shortcut.check, solved, rows)
        has_estimates = any(isinstance(one.answers, ShapleyAnswers) and not one.answers.exact.all() for one in solved)
        if has_estimates and isinstance(shortcut.model, ForestModel):
            check_permutations(shortcut.model, shortcut.check, rows)
    return solved


def _check_finished(check: ShortcutCheck, solved: list[_Solved], rows: range) -> None:
    for one in solved:
        check.check_answers(one.answers, rows, one.columns)


def _rows(labels: pd.Index, values: FeatureValues, solved: _Solved, names: Sources, dropped: dict[str, str]) -> Rows:
    def by_row(of_column: Callable[[int], Any]) -> np.ndarray:
        if solved.columns.min() == solved.columns.max():
            return boxed(of_column(int(solved.columns[0])), solved.columns.size)
        return np.fromiter(map(of_column, range(solved.columns.max() + 1)), object)[solved.columns]

    outputs, targets = by_row(solved.output.description), by_row(solved.output.label)
    return Rows(labels, values.players.names, values, outputs, targets, names, dict(dropped))
