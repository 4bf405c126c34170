"""CatBoost's models. After loading, they report no number of features, and a regressor has empty `classes_`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import catboost
from scipy.special import logit

from esvbench.adapters.catboost.columns import column_kinds
from esvbench.adapters.catboost.trees import read_forest
from esvbench.adapters.classes import HIGHEST_SCORE, ClassRule
from esvbench.adapters.columns import Column, FileColumn
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import PROBABILITY, Output
from esvbench.adapters.sklearn import EstimatorAdapter
from esvbench.data.alignment import ModelColumns

_LINKED_LOSSES = ("Poisson", "Tweedie", "RMSEWithUncertainty")


def load(path: Path) -> Any:
    form = "cbm" if path.read_bytes().startswith(b"CBM1") else "json"
    has_classes = len(catboost.CatBoost().load_model(str(path), form).classes_) > 0
    return (catboost.CatBoostClassifier() if has_classes else catboost.CatBoostRegressor()).load_model(str(path), form)


class CatBoostAdapter(EstimatorAdapter):
    library = "catboost"

    def output(self) -> Output:
        if not self._is_bare_classifier:
            return super().output()
        probabilities = partial(self.model.predict, prediction_type="Probability")
        rule = self.own_rule("predict_proba")
        return Output(probabilities, PROBABILITY, classes=self.classes, predict=self._predict_class, rule=rule)

    def deciding_output(self) -> Output:
        return self.output() if self._is_bare_classifier else super().deciding_output()

    def own_raw_output(self) -> Output:
        rule = HIGHEST_SCORE if self._threshold is None else ClassRule(column=1, cutoff=float(logit(self._threshold)))
        output = self.raw_scores(partial(self.model.predict, prediction_type="RawFormulaVal"), self._is_logistic, rule)
        return replace(output, predict=self._predict_class) if self.classes else output

    def own_rule(self, method: str) -> ClassRule | None:
        return HIGHEST_SCORE if self._threshold is None else ClassRule(column=1, cutoff=self._threshold)

    def columns(self) -> ModelColumns:
        names = self.model.feature_names_
        if names is None:  # It is not fitted, and will say so when it is called.
            return ModelColumns()
        if names == [str(place) for place in range(len(names))]:
            return ModelColumns(None, len(names))
        return ModelColumns(names, len(names))

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return column_kinds(self.model, columns)

    def forest(self, output: Output) -> Forest | None:
        has_link = self.model.get_all_params().get("loss_function", "").startswith(_LINKED_LOSSES)
        return read_forest(self.model) if output.is_raw or (output.quantity == "prediction" and not has_link) else None

    @property
    def _is_bare_classifier(self) -> bool:
        """The class `CatBoost` predicts raw scores unless it is told otherwise."""
        return self.classes is not None and not hasattr(self.model, "predict_proba")

    @property
    def _is_logistic(self) -> bool:
        return self.model.get_all_params().get("loss_function") in ("Logloss", "CrossEntropy")

    @property
    def _threshold(self) -> float | None:
        stored = self.model.get_metadata().get("binclass_probability_threshold")
        return None if stored is None else float(stored)

    def _predict_class(self, batch: object) -> object:
        return self.model.predict(batch, prediction_type="Class")


adapt = CatBoostAdapter
