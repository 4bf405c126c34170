"""Answering one row after another by the route that an earlier row of the same form took.

Aligning, planning and the first checks cost many times what solving a row does. Here only the steps that depend on
the row are left: the model's scores, the games, the solver, the comparison of the two, and the results.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from esvbench.adapters.base import Adapter
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.single_rows import Reader, SingleRow, by_aligning, has_plain_numbers, label_of, quick_readers
from esvbench.errors import EsvbenchError
from esvbench.explaining.checks.tolerance import is_close
from esvbench.explaining.checks.witnesses import Witnesses
from esvbench.explaining.plans import AllAtOnce
from esvbench.explaining.request import Request
from esvbench.explaining.targets import explains_each_rows_class
from esvbench.explaining.value_functions.base import Batch, MoreRows
from esvbench.games.base import Games
from esvbench.results.base import Results
from esvbench.results.rows import Describer
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.base import Solver, Task

_FEW_WITNESSES = 8


@dataclass(frozen=True)
class SingleRowRoute:
    """It keeps nothing of the first row but its form.

    Attributes:
        targets: 1 x targets of columns of the scores. None if each row explains its own class.
        base_values: The model's mean scores over the background, if there is one.
    """

    readers: list[Reader]
    encode: Callable[[Any], Any] | None
    last_output: Output
    games_of: Callable[[Any, np.ndarray], Games]
    witnesses: Witnesses | None
    targets: np.ndarray | None
    solver: Solver
    task: Task
    base_values: np.ndarray | None
    tolerance: np.ndarray
    make_results: Callable[..., Results[Any]]
    describer: Describer

    @classmethod
    def after(
        cls,
        row: Any,
        aligned: Aligned,
        align: Callable[[Any], Aligned],
        request: Request,
        batch: Batch,
        more_rows: MoreRows,
        plan: AllAtOnce,
        solver: Solver,
        describer: Describer,
    ) -> Self:
        """For a row whose answer has passed all its checks."""
        check, (encoder, adapter, last_output) = batch.check, more_rows.last_step
        background = check.background_scores
        tolerance = np.maximum(check.tolerance, background.tolerance if background else 0)

        def gives_same_scores(read: Reader) -> bool:
            with suppress(EsvbenchError):
                single = read(row)
                return single is not None and is_close(check.model.output(single.batch), check.model.scores, tolerance)
            return False

        quick = filter(gives_same_scores, quick_readers(row, aligned, encoder is None, adapter.takes_matrix))
        return cls(
            readers=[*quick, by_aligning(align, aligned)],
            encode=encoder.terms if encoder else None,
            last_output=last_output,
            games_of=more_rows.games_of,
            witnesses=_enough_of(more_rows, adapter),
            targets=None if explains_each_rows_class(check.model.output, request) else batch.targets.copy(),
            solver=solver,
            task=plan.task,
            base_values=background.means if background else None,
            tolerance=tolerance,
            make_results=plan.method.make_results,
            describer=describer,
        )

    def answer(self, row: Any) -> list[Results[Any]] | None:
        """Results for each target. None at any doubt, and the row then takes the whole way, which deals with it."""
        try:
            for read in self.readers:
                if single := read(row):
                    return self._answer(single, label_of(row))
        except Exception:  # A pipeline's steps may raise anything.
            return None
        return None

    def _answer(self, single: SingleRow, label: Any) -> list[Results[Any]] | None:
        batch = self.encode(single.batch) if self.encode else single.batch
        output = self.last_output
        scores = self.witnesses.confirm_beside(output, batch) if self.witnesses else output(batch)
        targets = self._own_class(scores) if self.targets is None else self.targets
        if targets is None:
            return None
        results = []
        for answers, columns in zip(
            self.solver.solve(self.games_of(batch, targets), self.task), targets.T, strict=True
        ):
            if not self._agrees(answers, scores[0], columns[0]):
                return None
            results.append(self.make_results(self.describer.rows(label, single.values, columns), answers))
        return results

    def _own_class(self, scores: np.ndarray) -> np.ndarray | None:
        """Near a tie, only the model's `predict` can tell."""
        output = self.describer.output
        second, first = np.sort(scores[0])[-2:]
        is_clear = output.rule is not None and first - second > 2 * self.tolerance.max()
        return scores.argmax(axis=1, keepdims=True) if is_clear or output.predict is None else None

    def _agrees(self, answers: ShapleyAnswers, scores: np.ndarray, column: int) -> bool:
        base_value, score, tolerance = answers.base_values[0], scores[column], self.tolerance[column]
        return bool(
            abs(base_value + answers.values.sum() - score) <= tolerance
            and abs(answers.predictions[0] - score) <= tolerance
            and (self.base_values is None or abs(base_value - self.base_values[column]) <= tolerance)
        )


def _enough_of(more_rows: MoreRows, adapter: Adapter) -> Witnesses | None:
    """A model that can only be replaced whole shows that in a few rows."""
    if (witnesses := more_rows.witnesses()) is None:
        return None
    kept = slice(None if adapter.has_editable_leaves and more_rows.has_local_edits else _FEW_WITNESSES)
    rows = witnesses.rows[kept]
    if adapter.takes_matrix and isinstance(rows, pd.DataFrame) and has_plain_numbers(rows):
        rows = rows.to_numpy(None if rows.dtypes.nunique() == 1 else float)  # As the quickest reader gives a row.
    return Witnesses(rows, witnesses.scores[kept], witnesses.tolerance)
