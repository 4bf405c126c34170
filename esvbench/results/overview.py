"""What a summary needs of any number of rows, in memory that does not grow with them."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd

from esvbench.results.base import Results
from esvbench.results.many import ShapleyResults
from esvbench.results.rows import Sources, evenly_spaced
from esvbench.solvers.answers import boxed
from esvbench.solvers.groups.sizes import SizeSums

ROWS_IN_FULL = 10
_MOST_SAMPLED_ROWS = 2000
_MOST_STUDIED_ROWS = 500
_MOST_STUDIED_PAIRS = 1 << 22  # An estimated row keeps numbers for each pair.


@dataclass(frozen=True)
class Overview:
    """Of one method and target. Each list holds results of some of the rows, in their order."""

    method: str
    features: list[Any]
    sources: Sources
    outputs: list[str]
    estimates: int
    by_class: dict[str, SizeSums]  # Of the effects, by the class that a row explains.
    first_rows: list[Results[Any]]
    sample: list[Results[Any]]  # Evenly spaced, for figures. They have no groups.
    studied: list[ShapleyResults]  # Fewer, with their groups.
    dropped_shortcuts: dict[str, str]
    cohort: str = ""

    @classmethod
    def of(cls, results: Results[Any], start: int = 0, total: int | None = None, cohort: str = "") -> Self:
        """For the rows from `start` on, of `total` rows."""
        total = len(results) if total is None else total

        def own_share(places: np.ndarray) -> list[Any]:
            own = places[(start <= places) & (places < start + len(results))] - start
            return [results[own]] if own.size else []

        sample, studied = own_share(evenly_spaced(total, _MOST_SAMPLED_ROWS)), []
        if isinstance(results, ShapleyResults):
            sample = [ShapleyResults(own.rows, replace(own.answers, groups=boxed(None, len(own)))) for own in sample]
            studied = own_share(studied_rows(total, len(results.features)))
        return cls(
            results.method,
            results.features,
            results.rows.sources,
            outputs=sorted(set(results.rows.outputs)),
            estimates=int(np.count_nonzero(~results.answers.exact)),
            by_class=_sums_by_class(results),
            first_rows=own_share(np.arange(ROWS_IN_FULL)),
            sample=sample,
            studied=studied,
            dropped_shortcuts=results.dropped_shortcuts,
            cohort=cohort,
        )

    def __add__(self, later: Self) -> Self:
        by_class = dict(self.by_class)
        for label, sums in later.by_class.items():
            by_class[label] = by_class[label] + sums if label in by_class else sums
        added = {
            name: getattr(self, name) + getattr(later, name)
            for name in ("estimates", "first_rows", "sample", "studied")
        }
        return replace(
            self,
            outputs=sorted({*self.outputs, *later.outputs}),
            by_class=_in_order(by_class),
            dropped_shortcuts=self.dropped_shortcuts | later.dropped_shortcuts,
            **added,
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

    def joined_sample(self) -> Results[Any]:
        return type(self.sample[0]).joined(self.sample)

    def joined_studied(self) -> ShapleyResults:
        return ShapleyResults.joined(self.studied).studied(None)


def studied_rows(total: int, features: int) -> np.ndarray:
    return evenly_spaced(total, int(np.clip(_MOST_STUDIED_PAIRS // features**2, ROWS_IN_FULL, _MOST_STUDIED_ROWS)))


def class_label(output: str) -> str:
    """From words such as "probability of class yes"."""
    return "class " + output.partition(" of class ")[2] if " of class " in output else output


def _sums_by_class(results: Results[Any]) -> dict[str, SizeSums]:
    codes, outputs = pd.factorize(results.rows.outputs)
    parts = [results] if len(outputs) == 1 else [results[codes == code] for code in range(len(outputs))]
    return _in_order({class_label(output): part.effect_sums() for output, part in zip(outputs, parts, strict=True)})


def _in_order(by_class: dict[str, SizeSums]) -> dict[str, SizeSums]:
    """So that class 2 comes before class 10."""
    return dict(sorted(by_class.items(), key=lambda item: (len(item[0]) * item[0][-1:].isdigit(), item[0])))
