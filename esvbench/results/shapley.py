"""One row's Shapley values, interactions and group values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_features
from esvbench.errors import InputError, listing, whole_number
from esvbench.results.base import Result
from esvbench.results.displayed import ForShap
from esvbench.results.indices import named_index
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups.base import (
    DOWN,
    UP,
    AdditiveGroups,
    Groups,
    Measured,
    RankedGroup,
    interaction_matrices,
    unpadded,
)
from esvbench.solvers.groups.listing import check_group_count, groups_of_size
from esvbench.solvers.indices import Index
from esvbench.solvers.tables.scales import extended_scale
from esvbench.system.memory import require_memory

_DIRECTIONS = ("prediction", "up", "down")


class Explanation(Result, ForShap):
    """Of one row or one game. See `Result` for the attributes that every method has."""

    plot_kinds = ("waterfall", "groups", "interactions")
    _answers: ShapleyAnswers

    @property
    def solver(self) -> str:
        """The one that ran."""
        return self._answers.solvers[self._place]

    @property
    def base_value(self) -> float:
        """The mean output over the background."""
        return float(self._answers.base_values[self._place])

    @property
    def base_std_error(self) -> float:
        """0 unless the budget was too small to show the model every background row once."""
        return float(self._answers.base_errors[self._place])

    @property
    def shapley(self) -> pd.Series:
        return self._by_feature(self._answers.values, "shapley")

    @property
    def std_error(self) -> pd.Series:
        """Standard errors of `shapley`; all 0 when `exact`."""
        return self._by_feature(self._answers.errors, "std_error")

    @property
    def interactions(self) -> pd.DataFrame:
        """The Shapley interaction index of each pair, with a zero diagonal."""
        return self._by_pair(self.interaction_matrices().values)

    @property
    def interaction_std_error(self) -> pd.DataFrame:
        return self._by_pair(self.interaction_matrices().errors)

    def interaction_matrices(self, players: np.ndarray | None = None) -> Measured:
        """Among the features at those places, by default all."""
        players = np.arange(len(self.features)) if players is None else players
        require_memory(48.0 * players.size**2, "The interactions of all features")
        groups = self._answers.groups[self._place]
        if groups is None:
            return Measured(*np.zeros((2, players.size, players.size)))
        return interaction_matrices(groups, players)

    def interaction_index(self, index: str = "k-SII", order: int | None = None) -> pd.Series:
        """An exact result's "k-SII", "SII", "FSII", "STII", "Banzhaf" or "Moebius", by tuple of names.

        `order` is the size of the largest sets: 2 by default, and for "Moebius" that of all the features.
        """
        features = self._results.rows.features
        chosen = Index.named(index, order, len(features))
        values, sets = named_index(self._answers.take(slice(self._place, self._place + 1)), features, chosen)
        return pd.Series(values[0], sets, name=chosen.name, copy=False)

    def every_group_value(self) -> np.ndarray:
        """An exact result's 2^n group values, read-only. Bit i of an index means that feature i is a member."""
        if not self.exact:
            raise InputError("Every group's value needs an exact result; an estimate has `listed_groups()`.")
        count = len(self.features)
        require_memory(8 << count, f"The value of every group of {count:,} features")
        values = self._groups.every_value().view()
        values.flags.writeable = False  # It may be the table that later answers are read from.
        return values

    def groups_of_size(self, size: int) -> Measured:
        """The value of each, ordered by last member, then by the one before, and so on."""
        check_group_count(len(self.features), whole_number("size", size, most=len(self.features)))
        return self._groups.values(groups_of_size(len(self.features), size))

    def listed_groups(self) -> pd.DataFrame:
        """Every group of up to `max_group_size`, with its value and standard error."""
        features, frames = np.fromiter(self.features, object), []
        for size in range(1, min(self._groups.max_size, features.size) + 1):
            groups = groups_of_size(features.size, size)
            values, errors = self._groups.values(groups)
            scaled = {"group_value": values, "extended_value": values * extended_scale(features.size, size)}
            frames.append(
                pd.DataFrame(
                    {"group": list(map(tuple, features[groups])), "size": size} | scaled | {"std_error": errors}
                )
            )
        return pd.concat(frames, ignore_index=True)

    def group_value(self, features: Iterable[Any]) -> float:
        """What the features contribute together, in the model's units."""
        return self._group(features).value

    def group_std_error(self, features: Iterable[Any]) -> float:
        return self._group(features).error

    def extended_value(self, features: Iterable[Any]) -> float:
        """The group's extended Shapley value, on the paper's scale."""
        return _group_record(self.features, self._group(features))["extended_value"]

    def top_groups(self, max_size: int | None = None, direction: str = "prediction") -> pd.DataFrame:
        """The best group of each size. A size is left out unless it beats every smaller one.

        Args:
            max_size: The largest size to consider.
            direction: "prediction" seeks the groups that push the way the prediction lies from the base
                value; "up" and "down" seek those that raise or lower the output most.
        """
        return groups_frame(self.features, self.ranked_groups(max_size, direction))

    def ranked_groups(self, max_size: int | None = None, direction: str = "prediction") -> list[RankedGroup]:
        """`top_groups`, with members by their places. No listed group has a member that adds nothing."""
        sign, values = self._sign(direction), self._answers.values[self._place]
        largest = values.size if max_size is None else whole_number("max_size", max_size)
        level = abs(self.base_value) + abs(values.sum())
        return unpadded(self._groups.best_of_each_size(sign, largest), sign, np.abs(values).max(initial=0), level)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "solver": self.solver,
            "base_value": self.base_value,
            "base_std_error": self.base_std_error,
            "shapley": self._as_dict(self._answers.values),
            "std_error": self._as_dict(self._answers.errors),
            "top_groups": [_group_record(self._results.rows.features, group) for group in self.ranked_groups()],
        }

    @property
    def _groups(self) -> Groups:
        return self._answers.groups[self._place] or AdditiveGroups(self._answers.values[self._place])

    def _group(self, features: Iterable[Any]) -> RankedGroup:
        members = find_features(self._results.rows.features, features)
        if not members:
            return RankedGroup(members, 0.0, 0.0)
        values, errors = self._groups.values(np.array([members]))
        return RankedGroup(members, float(values[0]), float(errors[0]))

    def _sign(self, direction: str) -> int:
        if direction not in _DIRECTIONS:
            raise InputError(f"Unknown direction {direction!r}; choose from {listing(_DIRECTIONS)}.")
        goes_up = self.prediction >= self.base_value if direction == "prediction" else direction == "up"
        return UP if goes_up else DOWN

    def _by_pair(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._results.rows.feature_index, self._results.rows.feature_index)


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
