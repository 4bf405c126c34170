"""Our reading of a model, held against the model itself."""

import brute_force
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from brute_force import by_its_label, check_patterns, check_values
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingRegressor, IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from esvbench import EsvbenchError, explain, explain_many, linear_lime, minimal_patterns, minimal_patterns_many

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal(size=(200, 3))
LABELS = np.where(DATA[:, 0] + RANDOM.normal(size=200) > 0.8, "yes", "no")


def test_pair_scores_are_never_read_as_classes():
    data, labels = load_iris(return_X_y=True)
    model = GridSearchCV(SVC(decision_function_shape="ovo"), {"C": [1]}).fit(data, labels)
    results = explain_many(model, data[[0, 60, 120]], data[::20])
    assert results.targets.tolist() == [0, 1, 2] and results.predictions.tolist() == [1, 1, 1]
    with pytest.raises(EsvbenchError, match="no raw score"):
        explain(model, data[0], data, model_output="raw")


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        TunedThresholdClassifierCV(LinearSVC(), cv=2),
        TunedThresholdClassifierCV(LinearSVC(), scoring=make_scorer(f1_score, pos_label="no"), cv=2),
        TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(f1_score, pos_label="no"), cv=2),
        GridSearchCV(TunedThresholdClassifierCV(LogisticRegression(), cv=2), {}, cv=2),
        SVC(probability=True, C=0.1, random_state=0),
    ],
    ids=lambda model: " ".join(str(model).split())[:70],
)
def test_patterns_keep_the_class_that_predict_gives(model):
    model.fit(DATA, LABELS)
    assert minimal_patterns_many(model, DATA, DATA[0]).targets.tolist() == model.predict(DATA).tolist()
    for row in range(20):
        check_patterns(model, DATA, model.predict, row, row + 20)


def test_an_outlier_detector_is_explained_by_its_score():
    model = IsolationForest(n_estimators=5, random_state=0).fit(DATA)
    result = check_values(model, DATA, lambda batch, _: model.decision_function(batch))
    assert result.output.startswith("anomaly score")


def test_cluster_numbers_are_not_averaged():
    model = KMeans(4, random_state=0).fit(DATA)
    assert check_values(model, DATA, by_its_label(model)).target == model.predict(DATA)[0]


def test_a_multilabel_classifier_is_refused_unless_a_method_and_a_label_are_chosen():
    model = MLPClassifier(max_iter=5).fit(DATA, DATA > 0)
    with pytest.raises(EsvbenchError, match="several labels"):
        explain(model, DATA[0], DATA)
    check_values(model.predict_proba, DATA, lambda batch, _: model.predict_proba(batch)[:, 2], target=2)


class Classifier:
    classes_ = ("no", "yes")

    def __init__(self, is_yes=lambda chance: chance > 0.5, scale=1):
        self.is_yes, self.scale = is_yes, scale

    def predict_proba(self, batch):
        chance = 1 / (1 + np.exp(-2 * batch[:, 0]))
        return self.scale * np.c_[1 - chance, chance]

    def predict(self, batch):
        return np.where(self.is_yes(self.predict_proba(batch)[:, 1]), "yes", "no")


def test_scores_that_contradict_predict_are_refused():
    swapped = Classifier(lambda chance: chance < 0.5)
    with pytest.raises(EsvbenchError, match=r"predict gives class .* points to class"):
        explain(swapped, DATA[0], DATA)
    assert explain(swapped.predict_proba, DATA[0], DATA).output == "probability of class yes"


def test_a_threshold_of_the_users_own_stops_patterns_and_not_shapley_values():
    strict, rows = Classifier(lambda chance: chance > 0.9), np.array([[0.5, 0, 0], [-2, 1, 1], [3, 1, 0]])
    check_values(strict, rows, by_its_label(strict), background=(1, 2))
    with pytest.raises(EsvbenchError, match=r"Pass model\.predict"):
        minimal_patterns(strict, rows[0], rows[1:])
    check_patterns(strict.predict, rows, strict.predict, other=2)


def test_a_probability_must_lie_between_0_and_1():
    with pytest.raises(EsvbenchError, match="between 0 and 1"):
        explain(Classifier(scale=100), DATA[0], DATA)


def fill_from_batch(batch):
    return batch.fillna(batch.mean())


