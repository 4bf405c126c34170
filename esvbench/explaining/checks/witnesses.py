"""Noticing that a model was edited in place, which leaves no trace on the objects that it holds."""

from typing import NamedTuple

import numpy as np

from esvbench.adapters.output import Output
from esvbench.data.base import Data, Mixes
from esvbench.data.containers import Container, form_of, take_rows
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import FEWEST_MIXES, MIX, BackgroundScores, ShortcutCheck, require_close


class Witnesses(NamedTuple):
    """Rows on which a shortcut has agreed with the model, and the model's scores for them at that time."""

    rows: Container
    scores: np.ndarray
    tolerance: np.ndarray

    @classmethod
    def of(cls, check: ShortcutCheck) -> Witnesses:
        first = slice(FEWEST_MIXES)
        return cls(check.model.data.mix(check.mixes.take(first)), check.mixed_scores[first].copy(), check.tolerance)

    @classmethod
    def of_mixes(cls, check: ShortcutCheck, data: Data, output: Output) -> Witnesses:
        """Some mixes and the background's sample, as they reach a pipeline's last step, whose output that is."""
        background = check.background_scores
        assert background is not None
        random, players = np.random.default_rng(0), len(data.players.names)
        background_rows = np.append(random.integers(data.background_size, size=FEWEST_MIXES), background.sample_rows)
        present = random.random((background_rows.size, players)) < 0.5
        present[FEWEST_MIXES:] = False
        mixes = Mixes(np.zeros_like(background_rows), background_rows, present)
        return cls(data.mix(mixes), output(data.mix(mixes)), np.maximum(check.tolerance, background.tolerance))

    def confirm(self, output: Output) -> None:
        rows = take_rows(self.rows, np.arange(len(self.scores)))  # The model may write to them.
        require_close(self.scores, output(rows), self.tolerance, MIX)

    def confirm_beside(self, output: Output, batch: Container) -> np.ndarray:
        """Returns the batch's scores too. A call can cost more than its rows, so arrays go in one."""
        if not (isinstance(batch, np.ndarray) and form_of(batch) == form_of(self.rows)):
            self.confirm(output)
            return output(batch)
        scores = output(np.concatenate([batch, self.rows]))
        require_close(self.scores, scores[len(batch) :], self.tolerance, MIX)
        return scores[: len(batch)]


def confirm_background(earlier: BackgroundScores, model: CheckedModel) -> None:
    """The model must still give a sample of the background its earlier scores."""
    scores = model.background.ask(model.output, earlier.sample_rows)
    require_close(earlier.sample_scores, scores, earlier.tolerance, "a background row")
