"""Finding the features that carry the same information."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.association import FEWEST_ROWS, associations, sampled_rows
from esvbench.data.containers import as_container, as_pandas, column_names, take_rows
from esvbench.data.players import Position
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError, TooLargeError
from esvbench.system.signatures import public

CORRELATED = "correlated"
DEFAULT_THRESHOLD = 0.7
_MOST_FEATURES = 3000
_LONGEST_NAME = 36
_ROUNDING = 1e-9


@public
def correlated_groups(data: Any, threshold: float = DEFAULT_THRESHOLD) -> dict[str, list[Any]]:
    """Finds the groups of features in which every two carry much the same information.

    Numbers and dates are compared by rank correlation, and categories by its counterparts. Missing values are skipped.

    Args:
        data: A DataFrame, array or sparse matrix. Past 5,000 rows, that many are sampled.
        threshold: The least strength of every pair in a group, between 0 and 1.

    Returns:
        A dict from a short name to each group's columns, which `groups=` takes. An array's columns are numbered.

    Example:
        >>> import esvbench, pandas as pd
        >>> data = pd.DataFrame({"age": range(50), "born": range(2000, 1950, -1), "shift": ["day", "night"] * 25})
        >>> esvbench.correlated_groups(data)
        {'age + born': ['age', 'born']}
    """
    if not (isinstance(threshold, Real) and 0 < threshold <= 1):
        raise InputError(f"threshold must be above 0 and at most 1, such as 0.7, not {threshold!r}.")
    if getattr(data, "ndim", 2) == 1:
        raise InputError("Correlated groups are sought among the columns of a DataFrame or matrix, and this is 1-D.")
    cells = as_container(data, "data")
    _require_size(*cells.shape)
    names = column_names(cells)
    shown = names or [f"x{column}" for column in range(cells.shape[1])]
    groups = _named_groups(as_pandas(take_rows(cells, sampled_rows(cells.shape[0]))), shown, threshold)
    return {name: [names[member] if names else member for member in members] for name, members in groups.items()}


def groups_of_columns(values: FeatureValues) -> dict[Any, list[Position]]:
    """The correlated groups of those players, and any other players that have several columns."""
    players = values.players
    _require_size(values.cells.shape[0], len(players.names))
    groups: dict[Any, list[int]] = {}
    groups |= _named_groups(
        values.take(sampled_rows(values.cells.shape[0])).by_player(), players.names, DEFAULT_THRESHOLD
    )
    grouped = {player for members in groups.values() for player in members}
    groups |= {players.names[player]: [player] for player in players.categories if player not in grouped}
    return {
        name: list(map(Position, np.flatnonzero(np.isin(players.owners, members)))) for name, members in groups.items()
    }


def linkage_of(strengths: np.ndarray) -> np.ndarray:
    """SciPy's tree of the features. A branch's height is 1 less the strength of its weakest pair."""
    from scipy.cluster.hierarchy import linkage

    return linkage(1 - strengths[np.triu_indices(len(strengths), 1)], "complete")


def clusters_of(strengths: np.ndarray, threshold: float) -> np.ndarray:
    """A number for each feature's cluster."""
    from scipy.cluster.hierarchy import fcluster

    if len(strengths) < 2:
        return np.ones(len(strengths), int)
    return fcluster(linkage_of(strengths), 1 - threshold + _ROUNDING, "distance")


def group_name(members: list[Any]) -> str:
    """Names as many of them as fit, and counts the rest."""
    names = list(map(str, members))
    if len(whole := " + ".join(names)) <= _LONGEST_NAME:
        return whole
    return f"{names[0]} + {len(names) - 1} more"


def _named_groups(frame: pd.DataFrame, names: list[Any], threshold: float) -> dict[str, list[int]]:
    clusters, groups = clusters_of(associations(frame), threshold), {}
    for cluster in pd.unique(clusters):
        members = np.flatnonzero(clusters == cluster).tolist()
        if len(members) > 1:
            name = group_name([names[member] for member in members])
            while name in names or name in groups:
                name += " (group)"
            groups[name] = members
    return groups


def _require_size(rows: int, features: int) -> None:
    if rows < FEWEST_ROWS:
        raise InputError(f"Finding correlated groups takes at least {FEWEST_ROWS} rows, and this data has {rows}.")
    if features > _MOST_FEATURES:
        raise TooLargeError(f"Correlated groups are sought among up to {_MOST_FEATURES:,} features, not {features:,}.")
