"""One row's Shapley values, interactions and group values."""

import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from esvbench.data.players import find_features
from esvbench.errors import InputError, listing, whole_number
from esvbench.results.base import Result
from esvbench.results.displayed import ForShap
from esvbench.results.indices import named_index
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups import base
from esvbench.solvers.groups.base import DOWN, UP, AdditiveGroups, Groups, Measured, RankedGroup
from esvbench.solvers.groups.listing import check_group_count, groups_of_size
from esvbench.solvers.indices import Index
from esvbench.solvers.tables.scales import extended_scale
from esvbench.system.memory import require_memory
from esvbench.system.signatures import public

_DIRECTIONS = ("prediction", "up", "down")


class Explanation(Result, ForShap):
    """The Shapley values, interactions and group values of one row or one game."""

    _answers: ShapleyAnswers

    @property
    def solver(self) -> str:
        """The name of the solver that ran."""
        return self._answers.solvers[self._index]

    @property
    def base_value(self) -> float:
        """The mean output over the background or, with none, over the training data as the trees count it."""
        return float(self._answers.base_values[self._index])

    @property
    def base_std_error(self) -> float:
        """This is 0 unless the budget was too small to show the model every background row once."""
        return float(self._answers.base_errors[self._index])

    @property
    def shapley(self) -> pd.Series:
        """Each feature's Shapley value. They add up to the prediction less the base value."""
        return self._by_feature(self._answers.values, "shapley")

    @property
    def std_error(self) -> pd.Series:
        """The standard errors of `shapley`, which are all 0 if the result is `exact`."""
        return self._by_feature(self._answers.errors, "std_error")

    @property
    def interactions(self) -> pd.DataFrame:
        """The Shapley interaction index of each pair, with a zero diagonal."""
        return self._by_pair(interactions_among(self, np.arange(len(self.features))).values)

    @property
    def interaction_std_error(self) -> pd.DataFrame:
        """The standard errors of `interactions`."""
        return self._by_pair(interactions_among(self, np.arange(len(self.features))).errors)

    @public
    def interaction_index(self, index: str = "k-SII", order: int | None = None) -> pd.Series:
        """Returns an exact result's "k-SII", "SII", "FSII", "STII", "Banzhaf" or "Moebius", by tuple of names.

        `order` is the size of the largest sets: 2 by default, and for "Moebius" that of all the features. Each tuple
        has the features' own order, so one entry is `values[("Ann", "Bob")]` or `values[("Ann",)]`.
        """
        chosen = Index.named(index, order, len(self.features))
        values, sets = named_index(self._answers.take(slice(self._index, self._index + 1)), self.features, chosen)
        return pd.Series(values[0], sets, name=chosen.name, copy=False)

    @public
    def group_value(self, features: Iterable[Any]) -> float:
        """Returns what the features contribute together, in the model's units."""
        return self._group(features).value

    @public
    def group_std_error(self, features: Iterable[Any]) -> float:
        """Returns the standard error of `group_value`."""
        return self._group(features).error

    @public
    def extended_value(self, features: Iterable[Any]) -> float:
        """Returns the group's extended Shapley value, on the paper's scale."""
        return _group_record(self.features, self._group(features))["extended_value"]

    @public
    def top_groups(
        self, max_size: int | None = None, direction: Literal["prediction", "up", "down"] = "prediction"
    ) -> pd.DataFrame:
        """Returns the best group of each size. A size is left out unless it beats every smaller one.

        The columns are `size`, `features`, `group_value`, `extended_value`, `std_error` and `proven_best`. The last is
        false if a search found the group, so that a better one of its size may exist.

        Args:
            max_size: The largest size to consider.
            direction: "prediction" seeks the groups that push the way the prediction lies from the base
                value; "up" and "down" seek those that raise or lower the output most.
        """
        if not self.exact:
            warn_if_not_covered(max_size, self._groups.known_size)
        return groups_frame(self.features, ranked_groups(self, max_size, direction))

    @public
    def listed_groups(self) -> pd.DataFrame:
        """Returns every group of up to `max_group_size`, with its value and standard error."""
        names = np.fromiter(self.features, object)
        frames = []
        for size in range(1, min(self._groups.max_size, names.size) + 1):
            values, errors = self.groups_of_size(size)
            columns = {
                "group": list(map(tuple, names[groups_of_size(names.size, size)])),
                "size": size,
                "group_value": values,
                "extended_value": values * extended_scale(names.size, size),
                "std_error": errors,
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    @public
    def groups_of_size(self, size: int) -> Measured:
        """Returns arrays of the `values` and `errors` of all groups of that size, in the order of `listed_groups`."""
        count = len(self.features)
        check_group_count(count, whole_number("size", size, most=count))
        return self._groups.values(groups_of_size(count, size))

    @public
    def every_group_value(self) -> np.ndarray:
        """Returns an exact result's 2^n group values, read-only. Bit i of an index means that feature i is a member."""
        if not self.exact:
            raise InputError("Every group's value needs an exact result; an estimate has `listed_groups()`.")
        count = len(self.features)
        require_memory(8 << count, f"The value of every group of {count:,} features")
        values = self._groups.every_value().view()
        values.flags.writeable = False  # It may be the table that later answers are read from.
        return values

    def _fields(self) -> dict[str, Any]:
        solved = {"solver": self.solver, "base_value": self.base_value, "base_std_error": self.base_std_error}
        top_groups = [_group_record(self._rows.features, group) for group in ranked_groups(self, for_a_file=True)]
        return solved | super()._fields() | {"top_groups": top_groups}

    @property
    def _groups(self) -> Groups:
        return self._answers.groups[self._index] or AdditiveGroups(self._answers.values[self._index])

    def _group(self, features: Iterable[Any]) -> RankedGroup:
        members = find_features(self._rows.features, features)
        if not members:
            return RankedGroup(members, 0.0, 0.0)
        values, errors = self._groups.values(np.array([members]))
        return RankedGroup(members, float(values[0]), float(errors[0]))

    def _by_pair(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._rows.feature_index, self._rows.feature_index)


def warn_if_not_covered(max_size: int | None, covered: float) -> None:
    """A size that is missing from the top groups would otherwise mean that no such group does better."""
    if max_size is not None and whole_number("max_size", max_size) > covered:
        advice = f"explain again with max_group_size={max_size}"
        warnings.warn(f"This result covers only groups of up to {covered} features; {advice}.", stacklevel=4)


def interactions_among(result: Explanation, players: np.ndarray) -> Measured:
    require_memory(48.0 * players.size**2, "The interactions of all features")
    groups = result._answers.groups[result._index]
    return Measured.zeros(players.size, players.size) if groups is None else base.interaction_matrices(groups, players)


def ranked_groups(
    result: Explanation, max_size: int | None = None, direction: str = "prediction", for_a_file: bool = False
) -> list[RankedGroup]:
    """The groups of `top_groups`, with their members as indices."""
    if not isinstance(direction, str) or direction not in _DIRECTIONS:
        raise InputError(f"Unknown direction {direction!r}; choose from {listing(_DIRECTIONS)}.")
    goes_up = result.prediction >= result.base_value if direction == "prediction" else direction == "up"
    sign = UP if goes_up else DOWN
    values = result._answers.values[result._index]
    largest = values.size if max_size is None else whole_number("max_size", max_size)
    search = result._groups.best_for_a_file if for_a_file else result._groups.best_of_each_size
    best = search(sign, largest)
    return base.unpadded(best, sign, np.abs(values).max(initial=0), level=abs(result.base_value) + abs(values.sum()))


def groups_frame(features: list[Any], groups: list[RankedGroup]) -> pd.DataFrame:
    columns = ["size", "features", "group_value", "extended_value", "std_error", "proven_best"]
    return pd.DataFrame([_group_record(features, group) for group in groups], columns=columns)


def _group_record(features: list[Any], group: RankedGroup) -> dict[str, Any]:
    return {
        "size": len(group.members),
        "features": tuple(features[player] for player in group.members),
        "group_value": group.value,
        "extended_value": group.value * extended_scale(len(features), len(group.members)),
        "std_error": group.error,
        "proven_best": group.is_proven_best,
    }
