"""The explained rows and the background, with the same columns and types, ready to be mixed."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from esvbench.data.containers import Container, Selection, as_pandas, form_of
from esvbench.data.players import Players
from esvbench.data.tokens import dense_tokens


class Mixes(NamedTuple):
    """Model rows, each with its present players from an explained row and the others from a background row."""

    rows: np.ndarray
    background_rows: np.ndarray
    present: np.ndarray  # mixes x players

    @classmethod
    def of_whole_rows(cls, rows: np.ndarray, players: int) -> Mixes:
        return cls(rows, np.zeros_like(rows), np.ones((rows.size, players), bool))

    def take(self, chosen: slice) -> Mixes:
        return Mixes(self.rows[chosen], self.background_rows[chosen], np.ascontiguousarray(self.present[chosen]))


class DistinctRows(NamedTuple):
    """The first of each set of equal background rows."""

    numbers: np.ndarray
    counts: np.ndarray
    tokens: np.ndarray


class Data(ABC):
    """Every batch that it gives is a fresh one, in the container that the model takes.

    Attributes:
        background_matrix, row_matrix: The cells themselves, where they are one matrix of numbers.
    """

    background_matrix: Any = None
    row_matrix: Any = None

    def __init__(self, background_size: int, row_count: int, players: Players) -> None:
        self.background_size, self.row_count, self.players = background_size, row_count, players

    @abstractmethod
    def rows(self, numbers: Selection) -> Container: ...

    @abstractmethod
    def background(self, numbers: Selection) -> Container: ...

    @abstractmethod
    def mix(self, mixes: Mixes) -> Container: ...

    @abstractmethod
    def row_tokens(self, row: int) -> np.ndarray: ...

    @abstractmethod
    def background_tokens(self) -> np.ndarray: ...

    @property
    def gives_frames(self) -> bool:
        return True

    @property
    def cells_per_row(self) -> int:
        """Roughly, for sizing batches."""
        return self.players.owners.size

    def detached(self) -> Self:
        """The same data, safe from the user's later changes to their arrays."""
        return self

    @cached_property
    def form(self) -> Hashable:
        """Equal for data with the same container, dtypes, categories and players."""
        return form_of(self.background(slice(1))), self.players.owners.tobytes()

    @cached_property
    def distinct_background(self) -> DistinctRows:
        tokens = self.background_tokens()
        codes, distinct = pd.factorize(tokens.sum(axis=1))
        firsts = np.maximum.accumulate(codes).searchsorted(np.arange(len(distinct)))  # Codes count up as they appear.
        return DistinctRows(firsts, np.bincount(codes), tokens[firsts])

    @cached_property
    def background_ranks(self) -> np.ndarray:
        """Distinct rows x players: where each value stands in its player's first column. Text has no order, so it
        stands by how common it is."""
        numbers, _, tokens = self.distinct_background
        frame = as_pandas(self.background(numbers)).iloc[:, np.unique(self.players.owners, return_index=True)[1]]
        ranks = np.empty(tokens.shape[::-1])
        for player, (_, column) in enumerate(frame.items()):
            is_number = column.dtype.kind in "biuf"
            values = column.to_numpy(float, na_value=np.nan) if is_number else tokens[:, player]
            _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            ranks[player] = (np.cumsum(counts) - counts / 2 if is_number else counts)[codes] / codes.size
        return ranks.T

    def _tokens(self, codes: np.ndarray) -> np.ndarray:
        return dense_tokens(np.ascontiguousarray(codes), self.players.owners, len(self.players.names))


class StackedData(Data):
    """Columns of any types, each with the background's cells above the explained rows'."""

    @abstractmethod
    def _gather(self, sources: np.ndarray) -> Container:
        """A batch, from columns x rows of indices into the stack."""

    @abstractmethod
    def _column_codes(self) -> list[np.ndarray]: ...

    def rows(self, numbers: Selection) -> Container:
        return self._whole(self.background_size + np.arange(self.row_count)[numbers])

    def background(self, numbers: Selection) -> Container:
        return self._whole(np.arange(self.background_size)[numbers])

    def mix(self, mixes: Mixes) -> Container:
        present = mixes.present.T[self.players.owners]
        return self._gather(np.where(present, self.background_size + mixes.rows, mixes.background_rows))

    def row_tokens(self, row: int) -> np.ndarray:
        return self._stacked_tokens[self.background_size + row]

    def background_tokens(self) -> np.ndarray:
        return self._stacked_tokens[: self.background_size]

    def _whole(self, indices: np.ndarray) -> Container:
        return self._gather(np.broadcast_to(indices, (self.players.owners.size, indices.size)))

    @cached_property
    def _stacked_tokens(self) -> np.ndarray:
        return self._tokens(np.column_stack(self._column_codes()))
