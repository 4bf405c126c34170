"""Holding a shortcut against the whole model: first on mixed rows, and then on the finished answers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from esvbench.adapters.output import Output
from esvbench.data.base import Data, Mixes
from esvbench.explaining.checks.model import CheckedModel, ask_all
from esvbench.explaining.checks.sides import evenly_spread
from esvbench.explaining.checks.tolerance import Summation, tolerance_for
from esvbench.games.tabular import TabularModel
from esvbench.solvers.answers import Answers, ShapleyAnswers

FEWEST_MIXES = 32
MIX = "a mix of two rows"
_ROW = "an explained row"
_MOST_MIXES = 1 << 14
_MOST_SAMPLE_ROWS = 128
_TRIAL_BACKGROUND_ROWS = 2
_MOST_MIX_FLAGS = 1 << 24  # Mixes times players.
_SUM_ROUNDING = 1e-13  # Of the sizes of the terms.
_BASE_ERRORS = 8  # How many standard errors a sampled base value may be off.


class Disagreement(Exception):
    """A shortcut gave another answer than the model. The message is the reason that the result gives."""


class BackgroundScores(NamedTuple):
    """Of the model itself, over the whole background as the user gave it."""

    means: np.ndarray
    tolerance: np.ndarray
    sample_rows: np.ndarray  # A later call asks the model about these again.
    sample_scores: np.ndarray


def score_background(model: CheckedModel, summation: Summation | None = None) -> BackgroundScores:
    scores = ask_all(model.output, model.data, model.background)
    sample = evenly_spread(len(scores), _MOST_SAMPLE_ROWS)
    return BackgroundScores(scores.mean(axis=0), tolerance_for(scores, summation=summation), sample, scores[sample])


def trial_background(size: int) -> np.ndarray:
    """The few rows against which a solver explains mixes. The explained rows are checked against all of them."""
    return evenly_spread(size, _TRIAL_BACKGROUND_ROWS)


class ShortcutCheck:
    """
    Args:
        mixes: How many random mixes of an explained row and a background row to try.
        background: It is called only if an answer has a base value. None if there is no background.
        summation: How the model adds up a score, if that is known.

    Attributes:
        check_estimates: For a shortcut whose estimates come from another kernel. It takes the estimated rows.
    """

    def __init__(
        self,
        model: CheckedModel,
        mixes: int,
        background: Callable[[], BackgroundScores] | None,
        summation: Summation | None = None,
    ) -> None:
        self.model, self.summation, self._background = model, summation, background
        self.check_estimates: Callable[[range], None] = lambda rows: None
        self._mix_count = min(mixes, _MOST_MIXES, max(FEWEST_MIXES, _MOST_MIX_FLAGS // len(model.data.players.names)))

    @property
    def background_scores(self) -> BackgroundScores | None:
        return self._background() if self._background else None

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @property
    def has_mixes(self) -> bool:
        return self._mix_count > 0

    @cached_property
    def mixes(self) -> Mixes:
        data, count = self.model.data, self._mix_count
        players = len(data.players.names)
        coins = np.unpackbits(self.random.integers(256, size=(count, -(-players // 8)), dtype=np.uint8), axis=1)
        return Mixes(
            rows=np.sort(self.random.integers(data.row_count, size=count)),
            background_rows=self.random.integers(data.background_size, size=count),
            present=np.ascontiguousarray(coins[:, :players]).view(bool),
        )

    @cached_property
    def mixed_scores(self) -> np.ndarray:
        """The whole model's scores for the mixes."""
        return TabularModel(self.model.output, self.model.data).in_batches(self.mixes)

    @cached_property
    def tolerance(self) -> np.ndarray:
        """For each of the model's scores."""
        if not self.has_mixes:
            return np.maximum(self.model.tolerance, tolerance_for(self.model.scores, summation=self.summation))
        return tolerance_for(self.model.scores, self.mixed_scores, summation=self.summation)

    def check_stand_in(self, stand_in: TabularModel) -> None:
        """For a shortcut that gives the scores of any mix, in place of the model."""
        self.check_scores(stand_in.row_outputs, stand_in.in_batches(self.mixes))

    def check_scores(self, of_rows: np.ndarray, of_mixes: np.ndarray) -> None:
        self._require(of_rows, self.model.scores, self.tolerance, _ROW)
        require_close(of_mixes, self.mixed_scores, self.tolerance, MIX)

    def check_mixed_answers(self, by_target: Sequence[ShapleyAnswers], targets: np.ndarray) -> None:
        """For a solver that has explained the mixes, each for the targets of its explained row."""
        for answers, columns in zip(by_target, targets[self.mixes.rows].T, strict=True):
            check_totals(answers, self.mixed_scores[np.arange(columns.size), columns], self.tolerance[columns], MIX)

    def check_answers(self, answers: Answers, rows: range, columns: np.ndarray) -> None:
        """The finished answers for those of the explained rows. `columns` has the explained score of each."""
        predictions = self.model.scores[np.arange(rows.start, rows.stop), columns]
        if not isinstance(answers, ShapleyAnswers):
            self._require(answers.predictions, predictions, self.tolerance[columns], _ROW)
            return
        background = self.background_scores
        tolerance = np.maximum(self.tolerance, background.tolerance if background else 0)[columns]
        self._require(answers.predictions, predictions, tolerance, _ROW)
        if background:
            base_tolerance = tolerance + _BASE_ERRORS * answers.base_errors
            self._require(answers.base_values, background.means[columns], base_tolerance, "the background's mean")
        check_totals(answers, predictions, tolerance, _ROW)
        if not answers.exact.all():
            self.check_estimates(rows)

    def refuse_if_form_matters(self) -> None:
        """If the cause is our change of the user's dtypes or index, then calling the model would be wrong too."""
        batch_rows = TabularModel(self.model.output, self.model.data).batch_rows
        for side in (self.model.rows, self.model.background):
            for batch in side.batches(batch_rows) if side.differs_when_mixed else ():
                side.refuse_if_form_matters(self.model.output, batch, self.tolerance)

    def _require(self, ours: np.ndarray, theirs: np.ndarray, tolerance: np.ndarray, what: str) -> None:
        try:
            require_close(ours, theirs, tolerance, what)
        except Disagreement:
            self.refuse_if_form_matters()
            raise


