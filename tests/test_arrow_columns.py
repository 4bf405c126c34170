"""Frames with Arrow's rarer types are explained, or refused by the column's name."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from esvbench import explain, explain_many
from esvbench.errors import InputError

WORDS = ["a", "bb", "ccc", "a"]
SIZES = [1.0, 2.0, 3.0, 4.0]


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


def model(batch):
    return batch["size"].to_numpy() * [len(cell) for cell in batch["word"]]


PLAIN = pd.DataFrame({"size": SIZES, "word": WORDS})


@pytest.mark.parametrize("kind", [pa.string_view(), pa.binary_view()], ids=str)
def test_views_give_the_values_of_plain_text(kind):
    frame = PLAIN.assign(word=arrow(WORDS, kind))
    expected = explain_many(model, PLAIN, PLAIN).shapley
    assert explain_many(model, frame, frame).shapley.equals(expected)
    assert explain(model, frame.iloc[1], frame).shapley.tolist() == pytest.approx(expected.iloc[1].tolist())
    assert frame["word"].dtype == pd.ArrowDtype(kind)


def test_a_string_view_index_keeps_its_labels():
    frame = PLAIN.set_axis(pd.Index(arrow(list("wxyz"), pa.string_view())))
    assert explain_many(model, frame, frame).shapley.index.tolist() == list("wxyz")


@pytest.mark.parametrize("estimator", [Ridge(), DecisionTreeRegressor(random_state=0)], ids=["linear", "tree"])
def test_half_floats_give_the_values_of_full_ones(estimator):
    full = pd.DataFrame({"size": SIZES, "half": [1, 2.5, 0, 1]})
    frame = full.assign(half=arrow(full["half"].to_numpy(np.float16)))
    estimator.fit(full, [1, 5, 2, 0])
    expected = explain_many(estimator, full, full).shapley.to_numpy()
    assert explain_many(estimator, frame, frame).shapley.to_numpy() == pytest.approx(expected)


NESTED = {
    "list": arrow([[1], [2, 3], [], [1]]),
    "list of views": arrow([[word] for word in WORDS], pa.list_(pa.string_view())),
    "struct": arrow([{"a": size} for size in SIZES]),
    "Python lists": [[1], [2, 3], [], [1]],
}


@pytest.mark.parametrize("kind", NESTED)
def test_a_column_of_lists_or_structs_is_refused_by_name(kind):
    frame = PLAIN.assign(word=NESTED[kind])
    with pytest.raises(InputError, match="column 'word' holds values that cannot be compared"):
        explain_many(model, frame, frame)


@pytest.mark.parametrize("kind", NESTED)
def test_such_a_column_does_no_harm_if_the_model_does_not_take_it(kind):
    ridge = Ridge().fit(PLAIN[["size"]], SIZES)
    frame = PLAIN.assign(word=NESTED[kind])
    assert explain_many(ridge, frame, frame).shapley.equals(explain_many(ridge, PLAIN, PLAIN).shapley)
