"""The mean loss and the shift, against the mean over every pair of a row and a background row."""

import pickle

import joblib
import literal
import numpy as np
import pandas as pd
import pytest
from brute_force import every_mix
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

import esvbench
from esvbench import explain_loss, explain_shift
from esvbench.errors import InputError

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(RANDOM.normal(size=(400, 6)), columns=list("abcdef"))
NUMBERS = DATA.a * DATA.b * np.sign(DATA.c) + DATA.d + 0.5 * DATA.e + RANDOM.normal(0, 0.3, 400)
TWO, THREE = (NUMBERS > 0).map({False: "no", True: "yes"}), pd.qcut(NUMBERS, 3, labels=["x", "y", "z"]).astype(str)
ROWS, OTHERS = list(range(30)), list(range(100, 120))
SMALL = {"n_estimators": 15, "min_child_samples": 5, "verbose": -1}
MODELS = {
    "boosted regressor": (LGBMRegressor(**SMALL), NUMBERS),
    "linear": (LinearRegression(), NUMBERS),
    "neighbours": (KNeighborsRegressor(), NUMBERS),
    "boosted, two classes": (LGBMClassifier(**SMALL), TWO),
    "boosted, three classes": (LGBMClassifier(**SMALL), THREE),
    "logistic": (LogisticRegression(), THREE),
    "forest": (RandomForestClassifier(10, min_samples_leaf=30, random_state=0), TWO),
}


def fitted(name):
    model, labels = MODELS[name]
    return model.fit(DATA, labels), labels


def mean_table(measure, rows, background):
    """`measure(row, mixes)` is the loss or the output of each mix."""
    return np.mean([measure(row, every_mix(DATA, row, background)).reshape(64, -1) for row in rows], axis=(0, 2))


def loss_of(model, labels):
    if labels is NUMBERS:
        return lambda row, mixes: (model.predict(mixes) - labels[row]) ** 2
    return lambda row, mixes: -np.log(model.predict_proba(mixes)[:, list(model.classes_).index(labels[row])])


def assert_within_errors(result, table):
    assert_allclose([result.base_value, result.prediction], table[[0, -1]], atol=1e-7)
    assert_allclose(result.shapley.sum(), table[-1] - table[0], atol=1e-7)
    assert (np.abs(result.shapley - literal.shapley(table)) <= 5 * result.std_error + 1e-7).all()


def assert_exact(result, table):
    assert result.exact and not result.dropped_shortcuts
    assert_within_errors(result, table)
    assert_allclose(result.interactions.loc["a", "b"], literal.interaction(table, 0, 1), atol=1e-7)
    assert_allclose(result.group_value(["a", "b", "e"]), literal.group_value(table, 0b10011), atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("background", [ROWS, OTHERS], ids=["own background", "other background"])
@pytest.mark.parametrize("name", MODELS)
def test_the_loss_is_that_of_brute_force(name, background):
    model, labels = fitted(name)
    table = mean_table(loss_of(model, labels), ROWS, background)
    arguments = (model, DATA.iloc[ROWS], labels, None if background is ROWS else DATA.iloc[background])
    assert_exact(explain_loss(*arguments), table)

    on_a_budget = explain_loss(*arguments, budget=20_000)
    assert on_a_budget.exact == (background is ROWS and name not in ("neighbours", "forest"))
    assert_within_errors(on_a_budget, table)
    assert_allclose(on_a_budget.interactions.loc["a", "b"], literal.interaction(table, 0, 1), atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_the_shift_is_that_of_brute_force(name):
    model, labels = fitted(name)
    is_classifier = labels is not NUMBERS
    output = (lambda mixes: model.predict_proba(mixes)[:, 1]) if is_classifier else model.predict
    table = mean_table(lambda row, mixes: output(mixes), ROWS, OTHERS)
    arguments = (model, DATA.iloc[OTHERS], DATA.iloc[ROWS])
    target = model.classes_[1] if is_classifier else None
    assert_exact(explain_shift(*arguments, target=target), table)
    assert_within_errors(explain_shift(*arguments, target=target, budget=20_000), table)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["boosted, two classes", "linear"])
def test_standard_errors_cover_the_errors(name):
    """They may be larger, since each allows for one event that no permutation has met."""
    model, labels = fitted(name)
    truth = literal.shapley(mean_table(loss_of(model, labels), ROWS, OTHERS))
    arguments = (model, DATA.iloc[ROWS], labels, DATA.iloc[OTHERS])
    results = [explain_loss(*arguments, budget=8000, seed=seed) for seed in range(25)]
    ratios = np.array([(result.shapley - truth) / result.std_error for result in results])
    assert 0.25 < np.sqrt((ratios**2).mean()) < 1.3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["neighbours", "boosted, two classes", "logistic"])
