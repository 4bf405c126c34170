"""The Shapley values of many rows, and what they say of the model as a whole."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.players import find_features
from esvbench.errors import whole_number
from esvbench.results.base import Results
from esvbench.results.displayed import ForShap
from esvbench.results.indices import named_index
from esvbench.results.rows import evenly_spaced
from esvbench.results.shapley import Explanation, groups_frame
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups import many
from esvbench.solvers.groups.base import NEGLIGIBLE, Measured, RankedGroup
from esvbench.solvers.groups.listing import group_indices
from esvbench.solvers.indices import Index
from esvbench.system.memory import require_memory


class ShapleyResults(Results[Explanation], ForShap):
    method, view, answers_type, effect_name = "shapley", Explanation, ShapleyAnswers, "shapley"
    plot_kinds = (*Results.plot_kinds, "groups", "interactions")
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
    def effect_errors(self) -> np.ndarray:
        return self.answers.errors

    @property
    def base_values(self) -> pd.Series:
        return self._by_row(self.answers.base_values, "base_value")

    @property
    def interactions(self) -> pd.DataFrame:
        """Rows x pairs of features, of the Shapley interaction index."""
        return self._by_row_and_pair(self._interactions().values)

    @property
    def interaction_std_error(self) -> pd.DataFrame:
        return self._by_row_and_pair(self._interactions().errors)

    def interaction_index(self, index: str = "k-SII", order: int | None = None) -> pd.DataFrame:
        """Rows x tuples of names, as for one row."""
        values, sets = named_index(self.answers, self.features, Index.named(index, order, len(self.rows.features)))
        return pd.DataFrame(values, self.rows.labels, sets, copy=False)

    def group_value(self, features: Iterable[Any]) -> pd.Series:
        """What the features contribute together in each row, in the model's units."""
        return self._by_row(self._group(features).values, "group_value")

    def group_std_error(self, features: Iterable[Any]) -> pd.Series:
        return self._by_row(self._group(features).errors, "std_error")

    def top_interactions(self, count: int = 10, *, max_rows: int | None = None) -> pd.DataFrame:
        """The pairs with the largest mean absolute interaction, as `strength`, and its signed `mean`.

        Args:
            count: The most pairs to list. Those that do not interact are left out.
            max_rows: Use only this many evenly spaced rows. `std_error` then allows for that.
        """
        return self.pairs_frame(self.strongest_pairs(max_rows), count)

    def pairs_frame(self, strongest: many.PairSizes, count: int) -> pd.DataFrame:
        pairs, sizes, means = strongest
        shown = slice(min(whole_number("count", count), np.count_nonzero(sizes.values > self.negligible)))
        names = [tuple(self.rows.features[player] for player in pair) for pair in pairs[shown]]
        columns = {"strength": sizes.values[shown], "mean": means[shown], "std_error": sizes.errors[shown]}
        return pd.DataFrame({"features": pd.Series(names, dtype=object)} | columns)

    def top_groups(self, max_size: int | None = None, *, max_rows: int | None = None) -> pd.DataFrame:
        """The group of each size with the largest mean absolute value, unless a smaller one does as well.

        Args:
            max_size: The largest size to consider.
            max_rows: As for `top_interactions`.
        """
        return groups_frame(self.rows.features, self.ranked_groups(max_size, max_rows))

    def strongest_pairs(self, max_rows: int | None = None, total_rows: int = 0) -> many.PairSizes:
        """`top_interactions` by places. These rows may be a sample of `total_rows`."""
        return many.strongest_pairs(self.studied(max_rows).answers, max(len(self), total_rows))

    def ranked_groups(
        self, max_size: int | None = None, max_rows: int | None = None, total_rows: int = 0
    ) -> list[RankedGroup]:
        """`top_groups` by places. These rows may be a sample of `total_rows`."""
        largest = len(self.rows.features) if max_size is None else whole_number("max_size", max_size)
        return many.top_groups(self.studied(max_rows).answers, max(len(self), total_rows), largest) if self else []

    def studied(self, max_rows: int | None) -> "ShapleyResults":
        """The rows that speak for all. By default that is all, unless each row's groups take long."""
        most = many.reach_of(self.answers, 0).rows if max_rows is None else whole_number("max_rows", max_rows, 2)
        return self if len(self) <= most else self[evenly_spaced(len(self), int(most))]

    @property
    def negligible(self) -> float:
        """An effect this small is rounding, as far as a float32 model can tell."""
        return NEGLIGIBLE * float(np.abs(self.answers.values).mean(axis=0).max(initial=0)) if self else 0.0

    def details(self) -> pd.DataFrame:
        return self._ranked_details(shapley=self.answers.values, std_error=self.answers.errors)

    def _group(self, features: Iterable[Any]) -> Measured:
        return many.group_values(self.answers, find_features(self.rows.features, features))

    def _interactions(self) -> Measured:
        players = len(self.rows.features)
        require_memory(16.0 * len(self) * players**2, "The interactions of all rows")
        return many.interactions(self.answers, np.arange(players))

    def _by_row_and_pair(self, values: np.ndarray) -> pd.DataFrame:
        names = self.rows.feature_index
        first, second = np.triu_indices(names.size, 1)
        in_order = values.take(group_indices(np.column_stack([first, second])), axis=1)
        pairs = pd.MultiIndex.from_arrays([names[first], names[second]])
        return pd.DataFrame(in_order, self.rows.labels, pairs, copy=False)

    def _headers(self) -> dict[str, Any]:
        return super()._headers() | {"base_value": self.answers.base_values}
