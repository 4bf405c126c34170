"""The results of Linear-LIME and MP-LIME for one row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from esvbench.explaining.result import SHOWN_ROWS, Result, leading_rows, membership_grid
from esvbench.games.tables import members
from esvbench.views.sections import Section, number


@dataclass(frozen=True, repr=False, eq=False)
class LimeExplanation(Result):
    """A sparse linear fit. `exact` is true for `samples="all"`.

    Attributes:
        r_squared: The weighted share of the output's variance that the fit explains.
        rows_per_sample: Background rows behind each mask, if the budget did not cover them all.
    """

    method = "lime"
    plot_kinds = ("weights",)

    coefficients: np.ndarray
    intercept: float
    r_squared: float
    samples: int | str
    rows_per_sample: int | None

    @property
    def weights(self) -> pd.Series:
        """One weight per feature; 0 for those left out of the fit."""
        return pd.Series(self.coefficients, self._index, name="weight", copy=True)

    def to_frame(self) -> pd.DataFrame:
        """One row per feature, largest weight first."""
        return self._ranked_frame(weight=self.coefficients)

    def to_dict(self) -> dict[str, Any]:
        details = ("intercept", "r_squared", "samples", "rows_per_sample")
        weights = dict(zip(self.features, self.coefficients.tolist(), strict=True))
        return super().to_dict() | {"weights": weights} | {name: getattr(self, name) for name in details}

    @property
    def _quality(self) -> str:
        source = "all masks" if self.exact else f"{self.samples:,} sampled masks"
        return f"Linear-LIME on {source}, R² = {self.r_squared:.3f}"

    def sections(self) -> list[Section]:
        notes = [f"{self._quality}, intercept {number(self.intercept)}, {self.model_rows:,} model rows."]
        if self.rows_per_sample:
            notes.append(f"To fit the budget, each mask met {self.rows_per_sample:,} background rows.")
        frame = self.to_frame()
        return [leading_rows(self._heading, notes, frame[frame["weight"] != 0])]

    def _draw(self, kind: str, axes: Any, most: int) -> Any:
        from esvbench.views import charts

        shown = self._ranking(self.coefficients)[: min(most, max(1, np.count_nonzero(self.coefficients)))]
        title = f"{self._heading}\n{self._quality}"
        return charts.weights(axes, self._labels(shown), self.coefficients[shown], title)


@dataclass(frozen=True, repr=False, eq=False)
class PatternExplanation(Result):
    """Minimal patterns for the predicted class. `exact` is false if the background had to be sampled.

    Attributes:
        masks: The patterns as bitmasks over `features`.
        scores: The class's score with only each pattern present.
        strict: With `limit=None`, whether no subset at all of each pattern keeps the class.
        finished: False if the budget ended the search early.
    """

    method = "patterns"
    plot_kinds = ("patterns",)

    masks: list[int]
    scores: np.ndarray
    strict: np.ndarray | None
    finished: bool

    @cached_property
    def patterns(self) -> list[tuple[Any, ...]]:
        """Each pattern as a tuple of feature names."""
        return [tuple(self.features[player] for player in members(mask)) for mask in self.masks]

    def to_frame(self) -> pd.DataFrame:
        """One row per pattern."""
        return self._frame(self.patterns)

    def to_dict(self) -> dict[str, Any]:
        strict = None if self.strict is None else self.strict.tolist()
        details = {"scores": self.scores.tolist(), "strict": strict, "finished": self.finished}
        return super().to_dict() | {"patterns": self.patterns} | details

    def _frame(self, patterns: list[tuple[Any, ...]]) -> pd.DataFrame:
        count = len(patterns)
        columns = {"size": list(map(len, patterns)), "pattern": patterns, "score": self.scores[:count]}
        return pd.DataFrame(columns if self.strict is None else columns | {"strict": self.strict[:count]})

    @property
    def _notes(self) -> list[str]:
        notes = {
            f"The empty pattern: the background alone already gives class {self.target}, with no feature "
            "of this row.": 0 in self.masks,
            "Estimate, not exact: to fit the budget, the search used a sample of the background.": not self.exact,
            "The budget ended the search early, so there may be more patterns.": not self.finished,
        }
        return [note for note, applies in notes.items() if applies]

    def sections(self) -> list[Section]:
        meaning = f"Minimal patterns: each keeps class {self.target}, and loses it without any one member."
        shown = [tuple(self._labels(members(mask))) for mask in self.masks[:SHOWN_ROWS]]
        frame = self._frame(shown).assign(pattern=[pattern or ("(no features)",) for pattern in shown])
        return [leading_rows(self._heading, [meaning, *self._notes], frame, len(self.masks))]

    def _draw(self, kind: str, axes: Any, most: int) -> Any:
        from esvbench.views import charts

        players, grid = membership_grid([members(mask) for mask in self.masks[:most]])
        count = f"the first {most} of {len(self.masks):,} " if len(self.masks) > most else ""
        title = f"{self._heading}\n{count}minimal patterns{'' if self.exact else ' (estimate)'}"
        headings = [
            f"{score:.3g}" + ("" if row.any() else "\n(empty)") for score, row in zip(self.scores, grid, strict=False)
        ]
        axes = charts.membership(axes, self._labels(players), grid, headings, title)
        axes.set_xlabel("score of the class with only the pattern present")
        return axes if players else charts.remark(axes, " ".join(self._notes))
