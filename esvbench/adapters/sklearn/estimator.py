"""The adapter of anything with scikit-learn's methods. The boosters' own estimators extend it."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from esvbench import adapters
from esvbench.adapters.base import METHODS, Adapter, LastStep, UnreadStep
from esvbench.adapters.classes import ClassRule
from esvbench.adapters.columns import Column, FileColumn
from esvbench.adapters.combination import Combination
from esvbench.adapters.forest import Forest
from esvbench.adapters.output import LOG_ODDS, Function, Kind, Output, two_sided, votes
from esvbench.adapters.products import Products
from esvbench.adapters.sklearn.classes import class_rule, scores_pairs, stock_rule
from esvbench.adapters.sklearn.columnwise import first_unknown, is_columnwise, sources_along
from esvbench.adapters.sklearn.combinations import raw_scores_of_members, read_combination
from esvbench.adapters.sklearn.kernels import read_products
from esvbench.adapters.sklearn.kinds import column_kinds
from esvbench.adapters.sklearn.linear import anomaly_terms, decision_terms, probability_terms, regression_terms
from esvbench.adapters.sklearn.members import RAW
from esvbench.adapters.sklearn.trees import AVERAGED_TREES, has_log_link, mean_path_length, read_forest
from esvbench.adapters.sklearn.wrappers import decider, leaves, members, stock_name, unwrap
from esvbench.data.alignment import ModelColumns
from esvbench.data.encoding import Encoder
from esvbench.errors import InputError

_ALWAYS_LOG_ODDS = ("LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis")
_ROWWISE_WRAPPERS = (
    "CalibratedClassifierCV",
    "MultiOutputRegressor",
    "OneVsRestClassifier",
    "VotingClassifier",
    "VotingRegressor",
)
_ROWWISE_MODULES = (
    *("sklearn.linear_model.", "sklearn.svm.", "sklearn.tree.", "sklearn.neural_network.", "sklearn.ensemble._forest"),
    *("sklearn.ensemble._hist_gradient_boosting", "xgboost.", "lightgbm.", "catboost."),
)


class EstimatorAdapter(Adapter):
    library = "sklearn"

    def output(self) -> Output:
        if self.method:
            return self.output_of(self.method)
        if self._kind == "outlier_detector":
            preferred = ["decision_function", "predict"]
        else:
            preferred = self._score_methods() if self.classes or self._is_multilabel else ["predict_proba"]
        method = next((name for name in [*preferred, "predict"] if hasattr(self.model, name)), None)
        if method is None:
            raise InputError(f"The model must be callable or have a predict method; got {type(self.model).__name__}.")
        return self.output_of(method)

    def raw_output(self) -> Output:
        steps, core, _ = unwrap(self.model)
        if core is self.model:
            return replace(self.library_raw_output(), source=RAW)
        # A search or a threshold passes no options on, so the model behind it is called directly.
        behind = adapters.adapt(core).raw_output()
        function = partial(_after_steps, steps, behind.function)
        if behind.classes is None or behind.predict is None:
            return replace(behind, function=function, linear_terms=None)
        rule = behind.rule if unwrap(self.model).threshold is None else None
        return replace(behind, function=function, linear_terms=None, predict=self.model.predict, rule=rule)

    def deciding_output(self) -> Output:
        chosen = self.output()
        if chosen.classes is None or not hasattr(self.model, "predict"):
            return chosen
        whole_model = type(self)(self.model)
        candidates = map(whole_model.output_of, [chosen.source, *self._score_methods(), "predict"])
        return next(output for output in candidates if output.rule is not None)

    def columns(self) -> ModelColumns:
        steps, core, _ = unwrap(self.model)
        first = [*steps, core][0]
        if first is not self.model and (known := adapters.adapt(first).columns()) != ModelColumns():
            return known
        names, width = getattr(self.model, "feature_names_in_", None), getattr(self.model, "n_features_in_", None)
        inner = members(self.model)
        if inner and (names is None or any(_made_up_by(member, names) for member in inner)):
            return adapters.adapt(inner[0]).columns()
        if names is not None:
            return ModelColumns([str(name) for name in names], width)
        return ModelColumns(None, width, trained_on_array=bool(stock_name(self.model)) and width is not None)

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return column_kinds(self.model, columns)

    def fitted_state(self) -> list[Any]:
        core = unwrap(self.model).core
        return super().fitted_state() + ([] if core is self.model else adapters.adapt(core).fitted_state())

    @property
    def is_stock_class(self) -> bool:
        return super().is_stock_class or bool(stock_name(self.model))

    def is_rowwise(self) -> bool:
        steps, core, _ = unwrap(self.model)
        is_known = all(is_columnwise(leaf) and stock_name(leaf) for step in steps for leaf in leaves(step))
        if is_known and stock_name(core) in _ROWWISE_WRAPPERS:
            return all(adapters.adapt(member).is_rowwise() for member in members(core))
        return is_known and type(core).__module__.startswith(_ROWWISE_MODULES)

    def may_change_input(self) -> bool:
        steps, core, _ = unwrap(self.model)
        return bool(steps or members(core)) or not self.is_rowwise()  # A scaler may be told not to copy.

    def last_step(self, output: Output) -> LastStep | None:
        behind = self._behind_steps(output)
        return behind if all(map(is_columnwise, unwrap(self.model).steps)) else None

    def unread_step(self, output: Output) -> UnreadStep | None:
        unknown = map(first_unknown, unwrap(self.model).steps)
        name = next((type(step).__name__ for step in unknown if step is not None), None)
        behind = self._behind_steps(output)
        return UnreadStep(name, behind.adapter, behind.output) if name and behind else None

    def combination(self, output: Output) -> Combination | None:
        return read_combination(self.model, self._method_behind(output))

    def products(self, output: Output) -> Products | None:
        return read_products(self.model, self._method_behind(output))

    def forest(self, output: Output) -> Forest | None:
        return read_forest(self.model, output.kind)

    @property
    def name(self) -> str:
        core = unwrap(self.model).core
        return super().name if core is self.model else f"{type(core).__name__} in a {super().name}"

    @cached_property
    def classes(self) -> tuple[Any, ...] | None:
        if self._kind == "clusterer" and hasattr(core := unwrap(self.model).core, "labels_"):
            return tuple(np.unique(core.labels_).tolist())
        known = getattr(self.model, "classes_", None)
        if known is None or not len(known) or self._is_multilabel:
            return None
        if any(np.ndim(label) for label in known):
            raise InputError("The model predicts several labels at once; pass a function that returns one of them.")
        return tuple(np.asarray(known).tolist())

    def rule_of(self, method: str) -> ClassRule | None:
        return stock_rule(self.model, method)

    def predicts_several_labels(self) -> bool:
        """For a model that is no wrapper. Its `classes_` then number the labels, and each has a score of its own."""
        # Networks and ridge classifiers tell that only in this private attribute. A test guards the name.
        target_type = getattr(getattr(self.model, "_label_binarizer", None), "y_type_", "")
        return target_type.startswith("multilabel") or getattr(self.model, "multilabel_", False)

    def library_raw_output(self) -> Output:
        """The raw score of a model that is no wrapper."""
        name = stock_name(self.model)
        if self.classes and "decision_function" in self._score_methods():
            gives_log_odds = name in _ALWAYS_LOG_ODDS or (name and getattr(self.model, "loss", None) == "log_loss")
            detail = LOG_ODDS if gives_log_odds and len(self.classes) == 2 else ""
            return replace(self.output_of("decision_function"), kind=Kind.RAW_SCORE, detail=detail)
        if name == "IsolationForest":
            return Output(partial(mean_path_length, self.model), Kind.RAW_SCORE, detail="mean path length")
        if has_log_link(self.model):
            return Output(partial(_logarithm, self.model.predict), Kind.RAW_SCORE, detail="log of the prediction")
        if self._is_multilabel and hasattr(self.model, "decision_function"):
            return replace(self.output_of("decision_function"), kind=Kind.RAW_SCORE)
        if of_members := raw_scores_of_members(self.model, self.classes):
            return of_members
        if name in AVERAGED_TREES or not (self.classes or hasattr(self.model, "predict_proba")):
            return adapters.adapt(self.model).output()
        return super().raw_output()

    def raw_scores(self, function: Function, gives_log_odds: bool, rule: ClassRule | None) -> Output:
        """The raw output of a library that has its own way to it."""
        if self.classes is None:
            detail = LOG_ODDS if gives_log_odds and self._is_multilabel else ""
            return Output(function, Kind.RAW_SCORE, detail=detail, is_multilabel=self._is_multilabel)
        return Output(
            two_sided(function, 0),
            Kind.RAW_SCORE,
            RAW,
            self.classes,
            predict=self.model.predict,
            rule=rule,
            detail=LOG_ODDS if gives_log_odds and len(self.classes) == 2 else "",
        )

    @cached_property
    def _is_multilabel(self) -> bool:
        core = decider(self.model).core
        adapter = self if core is self.model else adapters.adapt(core)
        return isinstance(adapter, EstimatorAdapter) and adapter.predicts_several_labels()

    @cached_property
    def _kind(self) -> str | None:
        core = unwrap(self.model).core
        if not any(base.__module__.startswith("sklearn.") for base in type(core).__mro__):
            return None
        return core.__sklearn_tags__().estimator_type if hasattr(core, "get_params") else None

    def _behind_steps(self, output: Output) -> LastStep | None:
        steps, core, threshold = unwrap(self.model)
        if core is self.model:
            return None
        behind = adapters.adapt(core)
        if not isinstance(behind, EstimatorAdapter) or (threshold is not None and output.source == "predict"):
            return None
        inner = behind.raw_output() if output.source == RAW else behind.output_of(output.source)
        encoder = Encoder(partial(_transform, steps), partial(sources_along, steps))
        return LastStep(encoder if steps else None, behind, inner)

    def _method_behind(self, output: Output) -> str:
        """A raw output is most often one of the model's methods."""
        return self.library_raw_output().source if output.source == RAW else output.source

    def _score_methods(self) -> list[str]:
        """The methods that give one score per class, best first."""
        methods = [name for name in METHODS if name != "predict" and hasattr(self.model, name)]
        return [name for name in methods if name != "decision_function" or not scores_pairs(self.model)]

    def output_of(self, method: str) -> Output:
        function, classes = getattr(self.model, method), self.classes
        if classes is None:
            return self._output_without_classes(function, method)
        if method not in self._score_methods():
            return votes(self.model.predict, classes)
        # A method that the user passed is explained as it is, whatever class `predict` gives.
        predict = getattr(self.model, "predict", None)
        rule = class_rule(self.model, method) if predict and not self.method else None
        if method == "predict_proba":
            terms = probability_terms(self.model)
            return Output(function, Kind.PROBABILITY, method, classes, predict=predict, rule=rule, linear_terms=terms)
        terms = decision_terms(self.model)
        scores = two_sided(function, 0)
        return Output(scores, Kind.SCORE, method, classes, predict=predict, rule=rule, linear_terms=terms)

    def _output_without_classes(self, function: Function, method: str) -> Output:
        if self._is_multilabel:
            kind = {"predict": Kind.VOTE, "predict_proba": Kind.PROBABILITY}.get(method, Kind.SCORE)
            return Output(function, kind, method, is_multilabel=True)
        if method == "predict":
            return Output(function, Kind.PREDICTION, linear_terms=regression_terms(self.model))
        if method == "predict_proba":
            return Output(function, Kind.PROBABILITY, method, numbers_its_classes=True)
        if self._kind == "outlier_detector":
            terms = anomaly_terms(self.model)
            return Output(function, Kind.ANOMALY_SCORE, method, linear_terms=terms, detail="below 0 is an outlier")
        return Output(function, Kind.SCORE, method)


def _transform(steps: list[Any], batch: Any) -> Any:
    for step in steps:
        batch = step.transform(batch)
    return batch


def _logarithm(function: Function, batch: Any) -> Any:
    return np.log(function(batch))


def _made_up_by(member: Any, names: Any) -> bool:
    """LightGBM 4.6 makes up names for an array's columns, and a wrapper takes them over as if they were real."""
    has_them = np.array_equal(getattr(member, "feature_names_in_", []), names)
    return has_them and adapters.adapt(member).columns().names is None


def _after_steps(steps: list[Any], function: Function, batch: Any) -> Any:
    return function(_transform(steps, batch))
