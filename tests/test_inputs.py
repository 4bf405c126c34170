"""Names, containers and types of the rows and the background."""

import datetime
from functools import partial

import literal
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from brute_force import check_values
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, SplineTransformer, StandardScaler

from esvbench import EsvbenchError, explain, explain_many
from esvbench.adapters import adapt
from esvbench.adapters.sklearn.columnwise import sources_along
from esvbench.data.alignment import ModelColumns, align
from esvbench.data.base import Mixes
from esvbench.data.encoding import Encoder, Encoding

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))
MODEL = LinearRegression().fit(FRAME, FRAME @ [1, 10, 100])
ZEROS = pd.DataFrame(0.0, [0], list("abc"))
EXPECTED = pytest.approx({"a": 1, "b": 20, "c": 300})


@pytest.mark.parametrize("model", [MODEL, lambda x: x @ [1, 10, 100]], ids=["named", "function"])
@pytest.mark.parametrize("make", [dict, pd.Series, lambda row: pd.DataFrame([row])])
def test_a_named_row_is_matched_with_feature_names(model, make):
    row = make({"c": 3, "b": 2, "a": 1})
    assert explain(model, row, np.zeros((1, 3)), feature_names=list("abc")).shapley.to_dict() == EXPECTED


def test_feature_names_in_another_order_than_the_models_say_what_the_columns_are():
    assert explain(MODEL, [3, 2, 1], np.zeros((1, 3)), feature_names=list("cba")).shapley.to_dict() == EXPECTED


def test_other_feature_names_stand_in_by_position():
    for row in ([1, 2, 3], {"C": 3, "A": 1, "B": 2}):
        result = explain(MODEL, row, ZEROS, feature_names=list("ABC"))
        assert result.shapley.rename(str.lower).to_dict() == EXPECTED


def test_the_default_names_are_names_too():
    assert explain(lambda x: x @ [1, 10], {"x1": 2, "x0": 1}, np.zeros((1, 2))).shapley.tolist() == pytest.approx(
        [1, 20]
    )


def test_an_array_row_has_the_backgrounds_order():
    assert explain(MODEL, np.array([3, 2, 1]), ZEROS[list("cba")]).shapley.to_dict() == EXPECTED
    assert explain(MODEL, [3, 9, 2, 1], ZEROS.assign(y=0)[list("cyba")]).shapley.to_dict() == EXPECTED
    assert explain(MODEL, [1, 2, 3], ZEROS.assign(y=0)).shapley.to_dict() == EXPECTED
    with pytest.raises(EsvbenchError, match="another order than the model's"):
        explain(MODEL, [3, 2, 1], ZEROS.assign(y=0)[list("cyba")])


@pytest.mark.slow
@pytest.mark.parametrize("last", [Ridge(), GradientBoostingRegressor(n_estimators=9)], ids=["linear", "trees"])
def test_none_and_nan_are_kept_apart(last):
    frame = pd.DataFrame({"kind": pd.Series([None, np.nan, "a", None] * 5, dtype=object), "size": FRAME["a"]})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encoder, last).fit(frame, [5, 1, 0, 5] * 5)
    for explained in (model, lambda batch: model.predict(batch)):
        assert abs(check_values(explained, frame, lambda batch, _: model.predict(batch)).shapley["kind"]) > 1
        text_background = pd.DataFrame({"kind": [np.nan, "a"], "size": [0.0, 1.0]})
        assert explain(explained, frame[:1], text_background).prediction == pytest.approx(model.predict(frame)[0])


def test_equal_objects_of_different_types_are_kept_apart():
    frame = pd.DataFrame({"code": pd.Series([1, True, 1.0, "1"], dtype=object)})
    check_values(lambda x: x["code"].map(repr).str.len(), frame, lambda batch, _: batch["code"].map(repr).str.len())


def test_a_function_gets_polars_with_its_own_types():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {
            "count": pl.Series([None, 2, 3, 2], dtype=pl.Int8),
            "size": [float("nan"), None, 1.5, 2.0],
            "kind": pl.Series(["a", "b", None, "a"], dtype=pl.Enum(["b", "a"])),
            "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
        }
    )

    def model(batch):
        assert batch.schema == frame.schema
        parts = pl.col("count").fill_null(7), pl.col("size").fill_null(9).fill_nan(5), pl.col("day").dt.day()
        return batch.select(parts[0] * parts[1] + parts[2] * pl.col("kind").is_null()).to_series()

    expected = check_values(model, frame, lambda batch, _: model(batch))
    assert expected.feature_values["kind"] == "a"
    assert explain(model, frame.row(3, named=True), frame).prediction == 4
    assert (
        explain(lambda x: x["count"].fill_null(0), {**frame.row(3, named=True), "count": 0.5}, frame).prediction == 0.5
    )
    with pytest.raises(EsvbenchError, match="do not fit"):
        explain(model, {**frame.row(3, named=True), "kind": "z"}, frame)


