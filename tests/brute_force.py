"""What a model itself gives on every mix of the user's own rows, to hold explanations against."""

import literal
import numpy as np
import pandas as pd
import scipy.sparse
from numpy.testing import assert_allclose

from esvbench import explain, minimal_patterns
from esvbench.adapters.sklearn.wrappers import unwrap


def every_mix(data, row, background):
    """Each coalition against each of those background rows, cell by cell, in the data's own container."""
    n = data.shape[1]
    sources = np.array(
        [[row if mask >> i & 1 else other for i in range(n)] for mask in range(2**n) for other in background]
    )
    if isinstance(data, np.ndarray):
        return data[sources, np.arange(n)]
    if scipy.sparse.issparse(data):
        return scipy.sparse.hstack([data[sources[:, i]][:, [i]] for i in range(n)], format="csr")
    if isinstance(data, pd.DataFrame):
        return pd.concat([data.iloc[sources[:, i], [i]].reset_index(drop=True) for i in range(n)], axis=1)
    return type(data)([column.gather(sources[:, i]) for i, column in enumerate(data)])


def rows_of(data, rows):
    return data.iloc[rows] if isinstance(data, pd.DataFrame) else data[rows]


def check_values(model, data, function, row=0, background=(1, 2, 3), tolerance=1e-6, **options):
    """`function(batch, explanation)` is the model's own way to the explained number."""
    result = explain(model, rows_of(data, [row]), rows_of(data, list(background)), **options)
    outputs = np.asarray(function(every_mix(data, row, background), result), float)
    table = outputs.reshape(-1, len(background)).mean(axis=1)
    atol = tolerance * max(1, np.abs(table).max())
    assert result.exact
    assert_allclose([result.base_value, result.prediction], table[[0, -1]], atol=atol, rtol=0)
    assert_allclose(result.shapley, literal.shapley(table), atol=atol, rtol=0)
    return result


def check_patterns(model, data, predict, row=0, other=1):
    """Against one background row, a set keeps the class exactly if `predict` says so of the mixed row."""
    classes = np.asarray(predict(every_mix(data, row, [other]))).ravel()
    result = minimal_patterns(model, rows_of(data, [row]), rows_of(data, [other]), limit=None)
    assert result.target == classes[-1]
    assert sorted(result.masks) == sorted(literal.minimal_patterns(classes == classes[-1]))


def class_column(scores, classes, label, total):
    """A binary model may give only the second class's score. The two add up to `total`."""
    scores, place = np.asarray(scores), list(classes).index(label)
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores[:, place]
    return scores.ravel() if place else total - scores.ravel()


def raw_scores_of_members(model, batch):
    """The mean over a calibration's folds, or the second score of each model against the rest."""
    steps, core, _ = unwrap(model)
    for step in steps:
        batch = step.transform(batch)
    if hasattr(core, "calibrated_classifiers_"):
        return np.mean([raw_scores_of_members(fold.estimator, batch) for fold in core.calibrated_classifiers_], axis=0)
    if hasattr(core, "decision_function"):
        return core.decision_function(batch)
    if not hasattr(core, "label_binarizer_"):
        return core.predict_proba(batch)
    by_member = [raw_scores_of_members(member, batch) for member in core.estimators_]
    seconds = [scores if scores.ndim == 1 else scores[:, 1] for scores in by_member]
    return by_member[0] if len(by_member) == 1 else np.column_stack(seconds)


def by_its_label(model):
    """The scikit-learn method that an explanation says it explains."""

    def function(batch, result):
        if result.output.startswith("probability"):
            return class_column(model.predict_proba(batch), model.classes_, result.target, 1)
        if result.output.startswith("vote"):
            return np.ravel(model.predict(batch)) == result.target
        if result.output.startswith("anomaly score"):
            return model.decision_function(batch)
        if "path length" in result.output:
            rows = unwrap(model).core.max_samples_
            return -np.log2(-model.score_samples(batch)) * (
                2 * (np.log(rows - 1) + np.euler_gamma) - 2 * (rows - 1) / rows
            )
        if "log of the prediction" in result.output:
            return np.log(model.predict(batch))
        if "score" in result.output and not hasattr(model, "decision_function"):
            return class_column(raw_scores_of_members(model, batch), model.classes_, result.target, 0)
        if "score" in result.output:
            return class_column(model.decision_function(batch), model.classes_, result.target, 0)
        assert result.output.startswith("prediction")
        predictions = np.asarray(model.predict(batch))
        return predictions if result.target is None else predictions[:, result.target]

    return function
