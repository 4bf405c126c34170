"""The time for every group of up to k features of one row, against the number of features."""

from collections.abc import Iterator
from functools import cache, partial
from math import comb
from typing import Any, NamedTuple

import numpy as np

from esvbench import explain
from esvbench.errors import EsvbenchError, TooLargeError
from esvbench.experiments.load import LoadWatch
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.settings import GroupsSettings
from esvbench.experiments.timer import least_repeats, repeat, timed
from esvbench.solvers.groups.listing import check_group_count
from esvbench.system.threads import available_cores

TOLERANCE = 1e-9
BLACK_BOX = "black box"  # The trees again, known only by their answers.
TREES, DEPTH, BACKGROUND_ROWS = 100, 6, 100
_WIDTHS = (10, 20, 40, 100, 200, 400, 1000)
_BLACK_BOX_WIDTHS = (10, 12, 14)
_LARGEST_GROUPS = (1, 2, 3)
_TRAINING_ROWS = 1000
_REPEAT_SECONDS = 0.2


class Cell(NamedTuple):
    model: str
    n: int  # Features.
    k: int  # The size of the largest groups.


def run_groups(run: Run, settings: GroupsSettings) -> Steps:
    """Measure and save the missing cells."""
    watch = LoadWatch()
    for cell in _cells(settings.most_features):
        if not run.has(*cell):
            yield f"{cell.model} n={cell.n} k={cell.k}", None
            outcome = _checked_and_timed(cell, settings.seed, watch)
            run.add(cell._asdict() | outcome)
            if outcome["status"] == "mismatch":
                raise EsvbenchError(f"The groups of the {cell.model} model disagree with their check at n = {cell.n}.")


def _cells(most_features: int) -> Iterator[Cell]:
    widths = [*(n for n in _WIDTHS if n < most_features), most_features]
    for model in ("linear", "trees"):
        yield from (Cell(model, n, k) for n in widths for k in _LARGEST_GROUPS)
    yield from (Cell(BLACK_BOX, n, n) for n in _BLACK_BOX_WIDTHS if n <= most_features)


@cache
def _trained(is_linear: bool, features: int, seed: int) -> tuple[Any, np.ndarray]:
    """A model, and the row to explain followed by the background."""
    from sklearn.ensemble import GradientBoostingRegressor
    from sklearn.linear_model import Ridge

    random = np.random.default_rng(seed)
    rows = random.normal(size=(_TRAINING_ROWS, features))
    target = rows @ random.normal(size=features) + (rows * np.roll(rows, 1, axis=1)).sum(axis=1)
    trees = GradientBoostingRegressor(n_estimators=TREES, max_depth=DEPTH, max_features="sqrt", random_state=seed)
    return (Ridge() if is_linear else trees).fit(rows, target), rows[: 1 + BACKGROUND_ROWS].copy()


def _values_by_size(cell: Cell, seed: int, as_black_box: bool) -> list[np.ndarray]:
    model, rows = _trained(cell.model == "linear", cell.n, seed)
    subject = (lambda batch: model.predict(batch)) if as_black_box else model
    result = explain(subject, rows[0], rows[1:], max_group_size=cell.k, progress=False)
    return [result.groups_of_size(size).values for size in range(1, cell.k + 1)]


def _checked_and_timed(cell: Cell, seed: int, watch: LoadWatch) -> dict[str, Any]:
    try:
        check_group_count(cell.n, cell.k)
    except TooLargeError as error:
        return {"status": "skipped", "note": str(error).partition(";")[0]}
    solve = partial(_values_by_size, cell, seed, cell.model == BLACK_BOX)
    difference, seconds = timed(partial(_largest_difference, cell, seed))
    if not difference <= TOLERANCE:
        return {"status": "mismatch", "max_difference": difference}
    groups = sum(comb(cell.n, size) for size in range(1, cell.k + 1))
    facts = {"status": "ok", "groups": groups, "max_difference": difference}
    least = least_repeats(seconds)
    return watch.measure(lambda: facts | repeat([solve], _REPEAT_SECONDS, least)[0]._asdict(), available_cores())


def _largest_difference(cell: Cell, seed: int) -> float:
    """Check against the sweep where that can run, and elsewhere check the sum of the Shapley values."""
    values = _values_by_size(cell, seed, as_black_box=False)
    if cell.n <= max(_BLACK_BOX_WIDTHS):
        swept = _values_by_size(cell, seed, as_black_box=True)
        return float(np.abs(np.concatenate(values) - np.concatenate(swept)).max())
    model, rows = _trained(cell.model == "linear", cell.n, seed)
    outputs = model.predict(rows)
    return float(abs(values[0].sum() - (outputs[0] - outputs[1:].mean())))