class MemberCheck(ShortcutCheck):
    """The check of a model inside a wrapper, on the wrapper's mixes. `data` is as it reaches that model."""

    def __init__(self, whole: ShortcutCheck, output: Output, data: Data, rows: range, summation: Summation) -> None:
        """Takes the explained rows that the member is asked about. There must be at least one."""
        whole_rows = Mixes.of_whole_rows(np.array(rows), len(data.players.names))
        scores = TabularModel(output, data).in_batches(whole_rows)
        model = whole.model._replace(output=output.settled(scores), data=data, scores=scores)
        super().__init__(model, len(whole.mixes.rows), background=None, summation=summation)
        self.mixes = whole.mixes

    def refuse_if_form_matters(self) -> None:
        """That is left to the check of the whole model."""


def check_totals(answers: ShapleyAnswers, predictions: np.ndarray, tolerance: np.ndarray, what: str) -> None:
    """Each base value and its Shapley values must add up to the model's own prediction."""
    totals = answers.base_values + answers.values @ np.ones(answers.values.shape[1])
    doubted = np.flatnonzero(~(np.abs(totals - predictions) <= tolerance))
    # One huge value in the background makes terms that cancel.
    term_sizes = np.abs(answers.base_values[doubted]) + np.abs(answers.values[doubted]).sum(axis=1)
    require_close(totals[doubted], predictions[doubted], tolerance[doubted] + _SUM_ROUNDING * term_sizes, what)


def require_close(ours: np.ndarray, theirs: np.ndarray, tolerance: np.ndarray, what: str) -> None:
    if ours.shape != theirs.shape:
        raise Disagreement(f"it gave {ours.shape[-1]} scores for a row, where the model gives {theirs.shape[-1]}")
    with np.errstate(invalid="ignore"):
        differences = np.abs(ours - theirs)
    wrong = np.flatnonzero(~((differences <= tolerance) & np.isfinite(differences)))
    if wrong.size:
        ours_there, theirs_there = ours.flat[wrong[0]], theirs.flat[wrong[0]]
        raise Disagreement(f"it gave {ours_there:.9g} for {what}, where the model gives {theirs_there:.9g}")
