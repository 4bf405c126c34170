"""A workload for each feature. Each function does the set-up, and returns the call that is timed.

This file also runs against other checkouts of esvbench, so it may use only what the manual documents, and may import
none of its neighbours. Files are written to the working folder, which is a temporary one.
"""

import runpy
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import esvbench
from esvbench.experiments.adult import demo_model, load_adult

Call = Callable[[], object]
_TRAINING_ROWS, _ROUTE_TRAINING_ROWS = 5000, 1500


class Workload(NamedTuple):
    description: str
    prepare: Callable[[], Call]


def _frame(rows: int, features: int = 30, seed: int = 0) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, features))).add_prefix("x")


def _target(data: np.ndarray) -> np.ndarray:
    """A curve of each feature, plus the products of neighbouring features."""
    weights = np.random.default_rng(0).normal(size=data.shape[1])
    return np.sin(data) @ weights + (data * np.roll(data, 1, axis=1)).sum(axis=1)


@cache
def _boosted_trees(is_classifier: bool = False) -> Any:
    import xgboost

    data = _frame(_TRAINING_ROWS)
    target = _target(data.to_numpy())
    if is_classifier:
        return xgboost.XGBClassifier(n_estimators=300, max_depth=6).fit(data, target > 0)
    return xgboost.XGBRegressor(n_estimators=300, max_depth=6).fit(data, target)


@cache
def _perceptron(features: int) -> Any:
    data = _frame(_TRAINING_ROWS, features).to_numpy()
    return MLPClassifier((32,), max_iter=20, random_state=0).fit(data, _target(data) > 0)


def _ridge(data: np.ndarray) -> Any:
    return Ridge().fit(data, _target(data))


def _table(players: int) -> np.ndarray:
    return np.random.default_rng(0).random(1 << players)


def table_function(function_name: str, players: int) -> Call:
    return partial(getattr(esvbench, function_name), _table(players))


def interaction_indices() -> Call:
    table = _table(20)

    def solve_indices() -> list[pd.Series]:
        result = esvbench.solve(table)
        return [result.interaction_index(index, order=3) for index in ("k-SII", "FSII", "STII", "Banzhaf")]

    return solve_indices


def function_game(players: int, budget: int | None = None) -> Call:
    weights = np.random.default_rng(0).normal(size=(players, 8)) / 4

    def game(coalitions: np.ndarray) -> np.ndarray:
        return np.tanh(coalitions @ weights).sum(axis=1)

    return lambda: esvbench.solve(game, players=players, budget=budget, progress=False).shapley


def _explaining_trees(model: Any, rows: int, background_rows: int = 100) -> Callable[[], Any]:
    background = _frame(background_rows, seed=2) if background_rows else None
    return partial(esvbench.explain_many, model, _frame(rows, seed=1), background, progress=False)


def trees_one_row() -> Call:
    model, row, background = _boosted_trees(), _frame(1, seed=1), _frame(100, seed=2)
    return lambda: esvbench.explain(model, row, background).shapley


def trees(rows: int, background_rows: int = 100, is_classifier: bool = False) -> Call:
    explain = _explaining_trees(_boosted_trees(is_classifier), rows, background_rows)
    return lambda: explain().shapley


def grown_forest() -> Call:
    data = _frame(_TRAINING_ROWS)
    model = RandomForestRegressor(3, random_state=0).fit(data, _target(data.to_numpy()))
    explain = _explaining_trees(model, rows=2000)
    return lambda: explain().shapley


def tree_pairs() -> Call:
    explain = _explaining_trees(_boosted_trees(), rows=1000)
    return lambda: explain().interactions


def tree_top_groups(rows: int, background_rows: int = 100) -> Call:
    explain = _explaining_trees(_boosted_trees(), rows, background_rows)
    return lambda: explain().top_groups()


def loss(count: int, background_rows: int | None = None) -> Call:
    model, rows = _boosted_trees(is_classifier=True), _frame(count, seed=1)
    labels, background = _target(rows.to_numpy()) > 0, _frame(background_rows, seed=2) if background_rows else None
    return lambda: esvbench.explain_loss(model, rows, labels, background, progress=False).shapley


def shift(count: int) -> Call:
    model, before, after = _boosted_trees(is_classifier=True), _frame(count, seed=1), _frame(count, seed=2)
    after[["x3", "x6"]] += 0.5
    return lambda: esvbench.explain_shift(model, before, after, progress=False).shapley


