"""An exported model is explained as the scikit-learn model that it came from."""

import brute_force
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC

from esvbench import EsvbenchError, explain, minimal_patterns

skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
pytestmark = pytest.mark.filterwarnings("ignore")

DATA = np.random.default_rng(0).normal(size=(90, 3)).astype("f4")
LABELS = {2: np.where(DATA[:, 0] > DATA[:, 1], 5, 2), 3: DATA.argmax(axis=1) + 1}
VOTERS = [("a", LogisticRegression()), ("b", GaussianNB())]


def exported(model, data=DATA, **options):
    return skl2onnx.to_onnx(model, data[:1], options=options or None, target_opset={"": 18, "ai.onnx.ml": 3})


def check_same(graph, model, data=DATA):
    ours, expected = (explain(one, data[:1], data[1:9]) for one in (graph, model))
    assert ours.target == expected.target
    assert ours.output.startswith("probability") == expected.output.startswith("probability")
    assert_allclose([*ours.shapley, ours.prediction], [*expected.shapley, expected.prediction], atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (SVC(), {}),
        (SVC(kernel="linear"), {}),
        (SVC(decision_function_shape="ovo"), {"zipmap": False}),
        (SVC(probability=True, random_state=0), {}),
        (LinearSVC(), {}),
        (RidgeClassifier(), {"zipmap": False}),
        (SGDClassifier(random_state=0), {}),
        (LogisticRegression(), {"zipmap": "columns"}),
        (LogisticRegression(), {"zipmap": False, "output_class_labels": True}),
        (RandomForestClassifier(3, random_state=0), {}),
        (KNeighborsClassifier(4), {}),
        (MLPClassifier(max_iter=20, random_state=0), {"zipmap": False}),
        (VotingClassifier(VOTERS, voting="soft", flatten_transform=False), {"zipmap": False}),
        (StackingClassifier(VOTERS), {"zipmap": False}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_classifiers(model, options, classes):
    model.fit(DATA, LABELS[classes])
    graph = exported(model, **options)
    check_same(graph, model)
    for row in range(3):
        brute_force.check_patterns(graph, DATA, model.predict, row, row + 3)


def test_classes_may_be_text():
    model = LogisticRegression().fit(DATA, np.array(["b", "c", "a"])[DATA.argmax(axis=1)])
    check_same(exported(model), model)


def test_a_deviation_beside_the_prediction_is_not_what_is_explained():
    model = BayesianRidge().fit(DATA, DATA @ [1, 2, 3] + LABELS[2])
    check_same(exported(model, return_std=True), model)


def test_an_outlier_detector_is_explained_by_its_score():
    model = IsolationForest(n_estimators=3, random_state=0).fit(DATA)
    check_same(exported(model), model)


def test_a_regressors_outputs_are_no_classes():
    graph = exported(Ridge().fit(DATA, DATA[:, :2]))
    with pytest.raises(EsvbenchError, match="2 outputs; choose one"):
        explain(graph, DATA[0], DATA)
    with pytest.raises(EsvbenchError, match="need a classifier"):
        minimal_patterns(graph, DATA[0], DATA)


@pytest.mark.parametrize("size", [1, 5])
def test_a_fixed_batch_size(size):
    model = LogisticRegression().fit(DATA, LABELS[3])
    shape = skl2onnx.common.data_types.FloatTensorType([size, 3])
    check_same(skl2onnx.convert_sklearn(model, initial_types=[("X", shape)]), model)


@pytest.mark.parametrize("imputed", [False, True])
def test_a_missing_text_is_spelled_as_the_graph_expects(imputed):
    texts = pd.Series([np.nan, "a", "b"] * 30, dtype=object)
    frame = pd.DataFrame({"size": DATA[:, 0], "kind": texts})
    trained_on = frame.fillna("") if imputed else frame
    imputers = [SimpleImputer(missing_values="", strategy="constant", fill_value="gap")] * imputed
    encode = make_pipeline(*imputers, OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(make_column_transformer((encode, ["kind"]), remainder="passthrough"), Ridge())
    model.fit(trained_on, frame["size"] + 9 * texts.isna())
    ours, expected = explain(exported(model, frame[1:]), frame[:1], frame), explain(model, trained_on[:1], trained_on)
    assert_allclose([*ours.shapley, ours.prediction], [*expected.shapley, expected.prediction], atol=1e-4)
