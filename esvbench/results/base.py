"""What the results of every method have in common.

The classes show only what users need. The other layers reach the rest through the functions at the end.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, overload

import numpy as np
import pandas as pd

from esvbench.data.containers import as_array, independent_copy
from esvbench.results.cohorts import rows_by_cohort
from esvbench.results.compared import Compared
from esvbench.results.displayed import Displayed, EscapingFrame
from esvbench.results.reasons import NO_REASON, largest_effects, reasons_frame
from esvbench.results.registry import find_method
from esvbench.results.rows import Mean, Rows, name_column
from esvbench.solvers.answers import Answers
from esvbench.solvers.groups.base import Measured
from esvbench.solvers.groups.sizes import SizeSums, is_noisy
from esvbench.system.signatures import public

POSITION = "position"  # The column of `long_frame` that tells which row a line belongs to.
Direction = Literal["up", "down"] | None


class Result(Displayed):
    """One row's explanation, by any method."""

    def __init__(self, results: Results[Any], index: int) -> None:
        self._results = results
        self._rows = results._rows
        self._answers = results._answers
        self._index = index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (as_results(self), 0)

    @property
    def method(self) -> str:
        """The method's name, such as "shapley"."""
        return self._results.method

    @property
    def row(self) -> Any:
        """The row's index label, if it had one."""
        return self._rows.label_list[self._index]

    @property
    def features(self) -> list[Any]:
        """The names of the features, in their order."""
        return list(self._rows.features)

    @cached_property
    def feature_values(self) -> pd.Series | None:
        """The row's own values, with a tuple for a group of columns. A game has None."""
        values = self._rows.values
        return values and pd.Series(values.of_row(self._index), self._rows.feature_index, name="value", copy=True)

    @property
    def varies(self) -> np.ndarray:
        """False for each feature that is known to make no difference, such as one that equals the background."""
        return self._answers.varies[self._index]

    @property
    def output(self) -> str:
        """What is explained, in words, such as "probability of class yes"."""
        return self._rows.outputs[self._index]

    @property
    def value_function(self) -> str | None:
        """What a coalition of features is worth: "interventional", or with no background "path-dependent"."""
        return self._rows.value_function

    @property
    def target(self) -> Any:
        """The explained class, if any."""
        return self._rows.targets[self._index]

    @property
    def prediction(self) -> float:
        """The explained output for this row."""
        return float(self._answers.predictions[self._index])

    @property
    def model_rows(self) -> int:
        """How many rows the model was asked about. It is 0 where the answer was read off the model's structure."""
        return int(self._answers.model_rows[self._index])

    @property
    def exact(self) -> bool:
        """False if anything was sampled."""
        return bool(self._answers.exact[self._index])

    @property
    def dropped_shortcuts(self) -> dict[str, str]:
        """Why the model was called although parts of it could be read, by the shortcut's name. It is usually empty."""
        return self._results.dropped_shortcuts

    @property
    def effects(self) -> pd.Series:
        """The method's own measure of each feature, such as its Shapley value or its LIME weight."""
        effects = self._answers.take(slice(self._index, self._index + 1)).effects[0]
        return pd.Series(effects, self._rows.feature_index, name=self._results._effect_name, copy=True)

    @public
    def reasons(self, count: int = 3, direction: Direction = None) -> pd.DataFrame:
        """Returns a line for each of the `count` largest effects, with the feature and its value.

        `direction` "up" or "down" takes only the effects that raise or lower the output.
        """
        answers = self._answers if len(self._answers) == 1 else self._answers.take(slice(self._index, self._index + 1))
        (players,) = largest_effects(answers.effects, count, direction)
        players = players[players != NO_REASON]
        columns = {"feature": name_column(tuple(self._rows.features))[players]}
        if self._rows.values is not None:
            columns["value"] = self._rows.values.of_row(self._index)[players]
        columns[self._results._effect_name] = answers.effects[0][players]
        if not self.exact:
            columns["std_error"] = answers.effect_errors[0][players]
        return EscapingFrame.of_columns(columns)

    @public
    def to_frame(self) -> pd.DataFrame:
        """Returns a line for each feature, largest effect first, or a line for each pattern."""
        return EscapingFrame(as_results(self)._lines().drop(columns=POSITION))

    @public
    def to_dict(self) -> dict[str, Any]:
        """Returns plain values, as `--format json` prints them."""
        return common_fields(self) | self._fields()

    def _fields(self) -> dict[str, Any]:
        """What `to_dict` has beyond the fields of every method."""
        effects, errors = self._as_dict(self._answers.effects), self._as_dict(self._answers.effect_errors)
        return {self._results._effect_name: effects, "std_error": errors}

    def _as_dict(self, values: np.ndarray) -> dict[Any, float]:
        return dict(zip(self._rows.features, values[self._index].tolist(), strict=True))

    def _by_feature(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values[self._index], self._rows.feature_index, name=name, copy=True)


