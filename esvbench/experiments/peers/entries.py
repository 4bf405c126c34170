"""The list of speed comparisons, with their names, sizes and targets."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from esvbench.experiments.peers import first_call_workloads as first_calls
from esvbench.experiments.peers import tree_models, workloads
from esvbench.experiments.peers import tree_workloads as trees

_ANY_PEER = 2  # The target wherever no higher one is set.


class Entry(NamedTuple):
    name: str  # For `--workload`.
    work: str  # A description, with {} for the size.
    peer: str
    prepare: Callable[[int], workloads.Comparison]  # It is given the size.
    size: int
    target: float | None = None  # The least speed-up that we aim for.
    quick_size: int | None = None  # None leaves it out of a quick run.
    with_memory: bool = False
    on_one_core: bool = False
    least_cores: int = 1
    is_long: bool = False  # The peer takes minutes, so it runs once.

    @property
    def part(self) -> str:
        return "speed" if self.least_cores == 1 else "cores"


def _tables_and_games() -> Iterator[Entry]:
    work, prepare = "group_values, n = {}", workloads.solve_beside_copy
    yield Entry("vs-copy-groups-24", work, "table.copy()", prepare, size=24, target=1 / 2, quick_size=20)
    for n in range(25, 29):
        yield Entry(f"vs-copy-groups-{n}", work, "table.copy()", prepare, size=n, target=1 / 2)

    work, prepare = "network tabulated and solved, n = {}", workloads.network_beside_copy
    yield Entry("vs-copy-network", work, "table.copy()", prepare, size=23, target=1 / 5, quick_size=16)

    work, prepare = "group_values, n = {}", workloads.groups_beside_shapiq
    yield Entry("vs-shapiq-groups", work, "shapiq SGV", prepare, size=14, target=100_000, quick_size=7)

    work, prepare = "interaction_values, n = {}", workloads.interactions_beside_shapiq
    yield Entry("vs-shapiq-pairs", work, "shapiq SII", prepare, size=14, target=_ANY_PEER, quick_size=7)

    for index, order in {"Moebius": 14, "Banzhaf": 2, "k-SII": 2, "STII": 2, "FSII": 2}.items():
        work, prepare = f"{index} to order {order}, n = {{}}", partial(workloads.index_beside_shapiq, index, order)
        yield Entry(f"vs-shapiq-{index.lower()}", work, "shapiq", prepare, size=14, target=1000)

    work, prepare = "solve a retraining game on 2 workers, n = {}", workloads.retraining_on_two_workers
    yield Entry("vs-1-worker-game", work, "1 worker", prepare, size=10, target=1.8)

    work, prepare = "shapley_values, n = {}", workloads.singles_beside_shapley_numba
    yield Entry("vs-shapley-numba-16", work, "shapley-numba", prepare, size=16, target=20, quick_size=10)
    for n in (18, 20):
        yield Entry(f"vs-shapley-numba-{n}", work, "shapley-numba", prepare, size=n, target=20)


def _models() -> Iterator[Entry]:
    prepare: Callable[[int], workloads.Comparison]
    work, prepare = "explain 5 rows, Adult pipeline, {} background rows", workloads.pipeline_beside_shap
    yield Entry("vs-shap-pipeline", work, "shap exact", prepare, size=100, target=8, quick_size=3)

    work, prepare = "explain, NumPy network, {} features, 1 background row", workloads.network_beside_shap
    yield Entry("vs-shap-network", work, "shap exact", prepare, size=20, target=4, quick_size=8, with_memory=True)

    for kind in ("exact", "tree"):
        work, prepare = "explain {} rows, boosted trees", partial(workloads.boosting_beside_shap, kind.capitalize())
        yield Entry(f"vs-shap-boosting-{kind}", work, f"shap {kind}", prepare, size=20, target=_ANY_PEER)

    work = "explain {:,} rows, linear model, 200 features"
    prepare = partial(workloads.linear_beside_shap, features=200, background_rows=5000)
    yield Entry("vs-shap-linear-100-rows", work, "shap linear", prepare, size=100, target=_ANY_PEER, quick_size=10)

    for features in (50, 200):
        work = f"explain {{:,}} rows, linear model, {features} features"
        prepare = partial(workloads.linear_beside_shap, features=features, background_rows=1000)
        yield Entry(f"vs-shap-linear-{features}-features", work, "shap linear", prepare, size=50_000, target=_ANY_PEER)

    work, prepare = "explain {:,} rows, linear model, 50 features", workloads.linear_beside_shaps_call
    yield Entry("vs-shap-linear-called", work, "shap linear, called", prepare, size=50_000, target=_ANY_PEER)

    work, prepare = "explain {:,} rows, raw logistic, 5,000 sparse features", workloads.sparse_classifier_beside_shap
    yield Entry("vs-shap-linear-sparse", work, "shap linear", prepare, size=2000, target=_ANY_PEER)

    for kind in ("floats", "Adult"):
        work, prepare = f"read a CSV of {{}} MB, {kind}", partial(workloads.reading_beside_pandas, kind)
        yield Entry(f"vs-pandas-csv-{kind.lower()}", work, "pandas.read_csv", prepare, size=100, target=1 / 5)


def _trees_on_all_cores() -> Iterator[Entry]:
    prepare: Callable[[int], workloads.Comparison]
    work, prepare = "2,000 rows, 300 trees, {:,} background rows", trees.values_beside_woodelf
    yield Entry("vs-woodelf-values", work, "Woodelf", prepare, size=100, target=40)
    yield Entry("vs-woodelf-background", work, "Woodelf", prepare, size=10_000, target=25)

    work, prepare = "their pair interactions, {} background rows", trees.interactions_beside_woodelf
    yield Entry("vs-woodelf-pairs", work, "Woodelf", prepare, size=100, target=10)

    work, prepare = "{:,} rows, 300 trees", trees.values_beside_predict
    yield Entry("vs-xgboost-predict", work, "XGBoost predict", prepare, size=100_000, target=1 / 8)

    work, prepare = "1 row, 300 trees, {} background rows", trees.one_row_beside_shap
    yield Entry("vs-shap-trees-1-row", work, "shap tree", prepare, size=100, target=1)

    work = "{:,} rows, 3 fully grown trees, 100 background rows"
    prepare = partial(trees.grown_forest_beside_shap, background_rows=100)
    yield Entry("vs-shap-grown", work, "shap tree", prepare, size=2000, target=20)

    for precision, target in {0.025: 2, 0.01: None}.items():
        work = f"probabilities of {{}} rows to precision {precision}, 2,000 background rows"
        prepare = partial(trees.probabilities_beside_shap, precision)
        yield Entry(f"vs-shap-probabilities-{precision}", work, "shap tree", prepare, size=200, target=target)


def _trees() -> Iterator[Entry]:
    yield from _trees_on_all_cores()
    for entry in _trees_on_all_cores():
        yield entry._replace(name=f"{entry.name}-1-core", work=f"{entry.work}, 1 core", target=None, on_one_core=True)

    work = "save {} rows of 300 trees as JSON"
    yield Entry("vs-pairs-save", work, "their pair interactions", trees.saving_beside_pairs, size=200, target=1 / 20)

    work = "the mean log loss of {:,} rows, 300 trees"
    yield Entry("vs-shap-loss", work, "shap tree", trees.loss_beside_shap, size=2000, target=20, is_long=True)

    work = "{:,} rows, 3 fully grown trees, 10,000 background rows"
    prepare = partial(trees.grown_forest_beside_shap, background_rows=10_000)
    yield Entry("vs-shap-grown-background", work, "shap tree", prepare, size=2000, target=300, is_long=True)


def _no_background() -> Iterator[Entry]:
    models = {
        "xgboost": ("{:,} rows, 300 trees", tree_models.boosted_trees),
        "pairs": ("pair interactions of {:,} rows, 300 trees", tree_models.boosted_trees),
        "lightgbm": ("{:,} rows, 100 LightGBM trees of 255 leaves", tree_models.lightgbm_trees),
        "catboost": ("{:,} rows, 300 CatBoost trees", tree_models.catboost_trees),
        "grown": ("{:,} rows, 3 fully grown trees", tree_models.grown_forest),
    }
    for name, (work, make_model) in models.items():
        for peer in first_calls.PATH_DEPENDENT_PEERS:
            library = peer.split()[0].lower()
            # Woodelf's work doubles with each level of a tree, so it gets nowhere on fully grown ones.
            if (library == "xgboost" and name != "xgboost") or (library, name) == ("woodelf", "grown"):
                continue
            prepare = partial(first_calls.no_background, make_model, peer, name == "pairs")
            target = 10 if library == "shap" or (name == "xgboost" and library != "woodelf") else _ANY_PEER
            is_long = library == "shapiq" or name in ("pairs", "lightgbm", "grown")
            yield Entry(
                f"path-{name}-vs-{library}", f"{work}, no background", peer, prepare, 2000, target, is_long=is_long
            )


def _single_rows() -> Iterator[Entry]:
    for form in ("an array", "a dict", "a DataFrame"):
        name = form.split()[1].lower()
        prepare = partial(first_calls.prepared_beside_shap, form)
        yield Entry(
            f"row-path-{name}", f"prepared, {form}, 300 trees, no background", "shap tree", prepare, 0, target=2
        )
        work = f"prepared, {form}, 300 trees, {{}} background rows"
        yield Entry(f"row-background-{name}", work, "shap tree", prepare, size=100, target=15)

        work, prepare = (
            f"prepared, {form}, linear model, {{}} features",
            partial(first_calls.linear_beside_predict, form),
        )
        yield Entry(f"row-linear-{name}", work, "its predict", prepare, size=30, target=1 / 2, quick_size=3)
        if form != "an array":
            work, prepare = f"prepared, {form}, Adult pipeline", partial(first_calls.pipeline_beside_predict, form)
            yield Entry(f"row-pipeline-{name}", work, "its predict", prepare, size=5000, target=1 / 2)


def _first_scripts() -> Iterator[Entry]:
    for background_rows, slowdown, sizes in ((0, 1.2, (1, 100, 2000)), (100, 1.6, (1, 100))):
        prepare = partial(first_calls.first_script_beside_shap, background_rows)
        work = f"a first script, 300 trees, {background_rows or 'no'} background rows, explaining {{:,}}"
        for size in sizes:
            yield Entry(
                f"first-{background_rows}-background-{size}-rows", work, "shap tree", prepare, size, 1 / slowdown
            )


def _lime(discretises: bool) -> Iterator[Entry]:
    name, peer = ("vs-lime", "lime") if discretises else ("vs-lime-continuous", "lime, not discretising")
    prepare = partial(workloads.lime_beside_lime, discretises)
    work = "linear_lime, MLP, all {} features"
    yield Entry(f"{name}-all", work, peer, prepare, size=12, target=_ANY_PEER, quick_size=12)
    yield Entry(f"{name}-lasso", "linear_lime, MLP, choosing {}", peer, prepare, size=5, target=_ANY_PEER)

    work = "linear_lime, MLP, {} features, 5,000 background rows"
    prepare = partial(workloads.lime_with_training_data, discretises)
    for features in (12, 40):
        yield Entry(f"{name}-{features}-features", work, peer, prepare, size=features, target=1)


def _estimates() -> Iterator[Entry]:
    work, prepare = "estimate 30 features from {:,} calls, 1 core", workloads.fit_beside_oddshap
    for calls in (300, 2000, 10_000):
        yield Entry(f"vs-oddshap-{calls}", work, "OddSHAP", prepare, size=calls, target=1, on_one_core=True)


def _workers_and_cores() -> Iterator[Entry]:
    for method, title, instances in (("linear", "Linear-LIME", 200), ("mp", "MP-LIME", 2000)):
        work, prepare = f"fast {title} on 2 workers, {{}} instances", partial(workloads.two_workers_beside_one, method)
        yield Entry(f"vs-1-worker-{title.lower()}", work, "1 worker", prepare, size=instances, target=1.7)

    for rows, quick_rows in {2000: 50, 100_000: None}.items():
        for cores in (2, 4, 8, 16):
            name = f"cores-{cores}-rows-{rows}"
            work, prepare = f"{{:,}} rows, 300 trees, on {cores} cores", partial(trees.cores_beside_one, cores)
            yield Entry(name, work, "1 core", prepare, size=rows, quick_size=quick_rows, least_cores=cores)


ENTRIES = (
    *_tables_and_games(),
    *_models(),
    *_trees(),
    *_no_background(),
    *_single_rows(),
    *_first_scripts(),
    *_lime(discretises=True),
    *_lime(discretises=False),
    *_estimates(),
    *_workers_and_cores(),
)
