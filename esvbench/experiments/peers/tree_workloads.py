"""The speed comparisons on tree ensembles. Both sides include their set-up."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from esvbench.experiments.peers import libraries
from esvbench.experiments.peers.workloads import Comparison, largest_gap
from esvbench.explaining.api import explain_many
from esvbench.system.threads import using_cores

_FEATURES, _TRAINING_ROWS, _ROWS = 30, 10_000, 2000
_FLOAT32_ROUNDING = 1e-4  # Woodelf works in float32.


def _frame(rows: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, _FEATURES))).add_prefix("x")


def _trained(model: Any) -> Any:
    frame, random = _frame(_TRAINING_ROWS, 0), np.random.default_rng(0)
    data = frame.to_numpy()
    products = data[:, random.integers(0, _FEATURES, (2, 15))].prod(axis=1).sum(axis=1)
    return model.fit(frame, np.sin(data) @ random.normal(size=_FEATURES) + products + random.normal(size=len(data)))


@cache
def boosted() -> Any:
    return _trained(libraries.library("xgboost").XGBRegressor(n_estimators=300, max_depth=6))


@contextmanager
def values_beside_woodelf(background_rows: int) -> Iterator[Comparison]:
    model, rows, background = boosted(), _frame(_ROWS, 1), _frame(background_rows, 2)
    yield Comparison(
        lambda: explain_many(model, rows, background, progress=False).shapley,
        lambda: libraries.woodelf_explainer(model, background).shap_values(rows, verbose=False),
        largest_gap,
        _FLOAT32_ROUNDING,
    )


@contextmanager
def interactions_beside_woodelf(background_rows: int) -> Iterator[Comparison]:
    model, rows, background = boosted(), _frame(_ROWS, 1), _frame(background_rows, 2)
    options = {"include_interaction_with_itself": False, "as_df": True, "verbose": False}
    yield Comparison(
        lambda: explain_many(model, rows, background, progress=False).interactions,
        lambda: libraries.woodelf_explainer(model, background).shap_interaction_values(rows, **options),
        lambda ours, theirs: largest_gap(ours, 2 * theirs[ours.columns].to_numpy()),  # It halves each pair.
        _FLOAT32_ROUNDING,
    )


@contextmanager
def values_beside_xgboost(method: str, count: int) -> Iterator[Comparison]:
    model, rows, background = boosted(), _frame(count, 1), _frame(100, 2)
    matrix = libraries.library("xgboost").DMatrix
    theirs = {
        "predict": lambda: model.predict(rows),
        "pred_contribs": lambda: model.get_booster().predict(matrix(rows), pred_contribs=True),
    }
    yield Comparison(lambda: explain_many(model, rows, background, progress=False).shapley, theirs[method])


@contextmanager
def one_row_beside_shap(background_rows: int) -> Iterator[Comparison]:
    yield _beside_shap(boosted(), 1, background_rows)


@contextmanager
def grown_forest_beside_shap(rows: int, background_rows: int) -> Iterator[Comparison]:
    from sklearn.ensemble import RandomForestRegressor

    yield _beside_shap(_trained(RandomForestRegressor(3, random_state=0)), rows, background_rows)


@contextmanager
def cores_beside_one(cores: int, count: int) -> Iterator[Comparison]:
    model, rows, background = boosted(), _frame(count, 1), _frame(100, 2)

    def explain_on(cores: int) -> pd.DataFrame:
        with using_cores(cores):
            return explain_many(model, rows, background, progress=False).shapley

    yield Comparison(partial(explain_on, cores), partial(explain_on, 1), largest_gap, tolerance=0)


def _beside_shap(model: Any, count: int, background_rows: int) -> Comparison:
    rows, background = _frame(count, 1), _frame(background_rows, 2)
    return Comparison(
        lambda: explain_many(model, rows, background, progress=False).shapley,
        lambda: libraries.shap_explainer("Tree", model, background.to_numpy()).shap_values(
            rows, check_additivity=False
        ),
    )
