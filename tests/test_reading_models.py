"""Models that were once misread, each against what it gives itself."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from brute_force import check_values
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from esvbench import EsvbenchError, explain, explain_many, linear_lime
from esvbench.adapters.xgboost import objectives

xgboost, lightgbm = pytest.importorskip("xgboost"), pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal(size=(400, 3))
QUIET = {"verbose": -1, "n_jobs": 1}
CATBOOST = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def check_ends(results, predictions, background_predictions, solver, tolerance=1e-6):
    assert (results.solver, results.dropped_shortcuts, results[0].model_rows) == (solver, {}, 0)
    assert_allclose(results.base_values + results.shapley.sum(axis=1), predictions, atol=tolerance)
    assert_allclose(results.base_values, np.mean(background_predictions), atol=tolerance)


@pytest.mark.slow
def test_a_default_xgboost_classifier_on_iris(cli):
    flowers, species = load_iris(return_X_y=True, as_frame=True)
    model = xgboost.XGBClassifier(n_jobs=1).fit(flowers, species)
    chances = model.predict_proba(flowers)[:, 1]
    check_ends(explain_many(model, flowers, flowers, target=1), chances, chances, "table")
    model.save_model("iris.json")
    flowers.to_csv("iris.csv", index=False)
    (record,) = cli("explain", "iris.json", "iris.csv", "--row", 14, "--target", 1, "--format", "json").json
    assert record["prediction"] == pytest.approx(chances[14], abs=1e-6) and not record["dropped_shortcuts"]


@pytest.mark.parametrize(
    "model",
    [
        GradientBoostingClassifier(n_estimators=30, ccp_alpha=0.02, subsample=0.5, random_state=0),
        xgboost.XGBClassifier(n_estimators=30, gamma=20, subsample=0.5, n_jobs=1),
        xgboost.XGBClassifier(n_estimators=3, gamma=1e9, base_score=0.2, n_jobs=1),
    ],
    ids=["ccp_alpha", "gamma", "no split at all"],
)
def test_trees_of_one_leaf_count_once(model):
    model.fit(DATA, DATA[:, 0] + RANDOM.normal(size=400) > 0.5)
    assert not check_values(model, DATA, lambda batch, _: model.predict_proba(batch)[:, 1]).dropped_shortcuts
    fit = linear_lime(model, DATA[0], DATA[:9], samples="all")
    assert fit.model_rows == 0 and fit.prediction == pytest.approx(model.predict_proba(DATA[:1])[0, 1], abs=1e-6)


def test_an_isolation_forest_with_trees_of_one_leaf():
    data = 1.0 * (RANDOM.random((400, 2)) < 0.05)
    model = IsolationForest(n_estimators=20, max_samples=8, random_state=0).fit(data)
    assert min(member.tree_.node_count for member in model.estimators_) == 1
    scores = model.decision_function(data)
    check_ends(explain_many(model, data[:50], data), scores[:50], scores, "table")


def test_a_log_link_is_not_taken_for_a_logistic_where_most_predictions_are_near_0():
    frame = pd.DataFrame({"size": DATA[:, 0], "promo": 1 * (np.arange(400) % 20 == 7)})
    model = lightgbm.LGBMRegressor(objective="tweedie", min_child_samples=5, **QUIET).fit(frame, 9.0 * frame["promo"])
    check_ends(explain_many(model, frame[:3], frame), model.predict(frame[:3]), model.predict(frame), "table")


def test_the_scale_of_a_logistic_link_is_read_where_predictions_are_sure():
    model = lightgbm.LGBMClassifier(sigmoid=0.5, n_estimators=150, **QUIET).fit(DATA.round(), DATA.round()[:, 0] > 0)
    result = check_values(model, DATA.round(), lambda batch, _: model.predict_proba(batch)[:, 1], tolerance=1e-12)
    assert result.model_rows == 0


def test_several_quantiles_are_those_that_xgboost_predicts():
    data = RANDOM.integers(0, 9, (400, 3))
    model = xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55], n_jobs=1)
    model.fit(data, data.sum(axis=1) + 3 * DATA[:, 0])
    for row in range(5):
        result = check_values(model, data, lambda batch, _: model.predict(batch)[:, 1], row, tolerance=1e-5, target=1)
    assert ("in order" in result.dropped_shortcuts.get("trees", "")) == (objectives.VERSION >= (3, 4))


def test_an_objective_that_we_do_not_know_takes_the_black_box_route(monkeypatch):
    monkeypatch.delitem(objectives._LINKS, "reg:squarederror")
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(DATA, DATA[:, 0])
    for output in ("default", "raw"):
        result = check_values(model, DATA, lambda batch, _: model.predict(batch), model_output=output)
        assert result.model_rows > 0 and "'reg:squarederror' is not one" in result.dropped_shortcuts["trees"]


def test_an_input_type_that_we_do_not_know_takes_the_black_box_route():
    texts = DATA.round(1).astype(str).astype(object)
    model = RandomForestClassifier(3, random_state=0).fit(texts, DATA[:, 0] > 0)
    result = check_values(model, texts, lambda batch, _: model.predict_proba(batch)[:, 1])
    assert "input type 'string'" in result.dropped_shortcuts["trees"]


@pytest.mark.skipif("categorical_features" not in RandomForestClassifier().get_params(), reason="needs version 1.10")
def test_a_split_on_categories_is_never_read_as_a_threshold():
    codes = np.where(np.arange(400) % 25 == 0, 2, RANDOM.choice([0, 1, 3], 400))
    frame = pd.DataFrame({"code": pd.Categorical(codes), "size": DATA[:, 0]})
    model = RandomForestClassifier(5, categorical_features="from_dtype", random_state=0).fit(frame, codes != 2)
    result = check_values(model, frame, lambda batch, _: model.predict_proba(batch)[:, 1])
    assert result.prediction == 0 and (result.solver, result.dropped_shortcuts) == ("trees", {})


@pytest.mark.slow
@pytest.mark.parametrize("towns", [["Genève", "Zürich"], ["Bern", "Genève", "Zürich", "Zoé"], ["Köln", "Ulm"]])
def test_categories_that_are_not_ascii(cli, towns):
    frame = pd.DataFrame({"town": pd.Categorical([None, *towns] * 30), "size": 1.0})
    model = xgboost.XGBRegressor(enable_categorical=True, n_jobs=1).fit(frame, 10.0 * frame["town"].cat.codes)
    predictions = model.predict(frame)
    check_ends(explain_many(model, frame, frame), predictions, predictions, "trees", tolerance=1e-4)
    model.save_model("towns.json")
    for rows in (slice(None), slice(2)):  # A file need not have every category.
        frame[rows].to_csv("towns.csv", index=False)
        records = cli("explain", "towns.json", "towns.csv", "--row", "all", "--format", "json").json
        assert_allclose([record["prediction"] for record in records], predictions[rows], atol=1e-4)


@pytest.mark.skipif(objectives.VERSION >= (3, 4), reason="later versions keep whole names")
def test_names_of_which_xgboost_kept_nothing_are_refused_in_a_file(cli):
    frame = pd.DataFrame({"town": pd.Categorical(["東京", "大阪", "京都"] * 30)})
    xgboost.XGBRegressor(enable_categorical=True, n_jobs=1).fit(frame, np.arange(90) % 3).save_model("towns.json")
    frame.to_csv("towns.csv", index=False)
    assert cli("explain", "towns.json", "towns.csv").refused("before 3.4", "'town'")


@pytest.mark.parametrize("as_booster", [False, True])
def test_lightgbm_on_timestamps_in_an_array_of_objects(as_booster):
    data = (1.7e9 + 10 * RANDOM.integers(0, 50, (400, 2))).astype(object)
    model = lightgbm.LGBMRegressor(**QUIET).fit(data, np.sin(data[:, 0].astype(float)))
    model = model.booster_ if as_booster else model
    check_ends(explain_many(model, data, data), model.predict(data), model.predict(data), "trees")


def test_lightgbm_keeps_the_digits_of_whole_numbers_in_a_frame_when_it_was_trained_on_an_array():
    frame = pd.DataFrame({"time": 1_700_000_000 + 10 * RANDOM.integers(0, 50, 400)})
    model = lightgbm.LGBMRegressor(**QUIET).fit(frame.to_numpy(float), np.sin(frame["time"]))
    check_ends(explain_many(model, frame, frame), model.predict(frame), model.predict(frame), "trees")


@pytest.mark.slow
def test_large_category_codes_take_no_more_memory_than_lightgbms_own_sets():
    codes = RANDOM.choice(RANDOM.choice(300_000, 300, replace=False), 6000)
    model = lightgbm.LGBMRegressor(n_estimators=20, min_data_per_group=1, cat_smooth=1, **QUIET)
    model.fit(data := codes[:, None], np.sin(codes), categorical_feature=[0])
    explain(model, data[0], data[:9])  # Compiling takes memory too.
    tracemalloc.start()
    results = explain_many(model, data[:5], data[:50])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    check_ends(results, model.predict(data[:5]), model.predict(data[:50]), "trees")
    assert peak < 20e6


def test_a_file_that_does_not_keep_its_categories_is_refused(cli):
    frame = pd.DataFrame({"size": pd.Categorical([1, 2, 3] * 30), "other": DATA[:90, 0]})
    model = xgboost.XGBRegressor(enable_categorical=True, n_jobs=1).fit(frame, 10.0 * frame["size"].cat.codes)
    saved = json.loads(model.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["cats"] = {"enc": [], "feature_segments": [], "sorted_idx": []}
    Path("model.json").write_text(json.dumps(saved))
    frame.to_csv("values.csv", index=False)
    assert cli("explain", "model.json", "values.csv").refused("does not keep the categories of 'size'", "--number")
    frame.assign(size=frame["size"].cat.codes).to_csv("codes.csv", index=False)
    (record,) = cli("explain", "model.json", "codes.csv", "--number", "size", "--row", 1, "--format", "json").json
    assert record["prediction"] == pytest.approx(model.predict(frame)[1], abs=1e-4)


def test_sparse_columns_of_a_frame():
    frame = pd.DataFrame(DATA.round()).astype(pd.SparseDtype(float, 0))
    model = RandomForestClassifier(3, random_state=0).fit(frame, DATA[:, 0] > 0)
    assert check_values(model, frame, lambda batch, _: model.predict_proba(batch)[:, 1]).solver == "trees"


def test_a_saved_ranker_stops_at_its_best_round(cli):
    grades, queries = np.digitize(DATA[:, 0], [0, 1]), np.arange(400) // 10
    model = xgboost.XGBRanker(early_stopping_rounds=5, n_jobs=1)
    model.fit(DATA, grades, qid=queries, eval_set=[(DATA, grades[::-1])], eval_qid=[queries], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model("ranker.json")
    pd.DataFrame(DATA, columns=list("abc")).to_csv("rows.csv", index=False)
    (record,) = cli("explain", "ranker.json", "rows.csv", "--format", "json").json
    assert record["prediction"] == pytest.approx(model.predict(DATA)[0], abs=1e-5)


def test_a_file_spells_numbers_for_catboost_as_pandas_does_and_has_no_word_for_a_missing_category(cli):
    Path("rows.csv").write_text("grade,size\n" + "2.50,1\n2.5,1\n3,1\n3.0,1\n" * 9)
    frame = pd.read_csv("rows.csv").astype({"grade": str})
    model = pytest.importorskip("catboost").CatBoostRegressor(cat_features=["grade"], **CATBOOST)
    model.fit(frame, 6.0 * (frame["grade"] == "2.5")).save_model("model.cbm")
    records = cli("explain", "model.cbm", "rows.csv", "--row", "0-3", "--format", "json").json
    assert_allclose([record["prediction"] for record in records], model.predict(frame[:4]))
    Path("rows.csv").write_text("grade,size\n2.5,1\n,2\n")
    assert cli("explain", "model.cbm", "rows.csv").refused("line 3", "no missing category")


def test_catboosts_ranker_and_sums_of_its_models():
    catboost = pytest.importorskip("catboost")
    ranker = catboost.CatBoostRanker(**CATBOOST).fit(DATA, DATA[:, 0] > 0, group_id=np.arange(400) // 10)
    assert check_values(ranker, DATA, lambda batch, _: ranker.predict(batch), model_output="raw").solver == "trees"
    members = [catboost.CatBoostRegressor(loss_function=loss, **CATBOOST) for loss in ("RMSE", "MAE")]
    summed = catboost.sum_models([member.fit(DATA, DATA.prod(axis=1)) for member in members])
    assert check_values(summed, DATA, lambda batch, _: summed.predict(batch)).solver == "trees"


@pytest.mark.filterwarnings("error")
def test_catboost_with_missing_values_gives_no_warning():
    data = np.where(RANDOM.random(DATA.shape) < 0.3, np.nan, DATA)
    for nan_mode in ("Min", "Max"):
        model = pytest.importorskip("catboost").CatBoostClassifier(nan_mode=nan_mode, **CATBOOST)
        model.fit(data, np.isnan(data[:, 0]))
        assert explain(model, data[0], data[:9]).model_rows == 0


@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda: xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
        lambda: make_pipeline(StandardScaler(), xgboost.XGBClassifier(n_estimators=3, n_jobs=1)),
        lambda: pytest.importorskip("catboost").CatBoostClassifier(loss_function="MultiLogloss", **CATBOOST),
        lambda: MLPClassifier(max_iter=3),
        lambda: OneVsRestClassifier(LogisticRegression()),
        RidgeClassifier,
    ],
)
def test_a_row_with_several_labels_is_explained_for_the_chosen_one(make, labels):
    model = make().fit(DATA, 1 * (DATA[:, :labels] > 0))
    with pytest.raises(EsvbenchError, match="several labels at once; choose one"):
        explain(model, DATA[0], DATA)
    scores = getattr(model, "predict_proba", None) or model.decision_function
    result = check_values(model, DATA, lambda batch, _: scores(batch)[:, 1], target=1)
    assert result.output.endswith(" of label 1") and not result.dropped_shortcuts
