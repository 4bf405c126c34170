"""The games of a kernel machine or a log link. Each pair of a vector and a background row is one product game."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from esvbench.adapters.output import LinearTerms
from esvbench.adapters.products import Distance, Products
from esvbench.data.containers import is_sparse
from esvbench.games.base import Game
from esvbench.games.function import FunctionGame
from esvbench.games.structured import StructuredGames
from esvbench.system.jit import scratch_kernel
from esvbench.system.simd import LONG_LANES

_TILE_CELLS, _TILE_ROWS = 1 << 19, 8 * LONG_LANES
_MOST_KEPT_TILES = 16  # They take up to 64 MiB.
_LEAST_LOG = -690.0  # Its exponential stands for 0, so that a factor can be divided out of a product again.


class Tile(NamedTuple):
    """The factors of absent players, for some of the vectors and some of the background's rows.

    The rows are filled up to whole long vectors, with rows whose share is 0.
    """

    vectors: slice
    factors: np.ndarray  # vectors x players x rows
    shares: np.ndarray  # Each row's in the mean.
    mean_products: np.ndarray  # For each vector, the tile's part of its mean product.
    # The rest tells for each vector how far the factors' logarithms spread over the rows.
    centres: np.ndarray  # vectors x players
    radii: np.ndarray  # The furthest distance from the centre.
    total_radii: np.ndarray  # The same for the sums over the players.


@dataclass(frozen=True)
class ProductBackground:
    """
    Attributes:
        cells: A dense or sparse matrix.
        owners: The player of each column.
    """

    products: Products
    cells: Any
    owners: np.ndarray
    players: int
    _kept: dict[int, Tile] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}

    @cached_property
    def layout(self) -> list[tuple[slice, slice]]:
        """The vectors and the rows of each tile."""
        count, size = len(self.products.vectors), self.cells.shape[0]
        vectors = max(1, _TILE_CELLS // (self.players * _whole_lanes(min(size, _TILE_ROWS))))
        return list(product(_slices(count, vectors), _slices(size, _TILE_ROWS)))

    def tile(self, number: int) -> Tile:
        tile = self._kept.get(number) or self._make_tile(*self.layout[number])
        if number < _MOST_KEPT_TILES:
            self._kept[number] = tile
        return tile

    def log_factors(self, vectors: slice, cells: Any) -> np.ndarray:
        """Returns vectors x players x the rows of that matrix."""
        products, by_column = self.products, np.array(_dense(cells).T, np.float64, order="C")
        centres, rates = (
            np.array(values[vectors], np.float64, order="C") for values in (products.vectors, products.rates)
        )
        logs = np.empty((len(centres), self.players, by_column.shape[1]))
        _fill_logs(centres, rates, int(products.distance), by_column, self.owners.astype(np.int64), logs)
        return logs

    @cached_property
    def is_constant(self) -> np.ndarray:
        """For each column."""
        return _dense(self.cells.min(axis=0)).ravel() == _dense(self.cells.max(axis=0)).ravel()

    def _make_tile(self, vectors: slice, rows: slice) -> Tile:
        count = rows.stop - rows.start
        lanes = np.arange(_whole_lanes(count))
        logs = self.log_factors(vectors, self.cells[rows.start + np.minimum(lanes, count - 1)])
        shares = (lanes < count) / self.cells.shape[0]
        centres, totals = logs.mean(axis=2), logs.sum(axis=1)
        squares = np.einsum("vpr,vpr->vr", logs, logs) - 2 * np.einsum("vpr,vp->vr", logs, centres)
        return Tile(
            vectors=vectors,
            factors=np.exp(logs, out=logs),
            shares=shares,
            mean_products=(np.exp(totals) * shares).sum(axis=1),
            centres=centres,
            radii=np.sqrt(np.abs(squares.max(axis=1) + (centres**2).sum(axis=1))),
            total_radii=np.abs(totals - centres.sum(axis=1)[:, None]).max(axis=1),
        )


@dataclass(frozen=True)
class ProductGames(StructuredGames):
    background: ProductBackground
    rows: Any  # A dense or sparse matrix.
    columns: np.ndarray

    @property
    def players(self) -> int:  # type: ignore[override]
        return self.background.players

    def __len__(self) -> int:
        return self.rows.shape[0]

    def __getitem__(self, number: int) -> Game:
        row = self.take(slice(number, number + 1))
        return FunctionGame(row._values, row.varies()[0], self.columns.shape[1], call_cost=0)

    def take(self, numbers: slice | np.ndarray) -> Self:
        return replace(self, rows=self.rows[numbers], columns=self.columns[numbers])

    def of_scores(self, columns: np.ndarray) -> Self:
        return replace(self, columns=columns)

    def varies(self) -> np.ndarray:
        """games x players. False for a player whose values are the whole background's."""
        background, varies = self.background, np.zeros((len(self), self.players), bool)
        varies[:, background.owners[~background.is_constant]] = True
        constant = np.flatnonzero(background.is_constant)
        differs = _dense(self.rows[:, constant]) != _dense(background.cells[:1, constant])
        np.logical_or.at(varies.T, background.owners[constant], differs.T)
        return varies

    def among(self, players: np.ndarray) -> ProductGames:
        """The games without the other players, who must be null. Their factors go into the vectors' weights."""
        background, products = self.background, self.background.products
        is_kept = np.isin(background.owners, players)
        kept = np.flatnonzero(is_kept)
        in_two = ProductBackground(products, background.cells, 1 * is_kept, players=2)
        factors = np.exp(in_two.log_factors(slice(None), background.cells[:1])[:, 0, 0])
        narrow = products._replace(
            vectors=products.vectors[:, kept], rates=products.rates[:, kept], weights=products.weights * factors
        )
        cells, owners = _dense(background.cells[:, kept]), players.searchsorted(background.owners[kept])
        return ProductGames(
            ProductBackground(narrow, cells, owners, players.size), _dense(self.rows[:, kept]), self.columns
        )

    def _values(self, coalitions: np.ndarray) -> np.ndarray:
        """In the game of the only row."""
        background, products = self.background, self.background.products
        values = np.tile(products.intercepts, (len(coalitions), 1))
        for tile in map(background.tile, range(len(background.layout))):
            present = np.exp(background.log_factors(tile.vectors, self.rows))
            for value, coalition in zip(values, coalitions, strict=True):
                terms = np.where(coalition[:, None], present, tile.factors).prod(axis=1)
                value += products.weights[:, tile.vectors] @ terms @ tile.shares
        return values[:, self.columns[0]]