def test_the_errors_of_a_shift_leave_out_what_the_background_rows_add(name):
    """Each comes up many times here, so the standard errors must be neither too small nor too large."""
    model, labels = fitted(name)
    output = model.predict if labels is NUMBERS else lambda mixes: model.predict_proba(mixes)[:, 1]
    table = mean_table(lambda row, mixes: output(mixes), ROWS, OTHERS)
    options = {"target": None if labels is NUMBERS else model.classes_[1], "budget": 5000, "precision": None}
    results = [explain_shift(model, DATA.iloc[OTHERS], DATA.iloc[ROWS], seed=seed, **options) for seed in range(40)]

    errors = np.array([result.shapley - literal.shapley(table) for result in results])
    std_errors = np.array([result.std_error for result in results])
    noisiest = errors.std(axis=0).argmax()
    assert 0.6 < np.sqrt(np.mean((errors / std_errors)[:, noisiest] ** 2)) < 1.3
    assert (np.abs(errors) <= 1.96 * std_errors).mean() > 0.92

    truth = literal.group_value(table, 0b10011)
    ratios = [(result.group_value(list("abe")) - truth) / result.group_std_error(list("abe")) for result in results]
    assert 0.6 < np.sqrt(np.mean(np.square(ratios))) < 1.3


@pytest.mark.slow
def test_a_sample_that_misses_a_rare_class_is_refused_and_never_trusted():
    labels = NUMBERS.quantile(0.99) < NUMBERS
    model = LGBMClassifier(**SMALL).fit(DATA, labels)
    truth, refusals = explain_loss(model, DATA, labels, DATA[:10]).shapley, 0
    for seed in range(20):
        try:
            result = explain_loss(model, DATA, labels, DATA[:10], budget=1200, seed=seed)
        except InputError as error:
            refusals += "miss the rare ones" in str(error)
        else:
            assert ((result.shapley - truth).abs() <= 6 * result.std_error + 0.1 * truth.abs().max()).all()
    assert 0 < refusals < 20


def test_labels_of_other_rows_get_a_warning():
    with pytest.warns(UserWarning, match="shuffled"):
        explain_loss(fitted("linear")[0], DATA, NUMBERS.to_numpy()[::-1] - NUMBERS / 4)


@pytest.mark.slow
def test_an_estimate_stops_at_its_precision_whatever_the_workers():
    model, _ = fitted("neighbours")
    one, two = (explain_loss(model, DATA, NUMBERS, precision=0.1, workers=workers) for workers in (1, 2))
    assert one.std_error.max() <= 0.1 * one.shapley.abs().max() and one.model_rows < 100_000
    assert one.shapley.equals(two.shapley)


def test_the_prediction_is_scikit_learns_log_loss_even_for_certain_mistakes():
    model = RandomForestClassifier(2, random_state=0).fit(DATA[100:], THREE[100:])
    expected = log_loss(THREE[:30], model.predict_proba(DATA[:30]))
    assert explain_loss(model, DATA[:30], THREE).prediction == pytest.approx(expected)


@pytest.mark.slow
def test_a_loss_of_ones_own():
    model, _ = fitted("boosted regressor")
    table = mean_table(lambda row, mixes: np.abs(model.predict(mixes) - NUMBERS[row]), ROWS, ROWS)
    assert_exact(explain_loss(model, DATA[:30], NUMBERS, loss=lambda labels, outputs: np.abs(labels - outputs)), table)
    with pytest.raises(InputError, match="not their mean"):
        explain_loss(model, DATA[:30], NUMBERS, loss=lambda labels, outputs: np.abs(labels - outputs).mean())


