"""Format 1: one object per row, with the solver's tables, and feature values as text."""

from math import comb
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import Players
from esvbench.data.values import FeatureValues
from esvbench.files.saved.groups import checked_part
from esvbench.files.saved.scalars import objects
from esvbench.files.saved.version_2 import only_value_function, parse_quantity, with_lime_errors
from esvbench.files.saved.version_3 import assemble
from esvbench.games.sums import TableSum
from esvbench.results.base import Results
from esvbench.results.rows import Rows
from esvbench.solvers.groups.base import GroupSum, Measured
from esvbench.solvers.groups.listing import groups_of_size
from esvbench.solvers.groups.stored import StoredGroups
from esvbench.solvers.groups.tabulated import TabulatedGroups

# Today's name of each field that was saved as it is.
_RENAMED = {
    "shapley": {},
    "lime": {
        "weights": "coefficients",
        "intercepts": "intercept",
        **{name: name for name in ("r_squared", "samples", "rows_per_sample")},
    },
    "patterns": {name: name for name in ("masks", "scores", "strict", "finished")},
}
_SHARED = {"predictions": "prediction", "exact": "exact", "varies": "varies", "model_rows": "model_rows"}
_OBJECT_FIELDS = ("groups", "solvers", "samples", "rows_per_sample", "masks", "scores", "strict")


def read(saved: dict[str, Any] | list[dict[str, Any]]) -> Results[Any]:
    states = saved if isinstance(saved, list) else [saved]
    method = states[0]["method"]
    features = list(map(_label, states[0]["features"]))
    by_row = [{name: state[old] for name, old in (_SHARED | _RENAMED[method]).items()} for state in states]
    if method == "shapley":
        by_row = [row | _solved(state["solution"], len(features)) for row, state in zip(by_row, states, strict=True)]
    columns = {name: [row[name] for row in by_row] for name in by_row[0]}
    arrays = {name: objects(cells) if name in _OBJECT_FIELDS else np.array(cells) for name, cells in columns.items()}

    values = None
    if states[0]["feature_values"] is not None:
        texts = np.array([state["feature_values"] for state in states], dtype=object)
        values = FeatureValues(texts, Players.one_per_column(features))
    labels = pd.Index([_label(state["row"]) for state in states], tupleize_cols=False)
    outputs = [state["output"] for state in states]
    targets = [state["target"] for state in states]
    rows = Rows(
        labels,
        features,
        values,
        parse_quantity(outputs),
        objects(outputs),
        objects(targets),
        value_function=only_value_function(is_of_model=values is not None),
    )
    return assemble(method, rows, with_lime_errors(method, arrays))


def _label(saved: Any) -> Any:
    """JSON has no tuples, which label the rows and columns of a MultiIndex."""
    return tuple(map(_label, saved)) if isinstance(saved, list) else saved


def _solved(solution: dict[str, Any], features: int) -> dict[str, Any]:
    parts = [checked_part(part["players"], part["table"], features) for part in solution["parts"]]
    tabulated = TabulatedGroups(TableSum(features, parts), solution["max_group_size"])
    exact = {
        "values": solution["additive"] + tabulated.shapley_values(),
        "errors": np.zeros(features),
        "base_values": solution["offset"] + tabulated.tables.empty_value,
        "base_errors": 0.0,
        "groups": tabulated if parts else None,
        "solvers": "table" if parts else "linear",
    }
    if (sampled := solution["sampled"]) is None:
        return exact
    values, errors = sampled["groups"][0]
    return {
        "values": exact["values"] + values,
        "errors": errors,
        "base_values": exact["base_values"] + sampled["start"],
        "base_errors": sampled["start_error"],
        "groups": GroupSum(tabulated, _stored(sampled, features, solution["max_group_size"])),
        "solvers": "estimate",
    }


def _stored(sampled: dict[str, Any], features: int, max_size: int) -> StoredGroups:
    """The saved lists also had the groups with null players, whose values are those of the other members."""
    is_null = sampled["silent"]

    def without_null_players(saved: np.ndarray, size: int) -> Measured:
        if saved.shape != (2, comb(features, size)):
            raise ValueError("a list of groups does not fit the features")
        values, errors = saved[:, ~is_null[groups_of_size(features, size)].any(axis=1)]
        return Measured(values, errors)

    by_size = [without_null_players(saved, size) for size, saved in enumerate(sampled["groups"], 1)]
    return StoredGroups(np.flatnonzero(~is_null), max_size, by_size, without_null_players(sampled["pairs"], 2))
