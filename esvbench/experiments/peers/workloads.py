"""The inputs of each speed comparison. Each is our call and theirs, on the same work."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from esvbench import explain, explain_many, group_values, interaction_values, linear_lime, shapley_values, solve
from esvbench.adapters import adapt
from esvbench.experiments.adult import NUMERIC, demo_model, load_adult
from esvbench.experiments.lime.models import train_model
from esvbench.experiments.lime.modes import in_fast_mode
from esvbench.experiments.lime.run import warm_up
from esvbench.experiments.peers import libraries
from esvbench.experiments.peers.accuracy.estimators import ESTIMATORS
from esvbench.experiments.peers.accuracy.models import clusters, kernel
from esvbench.experiments.peers.accuracy.problems import SHAPLEY
from esvbench.experiments.settings import LimeSettings
from esvbench.files.tables.reading import read_tables
from esvbench.files.tables.sheet import Hints
from esvbench.games.network import Network
from esvbench.system.memory import require_memory
from esvbench.system.threads import available_cores
from esvbench.system.workers import Pool

_RETRAINING_ROWS = 6000  # About 10 ms a call.


class Comparison(NamedTuple):
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    difference: Callable[[Any, Any], float] | None = None  # None where the answers are not meant to agree.
    tolerance: float = 1e-9
    context: AbstractContextManager[Any] = nullcontext()  # The calls are made inside it.


def largest_difference(ours: Any, theirs: Any) -> float:
    return float(np.abs(np.asarray(ours) - np.asarray(theirs)).max())


def _table(n: int) -> np.ndarray:
    require_memory(16 << n, f"Comparing tables of {n} players")
    return np.random.default_rng(n).random(1 << n)


def solve_beside_copy(n: int) -> Comparison:
    table = _table(n)
    return Comparison(lambda: group_values(table), table.copy)


def network_beside_copy(n: int) -> Comparison:
    network = Network.seeded(n)
    return Comparison(lambda: group_values(network.tabulate(available_cores()), overwrite=True), _table(n).copy)


def groups_beside_shapiq(n: int) -> Comparison:
    def difference(ours: np.ndarray, theirs: dict[tuple[int, ...], float]) -> float:
        return max(abs(ours[sum(1 << player for player in group)] - value) for group, value in theirs.items())

    table = _table(n)
    return Comparison(lambda: group_values(table), lambda: libraries.shapiq_exact(table, "SGV", n), difference)


def interactions_beside_shapiq(n: int) -> Comparison:
    def difference(ours: np.ndarray, theirs: dict[tuple[int, ...], float]) -> float:
        return max(abs(ours[group] - value) for group, value in theirs.items() if len(group) == 2)

    table = _table(n)
    return Comparison(lambda: interaction_values(table), lambda: libraries.shapiq_exact(table, "SII", 2), difference)


def index_beside_shapiq(index: str, order: int, n: int) -> Comparison:
    def difference(ours: pd.Series, theirs: dict[tuple[int, ...], float]) -> float:
        return largest_difference(ours, list(map(theirs.get, ours.index)))

    table = _table(n)
    name = "BII" if index == "Banzhaf" else index
    return Comparison(
        lambda: solve(table).interaction_index(index, order),
        lambda: libraries.shapiq_exact(table, name, order),
        difference,
    )


class _CodedAdult(NamedTuple):
    frame: pd.DataFrame
    labels: pd.Series
    codes: np.ndarray  # The frame with a number for each category, as the other libraries need it.
    categories: dict[str, Any]  # By column, in the order of their codes.


@cache
def _coded_adult() -> _CodedAdult:
    frame, labels = load_adult("data")
    coded, categories = frame.copy(), {}
    for name in frame.columns.drop(NUMERIC):
        coded[name], known = pd.factorize(frame[name])
        categories[name] = known.array
    return _CodedAdult(frame, labels, coded.to_numpy(float), categories)


def _retrained_accuracy(coalitions: np.ndarray) -> list[float]:
    codes, labels = _coded_adult().codes, _coded_adult().labels
    accuracies = []
    for coalition in coalitions:
        data = np.column_stack([np.zeros(len(codes)), codes[:, np.flatnonzero(coalition)]])
        tree = DecisionTreeClassifier(random_state=0).fit(data[:_RETRAINING_ROWS], labels[:_RETRAINING_ROWS])
        accuracies.append(tree.score(data[-1000:], labels[-1000:]))
    return accuracies


def retraining_on_two_workers(n: int) -> Comparison:
    def solved(workers: int) -> pd.Series:
        return solve(_retrained_accuracy, players=n, workers=workers, progress=False).shapley

    return Comparison(partial(solved, 2), partial(solved, 1), largest_difference)


def singles_beside_shapley_numba(n: int) -> Comparison:
    table = _table(n)
    return Comparison(lambda: shapley_values(table), libraries.shapley_numba_solver(table), largest_difference)


def pipeline_beside_shap(background_rows: int) -> Comparison:
    frame, labels, codes, categories = _coded_adult()
    encode = make_column_transformer((StandardScaler(), NUMERIC), remainder=OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(encode, LogisticRegression(max_iter=300)).fit(frame, labels)

    def decoded(batch: np.ndarray) -> np.ndarray:
        columns = dict(zip(frame.columns, batch.T, strict=True))
        columns |= {name: known.take(columns[name].astype(int)) for name, known in categories.items()}
        return model.predict_proba(pd.DataFrame(columns))[:, 1]

    background = frame[:background_rows]
    explainer = libraries.shap_explainer("Exact", decoded, codes[:background_rows])
    return Comparison(
        lambda: [explain(model, frame.iloc[row], background).shapley for row in range(-5, 0)],
        lambda: explainer(codes[-5:], silent=True).values,
        largest_difference,
    )


def _beside_shap(kind: str, model: Any, data: np.ndarray, rows: int, agrees: bool = True, **options: Any) -> Comparison:
    """The first rows are explained, against the rest."""
    function = getattr(model, "predict", model) if kind == "Exact" else model
    return Comparison(
        lambda: explain_many(model, data[:rows], data[rows:], progress=False).shapley,
        lambda: libraries.shap_explainer(kind, function, data[rows:])(data[:rows], **options).values,
        largest_difference if agrees else None,
    )


def network_beside_shap(features: int) -> Comparison:
    data = np.random.default_rng(0).normal(size=(2, features))
    network = Network.seeded(features)
    explainer = libraries.shap_explainer("Exact", network.__call__, data[1:])
    return Comparison(
        lambda: explain(network, data[0], data[1:], progress=False).shapley,
        lambda: explainer(data[:1], max_evals=1 << features, silent=True).values[0],
        largest_difference,
    )


def boosting_beside_shap(kind: str, rows: int) -> Comparison:
    codes, labels = _coded_adult().codes, _coded_adult().labels
    model = GradientBoostingRegressor(random_state=0).fit(codes[:5000], labels[:5000] == ">50K")
    # The tree explainer works in float32, so it is not held to the same answer.
    options = {"silent": True} if kind == "Exact" else {}
    return _beside_shap(kind, model, codes[-rows - 100 :], rows, agrees=kind == "Exact", **options)


def _beside_shap_linear(model: Any, rows: Any, background: Any) -> Comparison:
    """Calling shap's explainer goes row by row; `shap_values` is its fast way."""
    return Comparison(
        lambda: explain_many(model, rows, background, model_output="raw").shapley,
        lambda: libraries.shap_explainer("Linear", model, background).shap_values(rows),
        largest_difference,
    )


