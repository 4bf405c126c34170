"""Every route through esvbench for one case, against brute force."""

import contextlib
import io
import json
import re
from itertools import combinations
from math import comb
from typing import NamedTuple

import literal
import numpy as np
import pandas as pd
from brute_force import every_mix, rows_of
from numpy.testing import assert_allclose

import esvbench
from esvbench.cli.main import main
from random_models.cases import can_be_saved
from random_models.data import pick
from random_models.path_dependent import check_against_library, explain_without_background, literal_truth

FULLY_CHECKED_ROWS, SINGLE_ROWS, LOSS_ROWS = 2, 4, 3


class Truth:
    """One of the model's outputs on every mix of some rows, from the model's own method."""

    def __init__(self, case, function, total):
        """A binary classifier may give only its second class's score. The two add up to `total`."""
        self.case, self._function, self._total = case, function, total
        self.row_scores = self._scores(rows_of(case.data, case.rows))
        self.tables = [self._table(row) for row in case.rows[:FULLY_CHECKED_ROWS]]
        everything = np.vstack([self._scores(case.data), *self.tables])
        is_float32 = np.asarray(function(rows_of(case.data, case.rows))).dtype == np.float32
        is_float32 |= "float32" in str(getattr(case.data, "dtypes", getattr(case.data, "dtype", ""))).lower()
        is_float32 |= "xgboost" in str(case.drawn.options.get("of")) or "TableVectorizer" in str(case.drawn.model)
        self.tolerance = (1e-5 if is_float32 else 1e-9) * np.abs(everything).max() + 1e-12
        if "DotProduct" in str(case.drawn.options.get("kernel")):  # On a large column, its own sums lose digits.
            alone = np.vstack([self._scores(rows_of(case.data, [row])) for row in case.rows])
            self.tolerance += 10 * np.abs(alone - self.row_scores).max()

    def column(self, result):
        return 0 if result.target is None else int(result.target)

    def _scores(self, batch):
        scores = np.asarray(self._function(batch), float).reshape(batch.shape[0], -1)
        is_one_sided = self.case.drawn.class_scores is not None and scores.shape[1] == 1
        return np.c_[self._total - scores, scores] if is_one_sided else scores

    def _table(self, row):
        """Coalitions of players x scores."""
        return self.on_mixes(row, self.case.background).mean(axis=1)

    def on_mixes(self, row, background):
        """Coalitions of players x background rows x scores."""
        case, width = self.case, self.case.data.shape[1]
        by_columns = self._scores(every_mix(case.data, row, background)).reshape(2**width, len(background), -1)
        pair = case.groups.get("pair", [])
        players = [pair if column in pair else [column] for column in range(width) if column not in pair[1:]]
        bits = [sum(1 << column for column in columns) for columns in players]
        masks = [sum(bit for player, bit in enumerate(bits) if mask >> player & 1) for mask in range(2 ** len(bits))]
        return by_columns[masks]


class Outcome(NamedTuple):
    shortcuts: int  # Calls that should have taken one, unless the model is known to be unreadable.
    unreadable: int
    surprises: list[str]  # Why shortcuts were dropped that should have been taken.


def check_case(case, random, folder):
    drawn, outcomes = case.drawn, []
    truth = Truth(case, drawn.scores, total=0 if drawn.solver in ("linear", "products") else 1)
    has_outputs = drawn.class_scores is None and truth.row_scores.shape[1] > 1
    wants_target = has_outputs or (drawn.class_scores is not None and random.random() < 0.3)
    options = {"target": int(random.integers(truth.row_scores.shape[1]))} if wants_target else {}
    options |= {"groups": case.groups} if case.groups else {}
    rows, background = rows_of(case.data, case.rows), rows_of(case.data, case.background)
    first_rows = rows_of(case.data, case.rows[:FULLY_CHECKED_ROWS])

    def note(results, solver, *reasons):
        if drawn.solver in ("sum", "products") and solver != drawn.solver:  # A kernel machine has no stand-in.
            reasons = (*reasons, "no trees or linear terms")
        outcomes.append(_outcome(results, solver, [reason for reason in reasons if reason]))
        return results

    explainer = esvbench.Explainer(drawn.model, background, **options)
    explainer.explain(rows_of(case.data, [int(random.integers(case.data.shape[0]))]))  # What it keeps must do no harm.
    results = explainer.explain_many(rows)
    check_exact(note(results, drawn.solver, drawn.unread, drawn.unread_raw), truth)
    raw_truth = truth  # With no raw score, the usual output is the one that may be a sum of trees.
    if drawn.raw_scores:
        results = esvbench.explain_many(drawn.model, rows, background, model_output="raw", **options)
        raw_truth = Truth(case, drawn.raw_scores, total=0)
        check_exact(note(results, drawn.raw_solver, drawn.unread_raw), raw_truth)
        if not results.dropped_shortcuts:
            explainer = esvbench.Explainer(drawn.model, background, model_output="raw", **options)
            check_one_by_one(case, explainer, results, raw_truth, random)
    if results := explain_without_background(case, options):
        path_truth = literal_truth(case, raw_truth)
        check_exact(results, path_truth)
        check_against_library(case, results, path_truth.tolerance)
        check_one_by_one(case, esvbench.Explainer(drawn.model, **options), results, path_truth, random)
        if can_be_saved(case):
            check_command(case, path_truth, options.get("target"), random, folder, with_background=False)

    arguments = (drawn.model, first_rows, background)
    row_by_row = "stand-in" if drawn.solver in ("trees", "linear", "stand-in") else None
    results = esvbench.explain_many(*arguments, solver="table", **options)
    check_exact(note(results, row_by_row, drawn.unread, drawn.unread_raw), truth)
    results = esvbench.explain_many(*arguments, solver="estimate", precision=0.05, **options)
    check_estimate(note(results, None, drawn.unread, drawn.unread_raw), truth)
    results = esvbench.linear_lime_many(*arguments, samples="all", max_features=None, **options)
    check_lime(note(results, None, drawn.unread, drawn.unread_raw), truth)
    if drawn.class_scores and drawn.has_plain_classes:
        results = esvbench.minimal_patterns_many(*arguments, limit=None, groups=case.groups or None)
        check_patterns(note(results, None, drawn.unread, drawn.unread_raw), truth)
    check_shift(case, truth, random)
    if drawn.raw_scores:
        check_shift(case, raw_truth, random, model_output="raw")
    check_loss(case, truth, random)
    if can_be_saved(case):
        check_command(case, truth, options.get("target"), random, folder)
    return Outcome(*(sum(counts, type(counts[0])()) for counts in zip(*outcomes, strict=True)))


