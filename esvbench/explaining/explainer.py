"""A model and its background, read and checked once, and then used for any rows."""

import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from esvbench.data.alignment import Aligned, align, check_background
from esvbench.data.containers import Container, as_container, row_count, take_rows
from esvbench.data.correlated import CORRELATED, groups_of_columns
from esvbench.data.single_rows import row_form
from esvbench.errors import InputError, whole_number
from esvbench.explaining.advice import in_python
from esvbench.explaining.analysis import Analysis
from esvbench.explaining.checks.shortcut import Disagreement
from esvbench.explaining.methods.base import Method
from esvbench.explaining.methods.lime import Lime
from esvbench.explaining.methods.patterns import Patterns
from esvbench.explaining.methods.shapley import Shapley
from esvbench.explaining.prepared import PreparedModel
from esvbench.explaining.request import ALL_TARGETS, Request
from esvbench.explaining.value_functions import find_value_function
from esvbench.explaining.value_functions.base import Call, DroppedShortcuts
from esvbench.games.tabular import TabularModel
from esvbench.results.base import Results
from esvbench.results.compared import Compared
from esvbench.results.lime import LimeExplanation, LimeResults
from esvbench.results.many import ShapleyResults
from esvbench.results.patterns import PatternExplanation, PatternResults
from esvbench.results.rows import Sources
from esvbench.results.shapley import Explanation
from esvbench.system.signatures import public
from esvbench.system.workers import check_workers
from esvbench.views.progress import progress_bar
from esvbench.views.words import counted, from_file

ModelOutput = Literal["default", "raw"]
Samples = int | Literal["all"]
FeatureGroups = Mapping[Any, Sequence[Any]] | Sequence[Sequence[Any]] | Literal["correlated"]
OneHot = Sequence[str] | bool
Workers = int | Executor | Any  # Or a Dask client.

_NO_FILES = Sources()


