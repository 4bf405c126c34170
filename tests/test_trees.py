"""Exact values read off trees, against brute force through each model's own methods."""

import pickle
from itertools import combinations

import brute_force
import literal
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from brute_force import class_column
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import esvbench
from esvbench import explain, explain_many
from esvbench.adapters.sklearn import estimator
from esvbench.explaining.explainer import OneCallExplainer
from esvbench.explaining.methods.shapley import Shapley
from esvbench.results.rows import Sources

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
GRID = RANDOM.integers(-2, 3, (300, 4)) / 10
GAPPY = np.where(RANDOM.random(GRID.shape) < 0.2, np.nan, GRID)
SIGNAL = 10 * GRID[:, 0] + 100 * GRID[:, 1] * GRID[:, 2] + (GRID[:, 3] == 0) + 2 * np.isnan(GAPPY[:, 0])
THREE = np.digitize(SIGNAL, [0, 2])
KINDS = pd.DataFrame(
    {
        "many": pd.Categorical(RANDOM.integers(0, 70, 300).astype(str)),
        "size": GAPPY[:, 0],
        "few": pd.Categorical(list("abc") * 100),
    }
)
BY_KIND = (KINDS["many"].astype(int) * 7 % 5 > 2) * 3.0 + SIGNAL * (KINDS["few"] == "b")


def xgb(kind="Regressor", **options):
    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 6, "max_depth": 4, "n_jobs": 1} | options)


def lgbm(kind="Regressor", **options):
    small = {
        "n_estimators": 6,
        "min_child_samples": 2,
        "min_data_per_group": 2,
        "cat_smooth": 1,
        "verbose": -1,
        "n_jobs": 1,
    }
    return getattr(lightgbm, f"LGBM{kind}")(**small | options)