def _outcome(results, solver, known_reasons):
    reasons = list(results.dropped_shortcuts.values())
    surprises = [reason for reason in reasons if not any(known in reason for known in known_reasons)]
    if solver and not reasons:
        assert results.solver == solver.replace("stand-in", "table")
        assert (results[0].model_rows == 0) == (solver != "table")
    return Outcome(1, len(reasons) - len(surprises), surprises)


def check_ends(results, truth):
    """Every row's prediction and base value, and that its values lead from one to the other."""
    close = {"atol": truth.tolerance, "rtol": 0}
    columns = [truth.column(result) for result in results]
    predictions = truth.row_scores[np.arange(len(results)), columns]
    assert_allclose(results.predictions, predictions, **close)
    assert_allclose(results.base_values, truth.tables[0][0, columns], **close)
    assert_allclose(results.base_values.to_numpy() + results.shapley.to_numpy().sum(axis=1), predictions, **close)


def check_exact(results, truth):
    check_ends(results, truth)
    close = {"atol": 2 * truth.tolerance, "rtol": 0}
    for result, tables in zip(results, truth.tables, strict=False):
        table, players = tables[:, truth.column(result)], len(result.features)
        assert result.exact
        assert_allclose(result.shapley, literal.shapley(table), **close)
        pairs = list(combinations(range(players), 2))
        interactions = result.interactions.to_numpy()
        assert_allclose(
            [interactions[pair] for pair in pairs], [literal.interaction(table, *p) for p in pairs], **close
        )
        for mask in range(1, 2**players, 1 + players // 2 * 2):
            group = [name for player, name in enumerate(result.features) if mask >> player & 1]
            assert_allclose(result.group_value(group), literal.group_value(table, mask), **close)


def check_one_by_one(case, explainer, results, truth, random):
    """After its first row, an explainer takes a shorter way for each row of the same form."""
    forms = [lambda row: row]
    # These would widen float32. And XGBoost before 3.4 keeps too little of accented names to give a row its dtypes.
    if isinstance(case.data, pd.DataFrame) and not re.search("float32|accented", str(case.data.dtypes)):
        forms += [lambda row: row.astype(object).iloc[0], lambda row: row.astype(object).iloc[0].to_dict()]
    as_form = pick(random, forms)
    explainer.explain(as_form(rows_of(case.data, [int(random.integers(case.data.shape[0]))])))
    for row, expected in zip(case.rows[:SINGLE_ROWS], results, strict=False):
        result = explainer.explain(as_form(rows_of(case.data, [row])))
        assert (result.target, result.dropped_shortcuts) == (expected.target, {})
        ours, theirs = ([each.base_value, each.prediction, *each.shapley] for each in (result, expected))
        assert_allclose(ours, theirs, atol=2 * truth.tolerance, rtol=0)


def check_estimate(results, truth):
    check_ends(results, truth)
    for result, tables in zip(results, truth.tables, strict=True):
        errors = np.abs(result.shapley - literal.shapley(tables[:, truth.column(result)]))
        assert (errors <= 6 * result.std_error + 2 * truth.tolerance).all(), (errors, result.std_error)


def check_mean(result, table, tolerance):
    assert_allclose([result.base_value, result.prediction], table[[0, -1]], atol=tolerance, rtol=0)
    errors = np.abs(result.shapley - literal.shapley(table))
    assert (errors <= 6 * result.std_error + 2 * tolerance).all(), (errors, result.std_error)
    if result.exact and len(result.features) > 2:
        assert_allclose(result.group_value(result.features[:2]), literal.group_value(table, 3), atol=2 * tolerance)


def check_shift(case, truth, random, **options):
    column = int(random.integers(truth.row_scores.shape[1]))
    options |= {"target": column} if truth.row_scores.shape[1] > 1 else {}
    before, after = rows_of(case.data, case.background), rows_of(case.data, case.rows[:FULLY_CHECKED_ROWS])
    result = esvbench.explain_shift(case.drawn.model, before, after, groups=case.groups or None, **options)
    assert result.exact
    check_mean(result, np.mean(truth.tables, axis=0)[:, column], truth.tolerance)


def check_loss(case, truth, random):
    """With the rows as their own background, which is when trees and linear terms give it exactly."""
    rows, width = random.integers(case.data.shape[0], size=LOSS_ROWS).tolist(), truth.row_scores.shape[1]
    scores = np.stack([truth.on_mixes(row, rows) for row in rows])  # rows x coalitions x background rows x scores
    options = {"groups": case.groups or None}
    if case.drawn.class_scores is None:
        labels = random.normal(scores.mean(), scores.std(), (LOSS_ROWS, width))
        losses, slope = (
            ((scores - labels[:, None, None]) ** 2).mean(axis=-1),
            4 * np.ptp(np.r_[scores.flat, labels.flat]),
        )
        options["loss"] = "squared_error"
    elif scores.min() > 1e-3 and np.allclose(scores.sum(axis=-1), 1):
        labels = random.integers(width, size=LOSS_ROWS)
        losses, slope = -np.log(scores[np.arange(LOSS_ROWS), ..., labels]), 1 / scores.min()
    else:
        return
    result = esvbench.explain_loss(case.drawn.model, rows_of(case.data, rows), labels, **options)
    assert result.exact
    check_mean(result, losses.mean(axis=(0, 2)), slope * truth.tolerance + 1e-12)


def check_lime(results, truth):
    for result, tables in zip(results, truth.tables, strict=True):
        table, players = tables[:, truth.column(result)], len(result.features)
        masks = (np.arange(2**players - 1)[:, None] >> np.arange(players) & 1).astype(bool)
        for player in np.flatnonzero(~result.varies):  # Only a null player may stay out of the fit.
            assert_allclose(table[np.arange(table.size) ^ 1 << player], table, atol=truth.tolerance, rtol=0)
        if players > 2:  # With fewer, the masks that drop something do not determine the fit.
            closeness = np.exp(-(~masks).sum(axis=1) / (0.75**2 * players))
            weights = closeness / [comb(players, size) for size in masks.sum(axis=1)]
            expected = literal.weighted_fit(masks[:, result.varies], table[:-1], weights)
            fitted = np.r_[result.intercept, result.weights[result.varies]]
            assert_allclose(fitted, expected, atol=10 * truth.tolerance, rtol=0)


def check_patterns(results, truth):
    for result, tables in zip(results, truth.tables, strict=True):
        ordered = np.sort(tables, axis=1)
        if (ordered[:, -1] - ordered[:, -2]).min() > 4 * truth.tolerance:  # Rounding may break a tie either way.
            classes = tables.argmax(axis=1)
            assert result.target == classes[-1]
            assert sorted(result.masks) == sorted(literal.minimal_patterns(classes == classes[-1]))


def check_command(case, truth, target, random, folder, with_background=True):
    """From a saved model and saved tables."""
    # A CSV keeps no float32, and a pipeline's steps round otherwise in float64.
    needs_dtypes = hasattr(case.drawn.model, "steps") and "float32" in str(getattr(case.data, "dtypes", ""))
    suffix = ".csv" if random.random() < 0.7 and not needs_dtypes else ".parquet"
    frame = pd.DataFrame(case.data).rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
    for name, rows in (("rows", case.rows[:FULLY_CHECKED_ROWS]), ("background", case.background)):
        table = frame.iloc[rows].assign(id="row")  # A line with nothing in it would be no row.
        if suffix == ".csv":  # With all their digits, so that the file holds the very same numbers.
            table = table.astype({name: float for name, dtype in table.dtypes.items() if dtype == np.float32})
            table.to_csv(folder / f"{name}.csv", index=False)
        else:
            table.to_parquet(folder / f"{name}.parquet", index=False)
    command = [
        "explain",
        case.drawn.save(folder),
        folder / f"rows{suffix}",
        "--background",
        folder / f"background{suffix}" if with_background else "none",
    ]
    command += ["--trust", "--row", "all", "--format", "json", "--drop", "id"]
    command += [] if target is None else ["--target", target]
    for name, columns in case.groups.items():
        command += ["--group", f"{name}={','.join(frame.columns[columns])}"]

    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        assert main(list(map(str, command))) == 0, err.getvalue()
    for record, tables in zip(json.loads(out.buffer.getvalue()), truth.tables, strict=True):
        table = tables[:, int(record["target"] or 0)]
        ours = [record["base_value"], record["prediction"], *record["shapley"].values()]
        assert_allclose(ours, [table[0], table[-1], *literal.shapley(table)], atol=2 * truth.tolerance, rtol=0)
