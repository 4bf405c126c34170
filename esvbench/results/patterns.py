"""Minimal patterns for the predicted class."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from esvbench.games.tables import masks_to_coalitions, members
from esvbench.results.base import Result, Results
from esvbench.results.reasons import NONE, reasons_frame
from esvbench.solvers.answers import PatternAnswers


class PatternExplanation(Result):
    """`exact` is false if the background had to be sampled. See `Result` for the attributes that every method has."""

    plot_kinds = ("patterns",)
    _answers: PatternAnswers

    @cached_property
    def patterns(self) -> list[tuple[Any, ...]]:
        """Each pattern as a tuple of feature names."""
        names = self.features
        return [tuple(names[player] for player in members(mask)) for mask in self.masks]

    @property
    def masks(self) -> list[int]:
        """The patterns as bitmasks over `features`."""
        return self._answers.masks[self._place]

    @property
    def scores(self) -> np.ndarray:
        """The class's score with only each pattern present."""
        return self._answers.scores[self._place]

    @property
    def strict(self) -> np.ndarray | None:
        """With `limit=None`, whether no subset at all of each pattern keeps the class."""
        return self._answers.strict[self._place]

    @property
    def finished(self) -> bool:
        """Whether the search reached its limit, or proved that no pattern is left."""
        return bool(self._answers.finished[self._place])

    def smallest(self) -> int | None:
        """The place of the pattern with the fewest features, and of those the highest score."""
        return min(
            range(len(self.masks)), key=lambda place: (self.masks[place].bit_count(), -self.scores[place]), default=None
        )

    def to_dict(self) -> dict[str, Any]:
        strict = None if self.strict is None else self.strict.tolist()
        details = {"scores": self.scores.tolist(), "strict": strict, "finished": self.finished}
        return super().to_dict() | {"patterns": self.patterns} | details


class PatternResults(Results[PatternExplanation]):
    method, view, answers_type = "patterns", PatternExplanation, PatternAnswers
    answers: PatternAnswers

    @property
    def effects(self) -> pd.DataFrame:
        """The share of each row's patterns that hold each feature."""
        shares = np.zeros((len(self), len(self.rows.features)))
        for place, masks in enumerate(self.answers.masks):
            shares[place] = masks_to_coalitions(masks, len(self.rows.features)).sum(axis=0) / max(1, len(masks))
        return pd.DataFrame(shares, self.rows.labels, self.rows.feature_index)

    def reasons(self) -> pd.DataFrame:  # type: ignore[override]
        """A line for each row, with the smallest of its patterns: the features, their values, and its score."""
        smallest = [one.smallest() for one in self]
        patterns = [
            [] if place is None else members(masks[place])
            for place, masks in zip(smallest, self.answers.masks, strict=True)
        ]
        players = np.full((len(self), max(map(len, patterns), default=0)), NONE)
        for row, pattern in zip(players, patterns, strict=True):
            row[: len(pattern)] = pattern
        frame = reasons_frame(self.rows, players, {})
        scores = [
            np.nan if place is None else own[place] for place, own in zip(smallest, self.answers.scores, strict=True)
        ]
        frame.insert(0, "score", scores)
        frame.insert(0, "size", pd.Series(map(len, patterns), dtype="Int64").mask(np.isnan(scores)).array)
        return self._with_predictions(frame)

    def details(self) -> pd.DataFrame:
        patterns = [pattern for one in self for pattern in one.patterns]
        lines = {
            "place": np.repeat(np.arange(len(self)), list(map(len, self.answers.masks))) if len(self) else [],
            "size": np.array(list(map(len, patterns)), int),
            "pattern": pd.Series(patterns, dtype=object),
            "score": np.concatenate([[], *self.answers.scores]),
        }
        if len(self) and self.answers.strict[0] is not None:
            lines["strict"] = np.concatenate(list(self.answers.strict))
        return pd.DataFrame(lines)
