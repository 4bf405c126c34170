"""From a checked model to all that is needed to explain any of the rows, one at a time."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from esvbench.adapters.output import Output
from esvbench.errors import EsvbenchError, InputError, ModelError
from esvbench.explaining.budget import MOST_CHECK_ROWS, spare_rows
from esvbench.explaining.checks.model import CheckedModel, check_model
from esvbench.explaining.checks.shortcut import Disagreement, ShortcutCheck
from esvbench.explaining.request import PATTERNS, Request
from esvbench.explaining.shortcuts.base import MIXES_PER_SINGLE_ROW, PIPELINE, TREES, DroppedShortcuts, ModelParts
from esvbench.explaining.shortcuts.pipeline import last_step_model, rows_for_checking
from esvbench.explaining.shortcuts.trees import forest_model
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
    check_rows: int  # The model rows that the checks took, for one explained row.
    most_check_rows: int
    has_linear_raw_score: bool


class Shortcut(NamedTuple):
    """What stands in for the model."""

    name: str
    model: TabularModel
    check: ShortcutCheck
    model_rows: int = 0  # That its check takes of a row's budget.


class PreparedJob(NamedTuple):
    job: Job
    checked: CheckedModel
    shortcut: Shortcut | None


def prepare_job(parts: ModelParts, request: Request, dropped: DroppedShortcuts) -> PreparedJob:
    whole_model = TabularModel(parts.output, parts.aligned.data.detached())
    # One spare row is kept, to repeat the explained row among its own mixes.
    allowance = _spare_rows(whole_model, request, MOST_CHECK_ROWS) - 1
    checked = check_model(parts.adapter, parts.output, parts.aligned, request, allowance)
    output = checked.output
    if PATTERNS in request.methods and output.classes is None:
        raise InputError(
            "Minimal patterns need a classifier, and this model has no classes; "
            "a function must return one column of scores per class."
        )
    targets = target_columns(output, request, len(checked.scores), checked.classes)
    shortcut = dropped.attempt(TREES, partial(_through_trees, parts, checked, request))
    shortcut = shortcut or dropped.attempt(PIPELINE, partial(_behind_steps, parts, checked, request))
    shortcut_rows = shortcut.model_rows if shortcut else 0
    job = Job(
        request=request,
        model=shortcut.model if shortcut else replace(whole_model, output=output),
        output=output,
        scores=checked.scores,
        classes=checked.classes,
        targets=targets,
        tolerance=shortcut.check.tolerance if shortcut else checked.tolerance,
        check_rows=checked.model_rows + shortcut_rows,
        most_check_rows=MOST_CHECK_ROWS + shortcut_rows,
        has_linear_raw_score=_has_linear_raw_score(parts),
    )
    return PreparedJob(job, checked, shortcut)


def _through_trees(parts: ModelParts, checked: CheckedModel, request: Request) -> Shortcut | None:
    if request.budget is not None and request.budget < _LEAST_BUDGET_FOR_TREES:
        return None
    read = forest_model(parts, checked)
    return read and Shortcut(TREES, *read)


def _behind_steps(parts: ModelParts, checked: CheckedModel, request: Request) -> Shortcut | None:
    if (last_step := last_step_model(parts)) is None:
        return None
    model_rows = rows_for_checking(parts, request)
    if _spare_rows(last_step, request, MOST_CHECK_ROWS + model_rows) < MOST_CHECK_ROWS + model_rows:
        return None  # The budget leaves too little to check it.
    check = ShortcutCheck(checked, MIXES_PER_SINGLE_ROW)
    try:
        check.check_stand_in(last_step)
    except ModelError as error:
        check.refuse_if_form_matters()
        raise Disagreement(f"the last step failed by itself ({error})") from error
    return Shortcut(PIPELINE, last_step, check, model_rows)


def _has_linear_raw_score(parts: ModelParts) -> bool:
    with suppress(EsvbenchError):
        return parts.last_step.adapter.raw_output().linear_terms is not None
    return False


def _spare_rows(model: TabularModel, request: Request, most: int) -> int:
    """Those of the first explained row, which pays for the check."""
    return spare_rows(lambda: model.game(0, [0], lambda batches: map(model, batches)), request.budget, most)