def of_log_link(terms: LinearTerms, means: np.ndarray) -> Products:
    """Each score is one vector. It lies at the background's means, where no single factor overflows."""
    coefficients = terms.coefficients
    at_means = np.exp(coefficients @ means + terms.intercepts)
    vectors = np.broadcast_to(means, coefficients.shape)
    return Products(vectors, -coefficients, Distance.SIGNED, np.diag(at_means), np.zeros(at_means.size))


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else matrix


def _whole_lanes(count: int) -> int:
    return count + -count % LONG_LANES


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


@scratch_kernel
def _fill_logs(
    vectors: np.ndarray, rates: np.ndarray, distance: int, cells: np.ndarray, owners: np.ndarray, logs: np.ndarray
) -> None:
    """`cells` is columns x rows."""
    for vector in range(vectors.shape[0]):
        for player in range(logs.shape[1]):
            for row in range(np.uint64(logs.shape[2])):
                logs[vector, player, row] = 0
        for column in range(owners.size):
            centre, rate = vectors[vector, column], rates[vector, column]
            of_column, of_player = cells[column], logs[vector, owners[column]]
            for row in range(np.uint64(of_column.size)):
                gap = of_column[row] - centre
                size = gap * gap if distance == Distance.SQUARED else abs(gap) if distance == Distance.ABSOLUTE else gap
                log = of_player[row] - rate * size
                of_player[row] = _LEAST_LOG if log < _LEAST_LOG else log
