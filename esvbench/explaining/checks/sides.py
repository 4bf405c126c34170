"""The explained rows and the background, each as the user gave it and in the form that the two share."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from esvbench.adapters.output import Output
from esvbench.data.containers import Container, Selection, form_of, missing_counts, take_rows
from esvbench.errors import ModelError
from esvbench.explaining.checks.tolerance import check_repeated, is_close, two_answers


class Side:
    """The explained rows, or the background.

    Args:
        given: As the user gave them, if the model could take that.
        labels: Their index, if they came with one.
        shared_form: Gives rows by number, as they are mixed.
        needs_copies: Whether the model may write to the rows that it is given.
    """

    def __init__(
        self,
        name: str,
        size: int,
        given: Container | None,
        labels: pd.Index | None,
        shared_form: Callable[[Selection], Container],
        needs_copies: bool,
    ) -> None:
        self.name, self.size, self.shared_form = name, size, shared_form
        self._given, self._labels, self._needs_copies = given, labels, needs_copies

    @cached_property
    def was_converted(self) -> bool:
        return self._given is not None and form_of(self._given) != form_of(self.shared_form(slice(1)))

    @property
    def differs_when_mixed(self) -> bool:
        """Whether a mix has other dtypes than the user gave, or lacks their index."""
        return isinstance(self._given, pd.DataFrame) or self.was_converted

    @cached_property
    def missing_counts(self) -> np.ndarray:
        """The missing cells in each row."""
        return missing_counts(self.shared_form(slice(None)) if self._given is None else self._given)

    def batches(self, rows_at_once: int) -> list[slice]:
        return [slice(start, start + rows_at_once) for start in range(0, self.size, rows_at_once)]

    def ask(self, function: Callable[[Container], np.ndarray], rows: Selection) -> np.ndarray:
        """Calls the function on the rows as the user gave them or, if it fails on those, with the shared dtypes."""
        if self._given is not None and not self.was_converted:
            is_lent = isinstance(self._given, np.ndarray) and not self._needs_copies
            return function(self._given[rows] if is_lent else take_rows(self._given, rows))
        if self._given is not None:
            with suppress(ModelError):
                return function(take_rows(self._given, rows))
        return function(self._labelled(rows))

    def most_telling(self, count: int, seeks_missing: bool) -> np.ndarray:
        """The row with the most missing cells, and others from all over."""
        rows = evenly_spread(self.size, count).tolist()
        if seeks_missing and self.size > 1:
            rows = list(dict.fromkeys([int(self.missing_counts.argmax()), *rows]))
        return np.array(rows[:count], int)

    def refuse_if_form_matters(self, output: Output, rows: Selection, tolerance: np.ndarray) -> None:
        """After the model gave two answers for one row: raise an error if the index or the dtypes are the cause."""
        try:
            as_given, again = self.ask(output, rows), self.ask(output, rows)
            labelled = output(self._labelled(rows))
        except ModelError:  # It takes these rows only among others, so their form is not the cause.
            return
        check_repeated(as_given, again, tolerance)
        if not is_close(as_given, labelled, tolerance):
            raise ModelError(
                f"{two_answers(as_given, labelled)}: first for the {self.name} as you gave it, and then in the form "
                "that the row and the background share. Give both the same container and dtypes, as in training."
            )
        if self._depends_on_index(output, rows, labelled, tolerance):
            raise ModelError(
                "The model's output depends on the index of the DataFrame, and a mix of two rows has no index label. "
                "Make the index a column, as `reset_index()` does, and let the model read it there."
            )

    def _labelled(self, rows: Selection) -> Container:
        batch = self.shared_form(rows)
        if isinstance(batch, pd.DataFrame) and self._labels is not None:
            batch.index = self._labels[rows]
        return batch

    def _depends_on_index(self, output: Output, rows: Selection, labelled: np.ndarray, tolerance: np.ndarray) -> bool:
        for first_label in (0, 1):  # The user's own labels may happen to count from either.
            batch = self.shared_form(rows)
            if not isinstance(batch, pd.DataFrame):
                return False
            batch.index = pd.RangeIndex(first_label, first_label + len(batch))
            try:
                if not is_close(output(batch), labelled, tolerance):
                    return True
            except ModelError:
                return True
        return False


def evenly_spread(size: int, most: int) -> np.ndarray:
    """At most that many of the numbers below `size`, from the first to the last."""
    return np.arange(size) if size <= most else np.arange(most) * (size - 1) // max(1, most - 1)
