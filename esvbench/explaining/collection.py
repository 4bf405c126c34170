"""Results for many rows, and loading saved results."""

import os
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from esvbench.errors import InputError, whole_number
from esvbench.explaining.explanation import Explanation
from esvbench.explaining.lime_results import LimeExplanation, PatternExplanation
from esvbench.explaining.result import FORMAT, Displayed, Result, leading_rows
from esvbench.files.documents import read_document, reading, write_document
from esvbench.games.tables import masks_to_coalitions
from esvbench.views.sections import Section

R = TypeVar("R", bound=Result)

_RESULT_TYPES: dict[str, Any] = {kind.method: kind for kind in (Explanation, LimeExplanation, PatternExplanation)}
_UNITS = {"shapley": "Shapley value", "lime": "LIME weight", "patterns": "share of minimal patterns"}


class Results(Displayed, Sequence[R]):
    """One result per explained row, in order."""

    def __init__(self, results: Sequence[R]) -> None:
        self._results = list(results)

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, place: Any) -> Any:
        return Results(self._results[place]) if isinstance(place, slice) else self._results[place]

    @property
    def shapley(self) -> pd.DataFrame:
        """Rows x features, for results of `explain_many`."""
        return self._by_row([result.solution.shapley for result in self])  # type: ignore[attr-defined]

    @property
    def std_error(self) -> pd.DataFrame:
        return self._by_row([result.solution.shapley_error for result in self])  # type: ignore[attr-defined]

    @property
    def weights(self) -> pd.DataFrame:
        """Rows x features, for results of `linear_lime_many`."""
        return self._by_row([result.coefficients for result in self])  # type: ignore[attr-defined]

    def to_frame(self) -> pd.DataFrame:
        """Every row's own frame, stacked, with what each explains."""
        frames = [result.to_frame() for result in self]
        shared = ["row", "output", "prediction", "exact"] + ["base_value"] * isinstance(self[0], Explanation)
        headers = pd.DataFrame([[getattr(result, name) for name in shared] for result in self], columns=shared)
        repeated = headers.loc[headers.index.repeat([len(frame) for frame in frames])].reset_index(drop=True)
        return pd.concat([repeated, pd.concat(frames, ignore_index=True)], axis=1)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that `esvbench.load` restores whole."""
        write_document(path, FORMAT, {"results": [result.state() for result in self]})

    def plot(self, *, ax: Any = None, max_features: int = 12) -> Any:
        """Draw one dot per row for the most important features, and return the Matplotlib axes."""
        from esvbench.views import charts

        effects = self._effects()
        order = np.argsort(-effects.abs().mean().to_numpy(), kind="stable")
        shown = order[: whole_number("max_features", max_features)]
        values = self._by_row([list(result.feature_values or ()) for result in self]).iloc[:, shown]
        ranks = values.apply(pd.to_numeric, errors="coerce").rank()
        scaled = ((ranks - ranks.min()) / (ranks.max() - ranks.min())).where(ranks.isna() | (ranks.nunique() > 1), 0.5)
        labels, dots = [str(name) for name in values.columns], effects.iloc[:, shown].to_numpy()
        return charts.summary(ax, labels, dots, scaled.to_numpy(float), self._heading, _UNITS[self[0].method])

    def sections(self) -> list[Section]:
        effects = self._effects()
        columns = {"feature": effects.columns, "mean size": effects.abs().mean(), "mean": effects.mean()}
        frame = pd.DataFrame(columns).sort_values("mean size", ascending=False, kind="stable")
        note = f"Each feature's {_UNITS[self[0].method]}, averaged over the rows."
        return [leading_rows(self._heading.replace("\n", "; "), [note], frame)]

    @property
    def _heading(self) -> str:
        outputs = {result.output for result in self}
        output = outputs.pop() if len(outputs) == 1 else "each row's predicted class"
        estimates = sum(not result.exact for result in self)
        return f"{len(self):,} rows: {output}" + (f"\n{estimates:,} are estimates" if estimates else "")

    def _effects(self) -> pd.DataFrame:
        if isinstance(self[0], PatternExplanation):
            grids = [masks_to_coalitions(one.masks, len(one.features)) for one in self]  # type: ignore[attr-defined]
            return self._by_row([grid.sum(axis=0) / max(1, len(grid)) for grid in grids])
        return self.shapley if isinstance(self[0], Explanation) else self.weights

    def _by_row(self, rows: list[Any]) -> pd.DataFrame:
        index = pd.Index([result.row for result in self], tupleize_cols=False)
        return pd.DataFrame(np.array(rows), index, pd.Index(self[0].features, tupleize_cols=False))


def load(path: str | os.PathLike[str]) -> Any:
    """Restore a result, or a `Results`, from the file that its `save` wrote. This runs no code."""
    document = read_document(path, FORMAT)
    with reading(path, "a saved explanation"):
        states = [document["result"]] if "result" in document else document["results"]
        results = [_RESULT_TYPES[state["method"]].from_state(state) for state in states]
    if not results:
        raise InputError(f"{path} holds no results.")
    return results[0] if "result" in document else Results(results)
