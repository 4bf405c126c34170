"""Noticing that a model was edited in place, which leaves no trace on the objects that it holds."""

from typing import NamedTuple

import numpy as np

from esvbench.adapters.output import Output
from esvbench.data.containers import Container, take_rows
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import FEWEST_MIXES, MIX, BackgroundScores, ShortcutCheck, require_close


class Witnesses(NamedTuple):
    """Mixed rows on which a shortcut has agreed with the model, and the model's scores for them at that time."""

    rows: Container
    scores: np.ndarray
    tolerance: np.ndarray

    @classmethod
    def of(cls, check: ShortcutCheck) -> "Witnesses":
        first = slice(FEWEST_MIXES)
        return cls(check.model.data.mix(check.mixes.take(first)), check.mixed_scores[first].copy(), check.tolerance)

    def confirm(self, output: Output) -> None:
        rows = take_rows(self.rows, np.arange(len(self.scores)))  # The model may write to them.
        require_close(self.scores, output(rows), self.tolerance, MIX)


def confirm_background(earlier: BackgroundScores, model: CheckedModel) -> None:
    """The model must still give a sample of the background its earlier scores."""
    scores = model.background.ask(model.output, earlier.sample_rows)
    require_close(earlier.sample_scores, scores, earlier.tolerance, "a background row")
