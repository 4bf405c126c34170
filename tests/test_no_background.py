"""Path-dependent TreeSHAP, against the libraries' own values and against a game that is worked out by recursion."""

import pickle
from functools import cache
from itertools import combinations
from pathlib import Path

import joblib
import literal
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import esvbench
from esvbench import EsvbenchError, Explainer, explain, explain_many
from esvbench.explaining.explainer import OneCallExplainer
from esvbench.explaining.methods.shapley import Shapley
from esvbench.results.rows import Sources
from esvbench.solvers.trees.path_dependent.algorithm import PathDependentTreeShap
from esvbench.solvers.trees.path_dependent.symmetric import PatternTables

shap, xgboost, lightgbm = map(pytest.importorskip, ("shap", "xgboost", "lightgbm"))
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal(size=(300, 5)).astype(np.float32).astype(float)
SIGNAL = DATA[:, 0] * DATA[:, 1] + np.sin(3 * DATA[:, 2]) + (DATA[:, 3] > 0) * DATA[:, 4]
FOREST = RandomForestRegressor(3, random_state=0).fit(DATA, SIGNAL)
FRAME = pd.DataFrame(
    {"town": pd.Categorical(RANDOM.choice(["Oslo", "Lima", "Kobe"], 300)), "rooms": RANDOM.integers(1, 6, 300)}
).assign(size=DATA[:, 0])
PRICE = FRAME["town"].cat.codes * FRAME["rooms"] + FRAME["size"]


def table_of(trees, row, owners):
    """The mean of scikit-learn's trees for each coalition of players. `owners` has each feature's player."""

    def expected(tree, node, mask):
        left, right, feature = tree.children_left[node], tree.children_right[node], tree.feature[node]
        if left < 0:
            return tree.value[node, 0, 0]
        if mask >> owners[feature] & 1:
            return expected(tree, left if np.float32(row[feature]) <= tree.threshold[node] else right, mask)
        covers = tree.weighted_n_node_samples
        return sum(covers[child] * expected(tree, child, mask) for child in (left, right)) / covers[node]

    return np.array([np.mean([expected(tree.tree_, 0, mask) for tree in trees]) for mask in range(2 << max(owners))])


def members(result, mask):
    return tuple(name for player, name in enumerate(result.features) if mask >> player & 1)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.lists(st.integers(0, 3), min_size=5, max_size=5), st.integers(1, 9), st.sampled_from([1, 3, 150]))
def test_every_answer_is_that_of_the_game(labels, depth, count):
    owners = pd.factorize(np.array(labels))[0].tolist()
    groups = {f"g{player}": [i for i in range(5) if owners[i] == player] for player in sorted(set(owners))}
    model = RandomForestRegressor(2, max_depth=depth, random_state=depth).fit(DATA, SIGNAL)
    results = explain_many(model, DATA[:count], groups=groups)
    result, table = results[-1], table_of(model.estimators_, DATA[count - 1], owners)
    assert_allclose([result.base_value, result.prediction], table[[0, -1]], atol=1e-12)
    assert_allclose(result.shapley, literal.shapley(table), atol=1e-12)

    values = [0, *(literal.group_value(table, mask) for mask in range(1, table.size))]
    assert_allclose(result.every_group_value(), values, atol=1e-12)
    for mask in range(1, table.size):
        assert_allclose(result.group_value(members(result, mask)), values[mask], atol=1e-12)
        assert_allclose(results.group_value(members(result, mask)).iloc[-1], values[mask], atol=1e-12)
    for group, value in result.listed_groups()[["group", "group_value"]].to_numpy():
        assert value == pytest.approx(result.group_value(group), abs=1e-12)
    for group, value in results.top_groups()[["features", "group_value"]].to_numpy():
        assert value == pytest.approx(results.group_value(group).abs().mean())


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("index", ["Moebius", "Banzhaf", "SII", "k-SII", "FSII", "STII"])
def test_interaction_indices_of_any_order(index, order):
    result = explain_many(FOREST, DATA[:2])[1]
    expected = literal.interaction_index(forest_table(), index, order)
    ours = result.interaction_index(index, order).to_dict()
    assert_allclose([ours[members(result, mask)] for mask in expected], list(expected.values()), atol=1e-11)