@pytest.mark.slow
@given(st.integers(1, 5), st.integers(0, 1000), st.sampled_from(["csr_matrix", "csc_array", "coo_matrix"]))
def test_sparse_mixes_equal_dense_ones(features, seed, form):
    data = np.random.default_rng(seed).integers(0, 3, (5, features)).astype(float)
    sparse = getattr(scipy.sparse, form)

    def model(batch):
        return np.sin(batch @ np.arange(1, features + 1))

    def only_sparse(batch):
        return model(batch.toarray())

    expected = literal.shapley(literal.masked_table(model, data[0], data[1:]))
    for row in (sparse(data[:1]), data[0]):
        assert_allclose(explain(only_sparse, row, sparse(data[1:])).shapley, expected, atol=1e-12)


ENCODERS = [
    lambda: OneHotEncoder(handle_unknown="ignore"),
    lambda: OneHotEncoder(drop="first", sparse_output=False),
    lambda: SimpleImputer(missing_values=0, add_indicator=True, keep_empty_features=True),
    lambda: make_union(StandardScaler(), SplineTransformer(degree=1)),
    lambda: KBinsDiscretizer(2, strategy="uniform"),
    lambda: KBinsDiscretizer(2, strategy="uniform", encode="ordinal"),
    lambda: OneHotEncoder(min_frequency=3, drop="if_binary"),
    lambda: make_pipeline(MissingIndicator(missing_values=1, features="all"), OneHotEncoder()),
    lambda: make_pipeline(OneHotEncoder(), VarianceThreshold(0.13)),
    lambda: make_union("passthrough", "drop", OneHotEncoder(max_categories=2)),
    lambda: "passthrough",
    lambda: "drop",
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.integers(0, len(ENCODERS) - 1), min_size=1, max_size=5), st.integers(1, 4), st.integers(0, 1000))
def test_mixing_behind_an_encoder_equals_encoding_the_mixes(choices, background_size, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.integers(0, 3, (7, len(choices) + 1)).astype(float)).add_prefix("c")
    parts = [(ENCODERS[choice](), [name]) for choice, name in zip(choices, frame.columns[::-1], strict=False)]
    encoder = make_column_transformer(*parts, remainder="passthrough", sparse_threshold=seed % 2).fit(frame)
    data = align(ModelColumns(), frame[4:], frame[:background_size], None, None).data
    mixes = Mixes(
        random.integers(0, 3, 70), random.integers(0, background_size, 70), random.random((70, frame.shape[1])) < 0.5
    )
    ours, expected = (
        Encoding(Encoder(encoder.transform, partial(sources_along, [encoder])), data).encode(data).mix(mixes),
        encoder.transform(data.mix(mixes)),
    )
    assert scipy.sparse.issparse(ours) == scipy.sparse.issparse(expected)
    assert abs(ours - expected).max() == 0


@pytest.mark.slow
def test_a_pipelines_encoders_see_each_row_once_and_not_each_mix(adult, monkeypatch):
    (model, frame), encoded = adult, []
    transform = model[0].transform
    monkeypatch.setattr(model[0], "transform", lambda batch: encoded.append(len(batch)) or transform(batch))
    results = explain_many(model, frame[:3], frame[10:40])
    assert sum(encoded) < 300 and all(result.exact for result in results) and results.solver == "table"
    assert_allclose(
        results.shapley, explain_many(lambda x: model.predict_proba(x), frame[:3], frame[10:40]).shapley, atol=1e-12
    )


def test_a_pipeline_that_passes_frames_between_its_steps():
    model = make_pipeline(StandardScaler(), GradientBoostingRegressor(n_estimators=9)).set_output(transform="pandas")
    model.fit(FRAME, FRAME.prod(axis=1))
    assert adapt(model).last_step(adapt(model).output()) is not None
    check_values(model, FRAME, lambda batch, _: model.predict(batch))


def test_masked_entries_are_refused():
    with pytest.raises(EsvbenchError, match="masked"):
        explain(MODEL, np.ma.masked_equal([1, 2, 3], 2), FRAME)