class Results[R: Result](Displayed):
    """One result for each explained row, in order. A slice, a list of positions or a boolean mask selects rows.

    Attributes:
        method: The method's name, such as "shapley".
    """

    _row_class: ClassVar[type[Result]] = Result

    def __init__(self, method: str, rows: Rows, answers: Any) -> None:
        self.method = method
        self._rows = rows
        self._answers = answers
        self._frames: dict[str, pd.DataFrame] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.method, self._rows, self._answers)

    def __len__(self) -> int:
        return len(self._answers)

    def __iter__(self) -> Iterator[R]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, chosen: int) -> R: ...
    @overload
    def __getitem__(self, chosen: slice | Sequence[int] | np.ndarray | pd.Series) -> Self: ...
    def __getitem__(self, chosen: Any) -> Any:
        if isinstance(chosen, int | np.integer):
            return self._row_class(self, self._rows.position(chosen))
        selection = self._rows.selection(chosen)
        return type(self)(self.method, self._rows.take(selection), self._answers.take(selection))

    @property
    def features(self) -> list[Any]:
        """The names of the features, in their order."""
        return list(self._rows.features)

    @property
    def feature_values(self) -> pd.DataFrame | None:
        """Rows x features of the real values, with a tuple for a group of columns. A game has None."""
        if self._rows.values is None:
            return None
        return self._rows.values.by_player().set_axis(self._rows.labels).set_axis(self._rows.feature_index, axis=1)

    @property
    def dropped_shortcuts(self) -> dict[str, str]:
        """Why the model was called although parts of it could be read, by the shortcut's name. It is usually empty."""
        return dict(self._rows.dropped_shortcuts)

    @property
    def value_function(self) -> str | None:
        """What a coalition of features is worth: "interventional", or with no background "path-dependent"."""
        return self._rows.value_function

    @property
    def predictions(self) -> pd.Series:
        """The explained output for each row."""
        return self._by_row(self._answers.predictions, "prediction")

    @property
    def targets(self) -> pd.Series:
        """The class that each row explains, if any."""
        return self._by_row(self._rows.targets, "target").infer_objects()

    @property
    def effects(self) -> pd.DataFrame:
        """Rows x features of the method's own measure, such as Shapley values or LIME weights."""
        return self._by_row_and_feature("effects")

    @public
    def importance(self) -> pd.Series:
        """Returns each feature's mean absolute effect, largest first."""
        return self._importances()["importance"]

    @public
    def importance_std_error(self) -> pd.Series:
        """Returns the standard errors of `importance`, which allow for noise making absolute values larger."""
        return self._importances()["std_error"]

    @public
    def cohorts(self, by: Any) -> Compared[Self]:
        """Divides the rows by a feature, or by one label for each row.

        Numbers with more than 8 different values are cut at their quartiles.
        """
        cohorts = {label: self[rows] for label, rows in rows_by_cohort(self._rows, by).items()}
        name = by if isinstance(by, str) else getattr(by, "name", None)
        return Compared(cohorts, str(name or "cohort"))

    @public
    def reasons(self, count: int = 3, direction: Direction = None) -> pd.DataFrame:
        """Returns a line for each row, with its `count` largest effects: the features, their values and the effects.

        `direction` "up" or "down" takes only the effects that raise or lower the output.
        """
        measures = {self._effect_name: self._answers.effects}
        if is_noisy(self._answers.effect_errors):
            measures["std_error"] = self._answers.effect_errors
        players = largest_effects(self._answers.effects, count, direction)
        return self._with_predictions(reasons_frame(self._rows, players, measures))

    @public
    def to_frame(self) -> pd.DataFrame:
        """Returns the frames of all the rows, stacked, with columns for what each explains."""
        return EscapingFrame(long_frame(self).drop(columns=POSITION))

    @property
    def _effect_name(self) -> str:
        return find_method(self.method).effect_name

    def _headers(self) -> dict[str, Any]:
        """The columns of `to_frame` that have one value for each row."""
        return {
            "row": self._rows.labels.to_flat_index(),
            "output": self._rows.outputs,
            "prediction": self._answers.predictions,
            "exact": self._answers.exact,
        }

    def _lines(self) -> pd.DataFrame:
        """The other columns of `to_frame`, and POSITION."""
        return self._feature_lines(ranking(self._answers.effects, self._answers.varies))

    def _feature_lines(self, players: np.ndarray) -> pd.DataFrame:
        """A line for each of rows x some of the features."""
        columns = {self._effect_name: self._answers.effects, "std_error": self._answers.effect_errors}
        if (values := self.feature_values) is not None:
            columns = {"value": as_array(values)} | columns
        lines: dict[str, Any] = {
            POSITION: np.repeat(np.arange(len(self)), players.shape[1]),
            "feature": self._rows.feature_index[players.ravel()],
        }
        for name, cells in columns.items():
            lines[name] = pd.Series(np.take_along_axis(cells, players, axis=1).ravel(), dtype=cells.dtype)
        return pd.DataFrame(lines)

    def _importances(self) -> pd.DataFrame:
        values, errors = effect_sums(self._answers).mean_sizes
        frame = pd.DataFrame({"importance": values, "std_error": errors}, self._rows.feature_index)
        return frame.sort_values("importance", ascending=False, kind="stable")

    def _with_predictions(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame.insert(0, "prediction", self._answers.predictions)
        if len(self) and self._rows.targets[0] is not None:
            frame.insert(0, "target", self.targets.array)
        return frame

    def _by_row(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self._rows.labels, name=name, copy=True)

    def _by_row_and_feature(self, field: str) -> pd.DataFrame:
        if field not in self._frames:  # While this one lives, pandas copies the others before it writes to them.
            values = np.require(getattr(self._answers, field), requirements="W")
            self._frames[field] = pd.DataFrame(values, self._rows.labels, self._rows.feature_index, copy=False)
        return independent_copy(self._frames[field])


def as_results(shown: Result | Results[Any]) -> Results[Any]:
    """One row's result becomes results of that row alone."""
    return shown._results[[shown._index]] if isinstance(shown, Result) else shown


def rows_of(shown: Result | Results[Any]) -> Rows:
    """For one row's result, those among which it was explained."""
    return shown._rows


def with_rows(results: Results[Any], rows: Rows) -> Results[Any]:
    return type(results)(results.method, rows, results._answers)


def mean_of(result: Result) -> Mean | None:
    return result._rows.mean


def answers_of(results: Results[Any]) -> Any:
    return results._answers


def without_groups(results: Results[Any]) -> Results[Any]:
    return type(results)(results.method, results._rows, results._answers.without_groups())


def concat_results(chunks: Sequence[Results[Any]]) -> Results[Any]:
    """Joins results of the same model and method."""
    first = chunks[0]
    if len(chunks) == 1:
        return first
    answers = type(first._answers).joined([chunk._answers for chunk in chunks])
    return type(first)(first.method, Rows.joined([chunk._rows for chunk in chunks]), answers)


def long_frame(results: Results[Any]) -> pd.DataFrame:
    """The lines of `to_frame`, with the column POSITION."""
    lines = results._lines()
    headers = pd.DataFrame(results._headers()).iloc[lines[POSITION]].reset_index(drop=True)
    return pd.concat([headers, lines], axis=1)


def headers_of(results: Results[Any]) -> dict[str, Any]:
    """What `to_frame` repeats on each of a row's lines."""
    return results._headers()


def common_fields(result: Result) -> dict[str, Any]:
    names = ("row", "output", "target", "prediction", "model_rows", "exact", "value_function", "dropped_shortcuts")
    return {name: getattr(result, name) for name in names} | {"background": result._rows.sources.background or None}


def effect_sums(answers: Answers) -> SizeSums:
    return SizeSums.of(Measured(answers.effects, answers.effect_errors))


def ranking(effects: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Orders features by falling size of effect, along the last axis. Those that cannot matter come last."""
    return np.lexsort((~varies, -np.abs(effects)))
