"""LightGBM's Booster, and its scikit-learn estimators."""

import re
from functools import cached_property, partial
from typing import Any

import lightgbm

from esvbench.adapters.base import NUMBER, Adapter, Column
from esvbench.adapters.classes import HIGHEST_SCORE
from esvbench.adapters.output import LOG_ODDS, PROBABILITY, RAW_SCORE, Output, two_sided
from esvbench.adapters.sklearn import EstimatorAdapter
from esvbench.data.alignment import ModelColumns

_PLACEHOLDER_NAME = re.compile(r"Column_\d+")  # What LightGBM calls the columns of an array.


def adapt(model: Any, method: str | None) -> Adapter:
    return BoosterAdapter(model) if isinstance(model, lightgbm.Booster) else LightGBMEstimator(model, method)


class BoosterAdapter(Adapter):
    def output(self) -> Output:
        if self._classes is None:
            return Output(self.model.predict, "prediction")
        if not self._objective:  # With an objective of the user's, it knows no link function.
            return self.raw_output()
        return Output(two_sided(self.model.predict, 1), PROBABILITY, classes=self._classes)

    def raw_output(self) -> Output:
        raw = partial(self.model.predict, raw_score=True)
        quantity = LOG_ODDS if self.gives_log_odds else RAW_SCORE
        return Output(raw if self._classes is None else two_sided(raw, 0), quantity, classes=self._classes)

    def columns(self) -> ModelColumns:
        names = self.model.feature_name()
        if all(map(_PLACEHOLDER_NAME.fullmatch, names)):
            return ModelColumns(None, len(names), trained_on_array=True)
        return ModelColumns(names, len(names))

    def column_kinds(self, names: list[str]) -> dict[str, Column]:
        places = self.model.params.get("categorical_column") or self.model.params.get("categorical_feature") or ()
        categories = zip(places, self.model.pandas_categorical or (), strict=False)
        categorical = {names[place]: Column("category", tuple(known), True) for place, known in categories}
        return dict.fromkeys(names, NUMBER) | categorical

    @property
    def gives_log_odds(self) -> bool:
        # A forest's raw score is the sum of its trees, where its probability comes from their mean.
        return self._objective == "binary sigmoid:1" and not self._description["average_output"]

    @cached_property
    def _description(self) -> dict[str, Any]:
        return self.model.dump_model(num_iteration=1)

    @property
    def _objective(self) -> str:
        return self._description.get("objective", "")

    @property
    def _classes(self) -> tuple[int, ...] | None:
        count = 2 if self._objective.startswith("binary") else self._description["num_class"]
        return tuple(range(count)) if count > 1 else None


class LightGBMEstimator(EstimatorAdapter):
    def own_raw_output(self) -> Output:
        raw = partial(self.model.predict, raw_score=True)
        return self.raw_scores(raw, BoosterAdapter(self.model.booster_).gives_log_odds, HIGHEST_SCORE)

    def columns(self) -> ModelColumns:
        return BoosterAdapter(self.model.booster_).columns()

    def column_kinds(self, names: list[str]) -> dict[str, Column]:
        return BoosterAdapter(self.model.booster_).column_kinds(names)