@cache
def forest_table():
    return table_of(FOREST.estimators_, DATA[1], range(5))


def test_the_search_for_large_groups_among_many_features_gives_their_true_values():
    data = RANDOM.normal(size=(300, 30))
    model = xgboost.XGBRegressor(n_estimators=20, max_depth=4, n_jobs=1).fit(data, np.sin(data).sum(axis=1))
    results = explain_many(model, data[:1])
    top = results[0].top_groups(direction="up")
    assert top["size"].max() > 5
    for group, value in top[["features", "group_value"]].to_numpy():
        assert value == pytest.approx(results.group_value(group).item())
    best = top["features"].iloc[-1]
    assert max(results[0].group_value([*best, name]) for name in results.features) <= top["group_value"].max() + 1e-6


@pytest.mark.parametrize("count", [2, 141])
def test_a_path_may_test_any_number_of_features(count):
    rows, labels = np.eye(141), 1.0 * (np.arange(141) < 70)
    model = DecisionTreeRegressor(random_state=0).fit(rows, labels)
    assert model.get_depth() == 70
    # shap loses its digits on such a path. Where only the row's own feature is not 0, the rest must share alike.
    results = explain_many(model, rows[-count:])
    tested = results.shapley.iloc[-1][lambda values: values != 0]
    by_depth = model.tree_.feature[model.tree_.feature >= 0]
    assert len(tested) == 70 and set(tested.index) == {f"x{feature}" for feature in by_depth}
    assert_allclose(results.base_values + results.shapley.sum(axis=1), labels[-count:], atol=1e-12)
    assert results[0].base_value == pytest.approx(labels.mean())


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_many_rows_of_symmetric_trees_get_catboosts_own_values(depth, monkeypatch):
    catboost, calls = pytest.importorskip("catboost"), []
    real = PatternTables.shapley_values
    monkeypatch.setattr(PatternTables, "shapley_values", lambda *arguments: calls.append(1) or real(*arguments))
    rows = np.where(np.random.default_rng(depth).random(DATA.shape) < 0.1, np.nan, DATA.round()).repeat(2, axis=0)
    options = {"iterations": 30, "depth": depth, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostRegressor(**options).fit(rows, SIGNAL.repeat(2))
    theirs = model.get_feature_importance(catboost.Pool(rows), type="ShapValues")
    assert_allclose(explain_many(model, rows).shapley, theirs[:, :-1], atol=1e-12)
    assert calls


def test_to_shap_gives_shaps_interaction_matrix():
    results, explainer = explain_many(FOREST, DATA[:4]), shap.TreeExplainer(FOREST)
    theirs = explainer.shap_interaction_values(DATA[:4])
    assert_allclose(results.to_shap(interactions=True).values, theirs, atol=1e-12)
    assert_allclose(results[2].to_shap(interactions=True).values, theirs[2], atol=1e-12)
    for first, second in combinations(range(5), 2):
        assert results[0].interactions.iloc[first, second] == pytest.approx(2 * theirs[0, first, second])
    with_background = explain_many(FOREST, DATA[:4], DATA[4:9])
    assert_allclose(with_background.to_shap(interactions=True).values.sum(axis=2), with_background.shapley, atol=1e-12)


def test_a_categorys_columns_are_one_player_even_for_a_single_row():
    encode = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(sparse_output=False), ["town", "rooms"])
    )
    model = make_pipeline(encode, DecisionTreeRegressor(random_state=0)).fit(FRAME, PRICE)
    table = table_of([model[-1]], encode.transform(FRAME[:1])[0], owners=[2, 0, 0, 0, 1, 1, 1, 1, 1])
    for row in (FRAME[:1], FRAME.iloc[0], FRAME.iloc[0].to_dict()):
        assert_allclose(explain(model, row).shapley, literal.shapley(table), atol=1e-12)


def catboost_regressor():
    options = {"iterations": 9, "verbose": 0, "allow_writing_files": False, "one_hot_max_size": 9, "thread_count": 1}
    return pytest.importorskip("catboost").CatBoostRegressor(cat_features=["town", "rooms"], **options)


CATEGORICAL_MODELS = [
    lambda: xgboost.XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1),
    lambda: lightgbm.LGBMRegressor(n_estimators=5, min_data_per_group=2, verbose=-1),
    catboost_regressor,
]


