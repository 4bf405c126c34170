import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import literal
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC

from esvbench import EsvbenchError, explain, explain_many, linear_lime, minimal_patterns, solve


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def tangled(data):
    return np.sin(data @ np.arange(1, data.shape[1] + 1)) + data.prod(axis=1)


class Watched:
    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, batch):
        self.batches.append(batch.copy())
        return self.function(batch)


@pytest.mark.slow
@given(st.integers(1, 5), st.integers(1, 9), st.integers(0, 1000))
def test_skipping_and_sharing_rows_changes_nothing(features, rows, seed):
    data = np.random.default_rng(seed).integers(0, 3, (rows + 1, features)).astype(float)
    table, result = literal.masked_table(tangled, data[0], data[1:]), explain(tangled, data[0], data[1:])
    assert result.exact and (result.prediction, result.base_value) == pytest.approx((table[-1], table[0]))
    for group in range(2**features):
        names = [f"x{i}" for i in range(features) if group >> i & 1]
        assert result.group_value(names) == pytest.approx(literal.group_value(table, group), abs=1e-12)
        assert result.extended_value(names) == pytest.approx(float(literal.extended_value(table, group)), abs=1e-12)
    assert_allclose(result.shapley, [literal.group_value(table, 1 << i) for i in range(features)], atol=1e-12)
    for i in range(1, features):
        assert result.interactions.iloc[0, i] == pytest.approx(literal.interaction(table, 0, i), abs=1e-12)


def test_an_integer_background_truncates_nothing():
    assert explain(lambda x: x.sum(axis=1), [0.5, 1.5], np.zeros((1, 2), int)).shapley.tolist() == [0.5, 1.5]
    frame, row = pd.DataFrame({"a": [0], "b": [0]}), pd.Series({"a": 0.5, "b": 1.5})
    assert explain(lambda x: x.a + x.b, row, frame).shapley.tolist() == [0.5, 1.5]


def test_an_integer_row_gets_fractions():
    assert_allclose(explain(lambda x: x.prod(axis=1), [1, 1], [[0, 0]]).shapley, [0.5, 0.5])


def test_columns_are_matched_by_name():
    result = explain(lambda x: 10 * x.a + x.b, pd.Series({"b": 2, "a": 1}), pd.DataFrame({"a": [0], "b": [0]}))
    assert result.shapley.to_dict() == pytest.approx({"a": 10, "b": 2})


def test_the_base_value_is_kept_apart():
    result = explain(lambda x: 10 + x[:, 0], [3], [[0]])
    assert (result.base_value, result.shapley.iloc[0]) == pytest.approx((10, 3))


def test_missing_is_a_value_and_equals_missing():
    background = pd.DataFrame({"a": [np.nan]})
    assert explain(lambda x: x.a.isna(), {"a": 5}, background).shapley["a"] == pytest.approx(-1)
    assert not explain(lambda x: x.a.isna(), {"a": None}, background).varies.any()


def test_the_smallest_difference_counts():
    assert explain(lambda x: x[:, 0] > 1, [np.nextafter(1, 2)], [[1.0]]).shapley.iloc[0] == pytest.approx(1)


def test_a_constant_column_is_exactly_zero_ranks_last_and_pads_nothing():
    background = pd.DataFrame({"same": [7, 7], "ignored": [1, 2], "a": [0, 0], "b": [0, 0]})
    result = explain(lambda x: x.same * x.a * x.b, {"same": 7, "ignored": 3, "a": 1, "b": 1}, background)
    assert result.shapley["same"] == 0 and result.shapley["ignored"] == 0
    assert result.to_frame()["feature"].iloc[-1] == "same"
    assert result.top_groups()["features"].tolist() == [("a",), ("a", "b")]


def test_top_groups_follow_the_prediction_unless_told_otherwise():
    result = explain(lambda x: x @ [3.0, -2, -2, 0], np.ones(4), np.zeros(4))
    assert result.top_groups()["group_value"].tolist() == pytest.approx([-2, -4])
    assert result.top_groups(direction="up")["features"].tolist() == [("x0",)]
    assert len(result.top_groups(max_size=1)) == 1