def cat(kind="Regressor", **options):
    small = {"iterations": 6, "depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(pytest.importorskip("catboost"), f"CatBoost{kind}")(**small | options)


def own_scores(model, raw):
    if not raw:
        return model.predict_proba if hasattr(model, "predict_proba") else model.predict
    library = type(model).__module__.partition(".")[0]
    options = {
        "xgboost": {"output_margin": True},
        "lightgbm": {"raw_score": True},
        "catboost": {"prediction_type": "RawFormulaVal"},
    }
    return (lambda batch: model.predict(batch, **options[library])) if library in options else model.decision_function


def check(model, data, raw=False, solver="trees", scores=None, rows=(0, 1, 2), is_read=None, **options):
    """Shapley values, interactions and every group's value, for several rows against the next nine."""
    scores, background = scores or own_scores(model, raw), list(range(3, 12))
    options |= {"model_output": "raw"} if raw else {}
    results = explain_many(
        model, brute_force.rows_of(data, list(rows)), brute_force.rows_of(data, background), **options
    )
    assert results.solver == solver and (results[0].model_rows == 0) == (solver == "trees" or bool(is_read))
    n = data.shape[1]
    for place, (row, result) in enumerate(zip(rows, results, strict=True)):
        outputs = np.asarray(scores(brute_force.every_mix(data, row, background)), float)
        if result.target is not None:
            outputs = class_column(outputs, range(9), result.target, 0)
        table = outputs.reshape(-1, len(background)).mean(axis=1)
        close = {"atol": 2e-6 * max(1, np.abs(table).max()), "rtol": 0}
        assert_allclose([result.base_value, result.prediction], table[[0, -1]], **close)
        assert_allclose(result.shapley, literal.shapley(table), **close)
        pairs = [literal.interaction(table, i, j) for i, j in combinations(range(n), 2)]
        assert_allclose(results.interactions.iloc[place], pairs, **close)
        groups = [[result.features[i] for i in range(n) if mask >> i & 1] for mask in range(1, 2**n)]
        assert_allclose(
            list(map(result.group_value, groups)),
            [literal.group_value(table, mask) for mask in range(1, 2**n)],
            **close,
        )
        mask = max(1, 2**n - 2)
        assert_allclose(results.group_value(groups[mask - 1]).iloc[place], literal.group_value(table, mask), **close)
    return results


MAKERS = {
    "xgboost": lambda kind, depth, seed: xgb(kind, max_depth=depth, subsample=0.7, random_state=seed),
    "lightgbm": lambda kind, depth, seed: lgbm(kind, max_depth=depth, colsample_bytree=0.8, random_state=seed),
    "catboost": lambda kind, depth, seed: cat(kind, depth=depth, random_seed=seed),
    "forest": lambda kind, depth, seed: {"Regressor": RandomForestRegressor, "Classifier": RandomForestClassifier}[
        kind
    ](3, max_depth=2 * depth, random_state=seed),
    "histogram": lambda kind, depth, seed: {
        "Regressor": HistGradientBoostingRegressor,
        "Classifier": HistGradientBoostingClassifier,
    }[kind](max_iter=4, max_depth=depth, min_samples_leaf=2),
}


@pytest.mark.slow
@pytest.mark.parametrize("library", MAKERS)
@settings(max_examples=8)
@given(st.integers(1, 5), st.integers(1, 6), st.sampled_from([0, 2, 3]), st.integers(0, 1000))
def test_random_models(library, features, depth, classes, seed):
    random = np.random.default_rng(seed)
    data = random.normal(size=(90, features)).round(seed % 3)
    target = np.sin(data @ random.normal(size=features)) + random.normal(size=90)
    data[random.random(data.shape) < 0.1 * (seed % 2)] = np.nan
    labels = target.argsort().argsort() * classes // 90 if classes else target
    model = MAKERS[library]("Classifier" if classes else "Regressor", depth, seed).fit(data, labels)
    check(model, data, raw=bool(classes) and library != "forest", rows=(0, 1))
    if classes and library != "forest":
        check(model, data, solver="table", is_read=True, rows=(0, 1))


RULES = {
    "xgboost: values on thresholds": lambda: (xgb().fit(GRID, SIGNAL), GRID),
    "xgboost: gaps": lambda: (xgb().fit(GAPPY, SIGNAL), GAPPY),
    "xgboost: a number as the gap": lambda: (
        xgb(missing=-999).fit(data := np.nan_to_num(GAPPY, nan=-999), SIGNAL),
        data,
    ),
    "xgboost: absent entries": lambda: (xgb().fit(data := scipy.sparse.csr_matrix(GRID), SIGNAL), data),
    "xgboost: categories": lambda: (xgb(enable_categorical=True).fit(KINDS, BY_KIND), KINDS),
    "xgboost: recoded categories": lambda: (
        xgb(enable_categorical=True).fit(KINDS, BY_KIND),
        KINDS.assign(few=KINDS["few"].cat.reorder_categories(list("cab"))),
    ),
    "xgboost: dart": lambda: (xgb(booster="dart", rate_drop=0.5).fit(GRID, SIGNAL), GRID),
    "xgboost: parallel trees": lambda: (xgb(num_parallel_tree=3, subsample=0.6).fit(GRID, SIGNAL), GRID),
    "xgboost: pruned trees": lambda: (xgb(tree_method="exact", gamma=9).fit(GRID, SIGNAL), GRID),
    "xgboost: best iteration": lambda: (
        xgb(early_stopping_rounds=3).fit(GRID, SIGNAL, eval_set=[(GRID, -SIGNAL)], verbose=False),
        GRID,
    ),
    "lightgbm: doubles": lambda: (lgbm().fit(data := 1.7e9 + 10 * GRID, SIGNAL), data),
    "lightgbm: whole numbers": lambda: (lgbm().fit(data := (1.7e9 + 1000 * GRID).astype(int), SIGNAL), data),
    "lightgbm: gaps": lambda: (lgbm().fit(GAPPY, SIGNAL), GAPPY),
    "lightgbm: gaps that it never saw": lambda: (lgbm().fit(GRID, SIGNAL), GAPPY),
    "lightgbm: zero as the gap": lambda: (lgbm(zero_as_missing=True).fit(GRID, SIGNAL), GAPPY),
    "lightgbm: sparse": lambda: (lgbm().fit(data := scipy.sparse.csr_matrix(GRID), SIGNAL), data),
    "lightgbm: categories": lambda: (lgbm().fit(KINDS, BY_KIND), KINDS),
    "lightgbm: unseen categories": lambda: (
        lgbm().fit(KINDS, BY_KIND),
        KINDS.assign(few=pd.Categorical(list("zbc") * 100)),
    ),
    "lightgbm: forest": lambda: (lgbm(boosting_type="rf", subsample=0.6, subsample_freq=1).fit(GRID, SIGNAL), GRID),
    "catboost: gaps as the least": lambda: (cat().fit(GAPPY, SIGNAL), GAPPY),
    "catboost: gaps as the most": lambda: (cat(nan_mode="Max").fit(GAPPY, SIGNAL), GAPPY),
    "catboost: by depth": lambda: (cat(grow_policy="Depthwise").fit(GAPPY, SIGNAL), GAPPY),
    "catboost: by loss": lambda: (cat(grow_policy="Lossguide").fit(GRID, SIGNAL), GRID),
    "catboost: categories": lambda: (
        cat(cat_features=["many", "few"], one_hot_max_size=3, max_ctr_complexity=1).fit(KINDS, BY_KIND),
        KINDS,
    ),
    "tree: float32": lambda: (DecisionTreeRegressor().fit(data := 1.7e9 + 1000 * GRID, SIGNAL), data + 64),
    "forest: gaps": lambda: (RandomForestRegressor(3, random_state=0).fit(GAPPY, SIGNAL), GAPPY),
    "forest: sparse": lambda: (
        ExtraTreesClassifier(3, random_state=0).fit(data := scipy.sparse.csr_matrix(GRID), THREE),
        data,
    ),
    "boosting": lambda: (GradientBoostingRegressor(n_estimators=5, loss="huber").fit(GRID, SIGNAL), GRID),
    "histogram: doubles": lambda: (
        HistGradientBoostingRegressor(max_iter=5).fit(data := 1.7e9 + 10 * GAPPY, SIGNAL),
        data,
    ),
    "histogram: categories": lambda: (
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2).fit(KINDS, BY_KIND),
        KINDS.assign(few=pd.Categorical(list("zbc") * 100)),
    ),
}


