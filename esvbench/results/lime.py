"""Linear-LIME's sparse linear fits."""

from typing import Any

import numpy as np
import pandas as pd

from esvbench.results.base import Result, Results
from esvbench.solvers.answers import LimeAnswers


class LimeExplanation(Result):
    """`exact` is true for `samples="all"`. See `Result` for the attributes that every method has."""

    plot_kinds = ("weights",)
    _answers: LimeAnswers

    @property
    def weights(self) -> pd.Series:
        """One weight per feature; 0 for those left out of the fit."""
        return self._by_feature(self._answers.weights, "weight")

    @property
    def std_error(self) -> pd.Series:
        """Of each weight, beside infinitely many samples of the whole background with the same chosen features."""
        return self._by_feature(self._answers.errors, "std_error")

    @property
    def intercept(self) -> float:
        return float(self._answers.intercepts[self._place])

    @property
    def r_squared(self) -> float:
        """The weighted share of the output's variance that the fit explains."""
        return float(self._answers.r_squared[self._place])

    @property
    def samples(self) -> int | str:
        return self._answers.samples[self._place]

    @property
    def rows_per_sample(self) -> int | None:
        """Background rows behind each mask, or None if it met them all."""
        return self._answers.rows_per_sample[self._place]

    def to_dict(self) -> dict[str, Any]:
        details = ("intercept", "r_squared", "samples", "rows_per_sample")
        return (
            super().to_dict()
            | {"weights": self._as_dict(self._answers.weights), "std_error": self._as_dict(self._answers.errors)}
            | {name: getattr(self, name) for name in details}
        )


class LimeResults(Results[LimeExplanation]):
    method, view, answers_type, effect_name = "lime", LimeExplanation, LimeAnswers, "weight"
    answers: LimeAnswers

    @property
    def weights(self) -> pd.DataFrame:
        """Rows x features."""
        return self._by_row_and_feature("weights")

    @property
    def std_error(self) -> pd.DataFrame:
        return self._by_row_and_feature("errors")

    @property
    def effects(self) -> pd.DataFrame:
        return self.weights

    @property
    def effect_errors(self) -> np.ndarray:
        return self.answers.errors

    def details(self) -> pd.DataFrame:
        return self._ranked_details(weight=self.answers.weights, std_error=self.answers.errors)
