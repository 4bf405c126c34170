"""Shapley values, interactions and group values."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_features
from esvbench.errors import InputError, listing, whole_number
from esvbench.results.base import Result, Results
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups.base import DOWN, UP, AdditiveGroups, Groups, Measured, RankedGroup, interaction_matrices
from esvbench.solvers.groups.listing import places_of
from esvbench.solvers.tables.scales import extended_scale
from esvbench.system.memory import require_memory

_DIRECTIONS = ("prediction", "up", "down")
_ROUNDING = 1e-12  # Relative to the game's values.
_NEGLIGIBLE = 1e-6  # Relative to the largest Shapley value. float32 models are this noisy.


class Explanation(Result):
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
        known = np.union1d(players, groups.players)
        chosen = np.ix_(known.searchsorted(players), known.searchsorted(players))
        return Measured(*(matrix[chosen] for matrix in interaction_matrices(groups, known)))

    def group_value(self, features: Iterable[Any]) -> float:
        """What the features contribute together, in the model's units."""
        return self._group(features).value

    def group_std_error(self, features: Iterable[Any]) -> float:
        return self._group(features).error

    def extended_value(self, features: Iterable[Any]) -> float:
        """The group's extended Shapley value, on the paper's scale."""
        return self._extended(self._group(features))

    def top_groups(self, max_size: int | None = None, direction: str = "prediction") -> pd.DataFrame:
        """The best group of each size. A size is left out unless it beats every smaller one.

        Args:
            max_size: The largest size to consider.
            direction: "prediction" seeks the groups that push the way the prediction lies from the base
                value; "up" and "down" seek those that raise or lower the output most.
        """
        records = list(map(self._group_record, self.ranked_groups(max_size, direction)))
        return pd.DataFrame(
            records, columns=["size", "features", "group_value", "extended_value", "std_error", "proven_best"]
        )

    def ranked_groups(self, max_size: int | None = None, direction: str = "prediction") -> list[RankedGroup]:
        """`top_groups`, with members by their places. No listed group has a member that adds nothing."""
        sign, values = self._sign(direction), self._answers.values[self._place]
        largest = values.size if max_size is None else whole_number("max_size", max_size)
        rounding = _ROUNDING * (abs(self.base_value) + abs(values.sum()))
        margin = max(rounding, _NEGLIGIBLE * np.abs(values).max(initial=0))
        ranked: list[RankedGroup] = []
        for group in self._groups.best_of_each_size(sign, largest):
            to_beat = sign * ranked[-1].value + 2 * group.error if ranked else 0
            if sign * group.value > to_beat + margin:
                ranked.append(group)
        return ranked

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "solver": self.solver,
            "base_value": self.base_value,
            "base_std_error": self.base_std_error,
            "shapley": self._as_dict(self._answers.values),
            "std_error": self._as_dict(self._answers.errors),
            "top_groups": list(map(self._group_record, self.ranked_groups())),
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

    def _group_record(self, group: RankedGroup) -> dict[str, Any]:
        return {
            "size": len(group.members),
            "features": tuple(self._results.rows.features[player] for player in group.members),
            "group_value": group.value,
            "extended_value": self._extended(group),
            "std_error": group.error,
            "proven_best": group.is_proven_best,
        }

    def _extended(self, group: RankedGroup) -> float:
        return group.value * extended_scale(len(self._results.rows.features), len(group.members))

    def _sign(self, direction: str) -> int:
        if direction not in _DIRECTIONS:
            raise InputError(f"Unknown direction {direction!r}; choose from {listing(_DIRECTIONS)}.")
        goes_up = self.prediction >= self.base_value if direction == "prediction" else direction == "up"
        return UP if goes_up else DOWN

    def _by_pair(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._results.rows.feature_index, self._results.rows.feature_index)


class ShapleyResults(Results[Explanation]):
    method, view, answers_type = "shapley", Explanation, ShapleyAnswers
    answers: ShapleyAnswers

    @property
    def solver(self) -> str:
        """The one that ran, or several joined by "+" if rows took different ones."""
        return "+".join(sorted(set(self.answers.solvers)))

    @property
    def shapley(self) -> pd.DataFrame:
        """Rows x features."""
        return self._by_row_and_feature("values")

    @property
    def std_error(self) -> pd.DataFrame:
        return self._by_row_and_feature("errors")

    @property
    def effects(self) -> pd.DataFrame:
        return self.shapley

    @property
    def base_values(self) -> pd.Series:
        return self._by_row(self.answers.base_values, "base_value")

    @property
    def interactions(self) -> pd.DataFrame:
        """Rows x pairs of features, of the Shapley interaction index."""
        players = len(self.rows.features)
        first, second = np.triu_indices(players, 1)
        require_memory(32.0 * len(self) * first.size, "The interactions of all rows")
        values, listed_at = np.zeros((len(self), first.size)), places_of(np.column_stack([first, second]))
        for kind, places in self._places_by_kind().items():
            values[places] = kind.interactions_in_each(self.answers.groups[places], players).take(listed_at, axis=1)
        names = self.rows.feature_index
        return pd.DataFrame(values, self.rows.labels, pd.MultiIndex.from_arrays([names[first], names[second]]))

    def group_value(self, features: Iterable[Any]) -> pd.Series:
        """What the features contribute together in each row, in the model's units."""
        members = find_features(self.rows.features, features)
        values = self.answers.values[:, members].sum(axis=1)
        for kind, places in self._places_by_kind().items() if members else ():
            values[places] = kind.values_in_each(self.answers.groups[places], members)
        return self._by_row(values, "group_value")

    def details(self) -> pd.DataFrame:
        return self._ranked_details(shapley=self.answers.values, std_error=self.answers.errors)

    def _places_by_kind(self) -> dict[Any, list[int]]:
        """The rows that are not additive, by the class of their groups, which may answer for many at once."""
        places = defaultdict(list)
        for place, groups in enumerate(self.answers.groups):
            if groups is not None:
                places[type(groups)].append(place)
        return places

    def _headers(self) -> dict[str, Any]:
        return super()._headers() | {"base_value": self.answers.base_values}