@pytest.mark.parametrize("rule", RULES)
def test_each_librarys_rules(rule):
    check(*RULES[rule]())


def mixed_and_walked(model, data):
    """A game from the trees, and the same game from a function that calls the model."""
    games = []
    for asked in (model, lambda batch: model.predict(batch)):
        rows, background = brute_force.rows_of(data, [0]), brute_force.rows_of(data, list(range(1, 40)))
        analysis = OneCallExplainer(asked, background).analysis([Shapley("table")], rows, Sources())
        games.append(analysis._routes[0].plan.first_game())
        assert games[-1].calls_model == (asked is not model)
    return games


def assert_same_mixes_and_walks(model, data):
    ours, called = mixed_and_walked(model, data)
    random = np.random.default_rng(0)
    coalitions = random.random((150, ours.players)) < 0.5
    components = random.integers(ours.counts.size, size=150)
    orders = random.random((150, ours.players)).argsort(axis=1).astype(np.int32)
    assert_allclose(ours(coalitions), called(coalitions), atol=1e-5)
    assert_allclose(
        ours.along_permutations(components, orders), called.along_permutations(components, orders), atol=1e-5
    )


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "forest: sparse"])
def test_mixes_and_walks_follow_each_librarys_rules(rule):
    assert_same_mixes_and_walks(*RULES[rule]())


@pytest.mark.parametrize("features", [1, 254, 255, 300])
def test_walks_of_any_length(features):
    data = np.random.default_rng(0).normal(size=(300, features))
    assert_same_mixes_and_walks(RandomForestRegressor(3, max_features=1, random_state=0).fit(data, SIGNAL), data)


