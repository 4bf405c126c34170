"""The speed comparisons on tree ensembles. Both sides include their set-up."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from esvbench import explain_loss, explain_many
from esvbench.experiments.peers import libraries
from esvbench.experiments.peers.tree_models import boosted_trees, frame_of, grown_forest, trained
from esvbench.experiments.peers.workloads import Comparison, largest_difference
from esvbench.system.threads import using_cores

_ROWS = 2000
_FLOAT32_ROUNDING = 1e-4  # Woodelf works in float32.
_CHECKED_ROWS = 50
_PROBABILITY_ERROR = 0.03


def values_beside_woodelf(background_rows: int) -> Comparison:
    model, rows, background = boosted_trees(), frame_of(_ROWS, seed=1), frame_of(background_rows, seed=2)
    return Comparison(
        lambda: explain_many(model, rows, background, progress=False).shapley,
        lambda: libraries.woodelf_explainer(model, background).shap_values(rows, verbose=False),
        largest_difference,
        _FLOAT32_ROUNDING,
    )


def interactions_beside_woodelf(background_rows: int) -> Comparison:
    model, rows, background = boosted_trees(), frame_of(_ROWS, seed=1), frame_of(background_rows, seed=2)
    options = {"include_interaction_with_itself": False, "as_df": True, "verbose": False}
    return Comparison(
        lambda: explain_many(model, rows, background, progress=False).interactions,
        lambda: libraries.woodelf_explainer(model, background).shap_interaction_values(rows, **options),
        lambda ours, theirs: largest_difference(ours, 2 * theirs[ours.columns].to_numpy()),  # It halves each pair.
        _FLOAT32_ROUNDING,
    )


def values_beside_predict(count: int) -> Comparison:
    model, rows, background = boosted_trees(), frame_of(count, seed=1), frame_of(100, seed=2)
    return Comparison(
        lambda: explain_many(model, rows, background, progress=False).shapley, lambda: model.predict(rows)
    )


def one_row_beside_shap(background_rows: int) -> Comparison:
    return _beside_shap(boosted_trees(), 1, background_rows)


def grown_forest_beside_shap(count: int, background_rows: int) -> Comparison:
    return _beside_shap(grown_forest(), count, background_rows)


def probabilities_beside_shap(precision: float | None, count: int) -> Comparison:
    """By its default, shap keeps 100 background rows. Our answer is checked against a far finer estimate."""
    model = trained(libraries.library("xgboost").XGBClassifier(n_estimators=300, max_depth=6))
    rows, background = frame_of(count, seed=1), frame_of(2000, seed=2)
    finer = explain_many(model, rows[:_CHECKED_ROWS], background, budget=4_000_000, seed=1, progress=False).shapley
    explainer = partial(libraries.library("shap").TreeExplainer, model, background, model_output="probability")
    return Comparison(
        lambda: explain_many(model, rows, background, precision=precision, progress=False).shapley,
        lambda: explainer().shap_values(rows, check_additivity=False),
        lambda ours, _: float(np.linalg.norm(ours[:_CHECKED_ROWS] - finer) / np.linalg.norm(finer)),
        _PROBABILITY_ERROR,
    )


def loss_beside_shap(count: int) -> Comparison:
    """Each side's plain call, with the rows as the background. shap keeps 100 of them, and rescales the log-odds."""
    model = trained(libraries.library("xgboost").XGBClassifier(n_estimators=300, max_depth=6))
    rows = frame_of(count, seed=1)
    labels = (np.random.default_rng(0).random(count) < model.predict_proba(rows)[:, 1]).astype(int)
    explainer = partial(libraries.library("shap").TreeExplainer, model, rows, model_output="log_loss")
    return Comparison(
        lambda: explain_loss(model, rows, labels, progress=False).shapley,
        lambda: explainer().shap_values(rows, labels, check_additivity=False).mean(axis=0),
    )


def saving_beside_pairs(count: int) -> Comparison:
    results = explain_many(boosted_trees(), frame_of(count, seed=1), frame_of(100, seed=2), progress=False)
    folder = tempfile.TemporaryDirectory()
    return Comparison(lambda: results.save(Path(folder.name, "a.json")), lambda: results.interactions, context=folder)


def cores_beside_one(cores: int, count: int) -> Comparison:
    model, rows, background = boosted_trees(), frame_of(count, seed=1), frame_of(100, seed=2)

    def explain_on(cores: int) -> pd.DataFrame:
        with using_cores(cores):
            return explain_many(model, rows, background, progress=False).shapley

    return Comparison(partial(explain_on, cores), partial(explain_on, 1), largest_difference, tolerance=0)


def _beside_shap(model: Any, count: int, background_rows: int) -> Comparison:
    rows, background = frame_of(count, seed=1), frame_of(background_rows, seed=2)
    explainer = partial(libraries.shap_explainer, "Tree", model, background.to_numpy())
    return Comparison(
        lambda: explain_many(model, rows, background, progress=False).shapley,
        lambda: explainer().shap_values(rows, check_additivity=False),
    )