class Explainer:
    """Explains a model's predictions by Shapley values, LIME or minimal patterns.

    The first call reads the model and the background, and later calls use that reading. Each answer is still
    compared with the model, and a model that has been fitted again is read again. An explainer keeps its own copy
    of the background. It can be called from several threads at once, and pickled whenever its model can.

    Args:
        model: A scikit-learn estimator or pipeline; an XGBoost, LightGBM, CatBoost, ONNX or PyTorch model; or a
            function from a batch of rows to one value, or one row of class scores, per row.
        background: A DataFrame, array or sparse matrix whose rows supply the values of absent features.
            A tree ensemble needs none: it then gets path-dependent TreeSHAP values of its raw score.
        target: The class to explain. The default is the second of two classes, or else each row's predicted class.
            "all" explains every class.
            A list gives a dict of results by class, from one pass.
        model_output: "raw" explains the library's raw score, such as log-odds.
        groups: Columns that act as one feature, as in `{"place": ["lat", "lon"]}`. "correlated" takes the
            `correlated_groups` of the background.
        one_hot: Prefixes of one-hot columns, each to act as one feature, as in `["sex"]`; or True for all.
        feature_names: Names for the columns of an array.
        background_sample: Use only this many random background rows.
        value_function: What a coalition of features is worth. "auto" means "interventional" with a background,
            and "path-dependent" without one.
        solver: "linear", "trees", "products", "sum", "table" or "estimate". "auto" takes the first that applies
            within the budget.
        budget: The most rows to send to the model for each explained row. The answer is exact if that suffices, and
            otherwise an estimate with standard errors. By default it is exact up to 4,000,000 rows.
        precision: An estimate stops once every standard error is this share of the row's largest value. The default
            is 0.01, or 0.02 for LIME. With a budget and no precision, it stops when the budget is spent.
        max_group_size: The largest groups to cover when there are too many features for all of them.
        seed: Fixes everything that is sampled.
        workers: A number of processes, a `concurrent.futures` executor, or a Dask client. A pickle keeps only a number.
        progress: Whether long work shows a bar, in a terminal or notebook.

    Example:
        >>> import esvbench
        >>> explainer = esvbench.Explainer(lambda rows: rows[:, 0] * rows[:, 1], background=[[0, 0], [2, 2]])
        >>> explainer.explain([3, 4]).shapley.tolist()
        [4.5, 5.5]
    """

    @public
    def __init__(
        self,
        model: Any,
        background: Any = None,
        *,
        target: Any = None,
        model_output: ModelOutput = "default",
        groups: FeatureGroups | None = None,
        one_hot: OneHot | None = None,
        feature_names: Sequence[Any] | None = None,
        background_sample: int | None = None,
        value_function: str = "auto",
        solver: str = "auto",
        budget: int | None = None,
        precision: float | None = None,
        max_group_size: int = 2,
        seed: int = 0,
        workers: Workers = 1,
        progress: bool = True,
    ) -> None:
        self._request = Request(target, model_output, seed, budget, precision)
        self._shapley = Shapley(solver, max_group_size)
        self._value_function = find_value_function(value_function, has_background=background is not None)
        check_workers(workers)
        self._workers, self._progress = workers, progress
        self._groups, self._one_hot, self._feature_names = groups, one_hot, feature_names
        self._model = model
        self._prepared = self._prepare()
        if isinstance(target, str) and target == ALL_TARGETS:  # Unless a class has that name.
            classes = self._prepared.explained.output.classes or ()
            self._request = replace(self._request, wants_all_targets=target not in classes)

        self._background: Container | None = None
        self._background_words = ""
        if background is None:
            _refuse_what_needs_a_background(background_sample, one_hot)
            self._check_groups_without_background()
            return
        whole = as_container(background, "background")
        check_background(self._prepared.columns, whole)
        if self._wants_correlated_groups:
            self._find_groups_in(whole)
        sample = _sample_of(whole, background_sample, seed)
        self._background = kept = self._keep(whole) if sample is None else sample
        self._background_words = counted(kept.shape[0], "row" if sample is None else "random row")

    def __repr__(self) -> str:
        background = f"a background of {self._background_words}" if self._background_words else "no background"
        return f"<Explainer of {self._prepared.adapter.name}, with {background}>"

    def __getstate__(self) -> dict[str, Any]:
        """Without what was read, which is read again, and without an executor, on which no result depends."""
        workers = self._workers if isinstance(self._workers, int) else 1
        return vars(self) | {"_prepared": None, "_workers": workers}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepared = self._prepare()

    @public
    def __call__(self, rows: Any) -> ShapleyResults | Compared:
        """The same as `explain_many`, in shap's spelling."""
        return self.explain_many(rows)

    @public
    def explain(self, row: Any) -> Explanation | Compared:
        """Shapley values, interactions and group values of one prediction.

        Args:
            row: A Series, a dict, a one-row DataFrame or sparse matrix, or a 1-D array.

        Returns:
            An `Explanation`, or a dict of them by class if `target` is a list.
        """
        return self._run_for_one(self._shapley, row)

    @public
    def explain_many(self, rows: Any) -> ShapleyResults | Compared:
        """Shapley values, interactions and group values of each row of a DataFrame or matrix.

        Returns:
            A `ShapleyResults`, or a dict of them by class if `target` is a list.
        """
        return self.run(self._shapley, rows)

    @public
    def linear_lime(
        self, row: Any, samples: Samples = 4000, max_features: int | None = 10
    ) -> LimeExplanation | Compared:
        """A sparse linear fit around one prediction.

        Args:
            samples: How many masks to draw, or "all" for the limit of infinitely many.
            max_features: The most features that get a weight, or None for all.

        Returns:
            A `LimeExplanation`, or a dict of them by class if `target` is a list.
        """
        return self._run_for_one(Lime(samples, max_features), row)

    @public
    def linear_lime_many(
        self, rows: Any, samples: Samples = 4000, max_features: int | None = 10
    ) -> LimeResults | Compared:
        """`linear_lime` for each row of a DataFrame or matrix."""
        return self.run(Lime(samples, max_features), rows)

    @public
    def minimal_patterns(self, row: Any, limit: int | None = 4) -> PatternExplanation:
        """Sets of features that keep a classifier's predicted class, and lose it without any one member.

        Args:
            limit: How many to search for, or None for all of them.

        Returns:
            A `PatternExplanation`. It is always for the predicted class, whatever `target` is.
        """
        return self._run_for_one(Patterns(limit), row)

    @public
    def minimal_patterns_many(self, rows: Any, limit: int | None = 4) -> PatternResults:
        """`minimal_patterns` for each row of a DataFrame or matrix."""
        return self.run(Patterns(limit), rows)

    def run(self, method: Method, rows: Any) -> Any:
        """Any method's results for the rows. docs/architecture.md shows how to write a method."""
        if not isinstance(method, Method):
            raise InputError(f"run takes a Method, not {method!r}; for Shapley values, call explain_many(rows).")
        route = self._prepared.routes.get(row_form(rows)) if method is self._shapley else None
        by_target = route.answer(rows) if route and not self._prepared.was_refitted else None
        by_target = by_target or self._answer_the_whole_way(method, rows)
        if self._request.has_many_targets and not method.explains_predicted_class:
            return Compared({results[0].target: results for results in by_target})
        return by_target[0]

    def _answer_the_whole_way(self, method: Method, rows: Any) -> list[Results[Any]]:
        if self._prepared.was_refitted:
            self._prepared = self._prepare()
        try:
            return self._answer(method, rows, may_be_refitted=self._prepared.was_used)
        except Disagreement:
            # The model may have been edited in place. If a fresh reading disagrees too, its shortcut is dropped.
            self._prepared = self._prepare()
            return self._answer(method, rows, may_be_refitted=False)

    def _analysis(
        self, methods: Sequence[Method], rows: Any, files: Sources = _NO_FILES, may_be_refitted: bool = False
    ) -> Analysis:
        prepared = self._prepared
        prepared.was_used = True
        call = Call(self._align(rows), self._request, DroppedShortcuts(may_be_refitted))
        return Analysis(prepared, call, methods, self._workers, self._sources(files))

    def _sources(self, files: Sources) -> Sources:
        return Sources(
            model=from_file(self._prepared.adapter.name, files.model),
            data=files.data,
            background=from_file(self._background_words, files.background),
        )

    def _find_groups_in(self, rows: Any) -> None:
        """For `groups="correlated"`. One-hot columns count as one feature, and become groups too."""
        aligned = align(self._prepared.columns, rows, rows, self._feature_names, None, self._one_hot)
        self._groups, self._one_hot = groups_of_columns(aligned.feature_values(slice(None))), None

    def _align(self, rows: Any) -> Aligned:
        prepared, naming = self._prepared, (self._feature_names, self._groups, self._one_hot)
        return align(prepared.columns, rows, self._background, *naming, prepared.with_types)

    def _answer(self, method: Method, rows: Any, may_be_refitted: bool) -> list[Results[Any]]:
        with (
            self._analysis([method], rows, may_be_refitted=may_be_refitted) as analysis,
            progress_bar("Explaining", self._progress) as show,
        ):
            analysis.advise(show, in_python)
            by_target = analysis.answer(analysis.rows, show)
            if len(analysis.rows) == 1 and method is self._shapley:
                self._keep_route(analysis, rows)
            return by_target

    def _keep_route(self, analysis: Analysis, row: Any) -> None:
        if (form := row_form(row)) is not None and (route := analysis.single_row_route(row, self._align)):
            analysis.model.keep_route(form, route)

    def _run_for_one(self, method: Method, row: Any) -> Any:
        if (count := row_count(row)) > 1:
            raise InputError(f"Expected one row and got {count:,}; for several, use the function ending in _many.")
        results = self.run(method, row)
        if isinstance(results, Compared):
            return Compared({target: one_row[0] for target, one_row in results.items()})
        return results[0]

    @property
    def _wants_correlated_groups(self) -> bool:
        return isinstance(self._groups, str) and self._groups == CORRELATED

    def _check_groups_without_background(self) -> None:
        """The features must not depend on which rows come first."""
        if self._wants_correlated_groups:
            raise InputError("With no background to find groups in, pass groups=esvbench.correlated_groups(data).")

    def _prepare(self) -> PreparedModel:
        return PreparedModel(self._model, self._request.model_output, self._value_function)

    def _keep(self, background: Container) -> Container:
        return copy.deepcopy(background)