@pytest.mark.parametrize("labels", [THREE, THREE > 0], ids=["three", "two"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: xgb("Classifier"),
        lambda: xgb("Classifier", multi_strategy="multi_output_tree"),
        lambda: lgbm("Classifier", sigmoid=2.0),
        lambda: lgbm("Classifier", boosting_type="rf", subsample=0.6, subsample_freq=1),
        lambda: cat("Classifier"),
        lambda: cat("Classifier", grow_policy="Depthwise"),
        lambda: GradientBoostingClassifier(n_estimators=4),
        lambda: HistGradientBoostingClassifier(max_iter=4),
    ],
)
def test_raw_scores_and_probabilities_of_every_class(make, labels):
    model = make().fit(GRID, 1 * labels)
    assert check(model, GRID, raw=True).targets.tolist() == (
        np.ravel(model.predict(GRID[:3])).tolist() if labels is THREE else [1] * 3
    )
    check(model, GRID, solver="table", is_read=True)
    by_class = explain_many(model, GRID[:3], GRID[3:12], [0, 1], model_output="raw")
    assert_allclose(by_class[0].shapley, check(model, GRID, raw=True, target=0).shapley, atol=1e-12)


def test_several_targets_with_a_vector_in_each_leaf():
    for model in (
        xgb(multi_strategy="multi_output_tree"),
        xgb(),
        cat(loss_function="MultiRMSE"),
        DecisionTreeRegressor(),
    ):
        check(model.fit(GRID, np.c_[SIGNAL, 5 + THREE]), GRID, target=1)


def test_a_booster_does_not_stop_at_the_best_iteration():
    booster = RULES["xgboost: best iteration"]()[0].get_booster()
    check(booster, GRID, scores=booster.inplace_predict)


def test_catboosts_scale_and_bias():
    model = cat().fit(GRID, SIGNAL)
    model.set_scale_and_bias(-3, [7])
    check(model, GRID)


@pytest.mark.parametrize("share", [1.0, 0.5])
def test_an_isolation_forests_raw_score_is_its_path_length(share):
    model = IsolationForest(n_estimators=4, max_features=share, random_state=0).fit(GRID)
    usual = 2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256
    check(model, GRID, raw=True, scores=lambda batch: -usual * np.log2(-model.score_samples(batch)))
    check(model, GRID, solver="table", is_read=True, scores=model.decision_function)


def test_a_log_link_is_exact_in_its_raw_score_and_still_right_in_its_prediction():
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=5).fit(GRID, np.exp(SIGNAL / 3))
    check(model, GRID, raw=True, scores=lambda batch: np.log(model.predict(batch)))
    check(model, GRID, solver="table", is_read=True)


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (lambda: xgb(objective="count:poisson"), np.abs(SIGNAL)),
        (lambda: xgb(objective="reg:logistic"), THREE / 2),
        (lambda: lgbm(objective="tweedie"), np.abs(SIGNAL)),
        (lambda: lgbm("Classifier", objective="multiclassova"), THREE),
        (lambda: cat(loss_function="Poisson"), np.abs(SIGNAL)),
        (lambda: GradientBoostingClassifier(loss="exponential", n_estimators=4), 1 * (THREE > 0)),
    ],
)
def test_other_link_functions_come_from_the_objective(make, labels):
    check(make().fit(GRID, labels), GRID, solver="table", is_read=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (lgbm(linear_tree=True).fit(GRID, SIGNAL), GRID),
        lambda: (lgbm(reg_sqrt=True).fit(GRID, SIGNAL), GRID),
        lambda: (xgb("Classifier", objective="binary:hinge").fit(GRID, THREE > 0), GRID),
        lambda: (GradientBoostingRegressor(init=Ridge(), n_estimators=3).fit(GRID, SIGNAL), GRID),
        lambda: (cat(cat_features=["many", "few"], max_ctr_complexity=3, iterations=30).fit(KINDS, BY_KIND), KINDS),
    ],
)
def test_what_is_no_sum_of_readable_trees_takes_the_black_box_route(make):
    assert list(check(*make(), solver="table").dropped_shortcuts) == ["trees"]


@pytest.mark.parametrize(
    "misread",
    [
        lambda tree: {"thresholds": np.nextafter(tree.thresholds.astype("f4"), np.float32(9))},
        lambda tree: {"missing_left": ~tree.missing_left},
        lambda tree: {"values": tree.values * 1.01},
        lambda tree: 1 / 0,
    ],
    ids=["on thresholds", "on gaps", "everywhere", "not at all"],
)
def test_a_misreading_is_noticed_even_where_the_data_does_not_show_it(monkeypatch, misread):
    def read_forest(*arguments, real=estimator.read_forest):
        forest = real(*arguments)
        return forest._replace(trees=[type(tree)(**vars(tree) | misread(tree)) for tree in forest.trees])

    monkeypatch.setattr(estimator, "read_forest", read_forest)
    check(RandomForestRegressor(3, random_state=0).fit(GRID, SIGNAL), GRID, solver="table")


