"""Minimal patterns for the predicted class."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from esvbench.games.tables import members
from esvbench.results.base import POSITION, Result, Results, as_results
from esvbench.results.displayed import EscapingFrame
from esvbench.results.reasons import NO_REASON, reasons_frame
from esvbench.solvers.answers import PatternAnswers
from esvbench.system.signatures import public


class _Pattern(NamedTuple):
    players: list[int]
    score: float


class PatternExplanation(Result):
    """The minimal patterns of one row. It is not `exact` if the background had to be sampled.

    A feature's effect is the share of the patterns that hold it.
    """

    _answers: PatternAnswers

    @cached_property
    def patterns(self) -> list[tuple[Any, ...]]:
        """Each pattern as a tuple of feature names."""
        return [tuple(self._rows.features[player] for player in members(mask)) for mask in self.masks]

    @property
    def masks(self) -> list[int]:
        """The patterns as bitmasks over `features`."""
        return self._answers.masks[self._index]

    @property
    def scores(self) -> np.ndarray:
        """The class's score with only each pattern present."""
        return self._answers.scores[self._index]

    @property
    def strict(self) -> np.ndarray | None:
        """With `limit=None`, whether no subset at all of each pattern keeps the class."""
        return self._answers.strict[self._index]

    @property
    def finished(self) -> bool:
        """Whether the search reached its limit, or proved that no pattern is left."""
        return bool(self._answers.finished[self._index])

    @public
    def reasons(self) -> pd.DataFrame:  # type: ignore[override]
        """Returns a line for each feature of the smallest pattern, with its value."""
        lines = as_results(self)._feature_lines(np.array([_smallest_pattern(self).players], int))
        return EscapingFrame(lines.filter(["feature", "value"]))

    def _fields(self) -> dict[str, Any]:
        strict = None if self.strict is None else self.strict.tolist()
        return {"patterns": self.patterns, "scores": self.scores.tolist(), "strict": strict, "finished": self.finished}


class PatternResults(Results[PatternExplanation]):
    """A `PatternExplanation` for each row."""

    _row_class = PatternExplanation

    @public
    def reasons(self) -> pd.DataFrame:  # type: ignore[override]
        """Returns a line for each row, with the smallest of its patterns: the features, their values, and its score."""
        smallest = [_smallest_pattern(result) for result in self]
        sizes = [len(pattern.players) for pattern in smallest]
        scores = [pattern.score for pattern in smallest]
        players = np.full((len(self), max(sizes, default=0)), NO_REASON)
        for row, pattern in enumerate(smallest):
            players[row, : sizes[row]] = pattern.players
        frame = reasons_frame(self._rows, players, {})
        frame.insert(0, "score", scores)
        frame.insert(0, "size", pd.Series(sizes, dtype="Int64").mask(np.isnan(scores)).array)
        return self._with_predictions(frame)

    def _lines(self) -> pd.DataFrame:
        patterns = [pattern for result in self for pattern in result.patterns]
        lines = {
            POSITION: np.repeat(np.arange(len(self)), np.fromiter(map(len, self._answers.masks), int)),
            "size": np.fromiter(map(len, patterns), int),
            "pattern": pd.Series(patterns, dtype=object),
            "score": np.concatenate([[], *self._answers.scores]),
        }
        if len(self) and self._answers.strict[0] is not None:
            lines["strict"] = np.concatenate(list(self._answers.strict))
        return pd.DataFrame(lines)


def _smallest_pattern(result: PatternExplanation) -> _Pattern:
    """It has the fewest features, and of those the highest score. If there is none, its score is NaN."""
    found = zip(result.masks, result.scores, strict=True)
    patterns = (_Pattern(members(mask), score) for mask, score in found)
    return min(patterns, key=lambda pattern: (len(pattern.players), -pattern.score), default=_Pattern([], np.nan))
