"""The public functions that explain a whole data set."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from esvbench.errors import InputError
from esvbench.explaining.explainer import FeatureGroups, ModelOutput, OneHot, Workers
from esvbench.explaining.means.measures import LossFunction
from esvbench.explaining.means.questions import MeanExplainer
from esvbench.results.rows import Sources
from esvbench.results.shapley import Explanation
from esvbench.system.signatures import public


@public
def explain_loss(
    model: Any,
    rows: Any,
    labels: Any,
    background: Any = None,
    *,
    loss: str | LossFunction | None = None,
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    budget: int | None = None,
    precision: float | None = None,
    max_group_size: int = 2,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
) -> Explanation:
    """How much each feature, pair and group lowers or raises the model's mean loss on some rows.

    A useful feature has a negative value. A feature with a positive value makes the model worse on these rows.

    Args:
        labels: The true class or number of each row. They are matched by index if both have one, else by position.
        background: The rows that supply the values of absent features. The default is `rows`.
        loss: "log_loss", which is the default for a classifier, or "squared_error". Or a function from an array of
            labels and an array of the model's outputs to the loss of each row.
        budget: The most mixed rows to evaluate in all. The answer is exact if that suffices.

    The other arguments are those of `Explainer`.

    Returns:
        An `Explanation`. Its prediction is the mean loss, and its base value is the mean loss with no features.

    Example:
        >>> import esvbench
        >>> e = esvbench.explain_loss(lambda rows: rows[:, 0], [[0, 5], [2, 7]], labels=[0, 2])
        >>> e.base_value, e.shapley.tolist(), e.prediction
        (2.0, [-2.0, 0.0], 0.0)
    """
    options = _without(locals(), "model", "rows", "labels", "background", "loss")
    if isinstance(labels, pd.DataFrame) and isinstance(rows, pd.DataFrame) and labels.columns.equals(rows.columns):
        raise InputError("The labels have the rows' own columns; the order is explain_loss(model, rows, labels).")
    background = _given(rows, "rows") if background is None else background
    with _naming_tables(rows="`rows`", background="`rows`" if background is rows else "`background`"):
        return MeanExplainer(model, background, **options).loss(rows, labels, loss, background is rows, Sources())


@public
def explain_shift(
    model: Any,
    before: Any,
    after: Any,
    *,
    target: Any = None,
    model_output: ModelOutput = "default",
    groups: FeatureGroups | None = None,
    one_hot: OneHot | None = None,
    feature_names: Sequence[Any] | None = None,
    budget: int | None = None,
    precision: float | None = None,
    max_group_size: int = 2,
    seed: int = 0,
    workers: Workers = 1,
    progress: bool = True,
) -> Explanation:
    """Splits the change in the model's mean output between two data sets among the features and their groups.

    Args:
        before: The earlier rows, such as the training data.
        after: The later rows. They need not be as many, or of the same cases.
        target: The class whose output is explained. A model with more than two classes needs it.
        budget: The most mixed rows to evaluate in all. The answer is exact if that suffices.

    The other arguments are those of `Explainer`.

    Returns:
        An `Explanation`. Its base value is the mean output before, and its prediction is the mean output after.

    Example:
        >>> import esvbench
        >>> e = esvbench.explain_shift(lambda rows: rows @ [1, 10], before=[[0, 0], [2, 2]], after=[[1, 2], [1, 4]])
        >>> e.base_value, e.shapley.tolist(), e.prediction
        (11.0, [0.0, 20.0], 31.0)
    """
    options = _without(locals(), "model", "before", "after")
    with _naming_tables(rows="`after`", background="`before`"):
        return MeanExplainer(model, _given(before, "before"), **options).shift(after, Sources())


@contextmanager
def _naming_tables(rows: str, background: str) -> Iterator[None]:
    """The shared checks speak of a row and a background, which these functions know by other names."""
    try:
        yield
    except InputError as error:
        for start, name in (("The row ", rows), ("The background ", background)):
            if str(error).startswith(start):
                error.args = (f"{name} {str(error).removeprefix(start)}",)
        raise


def _without(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in names}


def _given(data: Any, name: str) -> Any:
    if data is None:
        raise InputError(f"`{name}` must be a DataFrame or a matrix, not None.")
    return data
