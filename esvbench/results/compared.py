"""Several results side by side: one for each class, or for each cohort."""

from typing import Any

import pandas as pd

from esvbench.results.displayed import Displayed


class Compared(Displayed, dict[Any, Any]):
    """A dict of results by class or, if `by` names what they were split by, by cohort."""

    plot_kinds = ("compared",)

    def __init__(self, results: Any = (), by: str | None = None) -> None:
        super().__init__(results)
        self.by = by

    def importance(self) -> pd.DataFrame:
        """Features x classes or cohorts, most important first."""
        frame = self._side_by_side([own.as_results().importance() for own in self.values()])
        return frame.loc[frame.mean(axis=1).sort_values(ascending=False, kind="stable").index]

    def importance_std_error(self) -> pd.DataFrame:
        frame = self._side_by_side([own.as_results().importance_std_error() for own in self.values()])
        return frame.loc[self.importance().index]

    def _side_by_side(self, columns: list[pd.Series]) -> pd.DataFrame:
        frame = pd.concat(columns, axis=1, ignore_index=True) if columns else pd.DataFrame()
        return frame.set_axis(pd.Index(list(self), name=self.by or "class", tupleize_cols=False), axis=1)