def correlated_groups() -> Call:
    data = _frame(20_000, features=300)
    data = data + data.shift(axis=1)
    data = data.assign(**{name: data[name].round().astype(str) for name in data.columns[::5]})
    return lambda: esvbench.correlated_groups(data)


def linear_one_row() -> Call:
    data = _frame(1001, features=200).to_numpy()
    model = _ridge(data)
    return lambda: esvbench.explain(model, data[0], data[1:]).shapley


def linear(rows: int) -> Call:
    explained, background = _frame(rows, features=200, seed=1).to_numpy(), _frame(1000, features=200).to_numpy()
    model = _ridge(background)
    return lambda: esvbench.explain_many(model, explained, background).shapley


def linear_sparse() -> Call:
    data = scipy.sparse.random(3000, 5000, density=0.01, format="csr", random_state=0)
    rows, background = data[:2000], data[2000:]
    model = LogisticRegression().fit(background, np.arange(1000) % 2)
    return lambda: esvbench.explain_many(model, rows, background, model_output="raw").shapley


def prepared_trees(has_background: bool) -> Call:
    explainer = esvbench.Explainer(_boosted_trees(), _frame(100, seed=2) if has_background else None)
    row = _frame(1, seed=1)
    return lambda: explainer.explain(row)


def prepared_linear() -> Call:
    data = _frame(1001, features=200).to_numpy()
    explainer = esvbench.Explainer(_ridge(data), data[1:])
    return lambda: explainer.explain(data[0])


def pipeline() -> Call:
    people, income = load_adult("data")
    numeric = list(people.select_dtypes("number"))
    encode = make_column_transformer((StandardScaler(), numeric), remainder=OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(encode, LogisticRegression(max_iter=300)).fit(people[:2000], income[:2000])
    return lambda: esvbench.explain_many(model, people[-3:], people[:100], progress=False).shapley


def black_box(function_name: str, features: int, background_rows: int = 100, **options: Any) -> Call:
    """One row of a perceptron, which is known only by its answers."""
    data = _frame(1 + background_rows, features, seed=1).to_numpy()
    return partial(
        getattr(esvbench, function_name), _perceptron(features), data[0], data[1:], progress=False, **options
    )


def two_workers() -> Call:
    model, data = _perceptron(12), _frame(60, features=12, seed=1).to_numpy()
    return lambda: esvbench.explain_many(model, data[:40], data[40:], workers=2, progress=False).shapley


def saving(rows: int = 20, background_rows: int = 100, name: str = "saved.json", **options: Any) -> Call:
    results = _explaining_trees(_boosted_trees(), rows, background_rows)()
    return partial(results.save, name, **options)


def figure(kind: str) -> Call:
    from matplotlib.figure import Figure

    results = _explaining_trees(_boosted_trees(), rows=2000)()
    return lambda: results.plot(kind, ax=Figure().add_subplot()).figure.savefig("figure.png")


def torch_network() -> Call:
    import torch

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(30, 100), torch.nn.ReLU(), torch.nn.Linear(100, 1))
    rows, background = _frame(10, seed=1), _frame(100, seed=2)
    return lambda: esvbench.explain_many(model, rows, background, progress=False).shapley


def loading() -> Call:
    saving()()
    return lambda: esvbench.load("saved.json")


def report() -> Call:
    explain = _explaining_trees(_boosted_trees(), rows=50)
    return lambda: explain().save("report.html")


