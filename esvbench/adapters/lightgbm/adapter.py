"""LightGBM's Booster, and its scikit-learn estimators."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from esvbench.adapters.base import Adapter
from esvbench.adapters.classes import HIGHEST_SCORE
from esvbench.adapters.columns import NUMBER, Column, FileColumn
from esvbench.adapters.forest import Forest
from esvbench.adapters.lightgbm.objectives import Objective
from esvbench.adapters.lightgbm.trees import read_forest
from esvbench.adapters.output import LOG_ODDS, Kind, Output, two_sided
from esvbench.adapters.sklearn import EstimatorAdapter
from esvbench.data.alignment import ModelColumns
from esvbench.errors import InputError

_PLACEHOLDER_NAME = re.compile(r"Column_\d+")  # What LightGBM calls the columns of an array.


def adapt(model: Any, method: str | None) -> Adapter:
    return BoosterAdapter(model) if isinstance(model, lightgbm.Booster) else LightGBMEstimator(model, method)


def load(path: Path) -> Any:
    return lightgbm.Booster(model_str=path.read_text("utf-8"))


class BoosterAdapter(Adapter):
    library = "lightgbm"

    def output(self) -> Output:
        if self._classes is None:
            return Output(self.model.predict, Kind.PREDICTION)
        if not self._objective.name:  # With an objective of the user's, it knows no link function.
            return self.raw_output()
        return Output(two_sided(self.model.predict, 1), Kind.PROBABILITY, classes=self._classes)

    def raw_output(self) -> Output:
        raw = partial(self.model.predict, raw_score=True)
        function = raw if self._classes is None else two_sided(raw, 0)
        return Output(function, Kind.RAW_SCORE, classes=self._classes, detail=LOG_ODDS if self.gives_log_odds else "")

    def columns(self) -> ModelColumns:
        names = self.model.feature_name()
        if all(map(_PLACEHOLDER_NAME.fullmatch, names)):
            # A frame stays a frame: LightGBM would round an array of whole numbers to float32.
            return ModelColumns(None, len(names))
        return ModelColumns(names, len(names))

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        lists = self.model.pandas_categorical or []
        indices = self._category_columns(columns, lists) if lists else []
        categorical = {
            columns[index].name: Column("category", tuple(known), True)
            for index, known in zip(indices, lists, strict=True)
        }
        return {column.name: NUMBER for column in columns} | categorical

    def fitted_state(self) -> list[Any]:
        return [*super().fitted_state(), self.model.current_iteration()]

    def is_rowwise(self) -> bool:
        return self.is_stock_class

    def forest(self, output: Output, objects_as: type = np.float32) -> Forest | None:
        return read_forest(self.model, self._objective, output.kind, objects_as)

    def _category_columns(self, columns: list[FileColumn], lists: list[list[Any]]) -> list[int]:
        """LightGBM lists the categories of each column of category dtype, in order, but not which columns those are.

        They need not be its categorical features: those may be plain numbers, and an ordered category is none.
        """
        ranges = [self._description["feature_infos"].get(name, {}) for name in self.model.feature_name()]

        def fits(index: int, known: list[Any]) -> bool:
            saw_codes = ranges[index].get("min_value", 0) >= -1 and ranges[index].get("max_value", 0) < len(known)
            return saw_codes and columns[index].may_hold(known)

        declared = [index for index, seen in enumerate(ranges) if seen.get("values")]
        if len(declared) == len(lists) and all(map(fits, declared, lists, strict=True)):
            return declared
        earliest = _first_fits(range(len(columns)), lists, fits)
        latest = _first_fits(reversed(range(len(columns))), lists[::-1], fits)[::-1]
        # Where the categories are their own codes, either column reads the same.
        unclear = [
            (a, b)
            for a, b, known in zip(earliest, latest, lists, strict=False)
            if a != b and known != list(range(len(known)))
        ]
        if len(earliest) == len(lists) and not unclear:
            return earliest
        if len(declared) == len(lists):
            return declared
        if not unclear:
            raise InputError("The file's columns do not hold the categories that this LightGBM model was trained on.")
        raise InputError(
            f"LightGBM does not say whether {' or '.join(repr(columns[index].name) for index in unclear[0])} had "
            "pandas' category dtype; name the one that held plain numbers with --number."
        )

    @property
    def gives_log_odds(self) -> bool:
        # A forest's raw score is the sum of its trees, where its probability comes from their mean.
        return self._objective == Objective("binary", {"sigmoid": "1"}) and not self._description["average_output"]

    @cached_property
    def _description(self) -> dict[str, Any]:
        return self.model.dump_model(num_iteration=1)

    @property
    def _objective(self) -> Objective:
        return Objective.parse(self._description.get("objective", ""))

    @property
    def _classes(self) -> tuple[int, ...] | None:
        count = 2 if self._objective.name == "binary" else self._description["num_class"]
        return tuple(range(count)) if count > 1 else None


def _first_fits(indices: Iterable[int], lists: list[list[Any]], fits: Callable[[int, list[Any]], bool]) -> list[int]:
    found: list[int] = []
    for index in indices:
        if len(found) < len(lists) and fits(index, lists[len(found)]):
            found.append(index)
    return found


class LightGBMEstimator(EstimatorAdapter):
    library = "lightgbm"

    def library_raw_output(self) -> Output:
        raw = partial(self.model.predict, raw_score=True)
        return self.raw_scores(raw, BoosterAdapter(self.model.booster_).gives_log_odds, HIGHEST_SCORE)

    def columns(self) -> ModelColumns:
        return BoosterAdapter(self.model.booster_).columns()

    def column_kinds(self, columns: list[FileColumn]) -> dict[str, Column]:
        return BoosterAdapter(self.model.booster_).column_kinds(columns)

    def fitted_state(self) -> list[Any]:
        return [*super().fitted_state(), self.model.booster_.current_iteration()]

    def forest(self, output: Output) -> Forest | None:
        # scikit-learn checks the input first, and makes float64 of objects.
        return BoosterAdapter(self.model.booster_).forest(output, objects_as=np.float64)
