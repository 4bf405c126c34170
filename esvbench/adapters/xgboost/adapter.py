"""XGBoost's Booster, and its scikit-learn estimators."""

import json
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from scipy.special import softmax

from esvbench.adapters.base import Adapter
from esvbench.adapters.classes import HIGHEST_SCORE
from esvbench.adapters.columns import Column, FileColumn
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import LOG_ODDS, Kind, Output, two_sided
from esvbench.adapters.sklearn import EstimatorAdapter
from esvbench.adapters.xgboost.categories import column_kinds
from esvbench.adapters.xgboost.objectives import LOG_ODDS_OBJECTIVES, link_of
from esvbench.adapters.xgboost.trees import read_forest
from esvbench.data.alignment import ModelColumns
from esvbench.data.containers import is_sparse

_ESTIMATORS = {"classifier": xgboost.XGBClassifier, "regressor": xgboost.XGBRegressor, "ranker": xgboost.XGBRanker}


def adapt(model: Any, method: str | None) -> Adapter:
    return BoosterAdapter(model) if isinstance(model, xgboost.Booster) else XGBoostEstimator(model, method)


def load(path: Path) -> Any:
    """Loads the file as the estimator that saved it, if one did. Unlike a Booster, that stops at its best round."""
    saved = bytearray(path.read_bytes())
    booster = xgboost.Booster(model_file=saved)
    estimator_type = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if estimator_type not in _ESTIMATORS:
        return booster
    model = _ESTIMATORS[estimator_type](enable_categorical=True)
    model.load_model(saved)
    return model


class BoosterAdapter(Adapter):
    library = "xgboost"
    takes_matrix, has_editable_leaves = True, False

    def output(self) -> Output:
        predict = partial(self._predict, margin=False)
        if self._objective == "binary:logitraw":
            return self.raw_output()
        if self._classes is None:
            kind = Kind.PROBABILITY if self._objective == "binary:logistic" else Kind.PREDICTION
            return Output(predict, kind, is_multilabel=self.is_multilabel)
        if self._objective == "multi:softmax":  # Its own prediction is the class's number.
            return Output(self._softmax, Kind.PROBABILITY, classes=self._classes, predict=predict)
        kind = Kind.VOTE if self._objective == "binary:hinge" else Kind.PROBABILITY
        return Output(two_sided(predict, 1), kind, classes=self._classes)

    def raw_output(self) -> Output:
        margin = partial(self._predict, margin=True)
        return Output(
            margin if self._classes is None else two_sided(margin, 0),
            Kind.RAW_SCORE,
            classes=self._classes,
            detail=LOG_ODDS if self._objective in LOG_ODDS_OBJECTIVES else "",
            is_multilabel=self.is_multilabel,
        )

    def columns(self) -> ModelColumns:
        names = self.model.feature_names
        return ModelColumns(names and list(names), self.model.num_features(), trained_on_array=names is None)

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return column_kinds(self.model, columns)

    def fitted_state(self) -> list[Any]:
        return [*super().fitted_state(), self.model.num_boosted_rounds()]

    def is_rowwise(self) -> bool:
        return self.is_stock_class

    def forest(self, output: Output, missing: float = np.nan, rounds: int | None = None) -> Forest | None:
        if self._is_linear:
            return None
        return read_forest(self.model, link_of(self._objective, self._targets, output.kind), missing, rounds)

    @property
    def is_multilabel(self) -> bool:
        return self._objective.startswith("binary:") and self._targets > 1

    @cached_property
    def _learner(self) -> dict[str, Any]:
        return json.loads(self.model.save_config())["learner"]

    @property
    def _objective(self) -> str:
        return self._learner["objective"]["name"]

    @property
    def _targets(self) -> int:
        return int(self._learner["learner_model_param"]["num_target"])

    @property
    def _is_linear(self) -> bool:
        return self._learner["gradient_booster"]["name"] == "gblinear"

    @property
    def _classes(self) -> tuple[int, ...] | None:
        if self._objective.startswith("multi:"):
            return tuple(range(int(self._learner["learner_model_param"]["num_class"])))
        return (0, 1) if self._objective.startswith("binary:") and self._targets == 1 else None

    def _predict(self, batch: Any, margin: bool) -> Any:
        # It cannot predict in place from a linear booster, or from SciPy's newer sparse arrays.
        if self._is_linear or is_sparse(batch):
            matrix = xgboost.DMatrix(batch, feature_types=self.model.feature_types, enable_categorical=True)
            return self.model.predict(matrix, output_margin=margin, validate_features=False)
        return self.model.inplace_predict(batch, predict_type="margin" if margin else "value")

    def _softmax(self, batch: Any) -> Any:
        return softmax(self._predict(batch, margin=True), axis=1)


class XGBoostEstimator(EstimatorAdapter):
    library = "xgboost"
    takes_matrix, has_editable_leaves = True, False

    def library_raw_output(self) -> Output:
        margin = partial(self.model.predict, output_margin=True)
        return self.raw_scores(margin, self.model.objective in LOG_ODDS_OBJECTIVES, HIGHEST_SCORE)

    def columns(self) -> ModelColumns:
        return self._booster.columns()

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return self._booster.column_kinds(columns)

    def forest(self, output: Output) -> Forest | None:
        best = getattr(self.model, "best_iteration", None)
        missing = np.nan if self.model.missing is None else self.model.missing
        return self._booster.forest(output, missing, None if best is None else best + 1)

    def fitted_state(self) -> list[Any]:
        return super().fitted_state() + self._booster.fitted_state()

    def predicts_several_labels(self) -> bool:
        return isinstance(self.model, xgboost.XGBClassifier) and self._booster.is_multilabel

    @cached_property
    def _booster(self) -> BoosterAdapter:
        return BoosterAdapter(self.model.get_booster())
