"""What the results of every method have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar, overload

import numpy as np
import pandas as pd

from esvbench.data.containers import independent_copy
from esvbench.errors import InputError, listing, whole_number
from esvbench.results.cohorts import cohort_places
from esvbench.results.compared import Compared
from esvbench.results.displayed import Displayed, EscapingFrame
from esvbench.results.reasons import NONE, reasons_frame
from esvbench.results.rows import Rows
from esvbench.solvers.answers import Answers
from esvbench.solvers.groups.base import DOWN, NEGLIGIBLE, UP, Measured
from esvbench.solvers.groups.sizes import SizeSums, is_noisy

_REASON_SIGNS = {None: 0, "up": UP, "down": DOWN}


class Result(Displayed, ABC):
    """One row's explanation, as a view of the results that it belongs to."""

    plot_kinds: ClassVar[tuple[str, ...]]

    def __init__(self, results: "Results[Any]", place: int) -> None:
        self._results, self._answers, self._place = results, results.answers, place

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.as_results(), 0)

    def as_results(self) -> "Results[Any]":
        """The results of this row alone."""
        return self._results[[self._place]]

    @property
    def method(self) -> str:
        return self._results.method

    @property
    def row(self) -> Any:
        """The row's index label, if it had one."""
        return self._results.rows.label_list[self._place]

    @property
    def features(self) -> list[Any]:
        return list(self._results.rows.features)

    @cached_property
    def feature_values(self) -> pd.Series | None:
        """The row's own values, with a tuple for a group of columns. None for a game."""
        frame = self.as_results().feature_values
        return None if frame is None else pd.Series(_cells(frame)[0], frame.columns, name="value")

    @property
    def varies(self) -> np.ndarray:
        """False for each feature that is known to make no difference, such as one that equals the background."""
        return self._answers.varies[self._place]

    @property
    def output(self) -> str:
        """What is explained, in words, such as "probability of class yes"."""
        return self._results.rows.outputs[self._place]

    @property
    def target(self) -> Any:
        """The explained class, if any."""
        return self._results.rows.targets[self._place]

    @property
    def prediction(self) -> float:
        return float(self._answers.predictions[self._place])

    @property
    def model_rows(self) -> int:
        """How many rows the model was asked about. 0 where the answer was read off its structure."""
        return int(self._answers.model_rows[self._place])

    @property
    def exact(self) -> bool:
        """False if anything was sampled."""
        return bool(self._answers.exact[self._place])

    @property
    def dropped_shortcuts(self) -> dict[str, str]:
        """Why the model was called although it has "trees", is "linear" or is a "pipeline". Usually empty."""
        return self._results.dropped_shortcuts

    def to_frame(self) -> pd.DataFrame:
        """One line per feature, largest effect first, or one per pattern."""
        return EscapingFrame(self.as_results().details().drop(columns="place"))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--format json` prints them."""
        names = ("row", "output", "target", "prediction", "model_rows", "exact", "dropped_shortcuts")
        return {name: getattr(self, name) for name in names}

    def _as_dict(self, values: np.ndarray) -> dict[Any, float]:
        return dict(zip(self._results.rows.features, values[self._place].tolist(), strict=True))

    def _by_feature(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values[self._place], self._results.rows.feature_index, name=name, copy=True)


R = TypeVar("R", bound=Result)


class Results(Displayed, Sequence[R]):
    """One result per explained row, in order. A slice, a list of positions or a boolean mask selects rows."""

    method: ClassVar[str]
    view: ClassVar[type[Result]]
    answers_type: ClassVar[type[Answers]]
    effect_name: ClassVar[str]
    plot_kinds: ClassVar[tuple[str, ...]] = ("summary", "importance", "beeswarm", "dependence", "cohorts")

    def __init__(self, rows: Rows, answers: Any) -> None:
        self.rows, self.answers = rows, answers
        self._frames: dict[str, pd.DataFrame] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows, self.answers)

    def __len__(self) -> int:
        return len(self.answers)

    @overload
    def __getitem__(self, chosen: int) -> R: ...
    @overload
    def __getitem__(self, chosen: slice | Sequence[int] | np.ndarray | pd.Series) -> Self: ...
    def __getitem__(self, chosen: Any) -> Any:
        if isinstance(chosen, int | np.integer):
            return self.view(self, self.rows.position(chosen))
        places = self.rows.selection(chosen)
        return type(self)(self.rows.take(places), self.answers.take(places))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several results of the same model and method."""
        if len(parts) == 1:
            return parts[0]
        return cls(Rows.joined([own.rows for own in parts]), cls.answers_type.joined([own.answers for own in parts]))

    def as_results(self) -> Self:
        return self

    @property
    def features(self) -> list[Any]:
        return list(self.rows.features)

    @property
    def feature_values(self) -> pd.DataFrame | None:
        """Rows x features of the real values, with a tuple for a group of columns. None for a game."""
        if self.rows.values is None:
            return None
        return self.rows.values.by_player().set_axis(self.rows.labels).set_axis(self.rows.feature_index, axis=1)

    @property
    def dropped_shortcuts(self) -> dict[str, str]:
        """As for one row."""
        return dict(self.rows.dropped_shortcuts)

    @property
    def predictions(self) -> pd.Series:
        return self._by_row(self.answers.predictions, "prediction")

    @property
    def targets(self) -> pd.Series:
        return self._by_row(self.rows.targets, "target").infer_objects()

    @property
    @abstractmethod
    def effects(self) -> pd.DataFrame:
        """Rows x features of the method's own measure."""

    @property
    def effect_errors(self) -> np.ndarray:
        return np.broadcast_to(0.0, self.answers.varies.shape)

    def effect_sums(self) -> SizeSums:
        return SizeSums.of(Measured(self.effects.to_numpy(), self.effect_errors))

    def importance(self) -> pd.Series:
        """Each feature's mean absolute effect, largest first."""
        return self._importances()["importance"]

    def importance_std_error(self) -> pd.Series:
        """0 where no row was estimated. It also allows for the size that noise adds to an absolute value."""
        return self._importances()["std_error"]

    def cohorts(self, by: Any) -> Compared:
        """The rows split by a feature, or by one label for each row. Many numbers are cut at their quartiles."""
        name = by if isinstance(by, str) else getattr(by, "name", None) or "cohort"
        return Compared({label: self[places] for label, places in cohort_places(self.rows, by).items()}, str(name))

    def reasons(self, count: int = 3, direction: str | None = None) -> pd.DataFrame:
        """A line for each row, with its `count` largest effects: the features, their values and the effects.

        `direction` "up" or "down" takes only those that raise or lower the output.
        """
        if direction not in _REASON_SIGNS:
            raise InputError(f"Unknown direction {direction!r}; choose from {listing(_REASON_SIGNS)}.")
        effects = self.effects.to_numpy()
        sizes = np.abs(effects) if direction is None else _REASON_SIGNS[direction] * effects
        players = np.argsort(-sizes, axis=1, kind="stable")[:, : whole_number("count", count)]
        floors = NEGLIGIBLE * np.abs(effects).max(axis=1, initial=0, keepdims=True)
        players[np.take_along_axis(sizes, players, axis=1) <= floors] = NONE
        errors = {"std_error": self.effect_errors} if is_noisy(self.effect_errors) else {}
        return self._with_predictions(reasons_frame(self.rows, players, {self.effect_name: effects} | errors))

    @abstractmethod
    def details(self) -> pd.DataFrame:
        """Every row's own lines, with the row's position in the column "place"."""

    def to_frame(self) -> pd.DataFrame:
        """Every row's own frame, stacked, with what each explains."""
        return EscapingFrame(self.lines().drop(columns="place"))

    def lines(self) -> pd.DataFrame:
        """`to_frame`, with the column "place" of `details`."""
        details = self.details()
        headers = pd.DataFrame(self._headers()).iloc[details["place"]].reset_index(drop=True)
        return pd.concat([headers, details], axis=1)

    def _importances(self) -> pd.DataFrame:
        values, errors = self.effect_sums().mean_sizes
        frame = pd.DataFrame({"importance": values, "std_error": errors}, self.rows.feature_index)
        return frame.sort_values("importance", ascending=False, kind="stable")

    def _with_predictions(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.insert(0, "prediction", self.answers.predictions)
        if len(self) and self.rows.targets[0] is not None:
            frame.insert(0, "target", self.targets.array)
        return frame

    def _headers(self) -> dict[str, Any]:
        return {
            "row": self.rows.labels.to_flat_index(),
            "output": self.rows.outputs,
            "prediction": self.answers.predictions,
            "exact": self.answers.exact,
        }

    def _by_row(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self.rows.labels, name=name, copy=True)

    def _by_row_and_feature(self, field: str) -> pd.DataFrame:
        if field not in self._frames:  # While this one lives, pandas copies the others before it writes to them.
            values = np.require(getattr(self.answers, field), requirements="W")
            self._frames[field] = pd.DataFrame(values, self.rows.labels, self.rows.feature_index, copy=False)
        return independent_copy(self._frames[field])

    def _ranked_details(self, **columns: np.ndarray) -> pd.DataFrame:
        """A line per row and feature, ranked by the first of these rows x features arrays."""
        order = ranking(next(iter(columns.values())), self.answers.varies)
        if (values := self.feature_values) is not None:
            columns = {"value": _cells(values)} | columns
        lines = {
            "place": np.repeat(np.arange(len(self)), order.shape[1]),
            "feature": self.rows.feature_index[order.ravel()],
        }
        ranked = {name: np.take_along_axis(own, order, axis=1).ravel() for name, own in columns.items()}
        return pd.DataFrame(lines | {name: pd.Series(own, dtype=own.dtype) for name, own in ranked.items()})


def ranking(effects: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Features by falling size of effect, along the last axis. Those that cannot matter come last."""
    return np.lexsort((~varies, -np.abs(effects)))


def _cells(frame: pd.DataFrame) -> np.ndarray:
    """Without turning the whole numbers of a mixed frame into floats."""
    return frame.to_numpy() if frame.dtypes.nunique() == 1 else frame.to_numpy(object)
