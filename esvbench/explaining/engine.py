"""Preparing the inputs once, and spreading a request over rows and workers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from esvbench.errors import InputError, whole_number
from esvbench.explaining.request import Request
from esvbench.explaining.result import Result
from esvbench.explaining.routes import answer
from esvbench.explaining.row import RowGame
from esvbench.models.alignment import align, as_rows
from esvbench.models.inputs import Inputs
from esvbench.models.linear import LinearForm, is_linear
from esvbench.models.masked import Subject
from esvbench.models.predictor import Predictor
from esvbench.system.workers import Pool
from esvbench.views.progress import progress_bar

_TASKS_PER_WORKER = 16


def analyse(
    model: Any,
    rows: Any,
    background: Any,
    request: Request,
    *,
    single: bool = False,
    groups: Any = None,
    workers: Any = 1,
    background_sample: int | None = None,
    feature_names: Sequence[Any] | None = None,
    progress: bool = True,
) -> list[list[Result]]:
    """For each row, one result per requested method."""
    predictor, background = Predictor.wrap(model), as_rows(background, "background")
    if background_sample is not None and whole_number("background_sample", background_sample) < len(background):
        chosen = np.random.default_rng(request.seed).choice(len(background), background_sample, replace=False)
        background = background.take(np.sort(chosen), axis=0)
    subject = Subject(predictor, Inputs(align(predictor, rows, background, feature_names), groups))
    count = len(subject.inputs.row_labels)
    if single and count > 1:
        raise InputError(f"Expected one row and got {count:,}; for several, use the function ending in _many.")
    linear_form = LinearForm(subject) if "shapley" in request.methods and is_linear(predictor) else None

    with Pool(workers, subject) as pool, progress_bar("Explaining", progress) as show:
        closed_form = linear_form is not None and request.methods == ("shapley",)
        if pool.is_serial or closed_form or count < 2 * pool.size:  # Spread each row's batches instead.
            return _analyse_rows(request, linear_form, subject, range(count), pool, show)
        results: list[list[Result]] = []
        tasks = np.array_split(np.arange(count), min(count, _TASKS_PER_WORKER * pool.size))
        for finished in pool.map(partial(_analyse_rows, request, linear_form), tasks):
            results += finished
            show(len(results) / count)
        return results


def _analyse_rows(
    request: Request,
    linear_form: LinearForm | None,
    subject: Subject,
    numbers: Sequence[int],
    pool: Pool | None = None,
    show: Callable[[float], None] = lambda fraction: None,
) -> list[list[Result]]:
    results: list[list[Result]] = []

    def show_row(fraction: float) -> None:
        show((len(results) + fraction) / len(numbers))

    for number in numbers:
        results.append(answer(RowGame(subject, request, linear_form, number, pool or Pool(1, subject), show_row)))
        show_row(0)
    return results
