"""The data and the tree ensembles of the speed comparisons."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestRegressor

from esvbench.experiments.peers import libraries

_FEATURES, _TRAINING_ROWS = 30, 10_000


def frame_of(rows: int, seed: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, _FEATURES))).add_prefix("x")


def trained(model: Any) -> Any:
    random = np.random.default_rng(0)
    frame = frame_of(_TRAINING_ROWS, seed=0)
    data = frame.to_numpy()
    products = data[:, random.integers(0, _FEATURES, (2, 15))].prod(axis=1).sum(axis=1)
    target = np.sin(data) @ random.normal(size=_FEATURES) + products + random.normal(size=len(data))
    return model.fit(frame, target > np.median(target) if is_classifier(model) else target)


@cache
def boosted_trees() -> Any:
    return trained(libraries.library("xgboost").XGBRegressor(n_estimators=300, max_depth=6))


@cache
def lightgbm_trees() -> Any:
    return trained(libraries.library("lightgbm").LGBMRegressor(n_estimators=100, num_leaves=255, verbose=-1))


@cache
def catboost_trees() -> Any:
    options = {"iterations": 300, "depth": 6, "verbose": 0, "allow_writing_files": False}
    return trained(libraries.library("catboost").CatBoostRegressor(**options))


@cache
def grown_forest() -> Any:
    return trained(RandomForestRegressor(3, random_state=0))
