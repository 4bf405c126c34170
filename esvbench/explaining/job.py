"""From a checked model to all that is needed to explain any of the rows by calling it."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.errors import EsvbenchError, InputError
from esvbench.explaining.budget import MOST_CHECK_ROWS, spare_rows
from esvbench.explaining.check import check_model
from esvbench.explaining.forests import trees_in_place_of
from esvbench.explaining.request import PATTERNS, Request
from esvbench.explaining.shortcuts import agrees, behind_encoder
from esvbench.explaining.targets import target_columns
from esvbench.games.tabular import TabularModel

_LEAST_BUDGET_FOR_TREES = 1000  # Checking them takes some model rows too, and reading them takes longer than these.


class Job(NamedTuple):
    """What a worker is sent once."""

    request: Request
    model: TabularModel  # Perhaps only the last step of the user's pipeline, or its trees.
    output: Output  # The whole model's, which names the scores.
    scores: np.ndarray  # Of each explained row, on the user's own input.
    classes: np.ndarray | None  # The column of each row's class, where that matters.
    targets: np.ndarray  # rows x targets of columns.
    tolerance: np.ndarray
    check_rows: int
    has_linear_raw_score: bool


def prepare_job(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> Job:
    model = TabularModel(output, aligned.data.detached())
    shortcut = behind_encoder(adapter, output, aligned.data)
    if shortcut and _spare_rows(shortcut, request) < MOST_CHECK_ROWS:
        shortcut = None  # The budget leaves too little to check it.
    spare = MOST_CHECK_ROWS if shortcut else _spare_rows(model, request)
    # One spare row is kept, to repeat the explained row among its own mixes.
    check = check_model(adapter, output, aligned, request, spare - 1, has_shortcut=shortcut is not None)
    output = check.output
    if PATTERNS in request.methods and output.classes is None:
        raise InputError(
            "Minimal patterns need a classifier, and this model has no classes; "
            "a function must return one column of scores per class."
        )
    model = shortcut if shortcut and agrees(shortcut, check) else replace(model, output=output)
    if request.budget is None or request.budget >= _LEAST_BUDGET_FOR_TREES:
        model = trees_in_place_of(adapter, aligned, check) or model
    targets = target_columns(output, request, len(check.scores), check.classes)
    checked = (check.scores, check.classes, targets, check.tolerance, check.model_rows)
    return Job(request, model, output, *checked, _has_linear_raw_score(adapter, output))


def _has_linear_raw_score(adapter: Adapter, output: Output) -> bool:
    split = adapter.split(output)
    with suppress(EsvbenchError):
        return (split.adapter if split else adapter).raw_output().linear_terms is not None
    return False


def _spare_rows(model: TabularModel, request: Request) -> int:
    """Those of the first explained row, which pays for the check."""
    return spare_rows(lambda: model.game(0, [0], lambda batches: map(model, batches)), request.budget)