def test_top_groups_are_the_best_of_each_size():
    table = normal(2**7)
    sign, groups = np.sign(table[-1] - table[0]), solve(table).top_groups()
    assert len(groups) > 1
    for size, value in zip(groups["size"], groups["group_value"], strict=True):
        rivals = [sign * literal.group_value(table, mask) for mask in range(2**7) if mask.bit_count() <= size]
        assert sign * value == pytest.approx(max(rivals))


@pytest.mark.parametrize("take", [lambda data: data.iloc[0], lambda data: data.iloc[[0]], lambda d: d.to_numpy()[0]])
def test_the_model_gets_the_names_order_and_dtypes_of_the_data(take):
    data = pd.DataFrame(
        {
            "text": ["a", None, "c"],
            "object": pd.Series(["x", "y", None], dtype=object),
            "category": pd.Categorical(["hi", "lo", None], ["lo", "hi", "unused"], ordered=True),
            "flag": [True, False, True],
            "day": pd.to_datetime(["2020-01-01", None, "2021-05-06"]),
            "zoned": pd.to_datetime(["2020-01-01", "2020-01-02", None], utc=True),
            "nullable": pd.array([None, 2, 3], "Int16"),
            "small": np.float32([0.1, 0.2, np.nan]),
            "huge": [2**62 + 1, 2**62 + 2, 5],
        }
    )
    model = Watched(lambda batch: batch["huge"] % 2 + batch["nullable"].isna())
    assert explain(model, take(data), data[1:]).shapley[["huge", "nullable"]].tolist() == pytest.approx([0.5, 1])
    for batch in model.batches:
        pd.testing.assert_series_equal(batch.dtypes, data.dtypes)


@pytest.mark.slow
def test_a_pipeline_gets_its_own_columns_from_a_wider_shuffled_frame(adult):
    model, frame = adult
    shuffled = frame.assign(label=1).iloc[:, ::-1]
    result = explain(model, shuffled.iloc[50], shuffled[:20])
    pd.testing.assert_series_equal(result.shapley, explain(model, frame.iloc[50], frame[:20]).shapley)
    assert result.prediction == pytest.approx(model.predict_proba(frame.iloc[[50]])[0, 1])
    with pytest.raises(EsvbenchError, match="lacks the feature 'age'"):
        explain(model, frame.iloc[0].drop("age"), frame)


def test_only_an_estimator_known_to_be_trained_on_an_array_is_given_one():
    class ByName:
        n_features_in_ = 2

        def predict(self, frame):
            return frame["a"]

    frame = pd.DataFrame(normal(9, 2), columns=["a", "b"])
    assert explain(ByName(), frame.iloc[0], frame).prediction == frame["a"][0]
    model = RandomForestClassifier(2).fit(frame.to_numpy(), frame["a"] > 0)
    with warnings.catch_warnings(action="error"):  # scikit-learn warns of names that it was not given.
        assert explain(model, frame.iloc[0], frame).features == ["a", "b"]


def test_grouped_columns_switch_together():
    data = pd.DataFrame([[1, 0, 0, 5], [0, 1, 0, 6], [0, 0, 1, 7]], columns=["r", "g", "b", "size"])
    model = Watched(lambda x: x.r * x["size"])
    result = explain(model, data.iloc[0], data, groups={"colour": ["r", "g", "b"]})
    assert result.features == ["colour", "size"]
    assert (pd.concat(model.batches)[["r", "g", "b"]].sum(axis=1) == 1).all()


@pytest.mark.parametrize("groups", [{"g": ["x0", "nope"]}, {"g": ["x0"], "h": ["x0"]}, {"x1": ["x0"]}, {"g": "x0"}, 3])
def test_bad_groups_are_refused(groups):
    with pytest.raises(EsvbenchError, match=r"group|Unknown feature"):
        explain(tangled, [1, 2], [[0, 0]], groups=groups)


def test_the_target_is_a_class_label():
    data = normal(60, 3)
    model = LogisticRegression().fit(data, np.where(data[:, 0] > 0, "yes", "no"))
    default, other = explain(model, data[0], data), explain(model, data[0], data, target="no")
    assert (default.target, other.target) == ("yes", "no") and "class no" in repr(other)
    assert_allclose(other.shapley, -default.shapley, atol=1e-12)
    assert explain(model.predict_proba, data[0], data, target="no").prediction == other.prediction
    with pytest.raises(EsvbenchError, match="'no', 'yes'"):
        explain(model, data[0], data, target="maybe")