def linear_beside_shap(rows: int, features: int, background_rows: int) -> Comparison:
    explained, background = np.split(np.random.default_rng(0).normal(size=(rows + background_rows, features)), [rows])
    return _beside_shap_linear(Ridge().fit(background, background.sum(axis=1)), explained, background)


def linear_beside_shaps_call(rows: int) -> Comparison:
    """Both sides return a result that holds the feature values too."""
    data = np.random.default_rng(0).normal(size=(rows + 1000, 50))
    return _beside_shap("Linear", Ridge().fit(data[rows:], data[rows:].sum(axis=1)), data, rows)


def sparse_classifier_beside_shap(rows: int) -> Comparison:
    data = scipy.sparse.random(rows + 1000, 5000, density=0.01, format="csr", random_state=0)
    return _beside_shap_linear(LogisticRegression().fit(data[rows:], np.arange(1000) % 2), data[:rows], data[rows:])


def lime_beside_lime(discretises: bool, chosen: int) -> Comparison:
    """Both sides choose features by the Lasso path, or keep them all."""
    codes, labels = _coded_adult().codes, _coded_adult().labels
    data = (codes[:5000] - codes.mean(axis=0)) / codes.std(axis=0)
    model = MLPClassifier(max_iter=20, random_state=0).fit(data, labels[:5000] == ">50K")
    explainer = libraries.library("lime.lime_tabular").LimeTabularExplainer(
        data,
        feature_selection="lasso_path" if chosen < data.shape[1] else "none",
        discretize_continuous=discretises,
        random_state=0,
    )
    seeds = itertools.count()  # Both draw new samples for every call.
    return Comparison(
        lambda: (
            linear_lime(model, data[0], data.mean(axis=0), samples=4000, max_features=chosen, seed=next(seeds)).weights
        ),
        lambda: explainer.explain_instance(data[0], model.predict_proba, num_samples=4000, num_features=chosen),
    )


