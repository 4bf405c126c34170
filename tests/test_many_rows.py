"""Results as arrays over rows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

from esvbench import EsvbenchError, explain, explain_many, linear_lime_many, minimal_patterns_many

FRAME = pd.DataFrame(
    {"size": [0.123456789, 2, 3, 4], "rooms": [1, 2, 3, 5], "kind": list("abab")}, pd.Index(list("wxyz"), name="house")
)


def price(batch):
    return batch["size"] * batch["rooms"] + (batch["kind"] == "a")


def classifier(batch):
    return np.c_[np.full(len(batch), 8), price(batch)]


def tangled(data):
    return np.sin(data @ np.arange(1, data.shape[1] + 1)) + data[:, :3].prod(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("method", [explain_many, linear_lime_many, minimal_patterns_many])
def test_rows_are_selected_by_mask_list_or_slice(method):
    results = method(classifier, FRAME, FRAME)
    mask = FRAME["kind"] == "b"
    for chosen in (mask, mask[::-1], mask.to_numpy(), mask.tolist(), [1, -1], np.array([1, 3]), slice(1, None, 2)):
        assert [repr(one) for one in results[chosen]] == [repr(results[1]), repr(results[3])]
    for nothing in (slice(0), [], np.zeros(4, bool)):
        empty = results[nothing]
        assert len(empty) == 0 and empty.to_frame().empty and empty.effects.shape == (0, 3) and "No rows" in repr(empty)
    for wrong in ([True, False], "w", mask.reset_index(drop=True)):
        with pytest.raises(EsvbenchError):
            results[wrong]


def test_the_arrays_are_those_of_the_rows():
    results, rows = explain_many(price, FRAME, FRAME), [explain(price, row, FRAME) for _, row in FRAME.iterrows()]
    assert_frame_equal(results.shapley, pd.DataFrame([one.shapley for one in rows], FRAME.index))
    assert results.predictions.to_dict() == price(FRAME).to_dict()
    assert_allclose(results.base_values, price(FRAME).mean())
    assert_allclose(results.group_value(["kind", "size"]), [one.group_value(["size", "kind"]) for one in rows])
    assert_allclose(results.interactions["size", "rooms"], [one.interactions.loc["size", "rooms"] for one in rows])
    assert results.interactions.shape == (4, 3) and results.interactions["size", "rooms"].abs().min() > 0


def test_results_hold_the_real_feature_values():
    results = explain_many(price, FRAME, FRAME)
    assert_frame_equal(results.feature_values, FRAME)
    assert results[0].to_frame().set_index("feature")["value"].to_dict() == FRAME.iloc[0].to_dict()
    grouped = explain(price, FRAME.iloc[1], FRAME, groups={"rest": ["kind", "rooms"]})
    assert grouped.feature_values.to_dict() == {"size": 2, "rest": (2, "b")} and "2, b" in repr(grouped)


@pytest.mark.parametrize("solver", ["linear", "table"])
def test_changing_the_input_or_a_frame_changes_no_result(solver):
    data = np.arange(12.0).reshape(4, 3) ** 2
    results = explain_many(Ridge().fit(data, data[:, 0]), data, data, solver=solver)
    before = results.to_frame()
    data[:] = 0
    for frame in (results.shapley, results.std_error, results.feature_values):
        frame.iloc[0, 0] = 99
    assert_frame_equal(results.to_frame(), before)


@pytest.mark.slow
def test_memory_per_row_is_that_of_its_answers():
    data = np.random.default_rng(0).normal(size=(21, 17))
    explain_many(tangled, data[:2], data[20])
    tracemalloc.start()
    results = explain_many(tangled, data[:20], data[20])
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept / len(results) < 30_000 < (8 << 17) / 30


@pytest.mark.stress
def test_a_thousand_rows_of_21_features_take_little_memory():
    data = np.random.default_rng(0).normal(size=(1001, 21))
    tracemalloc.start()
    results = explain_many(lambda x: x[:, 0] * x[:, 1] + x @ np.arange(21), data[:1000], data[1000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert results.solver == "table" and peak < 200e6


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("density", [1, 0.5])
def test_a_row_without_its_tables_still_answers_as_it_does_alone(density, workers):
    random = np.random.default_rng(0)
    features, others = (14, 1) if density == 1 else (20, 9)
    background = 1.0 * (random.random((others, features)) < density)
    results = explain_many(
        lambda x: np.sin(x @ np.arange(features)), np.zeros((4, features)), background, workers=workers
    )
    alone = explain(lambda x: np.sin(x @ np.arange(features)), np.zeros(features), background)
    background[:] = 7
    copied = pickle.loads(pickle.dumps(results[3]))
    for one in (results[3], copied):
        assert_frame_equal(one.interactions, alone.interactions)
        assert one.group_value([2, 5]) == pytest.approx(alone.group_value([2, 5]))
        for direction in ("up", "down"):
            assert_frame_equal(one.top_groups(direction=direction), alone.top_groups(direction=direction))
    assert_allclose(results.group_value(range(1, 7)), alone.group_value(range(1, 7)))
    with pytest.raises(EsvbenchError, match="max_group_size=6"):
        copied.group_value(range(1, 7))


def test_a_model_that_has_changed_is_not_asked_for_more():
    slopes = np.ones(14)
    results = explain_many(lambda x: x @ slopes, np.ones((2, 14)), np.zeros(14))
    slopes *= 2
    assert results[0].group_value([0, 1]) == pytest.approx(2)
    with pytest.raises(EsvbenchError, match="has changed"):
        results[0].group_value([0, 1, 2])


@pytest.mark.parametrize("beyond", [4, -5, np.int8(99), 10**30, [99], [0, -5], np.uint64([2**64 - 1])])
def test_a_position_beyond_the_rows_is_our_error_and_an_index_error(beyond):
    with pytest.raises(EsvbenchError, match="no row at position") as caught:
        explain_many(price, FRAME, FRAME)[beyond]
    assert isinstance(caught.value, IndexError)


@pytest.mark.parametrize("wrong", [slice("w", "y"), slice(None, None, 0), slice(1.5), [0, [1, 2]], 1.0, None])
def test_a_selection_that_is_not_by_position_is_refused(wrong):
    with pytest.raises(EsvbenchError, match="Select rows by"):
        explain_many(price, FRAME, FRAME)[wrong]


@pytest.mark.parametrize("target", [None, [2, 0]])
def test_a_row_without_its_tables_is_tabulated_again_for_its_own_class(target):
    def three_classes(batch):
        scores = np.exp(3 * batch[:, :3] + np.sin(batch @ np.arange(14.0))[:, None] * [0.1, 0.2, 0.3])
        return scores / scores.sum(axis=1, keepdims=True)

    rows, background, group = 0.1 + np.eye(3, 14), np.zeros(14), [0, 1, 5, 9]
    answer = explain_many(three_classes, rows, background, target=target)
    if target is None:
        assert answer.targets.tolist() == [0, 1, 2]
    for results in answer.values() if target else [answer]:
        for row, result in zip(rows, results, strict=True):
            alone = explain(three_classes, row, background, target=result.target)
            assert result.group_value(group) == pytest.approx(alone.group_value(group))
