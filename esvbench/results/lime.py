"""Linear-LIME's sparse linear fits."""

from typing import Any

import pandas as pd

from esvbench.results.base import Result, Results
from esvbench.solvers.answers import LimeAnswers


class LimeExplanation(Result):
    """A sparse linear fit around one row. It is `exact` for `samples="all"`."""

    _answers: LimeAnswers

    @property
    def weights(self) -> pd.Series:
        """Each feature's weight, which is 0 if it is left out of the fit."""
        return self._by_feature(self._answers.weights, "weight")

    @property
    def std_error(self) -> pd.Series:
        """How far each weight may be from that of infinitely many samples, with the same chosen features."""
        return self._by_feature(self._answers.errors, "std_error")

    @property
    def intercept(self) -> float:
        """The fit's value with no feature present."""
        return float(self._answers.intercepts[self._index])

    @property
    def r_squared(self) -> float:
        """The weighted share of the output's variance that the fit explains."""
        return float(self._answers.r_squared[self._index])

    @property
    def samples(self) -> int | str:
        """The number of masks that were drawn, or "all"."""
        return self._answers.samples[self._index]

    @property
    def rows_per_sample(self) -> int | None:
        """The number of background rows behind each mask, or None if it met them all."""
        return self._answers.rows_per_sample[self._index]

    def _fields(self) -> dict[str, Any]:
        fit = {name: getattr(self, name) for name in ("intercept", "r_squared", "samples", "rows_per_sample")}
        return {"weights": self._as_dict(self._answers.weights), "std_error": self._as_dict(self._answers.errors)} | fit


class LimeResults(Results[LimeExplanation]):
    """A `LimeExplanation` for each row."""

    _row_class = LimeExplanation

    @property
    def weights(self) -> pd.DataFrame:
        """Rows x features of weights."""
        return self.effects

    @property
    def std_error(self) -> pd.DataFrame:
        """The standard errors of `weights`."""
        return self._by_row_and_feature("effect_errors")
