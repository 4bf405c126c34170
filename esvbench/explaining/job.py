"""From a checked model to all that is needed to explain any of the rows by calling it."""

from typing import NamedTuple

import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.errors import InputError
from esvbench.explaining.budget import MOST_CHECK_ROWS, spare_rows
from esvbench.explaining.check import ModelCheck
from esvbench.explaining.request import PATTERNS, Request
from esvbench.explaining.shortcuts import agrees, behind_encoder
from esvbench.explaining.targets import needs_classes, target_columns
from esvbench.games.tabular import TabularModel


class Job(NamedTuple):
    """What a worker is sent once."""

    request: Request
    model: TabularModel  # Perhaps only the last step of the user's pipeline.
    output: Output  # The whole model's, which names the scores.
    scores: np.ndarray  # Of each explained row, on the user's own input.
    classes: np.ndarray | None  # The column of each row's class, where that matters.
    targets: np.ndarray  # rows x targets of columns.
    tolerance: np.ndarray
    check_rows: int


def prepare_job(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> Job:
    check = ModelCheck(output, aligned)
    output, needs_rule = check.output, PATTERNS in request.methods
    if needs_rule and output.classes is None:
        raise InputError(
            "Minimal patterns need a classifier, and this model has no classes; "
            "a function must return one column of scores per class."
        )
    model = TabularModel(output, aligned.data.detached())
    shortcut = behind_encoder(adapter, output, aligned.data)
    if shortcut and _spare_rows(shortcut, request) < MOST_CHECK_ROWS:
        shortcut = None  # The budget leaves too little to check it.
    spare = MOST_CHECK_ROWS if shortcut else _spare_rows(model, request)

    # One spare row repeats the explained one among its mixes.
    asks_classes = (needs_rule or needs_classes(output, request)) and output.predict is not None and spare > 1
    check.probe(spare - 1 - asks_classes, has_shortcut=shortcut is not None, needs_rule=needs_rule)
    if shortcut and agrees(shortcut, check):
        model = shortcut
    classes = check.ask_classes(needs_rule) if asks_classes else output.classes_by_rule(check.scores)
    targets = target_columns(output, request, len(check.scores), classes)
    return Job(request, model, output, check.scores, classes, targets, check.tolerance, check.model_rows)


def _spare_rows(model: TabularModel, request: Request) -> int:
    """Those of the first explained row, which pays for the check."""
    return spare_rows(lambda: model.game(0, [0], lambda batches: map(model, batches)), request.budget)