def _command_in_this_process(arguments: list[str]) -> None:
    """Do what `python -m esvbench` does, without the seconds that its imports take."""
    sys.argv = ["esvbench", *arguments]
    try:
        runpy.run_module("esvbench", run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise RuntimeError(f"The command ended with status {ending.code}.") from None


def _reading_csv(model: Any, data: pd.DataFrame) -> Call:
    """Only the command line reads files. It explains one row against two, so that the reading is most of the time."""
    joblib.dump(model, "model.joblib")
    data.to_csv("data.csv", index=False)
    data[:2].to_csv("background.csv", index=False)
    command = f"explain model.joblib data.csv --trust --background background.csv --row {len(data) - 1} --format json"
    return partial(_command_in_this_process, command.split())


def csv_of_numbers() -> Call:
    data = _frame(10_000, features=100)
    return _reading_csv(Ridge().fit(data, data.sum(axis=1)), data)


def csv_of_text() -> Call:
    model, people, _ = demo_model()
    return _reading_csv(model, people.sample(200_000, replace=True, random_state=0))


def command_line(arguments: str) -> Call:
    _boosted_trees().save_model("model.json")
    rows = _frame(500, seed=1)
    rows.assign(y=_target(rows.to_numpy())).to_csv("rows.csv", index=False)
    (_frame(500, seed=2) + 0.2).to_csv("later.csv", index=False)
    command = [sys.executable, "-m", "esvbench", *arguments.split()]
    return partial(subprocess.run, command, check=True, capture_output=True)


def nightly(through_command: bool) -> Call:
    """The command, and the Python call that is its core."""
    model, rows, background = _boosted_trees(), _frame(200_000, seed=1), _frame(100, seed=2)
    if not through_command:
        return lambda: esvbench.explain_many(model, rows, background, progress=False).shapley
    model.save_model("model.ubj")
    rows.assign(id=[f"A{number}" for number in rows.index]).to_parquet("rows.parquet")
    background.to_parquet("background.parquet")
    command = "explain model.ubj rows.parquet --background background.parquet --row all --keep id --layout wide"
    return partial(_command_in_this_process, [*command.split(), "--out", "wide.parquet"])


def route(make_model: Callable[[], Any], rows: int, features: int = 30, **options: Any) -> Call:
    """The routes of docs/models.md, each against 100 background rows."""
    data = _frame(_ROUTE_TRAINING_ROWS, features).to_numpy()
    model, target = make_model(), _target(data)
    model.fit(
        data, target > np.median(target) if isinstance(model, ClassifierMixin) else np.exp(target / (2 * target.std()))
    )
    explained = _frame(rows, features, seed=1).to_numpy()
    return lambda: esvbench.explain_many(model, explained, data[:100], progress=False, **options).shapley


def _booster() -> Any:
    import xgboost

    return xgboost.XGBClassifier()


def _calibrated() -> Any:
    return CalibratedClassifierCV(_booster())


def _vote() -> Any:
    return VotingRegressor([("forest", RandomForestRegressor(30, max_depth=6, random_state=0)), ("linear", Ridge())])


def _route_workload(what: str, make_model: Callable[[], Any], rows: int, **options: Any) -> Workload:
    return Workload(f"{rows:,} rows of {what}", partial(route, make_model, rows, **options))


WORKLOADS = {
    "table-groups": Workload("group_values, 24 players", partial(table_function, "group_values", players=24)),
    "table-shapley": Workload("shapley_values, 24 players", partial(table_function, "shapley_values", players=24)),
    "table-indices": Workload("four interaction indices to order 3, 20 players", interaction_indices),
    "game-exact": Workload("solve a function of 18 players", partial(function_game, players=18)),
    "game-estimate": Workload("solve 40 players from 2,000 calls", partial(function_game, players=40, budget=2000)),
    "trees-1-row": Workload("1 row of 300 trees, 100 background rows", trees_one_row),
    "trees-2000-rows": Workload("2,000 rows of those trees", partial(trees, rows=2000)),
    "trees-background": Workload("the same, 10,000 background rows", partial(trees, rows=2000, background_rows=10_000)),
    "trees-no-background": Workload("the same, with no background", partial(trees, rows=2000, background_rows=0)),
    "trees-no-background-1-row": Workload("1 row, with no background", partial(trees, rows=1, background_rows=0)),
    "trees-grown": Workload("2,000 rows of 3 fully grown trees", grown_forest),
    "trees-pairs": Workload("pair interactions of 1,000 rows of 300 trees", tree_pairs),
    "trees-top-groups": Workload("top groups of 50 rows of 300 trees", partial(tree_top_groups, rows=50)),
    "trees-top-groups-2000": Workload("top groups of 2,000 rows", partial(tree_top_groups, rows=2000)),
    "trees-top-groups-no-background": Workload(
        "the same, with no background", partial(tree_top_groups, rows=2000, background_rows=0)
    ),
    "trees-probabilities": Workload(
        "probabilities of 20 rows of 300 trees", partial(trees, rows=20, is_classifier=True)
    ),
    "loss": Workload("the mean log loss of 2,000 rows of 300 trees", partial(loss, count=2000)),
    "loss-50-rows": Workload("the same, of 50 rows", partial(loss, count=50)),
    "loss-background": Workload(
        "that of 2,000 rows, against 2,000 others", partial(loss, count=2000, background_rows=2000)
    ),
    "shift": Workload("the shift in their probability between two sets of 100,000 rows", partial(shift, count=100_000)),
    "shift-100-rows": Workload("the same, between two sets of 100 rows", partial(shift, count=100)),
    "correlated": Workload("correlated_groups of 300 columns, a fifth of them text", correlated_groups),
    "linear-1-row": Workload("1 row of a linear model of 200 features", linear_one_row),
    "linear-100-rows": Workload("100 rows of that model", partial(linear, rows=100)),
    "linear-50000-rows": Workload("50,000 rows of that model", partial(linear, rows=50_000)),
    "linear-sparse": Workload("log-odds of 2,000 rows of 5,000 sparse features", linear_sparse),
    "route-linear": _route_workload("a linear model", Ridge, 10_000),
    "route-log-link": _route_workload("a Poisson regression", PoissonRegressor, 200),
    "route-kernel": _route_workload("a default SVC", SVC, 10),
    "route-trees": _route_workload("a default XGBClassifier's log-odds", _booster, 2000, model_output="raw"),
    "route-sum": _route_workload("a vote of a forest and a linear model", _vote, 200),
    "route-logistic": _route_workload("a logistic regression's probability", LogisticRegression, 200),
    "route-logistic-exact": _route_workload("the same, with 12 features", LogisticRegression, 20, features=12),
    "route-boosted": _route_workload("a default XGBClassifier's probability", _booster, 10),
    "route-calibrated": _route_workload("the same, calibrated in 5 folds", _calibrated, 10),
    "route-calibrated-raw": _route_workload("its mean log-odds", _calibrated, 2000, model_output="raw"),
    "route-called": _route_workload("a perceptron", partial(MLPClassifier, max_iter=20, random_state=0), 10),
    "torch": Workload("10 rows of a PyTorch network of 30 features", torch_network),
    "prepared-trees": Workload("1 row of 300 trees, from an Explainer", partial(prepared_trees, has_background=True)),
    "prepared-no-background": Workload("the same, with no background", partial(prepared_trees, has_background=False)),
    "prepared-linear": Workload("1 row of a linear model, from an Explainer", prepared_linear),
    "pipeline": Workload("3 rows of an Adult pipeline, 100 background rows", pipeline),
    "black-box-table": Workload("a perceptron of 12 features, exactly", partial(black_box, "explain", features=12)),
    "black-box-estimate": Workload("a perceptron of 30 features", partial(black_box, "explain", features=30)),
    "black-box-budget": Workload(
        "the same, with a budget of 100,000 rows", partial(black_box, "explain", features=30, budget=100_000)
    ),
    "lime": Workload("linear_lime, 30 features", partial(black_box, "linear_lime", features=30)),
    "patterns": Workload("minimal_patterns, 16 features", partial(black_box, "minimal_patterns", features=16)),
    "workers": Workload("40 rows of a perceptron, on 2 workers", two_workers),
    "save": Workload("save 20 rows of 300 trees as JSON", saving),
    "load": Workload("load that file", loading),
    "save-no-background": Workload(
        "save 200 rows that have no background as JSON", partial(saving, 200, background_rows=0)
    ),
    "save-reasons": Workload(
        "save 4 reasons for each of 100,000 rows as CSV", partial(saving, 100_000, name="a.csv", reasons=4)
    ),
    **{
        f"figure-{kind}": Workload(f"the {kind} figure of 2,000 rows of 300 trees", partial(figure, kind))
        for kind in ("beeswarm", "dependence", "hierarchy")
    },
    "report": Workload("the report of 50 rows of 300 trees", report),
    "nightly-python": Workload("200,000 rows of 300 trees", partial(nightly, through_command=False)),
    "nightly-command": Workload("the same, from Parquet to wide Parquet", partial(nightly, through_command=True)),
    "csv-numbers": Workload("read 20 MB of numbers, and explain a row", csv_of_numbers),
    "csv-text": Workload("read 20 MB of the Adult data, and explain a row", csv_of_text),
    "command-line": Workload(
        "esvbench explain, from its start to a CSV of 500 rows",
        partial(command_line, "explain model.json rows.csv --row all --out a.csv"),
    ),
    "command-1-row": Workload(
        "the same, for 1 row with no background", partial(command_line, "explain model.json rows.csv --background none")
    ),
    "command-report": Workload(
        "the same, to a report of 500 rows", partial(command_line, "explain model.json rows.csv --row all --out a.html")
    ),
    "command-loss": Workload(
        "esvbench explain-loss of 500 rows", partial(command_line, "explain-loss model.json rows.csv --label y")
    ),
    "command-shift": Workload(
        "esvbench explain-shift between two sets of 500 rows",
        partial(command_line, "explain-shift model.json rows.csv later.csv"),
    ),
}