class OneCallExplainer(Explainer):
    """For a function or a command. It does not outlive its call, so it needs no copy of the background."""

    def analysis(self, methods: Sequence[Method], rows: Any, files: Sources) -> Analysis:
        """For several methods at once, and for answering the rows a part at a time."""
        return self._analysis(methods, rows, files)

    def find_any_groups_in(self, rows: Any) -> None:
        """With no background, correlated groups are those of all the rows that will be explained."""
        if self._wants_correlated_groups:
            self._find_groups_in(rows)

    def _align(self, rows: Any) -> Aligned:
        self.find_any_groups_in(rows)
        return super()._align(rows)

    def _check_groups_without_background(self) -> None:
        pass

    def scores(self, method: Method, rows: Any) -> np.ndarray:
        """The model's own scores for the rows, of the output that the method explains."""
        games = self._prepared.deciding if method.explains_predicted_class else self._prepared.explained
        return TabularModel(games.output, self._align(rows).data).row_outputs

    def _keep(self, background: Container) -> Container:
        return background

    def _keep_route(self, analysis: Analysis, row: Any) -> None:
        pass


def _refuse_what_needs_a_background(background_sample: int | None, one_hot: OneHot | None) -> None:
    if background_sample is not None:
        raise InputError("background_sample needs a background to take its rows from.")
    if one_hot is True:
        raise InputError("Only a background can tell which columns are one-hot; name their prefixes, as in ['sex'].")


def _sample_of(background: Container, count: int | None, seed: int) -> Container | None:
    if count is None or whole_number("background_sample", count) >= background.shape[0]:
        return None
    chosen = np.random.default_rng(seed).choice(background.shape[0], count, replace=False)
    return take_rows(background, np.sort(chosen))
