"""Small jobs that between them call every kernel, with every type that it takes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge

import esvbench
from esvbench.experiments.settings import ALGORITHMS
from esvbench.experiments.shapley.cell import Cell, warm_up

_ROWS = 160  # Enough for the kernels of large jobs.
_PATH_LENGTHS = (3, 12, 24, 40)  # A path's players decide the kernel, and the width of its masks.
_MANY_PLAYERS = 300  # Their positions in a permutation take two bytes.
_QUIET: dict[str, Any] = {"progress": False}


def _numbers(columns: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(_ROWS, columns))


def _ask_everything(results: Any) -> None:
    first = results[0]
    repr(first)
    first.group_value(first.features[:2])
    first.listed_groups()
    results.top_groups(3)
    results.top_interactions()
    if first.exact:
        first.interaction_index("FSII")


def _trees_with_long_paths(length: int) -> Iterator[tuple[Any, np.ndarray]]:
    """Each row has a feature of its own, so a tree parts them one at a time. The two models round differently."""
    rows, labels = np.eye(2 * length + 1), np.arange(2 * length + 1) < length
    for model in (
        GradientBoostingClassifier(n_estimators=1, max_depth=None),
        HistGradientBoostingClassifier(max_iter=1, max_leaf_nodes=None, min_samples_leaf=1),
    ):
        yield model.fit(rows, labels), np.resize(rows, (_ROWS, rows.shape[1]))


def _means(model: Any, rows: Any) -> None:
    """A few rows are solved exactly, and many are sampled."""
    for count in (1, _ROWS):
        repr(esvbench.explain_shift(model, rows[:count], rows[-count:], budget=5000, **_QUIET))


def _trees() -> None:
    for length in _PATH_LENGTHS:
        for model, rows in _trees_with_long_paths(length):
            for background in (None, rows[:9]):
                explainer = esvbench.Explainer(model, background, model_output="raw", **_QUIET)
                for chosen in (rows[:1], rows[1:2], rows):  # A second single row is looked up in tables.
                    _ask_everything(explainer.explain_many(chosen))
            _ask_everything(esvbench.explain_many(model, rows[:1], rows[:9], **_QUIET))
            esvbench.explain(model, rows[0], rows[:9], solver="estimate", precision=0.5, **_QUIET)
            _means(model, rows)
    stump = GradientBoostingClassifier(n_estimators=1, max_depth=1).fit(_numbers(1), _numbers(1)[:, 0] > 0)
    esvbench.explain_many(stump, _numbers(1), **_QUIET)  # It is symmetric.
    for model, rows in _trees_with_long_paths(_MANY_PLAYERS // 2):
        esvbench.explain(model, rows[0], rows[1:9], precision=0.5, **_QUIET)
        _means(model, rows)


def _containers(columns: int) -> Iterator[Any]:
    """Numba tells arrays apart by their dtype, their order in memory, and whether they can be written to."""
    for dtype in (np.float64, np.float32, np.int64):
        matrix = (10 * _numbers(columns)).astype(dtype)
        yield from (matrix, np.asfortranarray(matrix), pd.DataFrame(matrix), pd.DataFrame(matrix, copy=False))
        for index_type in (np.int32, np.int64):
            sparse = scipy.sparse.csr_array(matrix)
            sparse.indices, sparse.indptr = sparse.indices.astype(index_type), sparse.indptr.astype(index_type)
            yield sparse


def _linear_models() -> None:
    for rows, groups in product(_containers(3), (None, [[0, 1]])):
        explainer = esvbench.Explainer(Ridge().fit(rows, np.arange(_ROWS)), rows, groups=groups, **_QUIET)
        for chosen in (rows[:1], rows[1:2], rows):
            explainer.explain_many(chosen)
        esvbench.explain_many(Ridge().fit(rows, np.arange(_ROWS)), rows[:9], rows[9:], groups=groups, **_QUIET)


def _links_and_kernels() -> None:
    for rows in _containers(3):
        labels = np.arange(_ROWS) % 2
        for model in (LogisticRegression(max_iter=2).fit(rows, labels), KernelRidge(kernel="rbf").fit(rows, labels)):
            _ask_everything(esvbench.explain_many(model, rows[:2], rows[2:9], **_QUIET))
        esvbench.explain(
            LogisticRegression(max_iter=2).fit(rows, labels), rows[:1], rows[2:9], solver="estimate", **_QUIET
        )


def _class_scores(batch: Any) -> np.ndarray:
    matrix = batch.toarray() if scipy.sparse.issparse(batch) else np.asarray(batch, float)
    score = np.tanh(matrix.sum(axis=1)) + matrix[:, 0] * np.tanh(matrix[:, 1])
    return np.column_stack([-score, score])


def _other_models() -> None:
    for rows in _containers(8):
        _ask_everything(esvbench.explain_many(_class_scores, rows[:2], rows[2:9], **_QUIET))
    for columns, budget in product((6, 14, 70), (None, 600)):
        rows = _numbers(columns).round()
        for background in (rows[2:3], rows[2:40]):
            explainer = esvbench.Explainer(_class_scores, background, budget=budget, precision=0.2, **_QUIET)
            _ask_everything(explainer.explain_many(rows[:2]))
            explainer.linear_lime(rows[0], max_features=3)
            explainer.minimal_patterns(rows[0], limit=1)
    rows = _numbers(6)
    _means(LogisticRegression().fit(rows, rows[:, 0] > 0), rows)
    esvbench.correlated_groups(pd.DataFrame(rows).round().astype(str))
    esvbench.linear_lime(_class_scores, rows[0], rows[1:4], samples="all", **_QUIET)
    esvbench.minimal_patterns(_class_scores, rows[0], rows[1:4], limit=None, **_QUIET)


def _games() -> None:
    with suppress(esvbench.EsvbenchError):
        esvbench.shapley_values([0, np.nan])
    for players, is_writable in product((2, 6, 21), (True, False)):
        table = np.random.default_rng(0).random(1 << players)
        table.flags.writeable = is_writable
        esvbench.shapley_values(table)
        for solve in (esvbench.group_values, esvbench.extended_shapley_values, esvbench.interaction_values):
            solve(table)
        esvbench.solve(table).interaction_index("k-SII")
    for budget in (None, 100):
        repr(esvbench.solve(lambda present: present.sum(axis=1) ** 2, players=9, budget=budget, **_QUIET))
    for algorithm in ALGORITHMS:
        warm_up(Cell(algorithm, n=3, threads=1, hidden=4, seed=0))


def _quietly(job: Callable[[], None]) -> Callable[[], None]:
    def run() -> None:
        with warnings.catch_warnings(action="ignore"):
            job()

    return run


JOBS = {
    "trees": _quietly(_trees),
    "linear models": _quietly(_linear_models),
    "links and kernel machines": _quietly(_links_and_kernels),
    "other models": _quietly(_other_models),
    "games": _quietly(_games),
}
