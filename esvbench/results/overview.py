"""What a summary needs of any number of rows, in memory that does not grow with them."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd

from esvbench.results.base import Results, answers_of, concat_results, effect_sums, rows_of, without_groups
from esvbench.results.rows import Quantity, Sources, evenly_spaced
from esvbench.results.study import GroupStudy
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups.sizes import SizeSums

ROWS_IN_FULL = 10
_MOST_SAMPLED_ROWS = 2000
_MOST_STUDIED_ROWS, _GLANCED_ROWS = 500, 40
_MOST_STUDIED_PAIRS = 1 << 22  # An estimated row keeps numbers for each pair.


@dataclass(frozen=True)
class Overview:
    """A summary of one method and target. Each list holds chunks of some of the rows, in their order."""

    method: str
    features: list[Any]
    sources: Sources
    quantity: Quantity
    outputs: list[str]
    estimates: int
    by_class: dict[str, SizeSums]  # Of the effects, by the class that a row explains.
    first_rows: list[Results[Any]]
    extremes: list[Results[Any]]  # The row with the lowest output, and that with the highest, without their groups.
    sampled: list[Results[Any]]  # Evenly spaced rows for figures, without their groups.
    studied: list[ShapleyAnswers]  # Fewer rows, with their groups. It is empty for a method that has none.
    dropped_shortcuts: dict[str, str]
    value_function: str | None
    by: str | None = None  # For a cohort, what the rows were divided by,
    cohort: str = ""  # and the value that these rows have.

    @classmethod
    def of(cls, results: Results[Any], start: int = 0, total: int | None = None) -> Self:
        """The results are those of the rows from `start` on, among `total` rows."""
        rows, answers = rows_of(results), answers_of(results)
        total = len(results) if total is None else total

        def chunks_with(wanted: np.ndarray) -> list[Results[Any]]:
            here = wanted[(start <= wanted) & (wanted < start + len(results))] - start
            return [results[here]] if here.size else []

        studied = chunks_with(studied_rows(total, len(rows.features))) if answers.has_groups else []
        return cls(
            method=results.method,
            features=results.features,
            sources=rows.sources,
            quantity=rows.quantity,
            outputs=sorted(set(rows.outputs)),
            estimates=int(np.count_nonzero(~answers.exact)),
            by_class=_sums_by_class(results),
            first_rows=chunks_with(np.arange(ROWS_IN_FULL)),
            extremes=_extremes([results]) if len(results) else [],
            sampled=list(map(without_groups, chunks_with(evenly_spaced(total, _MOST_SAMPLED_ROWS)))),
            studied=list(map(answers_of, studied)),
            dropped_shortcuts=results.dropped_shortcuts,
            value_function=results.value_function,
        )

    def __add__(self, later: Self) -> Self:
        by_class = dict(self.by_class)
        for label, sums in later.by_class.items():
            by_class[label] = by_class[label] + sums if label in by_class else sums
        return replace(
            self,
            outputs=sorted({*self.outputs, *later.outputs}),
            estimates=self.estimates + later.estimates,
            by_class=_in_order(by_class),
            first_rows=self.first_rows + later.first_rows,
            extremes=_extremes(self.extremes + later.extremes),
            sampled=self.sampled + later.sampled,
            studied=self.studied + later.studied,
            dropped_shortcuts=self.dropped_shortcuts | later.dropped_shortcuts,
        )

    @property
    def rows(self) -> int:
        return sum(sums.rows for sums in self.by_class.values())

    @property
    def sums(self) -> SizeSums:
        return reduce(add, self.by_class.values())

    @property
    def ranking(self) -> np.ndarray:
        """The features, most important first."""
        return np.argsort(-self.sums.sizes, kind="stable")

    @cached_property
    def sample(self) -> Results[Any]:
        return concat_results(self.sampled)

    @cached_property
    def study(self) -> GroupStudy:
        return GroupStudy(ShapleyAnswers.joined(self.studied), self.sums)

    @cached_property
    def glance(self) -> GroupStudy:
        """A study of a few rows, for choices that need no precise number."""
        return GroupStudy(ShapleyAnswers.joined(self.studied), self.sums, _GLANCED_ROWS)

    @property
    def typical(self) -> Results[Any]:
        """The sampled row with the median output."""
        order = answers_of(self.sample).predictions.argsort(kind="stable")
        return self.sample[[order[order.size // 2]]]


def studied_rows(total: int, features: int) -> np.ndarray:
    return evenly_spaced(total, int(np.clip(_MOST_STUDIED_PAIRS // features**2, ROWS_IN_FULL, _MOST_STUDIED_ROWS)))


def _extremes(chunks: list[Results[Any]]) -> list[Results[Any]]:
    def highest(sign: int) -> Results[Any]:
        chunk = max(chunks, key=lambda each: (sign * answers_of(each).predictions).max())
        return without_groups(chunk[[(sign * answers_of(chunk).predictions).argmax()]])

    return [highest(-1), highest(1)]


def _sums_by_class(results: Results[Any]) -> dict[str, SizeSums]:
    answers = answers_of(results)
    codes, labels = pd.factorize(rows_of(results).class_labels())
    if len(labels) == 1:
        return {labels[0]: effect_sums(answers)}
    return _in_order({label: effect_sums(answers.take(codes == code)) for code, label in enumerate(labels)})


def _in_order(by_class: dict[str, SizeSums]) -> dict[str, SizeSums]:
    """Numbered labels go by their length first, so that class 2 comes before class 10."""
    labels = sorted(by_class, key=lambda label: (len(label) if label[-1:].isdigit() else 0, label))
    return {label: by_class[label] for label in labels}
