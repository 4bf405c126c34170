"""Holding a shortcut against the whole model: first on mixed rows, and then on the finished answers."""

from functools import cached_property

import numpy as np

from esvbench.data.base import Mixes
from esvbench.explaining.checks.model import CheckedModel, ask_all
from esvbench.explaining.checks.tolerance import Summation, tolerance_for
from esvbench.games.tabular import TabularModel
from esvbench.solvers.answers import Answers, ShapleyAnswers

FEWEST_MIXES = 32
_MOST_MIXES = 1 << 14
_MOST_MIX_FLAGS = 1 << 24  # Mixes times players.
_SUM_ROUNDING = 1e-13  # Of the sizes of the terms.
_BASE_ERRORS = 8  # How many standard errors a sampled base value may be off.


class Disagreement(Exception):
    """A shortcut gave another answer than the model. The message is the reason that the result gives."""


class ShortcutCheck:
    """
    Args:
        mixes_per_row: How many more mixed rows to try for each explained row.
        summation: How the model adds up a score, if that is known.
    """

    def __init__(self, model: CheckedModel, mixes_per_row: float, summation: Summation | None = None) -> None:
        self.model, self._summation = model, summation
        data, players = model.data, len(model.data.players.names)
        wanted = FEWEST_MIXES + int(mixes_per_row * data.row_count)
        count = min(wanted, _MOST_MIXES, max(FEWEST_MIXES, _MOST_MIX_FLAGS // players))
        self.random = np.random.default_rng(0)
        coins = np.unpackbits(self.random.integers(256, size=(count, -(-players // 8)), dtype=np.uint8), axis=1)
        self.mixes = Mixes(
            rows=np.sort(self.random.integers(data.row_count, size=count)),
            background_rows=self.random.integers(data.background_size, size=count),
            present=np.ascontiguousarray(coins[:, :players]).view(bool),
        )
        self.mixed_scores = TabularModel(model.output, data).in_batches(self.mixes)

    @cached_property
    def tolerance(self) -> np.ndarray:
        """For each of the model's scores."""
        return self.tolerance_for(self.model.scores, self.mixed_scores)

    def tolerance_for(self, *batches: np.ndarray) -> np.ndarray:
        return tolerance_for(*batches, summation=self._summation)

    def check_stand_in(self, stand_in: TabularModel) -> None:
        """For a shortcut that gives the scores of any mix, in place of the model."""
        data = self.model.data
        rows = np.arange(data.row_count)
        whole_rows = Mixes(rows, np.zeros_like(rows), np.broadcast_to(True, (rows.size, len(data.players.names))))
        self._check_rows(stand_in.in_batches(whole_rows), self.model.scores, self.tolerance)
        require_close(stand_in.in_batches(self.mixes), self.mixed_scores, self.tolerance, "a mix of two rows")

    def check_answers(self, answers: Answers, rows: range, columns: np.ndarray) -> None:
        """The finished answers for those of the explained rows. `columns` has the explained score of each."""
        predictions = self.model.scores[np.arange(rows.start, rows.stop), columns]
        tolerance = self.tolerance[columns]
        self._check_rows(answers.predictions, predictions, tolerance)
        if isinstance(answers, ShapleyAnswers):
            tolerance = np.maximum(self.tolerance, self.tolerance_for(self._background_scores))[columns]
            self._check_base_values(answers, columns, tolerance)
            check_totals(answers, predictions, tolerance, "an explained row")

    @cached_property
    def _background_scores(self) -> np.ndarray:
        return ask_all(self.model.output, self.model.data, self.model.background)

    @cached_property
    def _background_means(self) -> np.ndarray:
        return self._background_scores.mean(axis=0)

    def _check_rows(self, ours: np.ndarray, theirs: np.ndarray, tolerance: np.ndarray) -> None:
        try:
            require_close(ours, theirs, tolerance, "an explained row")
        except Disagreement:
            self.refuse_if_form_matters()
            raise

    def _check_base_values(self, answers: ShapleyAnswers, columns: np.ndarray, tolerance: np.ndarray) -> None:
        tolerance = tolerance + _BASE_ERRORS * answers.base_errors
        try:
            require_close(answers.base_values, self._background_means[columns], tolerance, "the background's mean")
        except Disagreement:
            self.refuse_if_form_matters()
            raise

    def refuse_if_form_matters(self) -> None:
        """If our change of the user's dtypes is the cause, then calling the model would be wrong too."""
        batch_rows = TabularModel(self.model.output, self.model.data).batch_rows
        for side in (self.model.rows, self.model.background):
            for batch in side.batches(batch_rows) if side.was_converted else ():
                side.refuse_if_form_matters(self.model.output, batch, self.tolerance)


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
        raise Disagreement(f"it gave {ours_there:.6g} for {what}, where the model gives {theirs_there:.6g}")
