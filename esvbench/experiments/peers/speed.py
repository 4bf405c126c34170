"""Our speed beside other libraries, and beside a plain copy of the table."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from esvbench.errors import TooLargeError, describe
from esvbench.experiments.peers import tree_workloads as trees
from esvbench.experiments.peers import workloads
from esvbench.experiments.peers.libraries import NotInstalled, quietly
from esvbench.experiments.records import Run, Steps
from esvbench.experiments.timer import repeat, with_peak_bytes
from esvbench.system.threads import available_cores

_SECONDS_PER_COMPARISON = 6.0
_ANY_PEER = 2  # The target wherever no higher one is set.


class Entry(NamedTuple):
    work: str
    peer: str
    target: float | None  # The least speed-up that we aim for.
    comparison: Callable[..., AbstractContextManager[workloads.Comparison]]
    size: int
    quick_size: int | None = None  # None leaves it out of a quick run.
    with_memory: bool = False
    part: str = "speed"  # As `run-peers --only` names it.
    least_cores: int = 1
    is_long: bool = False  # The peer takes minutes, so it runs once.


def _on_one_core(entry: Entry) -> Entry:
    comparison = partial(trees.on_one_core, entry.comparison)
    return entry._replace(work=f"{entry.work}, 1 core", target=None, comparison=comparison)


_TREES = "2,000 rows, 300 trees, {:,} background rows"
_TREE_ENTRIES = (
    Entry(_TREES, "Woodelf", 40, trees.values_beside_woodelf, 100),
    Entry(_TREES, "Woodelf", 25, trees.values_beside_woodelf, 10_000),
    Entry("their pair interactions, {} background rows", "Woodelf", 10, trees.interactions_beside_woodelf, 100),
    *(
        Entry("{:,} rows, 300 trees", f"XGBoost {method}", target, partial(trees.values_beside_xgboost, method), size)
        for method, size, target in (("pred_contribs", 2000, 5), ("predict", 100_000, 1 / 8))
    ),
    Entry("1 row, 300 trees, {} background rows", "shap tree", 1, trees.one_row_beside_shap, 100),
    Entry(
        "{:,} rows, 3 fully grown trees, 100 background rows",
        "shap tree",
        20,
        partial(trees.grown_forest_beside_shap, 100),
        2000,
    ),
    *(
        Entry(
            f"probabilities of {{}} rows to precision {precision}, 2,000 background rows",
            "shap tree",
            target,
            partial(trees.probabilities_beside_shap, precision),
            200,
        )
        for precision, target in ((0.025, 2), (0.01, None))
    ),
)
_DEEP_AND_LARGE = Entry(
    "{:,} rows, 3 fully grown trees, 10,000 background rows",
    "shap tree",
    300,
    partial(trees.grown_forest_beside_shap, 10_000),
    2000,
    is_long=True,
)
_LIME_WITH_BACKGROUND = "linear_lime, MLP, {} features, 5,000 background rows"
_COPY, _EXACT = "table.copy()", "shap exact"
ENTRIES = (
    *(
        Entry("group_values, n = {}", _COPY, 1 / 2, workloads.solve_beside_copy, n, 20 if n == 24 else None)
        for n in range(24, 29)
    ),
    Entry("network tabulated and solved, n = {}", _COPY, 1 / 5, workloads.network_beside_copy, 23, 16),
    Entry("group_values, n = {}", "shapiq SGV", 100_000, workloads.groups_beside_shapiq, 14, 7),
    Entry("interaction_values, n = {}", "shapiq SII", _ANY_PEER, workloads.interactions_beside_shapiq, 14, 7),
    *(
        Entry(
            f"{index} to order {order}, n = {{}}",
            "shapiq",
            1000,
            partial(workloads.index_beside_shapiq, index, order),
            14,
        )
        for index, order in (("Moebius", 14), ("Banzhaf", 2), ("k-SII", 2), ("STII", 2), ("FSII", 2))
    ),
    Entry("solve a retraining game on 2 workers, n = {}", "1 worker", 1.8, workloads.retraining_on_two_workers, 10),
    *(
        Entry("shapley_values, n = {}", "shapley-numba", 20, workloads.singles_beside_shapley_numba, n, quick)
        for n, quick in ((16, 10), (18, None), (20, None))
    ),
    Entry("explain 5 rows, Adult pipeline, {} background rows", _EXACT, 8, workloads.pipeline_beside_shap, 100, 3),
    Entry(
        "explain, NumPy network, {} features, 1 background row", _EXACT, 4, workloads.network_beside_shap, 20, 8, True
    ),
    *(
        Entry(
            "explain {} rows, boosted trees",
            f"shap {kind.lower()}",
            _ANY_PEER,
            partial(workloads.boosting_beside_shap, kind),
            20,
        )
        for kind in ("Exact", "Tree")
    ),
    *(
        Entry(
            f"explain {{:,}} rows, linear model, {features} features",
            "shap linear",
            _ANY_PEER,
            partial(workloads.linear_beside_shap, features, background_rows),
            rows,
            quick,
        )
        for features, background_rows, rows, quick in (
            (200, 5000, 100, 10),
            (50, 1000, 50_000, None),
            (200, 1000, 50_000, None),
        )
    ),
    Entry(
        "explain {:,} rows, linear model, 50 features",
        "shap linear, called",
        _ANY_PEER,
        workloads.linear_beside_shaps_call,
        50_000,
    ),
    Entry(
        "explain {:,} rows, raw logistic, 5,000 sparse features",
        "shap linear",
        _ANY_PEER,
        workloads.sparse_classifier_beside_shap,
        2000,
    ),
    *(
        Entry(
            f"read a CSV of {{}} MB, {kind}",
            "pandas.read_csv",
            1 / 1.5,
            partial(workloads.reading_beside_pandas, kind),
            100,
        )
        for kind in ("floats", "Adult")
    ),
    *_TREE_ENTRIES,
    *map(_on_one_core, _TREE_ENTRIES),
    _DEEP_AND_LARGE,
    *(
        Entry(work, peer, target, partial(comparison, discretises), size, quick)
        for work, comparison, size, quick, target in (
            ("linear_lime, MLP, all {} features", workloads.lime_beside_lime, 12, 12, _ANY_PEER),
            ("linear_lime, MLP, choosing {}", workloads.lime_beside_lime, 5, None, _ANY_PEER),
            (_LIME_WITH_BACKGROUND, workloads.lime_with_training_data, 12, None, 1),
            (_LIME_WITH_BACKGROUND, workloads.lime_with_training_data, 40, None, 1),
        )
        for peer, discretises in (("lime", True), ("lime, not discretising", False))
    ),
    *(
        Entry("estimate 30 features from {:,} calls, 1 core", "OddSHAP", 1, workloads.fit_beside_oddshap, calls)
        for calls in (300, 2000, 10_000)
    ),
    *(
        Entry(
            f"fast {name} on 2 workers, {{}} instances",
            "1 worker",
            1.7,
            partial(workloads.two_workers_beside_one, method),
            size,
        )
        for name, method, size in (("Linear-LIME", "linear", 200), ("MP-LIME", "mp", 2000))
    ),
    *(
        Entry(
            f"{{:,}} rows, 300 trees, on {cores} cores",
            "1 core",
            None,
            partial(trees.cores_beside_one, cores),
            rows,
            quick_size=50 if rows == 2000 else None,
            part="cores",
            least_cores=cores,
        )
        for rows in (2000, 100_000)
        for cores in (2, 4, 8, 16)
    ),
)


def run_peers(run: Run, quick: bool, parts: Collection[str]) -> Steps:
    for entry in ENTRIES:
        if entry.part not in parts or entry.least_cores > available_cores():
            continue
        size = entry.quick_size if quick else entry.size
        if size is None or run.find(work := entry.work.format(size), entry.peer):
            continue
        yield f"{work} beside {entry.peer}", None
        outcome = guarded(partial(_measure, entry, size, 0 if quick else _SECONDS_PER_COMPARISON))
        run.add({"work": work, "peer": entry.peer, "target": None if quick else entry.target} | outcome)


def guarded(measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """One library's absence or failure marks its row, and ends nothing else."""
    try:
        with quietly():
            return measure()
    except NotInstalled:
        return {"status": "not installed"}
    except TooLargeError as error:
        return {"status": "skipped", "note": str(error)}
    except Exception as error:
        return {"status": "failed", "note": describe(error)}


def _measure(entry: Entry, size: int, seconds: float) -> dict[str, Any]:
    with entry.comparison(size) as comparison:
        # These first calls also compile and warm both sides. An answer is kept only to be compared.
        if comparison.difference:
            difference = comparison.difference(comparison.ours(), comparison.theirs())
        else:
            difference = None
            for call in (comparison.ours,) if entry.is_long else (comparison.ours, comparison.theirs):
                call()
        least = 3 if seconds and not entry.is_long else 1
        ours, theirs = repeat([comparison.ours, comparison.theirs], seconds, least)
        peaks = [
            with_peak_bytes(call)[1] if entry.with_memory else None for call in (comparison.ours, comparison.theirs)
        ]
    return {
        "status": "ok" if (difference or 0) <= comparison.tolerance else "mismatch",
        "seconds": ours.seconds,
        "peer_seconds": theirs.seconds,
        "speedup": theirs.seconds / ours.seconds,
        "peak_bytes": peaks[0],
        "peer_peak_bytes": peaks[1],
        "max_difference": difference,
    }
