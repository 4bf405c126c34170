"""The speed comparisons of a first call: trees with no background, one row at a time, and a first script."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import esvbench
from esvbench.experiments.adult import NUMERIC, load_adult
from esvbench.experiments.peers import libraries
from esvbench.experiments.peers.tree_models import boosted_trees, frame_of
from esvbench.experiments.peers.workloads import Comparison, largest_difference

_FLOAT32_ROUNDING = 1e-4
_SINGLE_ROWS = 100  # They take turns, so that no side gains from seeing the same row again.
_SCRIPT = """
import pandas, xgboost
model = xgboost.XGBRegressor()
model.load_model("../model.ubj")
rows, background = pandas.read_pickle("../data.pickle")
"""
_OUR_SCRIPT = _SCRIPT + "import esvbench; esvbench.explain_many(model, rows, background).shapley"
_SHAP_SCRIPT = _SCRIPT + "import shap; shap.TreeExplainer(model, background)(rows)"


def _by_xgboost(model: Any, rows: pd.DataFrame, with_pairs: bool) -> Any:
    return model.get_booster().predict(libraries.library("xgboost").DMatrix(rows), pred_contribs=True)[:, :-1]


def _by_shap(model: Any, rows: pd.DataFrame, with_pairs: bool) -> Any:
    explainer = libraries.library("shap").TreeExplainer(model)
    return (
        explainer.shap_interaction_values(rows) if with_pairs else explainer.shap_values(rows, check_additivity=False)
    )


def _by_shapiq(model: Any, rows: pd.DataFrame, with_pairs: bool) -> Any:
    options = {"max_order": 2, "index": "SII"} if with_pairs else {}
    explainer = libraries.library("shapiq").TreeExplainer(model, backend="shapiq", **options)
    return explainer.explain_X(rows.to_numpy())  # Its `n_jobs` makes it many times slower.


def _by_woodelf(model: Any, rows: pd.DataFrame, with_pairs: bool) -> Any:
    explainer = libraries.library("woodelf").WoodelfExplainer(model)
    return (explainer.shap_interaction_values if with_pairs else explainer.shap_values)(rows, verbose=False)


PATH_DEPENDENT_PEERS = {
    "XGBoost pred_contribs": _by_xgboost,
    "shap tree": _by_shap,
    "shapiq tree": _by_shapiq,
    "Woodelf": _by_woodelf,
}


def no_background(make_model: Callable[[], Any], peer: str, with_pairs: bool, count: int) -> Comparison:
    """Both sides include their set-up. The answers are compared with XGBoost's own; tests compare the others'."""
    model, rows = make_model(), frame_of(count, seed=1)

    def ours() -> pd.DataFrame:
        results = esvbench.explain_many(model, rows, progress=False)
        return results.interactions if with_pairs else results.shapley

    theirs = partial(PATH_DEPENDENT_PEERS[peer], model, rows, with_pairs)
    difference = largest_difference if PATH_DEPENDENT_PEERS[peer] is _by_xgboost else None
    return Comparison(ours, theirs, difference, _FLOAT32_ROUNDING)


def _one_at_a_time(explainer: Any, theirs: Callable[[Any], Any], rows: pd.DataFrame, form: str) -> Comparison:
    """Our side also gives the row's reasons."""
    single_rows: list[Any] = {
        "an array": lambda: list(rows.to_numpy()[:, None]),
        "a dict": lambda: rows.to_dict("records"),
        "a DataFrame": lambda: [rows[start : start + 1] for start in range(len(rows))],
    }[form]()
    our_rows, their_rows = itertools.cycle(single_rows), itertools.cycle(single_rows)
    explainer.explain(single_rows[-1])
    return Comparison(lambda: explainer.explain(next(our_rows)).reasons(), lambda: theirs(next(their_rows)))


def prepared_beside_shap(form: str, background_rows: int) -> Comparison:
    """shap takes no dict, so it gets a dict's numbers in an array, which is its fastest input."""
    model, background = boosted_trees(), frame_of(background_rows, seed=2) if background_rows else None
    explainer = libraries.library("shap").TreeExplainer(model, background)

    def theirs(row: Any) -> Any:
        return explainer.shap_values(np.array([list(row.values())]) if isinstance(row, dict) else row)

    return _one_at_a_time(esvbench.Explainer(model, background), theirs, frame_of(_SINGLE_ROWS, seed=1), form)


def _beside_predict(model: Any, data: Any, form: str) -> Comparison:
    def predict(row: Any) -> Any:
        return model.predict(pd.DataFrame([row]) if isinstance(row, dict) else row)

    return _one_at_a_time(esvbench.Explainer(model, data[-100:]), predict, pd.DataFrame(data[:_SINGLE_ROWS]), form)


def linear_beside_predict(form: str, features: int) -> Comparison:
    frame = frame_of(1000, seed=0).iloc[:, :features]
    data = frame.to_numpy() if form == "an array" else frame
    return _beside_predict(Ridge().fit(data, frame.sum(axis=1)), data, form)


def pipeline_beside_predict(form: str, training_rows: int) -> Comparison:
    people, income = (part[:training_rows] for part in load_adult("data"))
    encode = make_column_transformer((StandardScaler(), NUMERIC), remainder=OneHotEncoder(handle_unknown="ignore"))
    return _beside_predict(make_pipeline(encode, Ridge()).fit(people, income == ">50K"), people, form)


def first_script_beside_shap(background_rows: int, count: int) -> Comparison:
    """Each run is a new process. Ours imports a fresh copy of the package, which has bytecode and no kernels."""
    libraries.library("shap")
    folder = tempfile.TemporaryDirectory()
    root, package = Path(folder.name), Path(esvbench.__file__).parent
    boosted_trees().save_model(root / "model.ubj")
    background = frame_of(background_rows, seed=2) if background_rows else None
    pd.to_pickle((frame_of(count, seed=1), background), root / "data.pickle")
    installed = root / "installed"
    shutil.copytree(package, installed / "esvbench", ignore=shutil.ignore_patterns("*.nb[ic]"))
    subprocess.run([sys.executable, "-m", "compileall", "-q", installed], check=True)

    def run(script: str) -> None:
        for kernel in installed.rglob("*.nb[ic]"):
            kernel.unlink()
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        subprocess.run([sys.executable, "-c", script], cwd=installed, env=environment, check=True, capture_output=True)

    return Comparison(partial(run, _OUR_SCRIPT), partial(run, _SHAP_SCRIPT), context=folder)
