"""Taking over the finished parts of a stopped job."""

from dataclasses import replace
from typing import Any

import numpy as np

from esvbench.cli.work import Work
from esvbench.explaining.checks.tolerance import is_close, tolerance_for
from esvbench.files.unfinished import Parts, SavedPart
from esvbench.results.base import Results, answers_of
from esvbench.results.overview import studied_rows

_PREDICTION = 0  # The column of `telling_numbers`.


def telling_numbers(results: list[Results[Any]]) -> np.ndarray:
    """For each row, its prediction, that less all its effects, and that less an uneven mix of them.

    All are on the scale of the model's output. For Shapley values, the second is the base value.
    """
    answers = answers_of(results[0])
    count = answers.effects.shape[1]
    weights = np.column_stack([np.zeros(count), np.ones(count), np.random.default_rng(0).uniform(-1, 1, count)])
    return answers.predictions[:, None] - answers.effects @ weights


def check_same_model(work: Work, parts: Parts) -> None:
    """The model's file may be the same while what it loads or imports is not.

    The model predicts every finished row again. The first one, and the one that has moved most, are then explained
    again, which also asks it about the background. Only that decides, since trees round unlike their library.
    """
    finished = np.concatenate([part.rows for part in parts.restored])
    saved = np.concatenate([part.numbers for part in parts.restored])
    # The explained score is one of the model's scores for the row.
    moved = np.abs(_scores(work, finished) - saved[:, [_PREDICTION]]).min(axis=1)
    chosen = np.unique([0, moved.argmax()])
    with work.analysis(work.records(finished[chosen])) as analysis:
        again = telling_numbers(analysis.answer(analysis.rows, lambda _: None))
    for row, then, now in zip(work.row_numbers(finished[chosen]), saved[chosen], again, strict=True):
        if not is_close(then, now, tolerance_for(then[:, None], now[:, None])):
            raise parts.other_job(f"another model, or other files that it loads: row {row} gets other values now")


def study_again(work: Work, restored: list[SavedPart]) -> None:
    """A page needs the groups of some rows, which a stopped job has not kept."""
    studied = studied_rows(work.row_count, len(restored[0].overviews[0].features))
    studied = studied[np.isin(studied, np.concatenate([part.rows for part in restored]))]
    if not studied.size:
        return
    with work.analysis(work.records(studied)) as analysis:
        results = analysis.answer(analysis.rows, lambda _: None)
    for part in restored:
        start, stop = studied.searchsorted([part.rows.start, part.rows.stop])
        for index, answers in enumerate(map(answers_of, results)):
            if answers.has_groups and start < stop:
                part.overviews[index] = replace(part.overviews[index], studied=[answers.take(slice(start, stop))])


def _scores(work: Work, rows: np.ndarray) -> np.ndarray:
    """The model's scores of the output that the job's first method explains."""
    chunks = (rows[start : start + work.rows_at_once] for start in range(0, rows.size, work.rows_at_once))
    return np.concatenate([work.explainer.scores(work.methods[0], work.records(chunk).features) for chunk in chunks])
