"""Passing the data through a pipeline's per-column steps once, so that rows can be mixed behind them.

Each encoded column, or *term*, depends on one player. Which one is found by asking the encoder.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from esvbench.data.base import Data, Mixes
from esvbench.data.containers import Container, is_polars, is_sparse
from esvbench.data.players import Players
from esvbench.data.stacking import stack
from esvbench.data.tokens import number_codes, stored_codes

Encoder = Callable[[Container], Container]
_UNKNOWN = -1


class Encoding:
    """A background behind the steps. It can be used with any data that has that background, in the same form."""

    def __init__(self, encoder: Encoder, data: Data) -> None:
        self._encoder = encoder
        self._background = self._terms(data.background(slice(None)))
        self._background_codes = _codes(self._background)
        self._owners: np.ndarray | None = None

    def encode(self, data: Data) -> Data:
        """The encoded data, with the same players."""
        rows = self._terms(data.rows(slice(None)))
        owners, row_codes = self._owners, _codes(rows)
        if owners is None or self._has_new_terms(row_codes, owners):
            found = _find_owners(data, self._encoder, _stacked(self._background_codes, row_codes))
            owners = self._owners = found if owners is None else np.maximum(found, owners)
        players = Players(data.players.names, np.maximum(owners, 0))  # A constant term may go to any player.
        frame_columns = rows.columns if isinstance(rows, pd.DataFrame) else None
        return stack(self._background, rows, players, frame_columns)

    def _terms(self, batch: Container) -> Container:
        terms = self._encoder(batch)
        return terms.tocsr() if is_sparse(terms) else terms

    def _has_new_terms(self, row_codes: Any, owners: np.ndarray) -> bool:
        """Whether the rows move a term that has been constant so far, such as that of a rare category."""
        if (owners != _UNKNOWN).all():
            return False
        moves = _first_differing(_stacked(self._background_codes[:1], row_codes), origin=0) >= 0
        return bool((moves & (owners == _UNKNOWN)).any())


def _stacked(upper: Any, lower: Any) -> Any:
    if not is_sparse(upper):
        return np.vstack([upper, lower])
    from scipy import sparse

    return sparse.vstack([upper, lower], format="csr")


def _codes(terms: Container) -> Any:
    if is_sparse(terms):
        terms = terms.tocsr()
        return type(terms)((stored_codes(terms.data), terms.indices, terms.indptr), shape=terms.shape)
    if is_polars(terms):
        terms = terms.to_pandas()
    if isinstance(terms, np.ndarray) and terms.dtype.kind in "biuf":
        return number_codes(terms)
    hashes = [pd.util.hash_pandas_object(cells, index=False) for _, cells in pd.DataFrame(terms).items()]
    return np.column_stack(hashes).view(np.int64)


def _find_owners(data: Data, encoder: Encoder, codes: Any) -> np.ndarray:
    """Each term's player, a bit at a time.

    Take an explained row and a background row in which the term differs. Mixed so that the players with some
    bit set are present, they give the explained row's term exactly if its player has that bit.
    """
    size, players = data.background_size, len(data.players.names)
    bits = (players - 1).bit_length()
    witnesses = _first_differing(codes, size)  # From the first explained row.
    terms = np.flatnonzero(witnesses >= 0)
    owners = np.where(witnesses >= 0, 0, _UNKNOWN)
    if not bits or not terms.size:
        return owners
    distinct, pair_of_term = np.unique(witnesses[terms], return_inverse=True)
    # A witness among the explained rows means that the whole background has the first one's term.
    rows, background_rows = np.where(distinct < size, 0, distinct - size), np.where(distinct < size, distinct, 0)
    has_bit = np.arange(players) >> np.arange(bits)[:, None] & 1 == 1
    mixes = Mixes(np.tile(rows, bits), np.tile(background_rows, bits), np.repeat(has_bit, distinct.size, axis=0))
    mixed = _codes(encoder(data.mix(mixes)))
    in_explained_row = _cells(codes, size + rows[pair_of_term], terms)
    for bit in range(bits):
        owners[terms] |= (_cells(mixed, bit * distinct.size + pair_of_term, terms) == in_explained_row) << bit
    return owners


def _first_differing(codes: Any, origin: int) -> np.ndarray:
    """For each term, the first row in which it differs from the row `origin`, or -1."""
    if not is_sparse(codes):
        differs = codes != codes[origin]
        return np.where(differs.any(axis=0), differs.argmax(axis=0), -1)
    rows, terms = (codes != codes[np.full(codes.shape[0], origin)]).nonzero()
    firsts = np.full(codes.shape[1], codes.shape[0])
    np.minimum.at(firsts, terms, rows)
    return np.where(firsts < codes.shape[0], firsts, -1)


def _cells(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.asarray(matrix[rows, columns]).ravel()