@pytest.mark.slow
@pytest.mark.parametrize("make", CATEGORICAL_MODELS)
def test_a_dict_or_a_series_gets_the_dtypes_that_the_model_takes(make):
    model, rows = make().fit(FRAME, PRICE), FRAME[:3].assign(size=[0.5, np.nan, 2])
    explainer, expected = Explainer(model), explain_many(model, rows).shapley
    for number in range(3):
        as_dict = rows.iloc[number].to_dict() | ({"size": None} if number == 1 else {})
        for row in (rows.iloc[number], as_dict):
            assert_allclose(explainer.explain(row).shapley, expected.iloc[number], atol=1e-12)
            assert_allclose(explain(model, row).shapley, expected.iloc[number], atol=1e-12)


def test_one_hot_players_follow_from_the_names_alone():
    dummies = pd.get_dummies(FRAME, dtype=float)
    model = DecisionTreeRegressor(random_state=0).fit(dummies, PRICE)
    rows = dummies[:3].assign(town_Oslo=[0, np.nan, 1], town_Lima=[1, 0, 1], town_Kobe=0)
    expected = explain_many(model, rows, groups={"town": ["town_Kobe", "town_Lima", "town_Oslo"]})
    results = explain_many(model, rows, one_hot=["town"])
    assert results.shapley.equals(expected.shapley) and results[0].feature_values["town"] == "Lima"


def test_a_polars_column_of_nothing_but_null_is_missing():
    model = RandomForestRegressor(2, random_state=0).fit(FRAME[["rooms", "size"]], PRICE)
    result = explain(model, pytest.importorskip("polars").DataFrame([{"rooms": 2, "size": None}]))
    assert_allclose(result.shapley, explain(model, {"rooms": 2, "size": np.nan}).shapley)


def test_an_explainer_holds_no_row_of_data():
    model, secret = CATEGORICAL_MODELS[1]().fit(FRAME, PRICE), np.float64(0.123456789012)
    explainer = Explainer(model)
    for rows in (FRAME[:1], FRAME[:1], FRAME):
        explainer(rows.assign(size=secret))
    import cloudpickle

    kept = vars(explainer._prepared) | {"_solvers": None}
    routes = [vars(route) | {"solver": None, "readers": route.readers[:-1]} for route in kept.pop("routes").values()]
    assert routes and secret.tobytes() not in cloudpickle.dumps([kept, routes]) + pickle.dumps(explainer)
    assert secret.tobytes() in pickle.dumps(Explainer(model, FRAME.assign(size=secret)))
    assert pickle.loads(pickle.dumps(explainer))(FRAME[:2]).shapley.equals(explainer(FRAME[:2]).shapley)


@pytest.mark.slow
def test_results_say_their_value_function_and_scale(cli):
    model = HistGradientBoostingClassifier(max_iter=3).fit(DATA, SIGNAL > 0)
    for background, name, output in (
        (None, "path-dependent", "raw score (log-odds)"),
        (DATA[:3], "interventional", "probability"),
    ):
        results = explain_many(model, DATA[:2], background)
        results.save("saved.json")
        results.save("report.html")
        loaded = esvbench.load("saved.json")
        assert loaded.value_function == loaded[0].value_function == results[0].to_dict()["value_function"] == name
        assert_allclose(loaded.interactions, results.interactions, atol=1e-12)
        for text in (repr(results), repr(loaded[0]), Path("report.html").read_text("utf-8")):
            assert f"The values are {name}" in text and output in text
    assert esvbench.solve([0, 1]).value_function is None
    formats = Path(__file__).parent / "formats"
    assert {esvbench.load(formats / version / "linear.json").value_function for version in ("v1", "v2")} == {
        "interventional"
    }


