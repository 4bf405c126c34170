"""The Shapley explanation of one row or one game."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any, Self

import numpy as np
import pandas as pd

from esvbench.errors import InputError, listing, whole_number
from esvbench.explaining.result import Result, leading_rows, membership_grid
from esvbench.games.sums import Part, TableSum
from esvbench.games.tables import as_table, check_finite, player_count
from esvbench.models.inputs import find_feature
from esvbench.solvers.solution import Estimate, RankedGroup, Solution
from esvbench.solvers.tables.scales import extended_scale
from esvbench.views.sections import Section, number

_SHOWN_GROUP_SIZE = 6
_DIRECTIONS = {"prediction": 0, "up": 1, "down": -1}


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """Shapley values, interactions and group values. See `Result` for the shared attributes."""

    method = "shapley"
    plot_kinds = ("waterfall", "groups", "interactions")

    solution: Solution

    @property
    def base_value(self) -> float:
        """The mean output over the background."""
        return self.solution.start

    @property
    def base_std_error(self) -> float:
        """0 unless the budget was too small to show the model every background row once."""
        return self.solution.sampled.start_error if self.solution.sampled else 0.0

    @property
    def shapley(self) -> pd.Series:
        return pd.Series(self.solution.shapley, self._index, name="shapley", copy=True)

    @property
    def std_error(self) -> pd.Series:
        """Standard errors of `shapley`; all 0 when `exact`."""
        return pd.Series(self.solution.shapley_error, self._index, name="std_error", copy=True)

    @property
    def interactions(self) -> pd.DataFrame:
        """The Shapley interaction index of each pair, with a zero diagonal."""
        return pd.DataFrame(self.solution.interactions[0], self._index, self._index, copy=True)

    @property
    def interaction_std_error(self) -> pd.DataFrame:
        return pd.DataFrame(self.solution.interactions[1], self._index, self._index, copy=True)

    def group_value(self, features: Iterable[Any]) -> float:
        """What the features contribute together, in the model's units."""
        return self.solution.group_value(self._players(features))[0]

    def group_std_error(self, features: Iterable[Any]) -> float:
        return self.solution.group_value(self._players(features))[1]

    def extended_value(self, features: Iterable[Any]) -> float:
        """The group's extended Shapley value, on the paper's scale."""
        players = self._players(features)
        return self.solution.group_value(players)[0] * extended_scale(len(self.features), len(players))

    def top_groups(self, max_size: int | None = None, direction: str = "prediction") -> pd.DataFrame:
        """The best group of each size. A size is left out unless it beats every smaller one.

        Args:
            max_size: The largest size to consider.
            direction: "prediction" seeks the groups that push the way the prediction lies from the base
                value; "up" and "down" seek those that raise or lower the output most.
        """
        rows = [
            (
                len(group.members),
                tuple(self.features[player] for player in group.members),
                group.value,
                group.value * extended_scale(len(self.features), len(group.members)),
                group.error,
            )
            for group in self._top_groups(max_size, direction)
        ]
        return pd.DataFrame(rows, columns=["size", "features", "group_value", "extended_value", "std_error"])

    def to_frame(self) -> pd.DataFrame:
        """One row per feature, largest effect first."""
        return self._ranked_frame(shapley=self.solution.shapley, std_error=self.solution.shapley_error)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "base_value": self.base_value,
            "base_std_error": self.base_std_error,
            "shapley": dict(zip(self.features, self.solution.shapley.tolist(), strict=True)),
            "std_error": dict(zip(self.features, self.solution.shapley_error.tolist(), strict=True)),
            "top_groups": self.top_groups().to_dict("records"),
        }

    def sections(self) -> list[Section]:
        hidden = ["std_error"] if self.exact else []
        base = f"Base value {number(self.base_value)}"
        if self.base_std_error:
            base += f" (standard error {number(self.base_std_error)})"
        cost = f" from {self.model_rows:,} model rows" if self.model_rows > 1 else ""
        status = f"Exact Shapley values{cost}." if self.exact else f"Estimate, not exact: Shapley values{cost}."
        groups = self.top_groups(_SHOWN_GROUP_SIZE).drop(columns=hidden)
        way = "raise" if self._sign("prediction") > 0 else "lower"
        note = f"The features that {way} the output most together{'' if self.exact else ' (estimate)'}."
        return [
            leading_rows(self._heading, [f"{base}. {status}"], self.to_frame().drop(columns=hidden)),
            leading_rows("Top groups", [note if len(groups) else "No group moves the output."], groups),
        ]

    def _players(self, features: Iterable[Any]) -> list[int]:
        listed = features if isinstance(features, Iterable) and not isinstance(features, str) else [features]
        return sorted({find_feature(self.features, feature) for feature in listed})

    def _sign(self, direction: str) -> int:
        if direction not in _DIRECTIONS:
            raise InputError(f"Unknown direction {direction!r}; choose from {listing(_DIRECTIONS)}.")
        return _DIRECTIONS[direction] or (1 if self.prediction >= self.base_value else -1)

    def _top_groups(self, max_size: int | None, direction: str) -> list[RankedGroup]:
        largest = len(self.features) if max_size is None else whole_number("max_size", max_size)
        return self.solution.top_groups(self._sign(direction), largest)

    def _draw(self, kind: str, axes: Any, most: int) -> Any:
        from esvbench.views import charts

        values, errors = self.solution.shapley, self.solution.shapley_error
        shown, rest = np.split(self._ranking(values), [most])
        title = self._heading + ("" if self.exact else f"\nestimate from {self.model_rows:,} model rows")
        if kind == "interactions":
            matrix, floor = (
                self.solution.interactions[0][np.ix_(shown, shown)],
                1e-6 * np.abs(values).max(initial=0),
            )
            return charts.interactions(axes, self._labels(shown), matrix, floor, title)
        title += "" if self.exact else ", with 95% intervals"
        if kind == "groups":
            groups = self._top_groups(min(most, _SHOWN_GROUP_SIZE), "prediction")
            players, grid = membership_grid([group.members for group in groups])
            totals = np.array([(group.value, group.error) for group in groups]).reshape(-1, 2).T
            return charts.top_groups(axes, self._labels(players), grid, totals[0], totals[1], title)
        labels, steps, step_errors = self._labels(shown), values[shown], errors[shown]
        if rest.size:
            labels.append(self._labels(rest)[0] if rest.size == 1 else f"{rest.size} other features")
            steps, step_errors = (
                np.r_[steps, values[rest].sum()],
                np.r_[step_errors, np.hypot.reduce(errors[rest])],
            )
        return charts.waterfall(axes, labels, steps, step_errors, self.base_value, title)

    def state(self) -> dict[str, Any]:
        solution = self.solution
        return super().state() | {
            "solution": {
                "parts": [part._asdict() for part in solution.tables.parts],
                "additive": solution.additive,
                "offset": solution.offset,
                "max_group_size": solution.max_group_size,
                "sampled": solution.sampled and vars(solution.sampled),
            }
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        saved, players = state["solution"], len(state["features"])
        parts = [Part(part["players"], as_table(part["table"])) for part in saved["parts"]]
        # The kernels check no bounds.
        for members, table in parts:
            if table.size != 1 << members.size or not np.array_equal(members, np.intersect1d(members, range(players))):
                raise ValueError("a table does not fit its players")
        sampled = saved["sampled"] and Estimate(**saved["sampled"])
        if sampled and sampled.pairs.shape != (2, comb(players, 2)):
            raise ValueError("the interactions do not fit the features")
        tables = TableSum(players, parts)
        solution = Solution(tables, saved["additive"], saved["max_group_size"], sampled, saved["offset"])
        return super().from_state(state | {"solution": solution})


def solve(table: Any, names: Sequence[Any] | None = None) -> Explanation:
    """Explain a game given as 2^n values by bitmask. Players are named 0, 1, ... by default."""
    checked = as_table(table)
    check_finite(checked)
    players = player_count(checked)
    features = list(range(players) if names is None else names)
    if len(features) != players or len(set(features)) != players:
        raise InputError(f"The table has {players} players, so it needs {players} different names.")
    # The result works lazily, so it must not see later changes to the caller's array.
    shared = isinstance(table, np.ndarray) and checked.flags.writeable and np.may_share_memory(table, checked)
    tables = TableSum(players, [Part(np.arange(players), checked.copy() if shared else checked)]).compact()
    return Explanation(
        row=None,
        features=features,
        feature_values=None,
        varies=np.isin(np.arange(players), tables.active),
        output="Value of all players",
        target=None,
        prediction=float(checked[-1]),
        model_rows=0,
        exact=True,
        solution=Solution(tables, np.zeros(players), players),
    )
