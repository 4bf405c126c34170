"""Several results side by side: one for each class, or for each cohort."""

from typing import Any, NoReturn

import pandas as pd

from esvbench.errors import InputError, listing
from esvbench.results.displayed import Displayed, ForShap
from esvbench.system.signatures import public


class UnknownLabelError(InputError, KeyError):
    __str__ = Exception.__str__  # A KeyError would put the sentence in quotes.


class Compared[T](Displayed, ForShap, dict[Any, T]):
    """A dict with a result for each class, or for each cohort.

    Attributes:
        by: For cohorts, the name of what the rows were divided by. For classes it is None.
    """

    def __init__(self, results: Any = (), by: str | None = None) -> None:
        super().__init__(results)
        self.by = by

    def __missing__(self, label: Any) -> NoReturn:
        raise UnknownLabelError(f"There is no result for {label!r}; choose from {listing(self)}.")

    def __getattr__(self, name: str) -> NoReturn:
        advice = f"choose one of its results first, by one of the labels {listing(self, 4)}"
        raise AttributeError(f"This is a dict of results, which has no attribute {name!r}; {advice}.")

    @public
    def importance(self) -> pd.DataFrame:
        """Returns features x classes or cohorts of mean absolute effects, most important first."""
        frame = self._side_by_side("importance")
        return frame.loc[frame.mean(axis=1).sort_values(ascending=False, kind="stable").index]

    @public
    def importance_std_error(self) -> pd.DataFrame:
        """Returns the standard errors of `importance`."""
        return self._side_by_side("importance_std_error").loc[self.importance().index]

    def _side_by_side(self, measure: str) -> pd.DataFrame:
        from esvbench.results.base import as_results  # That module makes cohorts, so it imports this one.

        members: list[Any] = list(self.values())
        columns = [getattr(as_results(member), measure)() for member in members]
        frame = pd.concat(columns, axis=1, ignore_index=True) if columns else pd.DataFrame()
        return frame.set_axis(pd.Index(list(self), name=self.by or "class", tupleize_cols=False), axis=1)