def test_a_forests_raw_score_is_its_probability():
    model = RandomForestClassifier(3, random_state=0).fit(DATA, np.digitize(SIGNAL, [-1, 1]))
    by_class = explain_many(model, DATA[:3], target=[0, 1, 2])
    theirs = shap.TreeExplainer(model).shap_values(DATA[:3])
    for target, results in by_class.items():
        assert results[0].output == f"probability of class {target}"
        assert_allclose(results.shapley, theirs[..., target], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Explainer(Ridge().fit(DATA, SIGNAL)), "Ridge needs a background.*not a tree ensemble"),
        (lambda: explain(np.sum, DATA[0]), "needs a background.*not a tree ensemble"),
        (
            lambda: Explainer(make_pipeline(PCA(), DecisionTreeRegressor()).fit(DATA, SIGNAL)),
            "the step PCA is not known",
        ),
        (lambda: Explainer(lightgbm.LGBMRegressor(linear_tree=True, verbose=-1).fit(DATA, SIGNAL)), "linear leaves"),
        (
            lambda: Explainer(HistGradientBoostingClassifier(max_iter=2).fit(DATA, SIGNAL > 0).predict_proba),
            "pass the model itself",
        ),
        (lambda: Explainer(FOREST).linear_lime(DATA[0]), "need a background"),
        (lambda: esvbench.linear_lime(FOREST, DATA[0]), "need a background"),
        (lambda: explain(FOREST, DATA[0], solver="table"), "need a background"),
        (lambda: explain(FOREST, DATA[0], value_function="interventional"), "needs a background"),
        (lambda: explain(FOREST, DATA[0], DATA, value_function="path-dependent"), "takes no background"),
        (lambda: explain(FOREST, DATA[0], background_sample=5), "needs a background"),
        (lambda: explain(FOREST, DATA[0], one_hot=True), "name their prefixes"),
        (lambda: explain(CATEGORICAL_MODELS[1]().fit(FRAME, PRICE), {"size": 1}), "The row lacks the feature 'town'"),
    ],
)
def test_what_cannot_be_done_without_a_background_says_why(call, cause):
    with pytest.raises(EsvbenchError, match=cause):
        call()


@pytest.mark.parametrize("wrong_row", [0, 20])
def test_a_wrong_answer_is_refused_since_nothing_can_take_its_place(monkeypatch, wrong_row):
    def wrong(self, rows, on_progress, real=PathDependentTreeShap.shapley_values):
        values = real(self, rows, on_progress)
        values.shapley[wrong_row : wrong_row + 1, 0] += 0.1  # Row 20 is one of the made-up rows.
        return values

    monkeypatch.setattr(PathDependentTreeShap, "shapley_values", wrong)
    with pytest.raises(EsvbenchError, match=r"needs a background.*where the model gives"):
        explain(FOREST, DATA[0])


def test_an_edited_leaf_is_noticed():
    booster = lightgbm.train({"verbose": -1, "num_leaves": 4}, lightgbm.Dataset(DATA, SIGNAL), 1)
    explainer = Explainer(booster)
    before = explainer.explain(DATA[0])
    booster.set_leaf_output(0, (booster.predict(DATA[:1], pred_leaf=True).item() + 1) % 4, 7.0)
    after = explainer.explain(DATA[0])
    assert after.prediction == pytest.approx(before.prediction)
    assert_allclose([*after.shapley, after.base_value], booster.predict(DATA[:1], pred_contrib=True)[0], atol=1e-12)


def test_the_notice_of_a_long_probability_offers_it():
    model = HistGradientBoostingClassifier(max_iter=3).fit(DATA, SIGNAL > 0)
    waiting = type("Waiting", (), {"watch_first_step": lambda self: None})()
    with OneCallExplainer(model, DATA).analysis([Shapley()], DATA, Sources()) as analysis:
        analysis.advise(waiting, esvbench.explaining.advice.on_command_line)
        assert "--background none (path-dependent values of the raw score" in waiting.advice()


@pytest.mark.slow
def test_the_command_line_needs_only_the_row(cli):
    joblib.dump(FOREST, "model.joblib")
    pd.DataFrame(DATA[:1]).add_prefix("x").to_csv("row.csv", index=False)
    command = ("explain", "model.joblib", "row.csv", "--trust", "--background", "none")
    (record,) = cli(*command, "--format", "json", "--out", "report.html").json
    assert record["value_function"] == "path-dependent"
    assert_allclose(list(record["shapley"].values()), shap.TreeExplainer(FOREST).shap_values(DATA[0]), atol=1e-12)
    assert cli(*command, "--method", "lime").refused("need a background")
