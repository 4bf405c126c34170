"""CatBoost's models. After loading, they report no number of features, and a regressor has empty `classes_`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import catboost
from scipy.special import logit

from esvbench.adapters.catboost.columns import column_kinds
from esvbench.adapters.catboost.losses import LOG_ODDS_LOSSES, MULTILABEL_LOSSES, link_of, loss_of
from esvbench.adapters.catboost.trees import read_forest
from esvbench.adapters.classes import HIGHEST_SCORE, ClassRule
from esvbench.adapters.columns import Column, FileColumn
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import Kind, Output
from esvbench.adapters.sklearn import EstimatorAdapter
from esvbench.data.alignment import ModelColumns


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
        if self.predicts_several_labels():
            return Output(probabilities, Kind.PROBABILITY, is_multilabel=True)
        rule = self.rule_of("predict_proba")
        return Output(probabilities, Kind.PROBABILITY, classes=self.classes, predict=self._predict_class, rule=rule)

    def deciding_output(self) -> Output:
        return self.output() if self._is_bare_classifier else super().deciding_output()

    def library_raw_output(self) -> Output:
        rule = HIGHEST_SCORE if self._threshold is None else ClassRule(column=1, cutoff=float(logit(self._threshold)))
        raw = partial(catboost.CatBoost.predict, self.model, prediction_type="RawFormulaVal")  # A ranker has no option.
        output = self.raw_scores(raw, loss_of(self.model) in (*LOG_ODDS_LOSSES, *MULTILABEL_LOSSES), rule)
        return replace(output, predict=self._predict_class) if self.classes else output

    def rule_of(self, method: str) -> ClassRule | None:
        return HIGHEST_SCORE if self._threshold is None else ClassRule(column=1, cutoff=self._threshold)

    def columns(self) -> ModelColumns:
        names = self.model.feature_names_
        if names is None:  # It is not fitted, and will say so when it is called.
            return ModelColumns()
        if names == [str(index) for index in range(len(names))]:
            return ModelColumns(None, len(names))
        return ModelColumns(names, len(names))

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return column_kinds(self.model, columns)

    def fitted_state(self) -> list[Any]:
        """Fitting changes its trees in place."""
        if not self.model.is_fitted():
            return []
        return [self.model.get_metadata().get("model_guid"), self.model.tree_count_]

    def forest(self, output: Output) -> Forest | None:
        return read_forest(self.model, link_of(self.model, output.kind))

    def predicts_several_labels(self) -> bool:
        return loss_of(self.model) in MULTILABEL_LOSSES

    @property
    def _is_bare_classifier(self) -> bool:
        """The class `CatBoost` predicts raw scores unless it is told otherwise."""
        is_classifier = self.classes is not None or self.predicts_several_labels()
        return is_classifier and not hasattr(self.model, "predict_proba")

    @property
    def _threshold(self) -> float | None:
        stored = self.model.get_metadata().get("binclass_probability_threshold")
        return None if stored is None else float(stored)

    def _predict_class(self, batch: object) -> object:
        return self.model.predict(batch, prediction_type="Class")


adapt = CatBoostAdapter
