"""One whole case from a seed: a table, perhaps a pipeline's steps, a model, and the rows to explain."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

from esvbench.adapters import adapt
from random_models import models, wrappers
from random_models.data import CATEGORY_COLUMNS, FRAME_COLUMNS, NUMBER_COLUMNS, draw_table, in_container, pick


class Library(NamedTuple):
    draw: Callable
    package: str = "sklearn"
    takes_categories: bool = False
    takes_missing: bool = True
    needs_scaling: bool = False


LIBRARIES = {
    "xgboost": Library(models.xgboost_model, "xgboost", takes_categories=True),
    "lightgbm": Library(models.lightgbm_model, "lightgbm", takes_categories=True),
    "catboost": Library(models.catboost_model, "catboost", takes_categories=True),
    "forest": Library(models.forest_model, takes_categories=True),
    "boosting": Library(models.boosting_model, takes_missing=False),
    "histogram": Library(models.histogram_model, takes_categories=True),
    "isolation": Library(models.isolation_model),
    "linear": Library(models.sklearn_linear_model, takes_missing=False, needs_scaling=True),
    "black box": Library(models.black_box_model, takes_missing=False, needs_scaling=True),
    "products": Library(models.product_model, takes_missing=False, needs_scaling=True),
    "wrapped": Library(wrappers.wrapped_model, takes_missing=False, needs_scaling=True),
    "imbalanced": Library(wrappers.imbalanced_model, "imblearn", takes_missing=False),
    "torch": Library(wrappers.torch_model, "torch", takes_missing=False, needs_scaling=True),
}
BOOSTERS = ("xgboost", "lightgbm", "catboost")
# The boosters and the wrappers have the most options, so they come twice.
TURNS = [name for name in (*LIBRARIES, *BOOSTERS, "wrapped") if importlib.util.find_spec(LIBRARIES[name].package)]
CONTAINERS = ("frame", "frame", "frame", "array", "array", "float32 array", "object array", "sparse", "polars")
MOST_ATTEMPTS = 30


@dataclass
class Case:
    library: str
    container: str
    data: Any
    drawn: models.Drawn
    rows: list[int]
    background: list[int]
    groups: dict[str, list[int]]  # Of the columns' numbers.

    def __str__(self):
        dtypes = getattr(self.data, "dtypes", None)
        about = self.data.dtype if dtypes is None else dict(zip(self.data.columns, map(str, dtypes), strict=True))
        return f"{adapt(self.drawn.model).name} {self.drawn.options} on {self.container} {about}, groups {self.groups}"


def draw_case(seed):
    """A library refuses some combinations of options and input, and then another is drawn."""
    name, refusals = TURNS[seed % len(TURNS)], []
    for attempt in range(MOST_ATTEMPTS):
        try:
            return _draw(np.random.default_rng([seed, attempt]), name)
        except Exception as refusal:
            refusals.append(refusal)
    raise AssertionError(f"{name} took nothing that was drawn: {refusals}")


def _draw(random, name):
    library, container = LIBRARIES[name], pick(random, CONTAINERS)
    has_steps = random.random() < (0.6 if library.needs_scaling else 0.25)
    container = "frame" if has_steps and random.random() < 0.7 else container
    kinds = [kind for kind in NUMBER_COLUMNS if has_steps or not library.needs_scaling or "timestamp" not in kind]
    if container == "frame":
        kinds += FRAME_COLUMNS
    crashes_on_categories = name in ("catboost", "lightgbm") and container == "polars" and not has_steps
    if container in ("frame", "polars") and (library.takes_categories or has_steps) and not crashes_on_categories:
        kinds += CATEGORY_COLUMNS
    size = pick(random, [40, 150, 400])
    with_missing = (library.takes_missing or has_steps) and random.random() < 0.5
    table = draw_table(random, size, kinds, with_missing)
    frame = table.frame
    if has_steps and random.random() < 0.5:
        frame = frame.astype(dict.fromkeys(table.categorical, object))
    data = in_container(random, frame, container)

    if has_steps:
        steps = _draw_steps(random, library, table, container).fit(data, table.signal)
        drawn = _behind(steps, library.draw(random, steps.transform(data), table.signal, [], True))
    else:
        drawn = library.draw(random, data, table.signal, table.categorical, False)
    drawn.save = drawn.save or partial(models.saved_by_joblib, drawn.model)
    for scores in filter(None, (drawn.scores, drawn.raw_scores)):
        assert np.abs(scores(data)).max() < 1e12  # Training can diverge.
    if drawn.class_scores and drawn.raw_scores:  # If all are mere rounding, they need not point to the model's class.
        assert not 0 < np.abs(drawn.raw_scores(data)).max() < 1e-6
    if container == "polars":  # XGBoost refuses a batch in which a categorical column has only nulls.
        for column in table.categorical:
            drawn.scores(data.sort(column)[:1])

    rows = random.integers(size, size=pick(random, [1, 2, 5, 70, 140])).tolist()
    background = random.integers(size, size=pick(random, [1, 3, 12, 40])).tolist()
    width = frame.shape[1]
    groups = {"pair": sorted(random.permutation(width)[:2].tolist())} if width > 2 and random.random() < 0.2 else {}
    return Case(name, container, data, drawn, rows, background, groups)


def _draw_steps(random, library, table, container):
    number_steps = [pick(random, [SimpleImputer(), SimpleImputer(strategy="median", add_indicator=True)])]
    number_steps = number_steps if not library.takes_missing or random.random() < 0.3 else []
    if library.needs_scaling or not number_steps or random.random() < 0.5:
        number_steps.append(MaxAbsScaler() if container == "sparse" else StandardScaler())
    numbers = make_pipeline(*number_steps)
    if not table.categorical:
        return numbers
    if (
        container == "frame"
        and random.random() < 0.4
        and (step := wrappers.other_librarys_step(random, table.categorical))
    ):
        return make_pipeline(step, numbers)
    output = pick(random, ["default", "default", "pandas", "polars"])
    one_hot = OneHotEncoder(sparse_output=output == "default" and random.random() < 0.5)
    encoder = pick(random, [one_hot, OrdinalEncoder(encoded_missing_value=-1)])
    passes_numbers = library.takes_missing and random.random() < 0.4
    steps = make_column_transformer(
        (encoder, table.categorical), remainder="passthrough" if passes_numbers else numbers
    )
    return steps.set_output(transform=output)


def _behind(steps, drawn):
    def through_steps(scores):
        return scores and (lambda batch: scores(steps.transform(batch)))

    return replace(
        drawn,
        model=make_pipeline(steps, drawn.model),
        scores=through_steps(drawn.scores),
        raw_scores=through_steps(drawn.raw_scores),
        class_scores=through_steps(drawn.class_scores),
        save=None,
    )


def can_be_saved(case):
    """Whether a file can hold the data as the model knows it."""
    return isinstance(case.data, pd.DataFrame) or (case.container == "array" and case.data.dtype == np.float64)
