"""Values with no background for one case, against the library's own contributions and a literal recursion."""

from functools import partial
from types import SimpleNamespace

import literal
import numpy as np
import pytest
import scipy.sparse
from brute_force import rows_of
from numpy.testing import assert_allclose

import esvbench
from esvbench.adapters import adapt
from esvbench.data.containers import column_names


def explain_without_background(case, options):
    """Gives None for a model that is known to have no readable trees, once it has been refused."""
    drawn, rows = case.drawn, rows_of(case.data, case.rows)
    try:
        results = esvbench.explain_many(drawn.model, rows, **options)
    except esvbench.EsvbenchError as error:
        known = [drawn.unread_raw, "do not say how much" if "multi_strategy" in drawn.options else None]
        is_sum_of_trees = (drawn.raw_solver if drawn.raw_scores else drawn.solver) == "trees"
        known += [] if is_sum_of_trees else ["not a tree ensemble", "no sum of them", "no trees or linear terms"]
        if "needs a background" in str(error) and any(reason in str(error) for reason in filter(None, known)):
            return None
        raise
    assert (results.value_function, results.solver) == ("path-dependent", "trees")
    return results


def literal_truth(case, raw_truth):
    """As a `Truth`. It shares only the trees' reading with esvbench, which the libraries' own values vouch for."""
    whole, width = adapt(case.drawn.model), case.data.shape[1]
    output = whole.raw_output() if case.drawn.raw_scores else whole.output()
    pair = case.groups.get("pair", [])
    leaders = [column for column in range(width) if column not in pair[1:]]
    owners = np.array([leaders.index(pair[0] if column in pair else column) for column in range(width)])
    tables = []
    for number, scores in zip(case.rows[: len(raw_truth.tables)], raw_truth.row_scores, strict=False):
        table = _table(None, whole, output, rows_of(case.data, [number]), owners, len(leaders))
        tables.append(table - table[-1] + scores)
    return SimpleNamespace(
        tables=tables, row_scores=raw_truth.row_scores, tolerance=raw_truth.tolerance, column=raw_truth.column
    )


def _table(encoder, adapter, output, row, owners, players):
    """Coalitions x scores, but for a constant."""
    if encoder:
        row, owners = encoder.terms(row), owners[encoder.sources(owners.size, column_names(row))]
    if last_step := adapter.last_step(output):
        return _table(*last_step, row, owners, players)
    if (forest := adapter.forest(output)) is None:
        members, combine, *_ = adapter.combination(output)
        return combine([_table(*member, row, owners, players).T for member in members]).T
    owners = owners if forest.columns is None else owners[forest.columns]
    used = np.unique(np.concatenate([tree.features[tree.left >= 0] for tree in forest.trees])).astype(int)
    cells = np.zeros(owners.size)
    if used.size:
        cells[used] = forest.read(row, used)[0]
    table = literal.path_dependent_table(forest.trees, cells, owners, players)
    return np.c_[-table, table] if table.shape[1] < output(row).shape[1] else table


def check_against_library(case, results, tolerance):
    """For bare models with single columns as players, which is all that the libraries offer."""
    model, rows = case.drawn.model, rows_of(case.data, case.rows)
    if case.groups or hasattr(model, "steps") or case.library in ("wrapped", "imbalanced"):
        return
    if (contributions := _own_contributions(case, model, rows)) is None:
        return
    for result, by_score in zip(results, contributions, strict=True):
        target = int(result.target or 0)
        is_one_sided = len(by_score) == 1 and case.drawn.class_scores is not None
        if target >= len(by_score) and not is_one_sided:  # CatBoost has none for RMSEWithUncertainty's second score.
            return
        theirs = (1 if target else -1) * by_score[0] if is_one_sided else by_score[target]
        assert_allclose([*result.shapley, result.base_value], theirs, atol=20 * tolerance, rtol=0)


def _own_contributions(case, model, rows):
    """Rows x scores x the features and the base value. None where the library has none that add up."""
    options, count, width = case.drawn.options, *rows.shape
    if case.library == "xgboost":
        values = _xgboost_contributions(model, rows) if "multi_strategy" not in options else None
    elif case.library == "lightgbm":
        if options.get("linear_tree"):  # It refuses even where no tree has a split, which we can then read.
            return None
        values = model.predict(rows, pred_contrib=True)
        values = scipy.sparse.hstack(values) if isinstance(values, list) else values
        values = values.toarray() if scipy.sparse.issparse(values) else values
    elif case.library == "catboost":
        import catboost

        pool = catboost.Pool(rows, cat_features=model.get_cat_feature_indices())
        # For trees that are not symmetric, its values do not add up to its prediction, and it may even crash.
        values = None if "grow_policy" in options else model.get_feature_importance(pool, type="ShapValues")
    else:
        values = _shap_values(case, model, rows)
    return None if values is None else np.asarray(values, float).reshape(count, -1, width + 1)


def _xgboost_contributions(model, rows):
    import xgboost

    best = getattr(model, "best_iteration", None)
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    predict = partial(booster.predict, pred_contribs=True, iteration_range=(0, 0 if best is None else best + 1))
    return predict(xgboost.DMatrix(rows, enable_categorical=True))


def _shap_values(case, model, rows):
    """shap takes plain numbers, and starts a boosting from a constant only for some losses."""
    is_plain = case.container in ("array", "float32 array") and not np.isnan(rows.astype(float)).any()
    is_known = case.library in ("forest", "histogram") or (
        case.library == "boosting" and not hasattr(model, "classes_")
    )
    if not (is_plain and is_known) or "init" in case.drawn.options:
        return None
    explainer = pytest.importorskip("shap").TreeExplainer(model)
    values = explainer.shap_values(rows, check_additivity=False).reshape(*rows.shape, -1).transpose(0, 2, 1)
    base_values = np.broadcast_to(np.reshape(explainer.expected_value, (-1, 1)), (*values.shape[:2], 1))
    return np.concatenate([values, base_values], axis=2)
