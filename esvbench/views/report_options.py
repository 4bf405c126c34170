"""What the user chooses about a report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from esvbench.errors import InputError, listing
from esvbench.results.base import Results, rows_of, with_rows
from esvbench.results.overview import Overview

SECTIONS = ("importance", "effects", "groups", "hierarchy", "interactions", "dependence", "examples", "terms")
_CLASS = "class "


@dataclass(frozen=True)
class ReportOptions:
    title: str | None = None
    notes: tuple[str, ...] = ()
    class_names: Mapping[str, str] = field(default_factory=dict)  # By the label as text.
    sections: tuple[str, ...] = SECTIONS

    @classmethod
    def of(cls, title: Any, notes: Any, class_names: Any, sections: Any) -> Self:
        """Checks the arguments of `save`."""
        chosen = SECTIONS if sections is None else tuple(name.lower() for name in _texts(sections))
        if unknown := [name for name in chosen if name not in SECTIONS]:
            raise InputError(f"Unknown section {listing(unknown)}; choose from {listing(SECTIONS, len(SECTIONS))}.")
        pairs = class_names.items() if isinstance(class_names, Mapping) else enumerate(_texts(class_names))
        names = {str(label): str(name) for label, name in pairs}
        if len(set(names.values())) < len(names):
            raise InputError("Each class needs a name of its own.")
        paragraphs = tuple(line for note in _texts(notes) for line in note.splitlines() if line.strip())
        return cls(None if title is None else str(title), paragraphs, names, chosen)

    def with_class_names(self, overviews: list[Overview]) -> list[Overview]:
        """Every class that the page shows must get a name, so that a mistyped label cannot pass unseen."""
        if not self.class_names:
            return overviews
        if not overviews[0].quantity.has_classes:
            raise InputError("These results are not of a classifier's classes, so class names mean nothing.")
        return list(map(self._renamed, overviews))

    def _renamed(self, overview: Overview) -> Overview:
        return replace(
            overview,
            outputs=list(map(self._in_text, overview.outputs)),
            by_class={self._in_text(label): sums for label, sums in overview.by_class.items()},
            first_rows=list(map(self._in_results, overview.first_rows)),
            extremes=list(map(self._in_results, overview.extremes)),
            sampled=list(map(self._in_results, overview.sampled)),
        )

    def _in_results(self, results: Results[Any]) -> Results[Any]:
        rows = rows_of(results)
        outputs = np.array(list(map(self._in_text, rows.outputs)), object)
        targets = np.array(list(map(self._name_of, rows.targets)), object)
        return with_rows(results, replace(rows, outputs=outputs, targets=targets))

    def _in_text(self, text: str) -> str:
        start, _, label = text.partition(_CLASS)
        return start + _CLASS + self._name_of(label)

    def _name_of(self, label: Any) -> str:
        text = str(label)
        as_number = {"False": "0", "True": "1"}.get(text, text.removesuffix(".0"))
        if (name := self.class_names.get(text, self.class_names.get(as_number))) is None:
            raise InputError(
                f"The class {text!r} has no name among those for {listing(self.class_names)}; give its name by label."
            )
        return name


def _texts(given: Any) -> list[str]:
    if given is None:
        return []
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]
