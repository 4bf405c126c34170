"""The Shapley values of many rows, and what they say of the model as a whole."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_features
from esvbench.results.base import Results, effect_sums
from esvbench.results.displayed import ForShap, showing_progress
from esvbench.results.indices import named_index
from esvbench.results.shapley import Explanation, groups_frame, warn_if_not_covered
from esvbench.results.study import GroupStudy
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups import many
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.listing import group_indices
from esvbench.solvers.indices import Index
from esvbench.system.memory import require_memory
from esvbench.system.signatures import public


class ShapleyResults(Results[Explanation], ForShap):
    """An `Explanation` for each row."""

    _row_class = Explanation
    _answers: ShapleyAnswers

    @property
    def solver(self) -> str:
        """The name of the solver that ran, or several joined by "+" if rows took different ones."""
        return "+".join(sorted(set(self._answers.solvers)))

    @property
    def shapley(self) -> pd.DataFrame:
        """Rows x features of Shapley values."""
        return self.effects

    @property
    def std_error(self) -> pd.DataFrame:
        """The standard errors of `shapley`, which are 0 in exact rows."""
        return self._by_row_and_feature("effect_errors")

    @property
    def base_values(self) -> pd.Series:
        """The `base_value` of each row."""
        return self._by_row(self._answers.base_values, "base_value")

    @property
    def interactions(self) -> pd.DataFrame:
        """Rows x pairs of features, of the Shapley interaction index."""
        return self._by_row_and_pair(self._interactions().values)

    @property
    def interaction_std_error(self) -> pd.DataFrame:
        """The standard errors of `interactions`."""
        return self._by_row_and_pair(self._interactions().errors)

    @public
    def interaction_index(self, index: str = "k-SII", order: int | None = None) -> pd.DataFrame:
        """Returns rows x tuples of names. The arguments are those of `Explanation.interaction_index`."""
        values, sets = named_index(self._answers, self.features, Index.named(index, order, len(self.features)))
        return pd.DataFrame(values, self._rows.labels, sets, copy=False)

    @public
    def group_value(self, features: Iterable[Any]) -> pd.Series:
        """Returns what the features contribute together in each row, in the model's units."""
        return self._by_row(self._group(features).values, "group_value")

    @public
    def group_std_error(self, features: Iterable[Any]) -> pd.Series:
        """Returns the standard errors of `group_value`."""
        return self._by_row(self._group(features).errors, "std_error")

    @public
    def top_interactions(self, count: int = 10, *, max_rows: int | None = None) -> pd.DataFrame:
        """Returns the pairs with the largest mean absolute interaction, as `strength`, and its signed `mean`.

        Args:
            count: The most pairs to list. Those that do not interact are left out.
            max_rows: Use only this many evenly spaced rows. `std_error` then allows for that.
        """
        with showing_progress("Comparing pairs"):
            return self._study(max_rows).pairs_frame(self.features, count)

    @public
    def top_groups(self, max_size: int | None = None, *, max_rows: int | None = None) -> pd.DataFrame:
        """Returns the group of each size with the largest mean absolute value, unless a smaller one does as well.

        The columns are those of `Explanation.top_groups`. Rows that were estimated, or that have many features and
        were loaded from a file, cover only groups of up to `max_group_size`.

        Args:
            max_size: The largest size to consider.
            max_rows: Use only this many evenly spaced rows. `std_error` then allows for that.
        """
        warn_if_not_covered(max_size, many.reach_of(self._answers, 0).known)
        with showing_progress("Comparing groups"):
            return groups_frame(self.features, self._study(max_rows).top_groups(max_size))

    def _study(self, max_rows: int | None) -> GroupStudy:
        return GroupStudy(self._answers, effect_sums(self._answers), max_rows)

    def _group(self, features: Iterable[Any]) -> Measured:
        return many.group_values(self._answers, find_features(self._rows.features, features))

    def _interactions(self) -> Measured:
        players = len(self._rows.features)
        require_memory(16.0 * len(self) * players**2, "The interactions of all rows")
        return many.interactions(self._answers, np.arange(players))

    def _by_row_and_pair(self, values: np.ndarray) -> pd.DataFrame:
        names = self._rows.feature_index
        first, second = np.triu_indices(names.size, 1)
        in_order = values.take(group_indices(np.column_stack([first, second])), axis=1)
        pairs = pd.MultiIndex.from_arrays([names[first], names[second]])
        return pd.DataFrame(in_order, self._rows.labels, pairs, copy=False)

    def _headers(self) -> dict[str, Any]:
        return super()._headers() | {"base_value": self._answers.base_values}