def test_many_classes_default_to_the_predicted_one():
    data = normal(60, 3)
    model = RandomForestClassifier(5, random_state=0).fit(data, np.array([30, 10, 20])[data.argmax(axis=1)])
    assert [one.target for one in explain_many(model, data[:6], data[:9])] == model.predict(data[:6]).tolist()


def test_a_classifier_without_probabilities_is_explained_by_its_score():
    data = normal(60, 3)
    model = LinearSVC().fit(data, data[:, 0] > 0)
    assert_allclose(explain(model, data[0], data).shapley, model.coef_[0] * (data[0] - data.mean(axis=0)))


def test_a_classifier_keeps_its_own_threshold():
    data = normal(200, 2)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(data, data[:, 0] > 0)
    rows = data[(model.predict_proba(data)[:, 1] > 0.5) & ~model.predict(data)]
    assert minimal_patterns(model, rows[0], data).target is False


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters_take_categories_and_names_with_spaces(library):
    module = pytest.importorskip(library)
    frame = pd.DataFrame({"my size": normal(200), "kind": pd.Categorical(list("abcd") * 50)})
    labels = (frame["my size"] > -1) & (frame["kind"] != "b")
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(frame, labels)
        booster = model.get_booster()
    else:
        model = module.LGBMClassifier(n_estimators=5, min_data_per_group=5, cat_smooth=1, verbose=-1, n_jobs=1).fit(
            frame, labels
        )
        booster = model.booster_
    for one in (model, booster):
        result = explain(one, frame.iloc[1], frame)
        assert result.prediction == pytest.approx(model.predict_proba(frame)[1, 1])
        assert result.base_value == pytest.approx(model.predict_proba(frame)[:, 1].mean())
        assert result.shapley["kind"] < 0


@pytest.mark.slow
def test_every_row_of_a_large_background_counts_in_flat_memory():
    def peak(background):
        tracemalloc.start()
        result = explain(lambda x: x.sum(axis=1), np.ones(7), background)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert result.exact
        assert_allclose(result.shapley, 1 - background.mean(axis=0))
        return used

    assert peak(normal(20_000, 7)) < 1.5 * peak(normal(5_000, 7))


def test_a_background_sample_is_used_only_on_request():
    data = normal(500, 2)
    assert explain(tangled, data[0], data[1:], background_sample=10).model_rows <= 1 + 10 * 3 + 16


@pytest.mark.parametrize("method", [explain, linear_lime])
def test_the_model_only_sees_values_from_the_data(method):
    data = np.c_[np.where(np.arange(50) % 5, 5.0, np.arange(50)), normal(50)]
    model = Watched(tangled)
    result = method(model, data[0], data)
    seen = np.vstack(model.batches)
    assert set(seen[:, 0]) <= set(data[:, 0]) and set(seen[:, 1]) <= set(data[:, 1])
    assert result.model_rows == len(seen)


def test_a_wide_model_is_exact_when_few_features_differ():
    background = (np.random.default_rng(0).random((30, 120)) < 0.04).astype(float)
    result = explain(lambda x: x.sum(axis=1) ** 2, np.zeros(120), background)
    pairs = background.T @ background / 30
    assert result.exact
    assert_allclose(result.shapley, -pairs.sum(axis=1), atol=1e-12)
    assert_allclose(result.interactions, 2 * (pairs - np.diag(pairs.diagonal())), atol=1e-12)
    assert result.top_groups()["group_value"].iloc[-1] == pytest.approx(
        -max(pairs.sum(axis=1)[[i, j]].sum() for i in range(120) for j in range(i))
    )