def test_one_row_with_a_gap_is_judged_by_the_spread_of_all_the_outputs():
    model, data = RULES["xgboost: categories"]()
    assert explain(model, data[:1], data[1:10]).solver == "trees"


def test_a_subclass_is_never_read_as_its_trees():
    class Capped(xgboost.XGBRegressor):
        def predict(self, batch, **options):
            return np.minimum(super().predict(batch, **options), 1e3)

    check(Capped(n_estimators=3, n_jobs=1).fit(GRID, SIGNAL), GRID, solver="table")


def test_a_gap_that_the_model_refuses_is_its_error():
    model, background = GradientBoostingRegressor(n_estimators=3).fit(GRID, SIGNAL), GRID.copy()
    background[77, 0] = np.nan
    with pytest.raises(esvbench.EsvbenchError, match="NaN"):
        explain(model, GRID[0], background)


@pytest.mark.parametrize("last", [xgb, lgbm, lambda: RandomForestRegressor(3, random_state=0)])
def test_behind_a_pipeline_the_players_are_the_users_columns(last):
    frame = KINDS.astype({"many": str, "few": str}).fillna(0)
    encode = make_column_transformer((OneHotEncoder(), ["many", "few"]), remainder=StandardScaler())
    model = make_pipeline(encode, last()).fit(frame, BY_KIND)
    check(model, frame)
    trees, table = (
        explain(model, frame.iloc[0], frame[:9], groups={"both": ["size", "many"]}, solver=s)
        for s in ("trees", "table")
    )
    assert_allclose(trees.shapley, table.shapley, atol=1e-6)


def test_categories_that_a_pipeline_hands_on():
    encode = make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough").set_output(
        transform="pandas"
    )
    check(make_pipeline(encode, lgbm()).fit(KINDS, BY_KIND), KINDS)


@pytest.mark.parametrize(("rows", "background"), [(1, 1), (3, 3000), (5000, 40)])
@pytest.mark.parametrize("depth", [5, None])
def test_tables_and_pairs_agree_with_the_black_box_on_large_inputs(rows, background, depth):
    data = np.random.default_rng(1).normal(size=(30_000 if depth is None and rows == 1 else 8000, 7))
    model = DecisionTreeRegressor(max_depth=depth, random_state=0).fit(data, np.sin(3 * data).sum(axis=1))
    assert depth or rows > 1 or model.tree_.node_count > 32_767
    results = explain_many(model, data[:rows], data[-background:])
    assert_allclose(results.predictions, model.predict(data[:rows]), atol=1e-12)
    expected = explain(model, data[rows - 1], data[-background:], solver="table")
    assert_allclose(results[-1].shapley, expected.shapley, atol=1e-12)
    assert_allclose(results.interactions.iloc[-1], expected.interactions.to_numpy()[np.triu_indices(7, 1)], atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [64, 150])
def test_deep_leaves_find_their_partners_in_every_word_of_rows(rows):
    data = np.random.default_rng(2).normal(size=(8000, 13))
    model = DecisionTreeRegressor(random_state=0).fit(data, data.sum(axis=1))
    by_trees, by_table = (explain_many(model, data[:rows], data[-2:], solver=solver) for solver in ("trees", "table"))
    assert_allclose(by_trees.shapley, by_table.shapley, atol=1e-12)


@pytest.mark.parametrize(("features", "solver"), [(40, "trees"), (64, "trees"), (70, "table")])
def test_a_path_over_many_players(features, solver):
    data = np.eye(features + 1, features)
    model = DecisionTreeRegressor(random_state=0).fit(data, np.arange(features + 1.0))
    assert model.get_depth() == features
    row = data[-2] + data[-3] + data[5]
    ours, expected = explain(model, row, data[-9:]), explain(model, row, data[-9:], solver="table")
    assert ours.solver == solver
    assert_allclose(ours.shapley, expected.shapley, atol=1e-12)
    assert_allclose(ours.interactions, expected.interactions, atol=1e-12)


