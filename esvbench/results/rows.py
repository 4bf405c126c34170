"""What was explained: which rows, with which values, and for which of the model's outputs."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from esvbench.data.containers import Selection
from esvbench.data.values import FeatureValues
from esvbench.errors import InputError


@dataclass(frozen=True)
class Rows:
    labels: pd.Index
    features: list[Any]
    values: FeatureValues | None  # None for a game.
    outputs: np.ndarray  # In words, such as "probability of class yes".
    targets: np.ndarray  # The explained class, if any.

    @cached_property
    def feature_index(self) -> pd.Index:
        if all(isinstance(name, str) for name in self.features):
            return _text_index(tuple(self.features)).copy()
        return pd.Index(self.features, tupleize_cols=False)

    @cached_property
    def label_list(self) -> list[Any]:
        """As Python's own types."""
        return self.labels.tolist()

    def take(self, rows: Selection) -> Self:
        values = self.values and self.values.take(rows)
        return type(self)(self.labels[rows], self.features, values, self.outputs[rows], self.targets[rows])

    def places(self, chosen: Any) -> np.ndarray:
        """Of a boolean mask, or of a list of positions."""
        if isinstance(chosen, pd.Series) and chosen.dtype.kind == "b":
            chosen = self._in_own_order(chosen).to_numpy(bool, na_value=False)
        array = np.asarray(chosen)
        if array.ndim != 1 or (array.size and array.dtype.kind not in "biu"):
            raise InputError("Select rows by a position, a slice, a list of positions or a boolean mask.")
        if array.dtype == bool and array.size != len(self.labels):
            raise InputError(f"The mask has {array.size:,} entries for {len(self.labels):,} rows.")
        return np.arange(len(self.labels))[array if array.size else slice(0)]

    def _in_own_order(self, mask: pd.Series) -> pd.Series:
        if mask.index.equals(self.labels):
            return mask
        if not mask.index.is_unique or not self.labels.isin(mask.index).all():
            raise InputError(
                "The mask's index does not match the rows' labels; pass its `.to_numpy()` to go by position."
            )
        return mask.loc[self.labels]


@lru_cache(maxsize=1)
def _text_index(names: tuple[str, ...]) -> pd.Index:
    """pandas converts text slowly, and a loop over rows asks for the same names each time."""
    return pd.Index(names, tupleize_cols=False)