@pytest.mark.parametrize("last", [Ridge(), GradientBoostingRegressor(n_estimators=9)], ids=["linear", "trees"])
@pytest.mark.parametrize(
    ("gap", "rows"), [(137, [0]), (0, [0]), (5, range(9))], ids=["background", "row", "one of many"]
)
def test_a_gap_that_is_filled_from_the_batch_is_refused(gap, rows, last):
    frame = pd.DataFrame(DATA, columns=list("abc"), copy=True)
    frame.loc[gap, "a"] = np.nan
    model = make_pipeline(FunctionTransformer(fill_from_batch), last).fit(frame, DATA[:, 0])
    with pytest.raises(EsvbenchError, match="other rows of a batch"):
        explain_many(model, frame.iloc[rows], frame[10:])


@pytest.mark.parametrize("method", [explain, linear_lime])
@pytest.mark.parametrize("noise", [1, 1e-2])
def test_a_large_offset_hides_no_noise(method, noise):
    with pytest.raises(EsvbenchError, match="deterministic"):
        method(lambda x: 300_000 + x[:, 0] + noise * RANDOM.random(len(x)), DATA[0], DATA)


@pytest.mark.parametrize("offset", [0, 300_000])
def test_float32_rounding_that_differs_between_batches_is_accepted(offset):
    def model(batch):
        exact = (offset + np.sin(batch).sum(axis=1)).astype("f4")
        return np.nextafter(exact, np.float32(np.inf)) if len(batch) % 2 else exact

    assert explain(model, DATA[0], DATA).exact


def test_every_explained_row_is_checked():
    def model(batch):
        return batch[:, 0] + (batch[:, 1] == DATA[17, 1]) * (len(batch) != 30)

    with pytest.raises(EsvbenchError, match="other rows of a batch"):
        explain_many(model, DATA[:30], DATA[50:60])


def test_a_cast_that_changes_the_models_answer_is_named():
    background, row = pd.DataFrame({"code": [1, 2]}), pd.DataFrame({"code": [0.5]})
    with pytest.raises(EsvbenchError, match="background as you gave it"):
        explain(lambda x: x["code"].astype(str) == "1", row, background)


@pytest.mark.slow
def test_the_check_stays_within_any_budget():
    class Counted(Classifier):
        classes_, rows = ("a", "b", "c"), 0

        def predict_proba(self, batch):
            self.rows += len(batch)
            return np.exp(batch) / np.exp(batch).sum(axis=1, keepdims=True)

        def predict(self, batch):
            return np.array(self.classes_)[self.predict_proba(batch).argmax(axis=1)]

    for budget in range(2, 80):
        model = Counted()
        result = explain(model, DATA[0], DATA[1:5], budget=budget)
        assert result.model_rows == model.rows <= budget and result.exact == (budget >= 29)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_linear_shortcut_that_disagrees_gives_way(sparse):
    data = scipy.sparse.csr_matrix(DATA) if sparse else DATA
    model = Ridge().fit(data, DATA.sum(axis=1))
    model.predict = lambda batch: Ridge.predict(model, batch) ** 2
    assert check_values(model, data, lambda batch, _: model.predict(batch)).solver == "table"
    with pytest.raises(EsvbenchError, match="does not apply"):
        explain(model, data[:1], data, solver="linear")


def test_an_encoder_shortcut_that_disagrees_gives_way():
    model = make_pipeline(StandardScaler(), GradientBoostingRegressor(n_estimators=9)).fit(DATA, DATA.prod(axis=1))
    model[0].transform = lambda batch: np.cumsum(batch, axis=1)
    check_values(model, DATA, lambda batch, _: model.predict(batch))


def test_one_huge_background_cell_spoils_only_its_own_feature():
    model, background = Ridge().fit(DATA, DATA @ [1, 2, 3]), DATA[1:].copy()
    for row in (0, 77):
        background[row, 0] = 9.97e36
        result = explain(model, DATA[0], background)
        assert result.prediction == pytest.approx(model.predict(DATA)[0]) and result.solver == "linear"
        assert_allclose(result.shapley, model.coef_ * (DATA[0] - background.mean(axis=0)))


def test_a_gap_that_a_linear_model_cannot_take_is_its_error():
    model, background = Ridge().fit(DATA, DATA[:, 0]), DATA.copy()
    background[77, 1] = np.nan
    with pytest.raises(EsvbenchError, match="NaN"):
        explain(model, DATA[0], background)


def test_brute_force_would_notice_a_wrong_output():
    with pytest.raises(AssertionError):
        brute_force.check_values(lambda x: x[:, 0], DATA, lambda batch, _: batch[:, 1])
