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
from esvbench.explaining.forests import read_forest_games
from esvbench.explaining.job import Job, prepare_job
from esvbench.explaining.planner import allowed_solvers, choose_solver
from esvbench.explaining.request import PATTERNS, SHAPLEY, Request
from esvbench.explaining.rows import Progress, answer_job, solve_in_runs
from esvbench.explaining.shortcuts import ReadGames, read_linear_games
from esvbench.results.base import Results
from esvbench.results.methods import RESULT_TYPES
from esvbench.results.rows import Rows, Sources
from esvbench.solvers.answers import Answers, boxed
from esvbench.solvers.base import Task
from esvbench.system.workers import Pool, check_workers
from esvbench.views.progress import Waiting, progress_bar
from esvbench.views.words import counted, from_file

# Ways to read all the rows' games off a model, each with the solver that they are for.
_READERS = {"linear": read_linear_games, "trees": read_forest_games}


class _Solved(NamedTuple):
    method: str
    answers: Answers
    output: Output
    columns: np.ndarray  # The explained score of each row.


_NO_FILES = Sources()
_Source = Callable[[range, Progress], Iterator[_Solved]]


class Analysis:
    """A checked model and aligned data, from which any run of the rows can be answered."""

    def __init__(self, aligned: Aligned, sources: list[_Source], jobs: list[Job], workers: int, names: Sources) -> None:
        self._aligned, self._sources, self._jobs, self._names = aligned, sources, jobs, names
        self.rows, self.goes_row_by_row, self.workers = range(len(aligned.labels)), bool(jobs), workers

    def introduce(self, waiting: Waiting, spell: Spelling) -> None:
        job, background_rows = next(iter(self._jobs), None), self._aligned.data.background_size
        waiting.advice = partial(advice, job, self.workers == 1, background_rows, spell)
        if any(job.model.calls_model for job in self._jobs):
            waiting.watch_first_step()

    def answer(self, rows: range, show: Progress) -> list[Results[Any]]:
        """Results for each requested method in turn, and within it for each target."""
        solved = [one for source in self._sources for one in source(rows, show)]
        chosen, (data, labels, own_rows, _) = slice(rows.start, rows.stop), self._aligned
        cells = take_rows(own_rows, chosen) if isinstance(own_rows, pd.DataFrame) else data.rows(chosen)
        values = FeatureValues(cells, data.players)
        return [
            RESULT_TYPES[one.method](_rows(labels[chosen], values, one, self._names), one.answers) for one in solved
        ]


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

    read = _read_off(adapter, output, aligned, request)
    methods = tuple(method for method in request.methods if method != SHAPLEY or not read)
    with ExitStack() as stack:
        jobs = [
            prepare_job(adapter, own, aligned, asked) for own, asked in _by_output(adapter, output, request, methods)
        ]
        pools = [stack.enter_context(Pool(workers, job)) for job in jobs]
        sources: list[_Source] = [partial(_call_for, job, pool) for job, pool in zip(jobs, pools, strict=True)]
        if read:
            pool = stack.enter_context(Pool(workers if read.is_worth_spreading else 1, read.games))
            sources.insert(0, partial(_solve_read, read, request, pool))
        names = _named_sources(adapter, aligned, files, is_sample=sample is not background)
        yield Analysis(aligned, sources, jobs, pools[0].size if pools else 1, names)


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


def _read_off(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> ReadGames | None:
    """The games of all the rows, if the model's structure gives them with no model calls."""
    readers = (reader for name, reader in _READERS.items() if request.solver in ("auto", name))
    read = (reader(adapter, output, aligned, request) for reader in readers if SHAPLEY in request.methods)
    return next(filter(None, read), None)


def _solve_read(read: ReadGames, request: Request, pool: Pool, rows: range, show: Progress) -> Iterator[_Solved]:
    task = Task(list(range(read.targets.shape[1])), 0, 0, request.max_group_size, request.seed, show)
    solver = choose_solver(read.games, task, request.solver)
    answers = solve_in_runs(solver, read.games, task, rows, pool)
    for own, columns in zip(answers, read.targets[rows.start : rows.stop].T, strict=True):
        yield _Solved(SHAPLEY, own, read.output, columns)


def _by_output(
    adapter: Adapter, output: Output, request: Request, methods: tuple[str, ...]
) -> list[tuple[Output, Request]]:
    """Patterns go by the scores that decide the class. If the other methods explain others, the budget is split."""
    if PATTERNS not in methods:
        return [(output, replace(request, methods=methods))] if methods else []
    deciding, others = adapter.deciding_output(), tuple(method for method in methods if method != PATTERNS)
    if not others or (request.model_output != "raw" and deciding.source == output.source):
        return [(deciding, replace(request, methods=methods))]
    share = request.budget and request.budget // len(methods)
    return [
        (output, replace(request, methods=others, budget=share and share * len(others))),
        (deciding, replace(request, methods=(PATTERNS,), budget=share, target=None)),
    ]


def _call_for(job: Job, pool: Pool, rows: range, show: Progress) -> Iterator[_Solved]:
    for method, answers in answer_job(job, rows, pool, show).items():
        explained: Any = [job.classes] if method == PATTERNS else job.targets.T
        for own, columns in zip(answers, explained, strict=True):
            yield _Solved(method, own, job.output, columns[rows.start : rows.stop])


def _rows(labels: pd.Index, values: FeatureValues, solved: _Solved, names: Sources) -> Rows:
    def by_row(of_column: Callable[[int], Any]) -> np.ndarray:
        if solved.columns.min() == solved.columns.max():
            return boxed(of_column(int(solved.columns[0])), solved.columns.size)
        return np.fromiter(map(of_column, range(solved.columns.max() + 1)), object)[solved.columns]

    outputs, targets = by_row(solved.output.description), by_row(solved.output.label)
    return Rows(labels, values.players.names, values, outputs, targets, names)
