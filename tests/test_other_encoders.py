"""The command reads a file as category_encoders, skrub and scikit-learn's categorical trees were trained on it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import all_estimators
from test_round_trip import check_same, run
from test_unlisted_categories import AS_TEXT, CELLS, write

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("options", [{}, AS_TEXT], ids=["default", "as text"])
@pytest.mark.parametrize("case", ["missing", "codes and missing", "booleans", "spaces"])
@pytest.mark.parametrize("name", ["TargetEncoder", "OrdinalEncoder", "CatBoostEncoder", "BinaryEncoder"])
def test_category_encoders_get_the_categories_that_they_were_trained_on(cli, name, case, options):
    target, frame = write(CELLS[case]), pd.read_csv("data.csv", **options)
    encoder = getattr(pytest.importorskip("category_encoders"), name)(cols=["kind"])
    model = make_pipeline(encoder, Ridge()).fit(frame, target)
    check_same(run(cli, model, "data.csv"), model, frame)


@pytest.mark.parametrize("case", ["missing", "codes", "spaces"])
def test_an_encoder_that_lists_nothing_gets_what_pandas_reads(cli, case):
    target, frame = write(CELLS[case]), pd.read_csv("data.csv")
    encoder = pytest.importorskip("category_encoders").HashingEncoder(cols=["kind"], max_process=1)
    model = make_pipeline(encoder, Ridge()).fit(frame, target)
    check_same(run(cli, model, "data.csv"), model, frame)


def test_a_column_that_an_encoder_hands_on_gets_the_next_steps_categories(cli):
    target, frame = write(CELLS["codes"]), pd.read_csv("data.csv", **AS_TEXT)
    encoder = pytest.importorskip("category_encoders").BinaryEncoder(cols=["size"])
    model = make_pipeline(encoder, OneHotEncoder(), Ridge()).fit(frame, target)
    pd.read_csv("data.csv").to_csv("resaved.csv")
    check_same(run(cli, model, "resaved.csv"), model, frame)


def boosting():
    return HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2)


SKRUBS = {
    "boosting": lambda skrub: skrub.tabular_pipeline(boosting()),
    "linear": lambda skrub: skrub.tabular_pipeline(Ridge()),
    "cleaned": lambda skrub: make_pipeline(skrub.Cleaner(), skrub.TableVectorizer(), boosting()),
    "dropped": lambda skrub: make_pipeline(skrub.DropCols("day"), skrub.TableVectorizer(), boosting()),
    "nested": lambda skrub: make_pipeline(
        make_column_transformer((skrub.TableVectorizer(), ["day", "kind"]), remainder="passthrough"), boosting()
    ),
    "many categories": lambda skrub: make_pipeline(
        skrub.TableVectorizer(cardinality_threshold=2, high_cardinality=skrub.MinHashEncoder(n_components=3)),
        boosting(),
    ),
    "applied": lambda skrub: make_pipeline(
        skrub.ApplyToCols(skrub.ToDatetime(), cols="day"), skrub.TableVectorizer(), boosting()
    ),
}


@pytest.mark.parametrize("build", SKRUBS)
@pytest.mark.parametrize("cells", [["NA", " Paris", "Rome", "01234"], ["TRUE", "FALSE"]], ids=["text", "booleans"])
def test_skrubs_pipelines_get_what_they_were_trained_on(cli, build, cells):
    skrub, target = pytest.importorskip("skrub"), write(cells)
    days = pd.date_range("2024-01-01", periods=len(target), freq="11D")
    pd.read_csv("data.csv", **AS_TEXT).assign(day=days).to_csv("data.csv", index=False)
    frame = pd.read_csv("data.csv")
    model = SKRUBS[build](skrub).fit(frame, target + days.month)
    check_same(run(cli, model, "data.csv", "--row", "0-3"), model, frame[:4], frame, tolerance=1e-5)


def test_skrub_tells_the_order_of_a_date_and_the_spelling_of_a_category(cli):
    frame = pd.DataFrame({"day": ["25/01/2024", "01/02/2024", "03/04/2024"] * 4, "city": ["Rome", "Oslo"] * 6})
    model = pytest.importorskip("skrub").tabular_pipeline(boosting()).fit(frame, np.arange(12) % 6)
    frame[1:3].assign(city=frame["city"].str.upper()).to_csv("data.csv")
    check_same(run(cli, model, "data.csv"), model, frame[1:3], tolerance=1e-5)


class OddStep:
    """Has attributes that scikit-learn's steps have too, with other contents."""

    def fit(self, frame, target):
        self.transformers_, self.output_indices_, self.categories_ = {"size": None}, [1], 3
        return self

    def transform(self, frame):
        return frame[["size"]]


def test_a_foreign_step_is_not_taken_for_one_of_scikit_learns(cli):
    target, frame = write(CELLS["codes"]), pd.read_csv("data.csv")
    check_same(run(cli, model := make_pipeline(OddStep(), Ridge()).fit(frame, target), "data.csv"), model, frame)


def test_a_failure_in_looking_at_the_model_is_not_blamed_on_the_file(cli):
    write(CELLS["codes"])
    unfitted = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), Ridge())
    outcome = run(cli, unfitted, "data.csv")
    assert outcome.refused("The model cannot be read") and "data.csv" not in outcome.err


def takes_categories(estimator):
    parameters = estimator.__init__.__code__.co_varnames if hasattr(estimator.__init__, "__code__") else ()
    return "categorical_features" in parameters


@pytest.mark.parametrize(
    "estimator", [found for _, found in all_estimators(["classifier", "regressor"]) if takes_categories(found)]
)
def test_an_estimator_with_categorical_features_gets_its_categories(cli, estimator):
    target = write(["01234", "NA", "Rome", ""])
    frame = pd.read_csv("data.csv", keep_default_na=False, na_values=[""]).astype("category").assign(x=target % 3)
    model = estimator(categorical_features="from_dtype", random_state=0)
    small = {"n_estimators": 3, "max_iter": 3, "min_samples_leaf": 2}
    model.set_params(**{name: small[name] for name in small.keys() & model.get_params()}).fit(frame, target > 12)
    Path("data.csv").write_text(frame.to_csv().lower())
    records = run(cli, model, "data.csv", "--solver", "table", "--budget", "900").json
    expected = model.predict_proba(frame)[:, 1] if hasattr(model, "predict_proba") else model.predict(frame)
    assert [record["prediction"] for record in records] == pytest.approx(expected)