def lime_with_training_data(discretises: bool, features: int) -> Comparison:
    """Each side makes its plain call, and its set-up is timed too."""
    labelled = clusters(features).take(slice(5000))
    data = labelled.rows
    model = MLPClassifier(max_iter=20, random_state=0).fit(data, labelled.labels)
    seeds = itertools.count()
    explainer = libraries.library("lime.lime_tabular").LimeTabularExplainer
    return Comparison(
        lambda: linear_lime(model, data[0], data, seed=next(seeds), progress=False).weights,
        lambda: explainer(data, discretize_continuous=discretises).explain_instance(data[0], model.predict_proba),
    )


def fit_beside_oddshap(calls: int) -> Comparison:
    """The model takes next to no time, so this compares the estimators' own work."""
    model, row, background, _ = kernel(clusters(30), background_rows=1)
    seeds = itertools.count()
    return Comparison(
        lambda: explain(model, row, background, budget=calls, seed=next(seeds), progress=False).shapley,
        lambda: ESTIMATORS[SHAPLEY]["OddSHAP"](model, row, background, calls, next(seeds)),
    )


def reading_beside_pandas(kind: str, megabytes: int) -> Comparison:
    """The file has 100 columns of floats, or the Adult data as the demo's pipeline takes it."""
    if kind == "floats":
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(510 * megabytes, 100))).add_prefix("c")
        model: Any = np.sum
    else:
        frame = _coded_adult().frame.sample(10_700 * megabytes, replace=True, random_state=0)
        model, _, _ = demo_model()
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name) / "data.csv"
    frame.to_csv(path, index=False)
    return Comparison(
        lambda: read_tables([path], None, adapt(model).column_kinds, Hints()), lambda: pd.read_csv(path), context=folder
    )


def two_workers_beside_one(method: str, instances: int) -> Comparison:
    settings = LimeSettings(instances=instances)
    model = train_model("adult", "perceptron", seed=0, instances=instances)
    work = partial(in_fast_mode, settings=settings, method=method, instances=np.arange(instances))
    pool = Pool(2, model)

    @contextmanager
    def warm_workers() -> Iterator[None]:
        with threadpool_limits(1), pool:
            warm_up(pool, settings, method)
            yield
            pool.stop_workers()

    return Comparison(partial(work, pool), partial(work, Pool(1, model)), context=warm_workers())