@pytest.mark.slow
def test_a_linear_pipeline_is_exact_at_any_width_without_model_calls():
    frame = pd.DataFrame(normal(300, 150)).add_prefix("n").assign(kind=list("abc") * 100, same=1.0)
    encode = make_column_transformer((OneHotEncoder(drop="first"), ["kind"]), remainder=StandardScaler())
    model = make_pipeline(encode, Ridge()).fit(frame, frame["n0"] * 3 + (frame["kind"] == "b"))
    result = explain(model, frame.iloc[1], frame, budget=2)
    assert result.exact and result.model_rows == 0 and result.shapley["same"] == 0
    assert result.base_value == pytest.approx(model.predict(frame).mean())
    assert result.prediction == pytest.approx(model.predict(frame)[1])
    for name in ("n0", "n77", "n149", "kind"):
        swapped = frame.assign(**{name: frame[name][1]})
        assert result.shapley[name] == pytest.approx((model.predict(swapped) - model.predict(frame)).mean())
    assert result.group_value(frame.columns[:90]) == pytest.approx(result.shapley[:90].sum())


class Squared(LinearRegression):
    def predict(self, data):
        return super().predict(data) ** 2


@pytest.mark.parametrize("model", [Squared(), PoissonRegressor(), make_pipeline(PolynomialFeatures(), Ridge())])
def test_linearity_is_never_assumed(model):
    data = normal(30, 3)
    model.fit(data, np.exp(data.sum(axis=1)))
    table = literal.masked_table(model.predict, data[0], data)
    assert_allclose(explain(model, data[0], data).shapley, [literal.group_value(table, 1 << i) for i in range(3)])


def fails(_):
    raise KeyError("no such thing")


@pytest.mark.parametrize("method", [explain, linear_lime])
@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (fails, "KeyError: 'no such thing'"),
        (lambda x: np.where(x[:, 0] == 0, np.nan, 1), "returned nan"),
        (lambda x: x.sum(), "shape"),
        (lambda x: x.sum(axis=0), "shape"),
        (lambda x: np.ones((len(x), len(x))), "changed shape"),
        (lambda x: np.full(len(x), "1"), "must return numbers"),
        (lambda x: None, "returned nan"),
        (lambda x: np.random.default_rng().random(len(x)), "deterministic"),
        (lambda x: (x - x.mean(axis=0)).sum(axis=1), "other rows of a batch"),
        (LinearRegression(), "NotFitted"),
        ("model.joblib", "must be callable"),
    ],
)
def test_a_bad_model_is_named(method, model, cause):
    with pytest.raises(EsvbenchError, match=cause):
        method(model, np.ones(3), np.zeros((1, 3)))


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame])
def test_a_model_may_change_its_input_and_reuse_its_output(wrap):
    buffer = np.empty(1000)

    def vandal(batch):
        batch *= 2
        buffer[: len(batch)] = np.asarray(batch).prod(axis=1)
        return buffer[: len(batch)]

    background = wrap(normal(4, 3))
    expected = explain(lambda x: 8 * x.prod(axis=1), np.ones(3), normal(4, 3))
    assert_allclose(explain(vandal, np.ones(3), background).shapley, expected.shapley)
    assert_array_equal(background, normal(4, 3))


@pytest.mark.parametrize(
    ("row", "background", "options", "cause"),
    [
        ([1, 2], [[0, 0, 0]], {}, "2 columns where 3"),
        ([1, 2], np.empty((0, 2)), {}, "at least one row"),
        ([[1, 2], [3, 4]], [[0, 0]], {}, "Expected one row"),
        (["a", 2], [[0, 0]], {}, "text 'a'"),
        (None, [[0]], {}, "must be a DataFrame"),
        ([1], [[0]], {"budget": 0}, "budget"),
        ([1], [[0]], {"workers": 0}, "workers"),
        ([1], [[0]], {"seed": -1}, "seed"),
        ([1], [[0]], {"target": "yes"}, "no classes"),
    ],
)
def test_bad_arguments_are_named(row, background, options, cause):
    with pytest.raises(EsvbenchError, match=cause):
        explain(tangled, row, background, **options)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [None, 2000])
def test_calls_from_several_threads_are_safe(budget):
    data = normal(9, 12)
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda row: explain(tangled, row, data[8], budget=budget), data[:8]))
    assert_array_equal(
        [one.shapley for one in results], explain_many(tangled, data[:8], data[8], budget=budget).shapley
    )


def test_a_solved_game_ignores_later_changes_to_its_table():
    table = np.array([0.0, 1, 2, 5])
    result = solve(table, ["a", "b"])
    table[:] = 0
    assert result.shapley.to_dict() == pytest.approx({"a": 2, "b": 3})