def test_a_certain_forest_predicts_exactly_0_or_1():
    model = ExtraTreesClassifier(7, random_state=0).fit(WIDE, WIDE[:, 0] > WIDE[:, 1])
    assert set(explain_many(model, WIDE[:50], WIDE[50:]).predictions) == {0, 1}


def test_a_feature_that_equals_the_background_is_exactly_zero():
    data = GRID.copy()
    data[:20, 1] = 0.1
    assert explain(xgb().fit(GRID, SIGNAL), data[0], data[1:20]).shapley["x1"] == 0


WIDE = np.random.default_rng(2).normal(size=(400, 28))
WIDE_MODEL = GradientBoostingRegressor(n_estimators=60, max_depth=4, max_features=5, random_state=0)


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize("features", [9, 16])
def test_top_groups_of_a_narrow_model_are_the_best_of_every_size(features, direction):
    data = WIDE[:, :features]
    model = WIDE_MODEL.fit(data, np.sin(data).sum(axis=1))
    trees, table = (explain(model, data[0], data[1:3], solver=name) for name in ("trees", "table"))
    assert_frame_equal(trees.top_groups(direction=direction), table.top_groups(direction=direction))


@pytest.mark.slow
def test_top_groups_of_a_wide_model_are_the_best_up_to_three_and_marked_beyond(tmp_path):
    result = explain(WIDE_MODEL.fit(WIDE, np.sin(WIDE).sum(axis=1)), WIDE[0], WIDE[1:9])
    top = result.top_groups(direction="up")
    assert top["proven_best"].tolist() == [size <= 3 for size in top["size"]] and top["size"].max() > 6
    assert_allclose(top["group_value"], list(map(result.group_value, top["features"])))
    for size in (1, 2, 3):
        assert top["group_value"][size - 1] == pytest.approx(
            max(map(result.group_value, combinations(range(28), size)))
        )
    largest = set(result.shapley.nlargest(6).index)
    assert top["group_value"][5] >= result.group_value(largest) - 1e-12 and "proven_best" in repr(result)

    result.save(tmp_path / "wide.json")
    for copy in (esvbench.load(tmp_path / "wide.json"), pickle.loads(pickle.dumps(result))):
        assert_frame_equal(copy.top_groups(direction="up"), top)
        assert_frame_equal(copy.interactions, result.interactions)
        assert copy.group_value([3, 20]) == pytest.approx(result.group_value([3, 20]))


@pytest.mark.parametrize("share_that_differs", [0.8, 0.3])
def test_rows_saved_together_keep_their_own_pairs_and_groups(tmp_path, share_that_differs):
    random = np.random.default_rng(0)
    data = random.normal(size=(400, 45))
    model = RandomForestRegressor(5, max_depth=7, max_features=3, random_state=0).fit(data, data.sum(axis=1))
    rows = np.where(random.random((7, 45)) < share_that_differs, data[1:8], data[0])
    results = explain_many(model, rows, data[:1])
    results.save(tmp_path / "many.json")
    for own, loaded in zip(results, esvbench.load(tmp_path / "many.json"), strict=True):
        assert_allclose(loaded.interactions, own.interactions, atol=1e-12)
        assert_frame_equal(loaded.top_groups(), own.top_groups())


def test_a_narrow_result_is_saved_with_every_group(tmp_path):
    result = explain(xgb().fit(GRID, SIGNAL), GRID[0], GRID)
    result.save(tmp_path / "narrow.json")
    assert esvbench.load(tmp_path / "narrow.json").group_value([0, 1, 3]) == pytest.approx(
        result.group_value([0, 1, 3])
    )


def test_workers_give_the_same_results():
    model = RandomForestClassifier(3, random_state=0).fit(GRID, THREE)
    one, two = (explain_many(model, GRID[:30], GRID, workers=workers) for workers in (1, 2))
    assert two.solver == "trees" and two.targets.tolist() == model.predict(GRID[:30]).tolist()
    assert_allclose(two.shapley, one.shapley, atol=1e-14)
    assert_allclose(two.interactions, one.interactions, atol=1e-14)
    assert_allclose(two.predictions, model.predict_proba(GRID[:30]).max(axis=1))
