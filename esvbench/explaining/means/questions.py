"""The mean loss and the shift, each as one `Explanation`."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from esvbench.adapters.links import LOGISTIC, SOFTMAX
from esvbench.adapters.output import Kind
from esvbench.data.distributions import moved_distributions
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError, listing
from esvbench.explaining.advice import Spelling, in_python, mean_advice
from esvbench.explaining.budget import MOST_CHECK_ROWS
from esvbench.explaining.checks.model import CheckedModel, ask_all, check_model
from esvbench.explaining.checks.tolerance import is_close
from esvbench.explaining.explainer import OneCallExplainer
from esvbench.explaining.means.labels import labels_by_row
from esvbench.explaining.means.measures import LogLoss, LogLossOfRawScores, LossFunction, Score, choose_loss
from esvbench.explaining.means.solving import MeanAnalysis
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Call, DroppedShortcuts
from esvbench.explaining.value_functions.interventional.value_function import Interventional
from esvbench.games.means import Measure
from esvbench.results.base import ranking
from esvbench.results.rows import Mean, Quantity, Question, Rows, Sources
from esvbench.results.shapley import Explanation
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.views.progress import progress_bar

_DESCRIBED_FEATURES = 6
_PROBABILITY_ROUNDING = np.array(1e-6)
_NO_BETTER = 0.98
_LIKE_SHUFFLED = (
    "The model does hardly better with these labels than with shuffled ones; check that they belong to these rows."
)


class MeanExplainer(OneCallExplainer):
    """Its `spell` writes an option as the user would, for the notice of a long job."""

    spell: Spelling = staticmethod(in_python)

    def loss(
        self, rows: Any, labels: Any, loss: str | LossFunction | None, is_symmetric: bool, files: Sources
    ) -> Explanation:
        """`is_symmetric` says that the rows are the background."""
        call, explained = self._call(rows), self._interventional
        checked, data = _checked(explained, call), call.aligned.data
        by_row = labels_by_row(labels, rows.index if isinstance(rows, pd.DataFrame) else None, data.row_count)
        dtype = np.asarray(checked.output.function(data.rows(slice(2)))).dtype
        measure = choose_loss(loss, by_row, checked.output, checked.scores, dtype)
        if isinstance(measure, LogLoss) and (raw := _raw_scores_behind(explained, checked, call)):
            (explained, checked), measure = raw, LogLossOfRawScores(measure.labels, measure.columns)
        answers, words = self._answer_mean(explained, call, checked, measure, is_symmetric), f"mean {measure.words}"
        if is_symmetric and 0 < _NO_BETTER * answers.base_values[0] < answers.predictions[0]:
            warnings.warn(_LIKE_SHUFFLED, stacklevel=1)
        quantity = Quantity(Kind.OUTPUT, words, has_classes=False)
        return self._explanation(call, answers, quantity, words, None, Mean(Question.LOSS, data.row_count), files)

    def shift(self, after: Any, files: Sources) -> Explanation:
        """The background is the data from before."""
        call = self._call(after)
        checked = _checked(self._interventional, call)
        output, aligned = checked.output, call.aligned
        if self._request.has_many_targets or (self._request.target is None and len(output.classes or ()) > 2):
            raise InputError(
                f"A shift is that of one output; choose it with target, from {listing(output.classes or ())}."
            )
        column = int(target_columns(output, self._request, 1, None)[0, 0])
        answers = self._answer_mean(self._interventional, call, checked, Score(column), is_symmetric=False)

        leading = ranking(answers.values[0], answers.varies[0])[:_DESCRIBED_FEATURES]
        before = FeatureValues(aligned.data.background(slice(None)), aligned.data.players)
        moved = moved_distributions(before, aligned.feature_values(slice(None)), aligned.column_names, leading.tolist())
        quantity = Quantity(output.kind, f"mean {output.quantity}", has_classes=output.classes is not None)
        mean = Mean(Question.SHIFT, aligned.data.row_count, moved)
        words = f"mean {output.description(column)}"
        return self._explanation(call, answers, quantity, words, output.label(column), mean, files)

    def _call(self, rows: Any) -> Call:
        """The answer may sample interactions later, and the user may have changed their arrays by then."""
        aligned = self._align(rows)
        return Call(aligned._replace(data=aligned.data.detached()), self._request, DroppedShortcuts())

    @property
    def _interventional(self) -> Interventional:
        assert isinstance(self._prepared.explained, Interventional)
        return self._prepared.explained

    def _answer_mean(
        self, explained: Interventional, call: Call, checked: CheckedModel, measure: Measure, is_symmetric: bool
    ) -> ShapleyAnswers:
        background_scores = ask_all(checked.output, checked.data, checked.background)
        analysis = MeanAnalysis(
            explained,
            call,
            checked,
            background_scores,
            measure,
            self._shapley.max_group_size,
            self._workers,
            is_symmetric,
        )
        with progress_bar("Explaining", self._progress) as show:
            show.advice = lambda: mean_advice(call, self.spell)
            show.watch_first_step()
            return analysis.answer(show)

    def _explanation(
        self,
        call: Call,
        answers: ShapleyAnswers,
        quantity: Quantity,
        words: str,
        target: Any,
        mean: Mean,
        files: Sources,
    ) -> Explanation:
        rows = Rows(
            labels=pd.Index([None]),
            features=call.aligned.data.players.names,
            values=None,
            quantity=quantity,
            outputs=boxed(words),
            targets=boxed(target),
            sources=self._sources(files),
            dropped_shortcuts=dict(call.dropped),
            value_function=Interventional.name,
            mean=mean,
        )
        return self._shapley.make_results(rows, answers)[0]


def _checked(explained: Interventional, call: Call) -> CheckedModel:
    any_target = replace(call.request, target=0, wants_all_targets=False)  # No row's own class is needed.
    return check_model(explained.adapter, explained.output, call.aligned, any_target, MOST_CHECK_ROWS)


def _raw_scores_behind(
    explained: Interventional, checked: CheckedModel, call: Call
) -> tuple[Interventional, CheckedModel] | None:
    """Of a classifier whose probabilities are their logistic or softmax function."""
    classes = len(checked.output.classes or ())
    link = LOGISTIC if classes == 2 else SOFTMAX
    if classes < 2 or explained.link() != link:
        return None
    raw = Interventional(explained.adapter, explained.adapter.raw_output())
    raw_checked = _checked(raw, call)
    return (raw, raw_checked) if is_close(link(raw_checked.scores.T).T, checked.scores, _PROBABILITY_ROUNDING) else None