def test_labels_go_by_index_where_both_have_one():
    model, _ = fitted("logistic")
    expected = explain_loss(model, DATA[:30], THREE[:30].tolist()).shapley
    assert explain_loss(model, DATA[:30], THREE.sample(frac=1, random_state=0)).shapley.equals(expected)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (THREE.replace("z", "w"), "does not know the label 'w'"),
        (THREE[5:], "index of the labels lacks the rows"),
        (THREE.where(THREE.index != 3), "missing in 1 of the rows"),
        (THREE.tolist(), "a label for each of the 30 rows"),
        (pd.concat([THREE, THREE]), "repeats"),
    ],
)
def test_wrong_labels_are_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        explain_loss(fitted("logistic")[0], DATA[:30], labels)


def test_what_is_ambiguous_is_refused():
    with pytest.raises(InputError, match="choose it with target"):
        explain_shift(fitted("logistic")[0], DATA[:30], DATA[30:60])
    with pytest.raises(InputError, match="needs the probabilities"):
        explain_loss(LinearSVC().fit(DATA, TWO), DATA[:30], TWO)


def test_interactions_that_are_sampled_later_are_of_the_rows_as_they_were():
    model, rows = LinearRegression().fit(DATA.to_numpy(), NUMBERS), DATA.to_numpy()[:30].copy()
    expected = explain_loss(model, rows, NUMBERS[:30]).interactions
    result = explain_loss(model, rows, NUMBERS[:30])
    rows[:] = 0
    assert result.interactions.equals(expected)


@pytest.mark.slow
@pytest.mark.parametrize("question", ["loss", "shift"])
def test_they_are_saved_and_drawn_like_any_explanation(question, tmp_path):
    model, _ = fitted("boosted, two classes")
    later = DATA[200:].assign(d=DATA.d + 1)
    result = explain_loss(model, DATA, TWO) if question == "loss" else explain_shift(model, DATA[:200], later)
    assert result.shapley.abs().idxmax() == "d"
    result.save(tmp_path / "e.json")
    for copy in (esvbench.load(tmp_path / "e.json"), pickle.loads(pickle.dumps(result))):
        assert copy.shapley.equals(result.shapley) and copy.output == result.output
        assert len(copy.plot().child_axes) == (6 if question == "shift" else 0)
    result.save(tmp_path / "e.html")
    assert result.output in (tmp_path / "e.html").read_text()


def test_a_saved_shift_names_no_rare_category_or_single_value(tmp_path):
    before = pd.DataFrame({"name": ["Ann"] * 18 + ["Zebedee"] * 2})
    shift = explain_shift(lambda rows: rows.name.str.len().to_numpy(), before, before[:18])
    assert shift.shapley["name"] == pytest.approx(-0.4)
    shift.save(tmp_path / "shift.json")
    saved = (tmp_path / "shift.json").read_text()
    assert "Ann" in saved and "Zebedee" not in saved
    pay = pd.DataFrame({"pay": np.random.default_rng(0).integers(30_000, 99_000, 25)})
    explain_shift(lambda rows: np.log(rows.pay), pay[:12], pay[12:]).save(tmp_path / "shift.json")
    assert not any(f"{value:,}" in (tmp_path / "shift.json").read_text() for value in pay.pay)


@pytest.mark.slow
def test_the_commands_give_what_python_gives(cli):
    model, _ = fitted("boosted, two classes")
    joblib.dump(model, "model.joblib")
    DATA[:30].assign(label=TWO).to_parquet("rows.parquet")
    DATA[100:120].to_parquet("before.parquet")
    common = ("--trust", "--format", "json", "--out", "report.html")
    [loss] = cli("explain-loss", "model.joblib", "rows.parquet", "--label", "label", *common).json
    assert loss["shapley"] == pytest.approx(explain_loss(model, DATA[:30], TWO).shapley.to_dict())
    [shift] = cli("explain-shift", "model.joblib", "before.parquet", "rows.parquet", *common).json
    assert shift["shapley"] == pytest.approx(explain_shift(model, DATA[100:120], DATA[:30]).shapley.to_dict())
    assert cli("explain-loss", "model.joblib", "rows.parquet", "--label", "lable", "--trust").refused("lable")
