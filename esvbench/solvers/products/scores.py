"""One score of a sum of products, solved a tile at a time on all cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import comb, log2
from typing import NamedTuple

import numpy as np
from scipy import special

from esvbench.data.containers import is_sparse
from esvbench.games.products import ProductGames, Tile
from esvbench.solvers import quadrature
from esvbench.solvers.groups.base import LARGEST_RANKED
from esvbench.solvers.indices import Index
from esvbench.solvers.products.kernels import Weighted, extensions, set_terms
from esvbench.solvers.products.points import effective_players
from esvbench.solvers.quadrature import Choices, Extension
from esvbench.solvers.structured.base import Kept, OnProgress, RowGame, ScoreGames, Values
from esvbench.solvers.structured.few_players import AmongFewPlayers, Narrowed
from esvbench.system.memory import empty_table
from esvbench.system.simd import LONG_LANES
from esvbench.system.threads import available_cores, in_order, one_blas_thread

_FACTORS_AT_ONCE = 1 << 23  # Rows times a tile's factors. Ctrl-C waits for a call.
_MOST_ROWS_AT_ONCE = 256
_TABLE_CELLS_AT_ONCE = 1 << 21
_TABLE_WORK_BITS = 33
_NANOSECONDS_PER_TERM = 1.0  # For one product game and one set, at all the points.


class _Piece(NamedTuple):
    """Some rows on one tile."""

    tile: Tile
    weighted: Weighted
    logs: np.ndarray  # rows x vectors x players

    def by_players(self, left_out: int, solve: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
        """`solve` gets the factors of the rows that have the same number of effective players, and that number."""
        counts, present = effective_players(self.tile, self.logs, left_out), np.exp(self.logs)
        order = np.argsort(counts, kind="stable")
        solved = [solve(present[counts == count], count) for count in np.unique(counts).tolist()]
        return np.concatenate(solved)[np.argsort(order)]


@dataclass
class ProductScore(ScoreGames):
    games: ProductGames
    column: int

    def __post_init__(self) -> None:
        products = self.games.background.products
        self.players, self.constant = self.games.players, float(products.intercepts[self.column])
        self._weights = products.weights[self.column]

    def take(self, rows: slice | np.ndarray) -> ProductScore:
        return ProductScore(self.games.take(rows), self.column)

    def varies(self) -> np.ndarray:
        return self.games.varies()

    def shapley_values(self, on_progress: OnProgress, kept: Kept | None = None) -> Values:
        def values_and_mean(piece: _Piece) -> np.ndarray:
            mean = (piece.weighted.weights * piece.tile.mean_products).sum()
            return np.column_stack([_singles(piece, index=None), np.full(len(piece.logs), mean)])

        totals = self.summed_over_tiles(values_and_mean, self.players + 1, on_progress=on_progress)
        return Values(np.ascontiguousarray(totals[:, :-1]), self.constant + totals[0, -1])

    def set_terms(self, pool: np.ndarray, size: int, index: Index | None) -> np.ndarray:
        sets = comb(pool.size, size)
        if not sets:
            return np.zeros((len(self.games), 0))
        if size == 1:
            return self.summed_over_tiles(partial(_singles, index=index), self.players)[:, pool]
        return self.summed_over_tiles(partial(_sets, pool, size, index), sets, work=1 + sets // self.players)

    def with_joined(self, members: list[int]) -> ProductScore:
        background = self.games.background
        owners = np.where(np.isin(background.owners, members), members[0], background.owners)
        return ProductScore(replace(self.games, background=replace(background, owners=owners)), self.column)

    def row_game(self, row: int) -> RowGame:
        return _ProductRow(self.take(slice(row, row + 1)))

    def term_work(self, pool_size: int, largest: int) -> np.ndarray:
        return _NANOSECONDS_PER_TERM * self._product_games * special.comb(pool_size, np.arange(1, largest + 1))

    @property
    def most_tabulated(self) -> int:
        return min(LARGEST_RANKED, _TABLE_WORK_BITS - int(log2(self._product_games)))

    def summed_over_tiles(
        self, solve: Callable[[_Piece], np.ndarray], width: int, work: int = 1, on_progress: OnProgress = lambda _: None
    ) -> np.ndarray:
        """Returns rows x `width`. `work` is what a row costs, as a multiple of its Shapley values."""
        background, count = self.games.background, len(self.games)
        first_vectors, first_rows = background.layout[0]
        factors = first_vectors.stop * self.players * max(first_rows.stop, LONG_LANES)
        size = int(np.clip(_FACTORS_AT_ONCE // (factors * work), 1, _MOST_ROWS_AT_ONCE))
        blocks = [slice(start, start + size) for start in range(0, count, size)]
        calls = len(background.layout) * len(blocks)

        def pieces() -> Iterator[tuple[Callable[[], Tile], slice]]:
            for number in range(len(background.layout)):
                tile = cache(partial(background.tile, number))  # Its blocks share it, even if it is not kept.
                yield from ((tile, rows) for rows in blocks)

        def solve_block(call: tuple[Callable[[], Tile], slice]) -> tuple[slice, np.ndarray]:
            tile, rows = call
            return rows, solve(self.piece(tile(), rows))

        totals = np.zeros((count, width))
        solved = in_order(solve_block, pieces(), min(calls, available_cores()))
        for done, (rows, share) in enumerate(solved, 1):
            totals[rows] += share
            on_progress(done / calls)
        return totals

    def piece(self, tile: Tile, rows: slice) -> _Piece:
        logs = self.games.background.log_factors(tile.vectors, self.games.rows[rows])
        return _Piece(tile, Weighted.of(tile, self._weights), np.ascontiguousarray(logs.transpose(2, 0, 1)))

    @property
    def _product_games(self) -> int:
        return self._weights.size * self.games.background.cells.shape[0]


def product_score(games: ProductGames, column: int) -> ScoreGames:
    """Most columns of sparse data are 0 in the whole background, and in any one row."""
    score, is_constant = ProductScore(games, column), games.background.is_constant
    is_mostly_null = is_sparse(games.rows) and is_constant.mean() > 0.5
    return AmongFewPlayers(score, _narrowed, len(games)) if is_mostly_null else score


def _narrowed(score: ProductScore, row: int) -> Narrowed:
    games = score.games.take(slice(row, row + 1))
    players = np.union1d(np.flatnonzero(games.varies()), [0])  # A game needs a player.
    return Narrowed(ProductScore(games.among(players), score.column), players)


def _singles(piece: _Piece, index: Index | None) -> np.ndarray:
    def solve(present: np.ndarray, players: int) -> np.ndarray:
        choices = Choices.for_single_players(quadrature.for_sets(index, 1, players), present.shape[2])
        return extensions(piece.weighted, present, choices).gradient

    return piece.by_players(1, solve)


def _sets(pool: np.ndarray, size: int, index: Index | None, piece: _Piece) -> np.ndarray:
    def solve(present: np.ndarray, players: int) -> np.ndarray:
        return set_terms(piece.weighted, present, quadrature.for_sets(index, size, players), pool, size)

    return piece.by_players(size, solve)


@dataclass(frozen=True)
class _ProductRow(RowGame):
    score: ProductScore  # Of one row.
    _joint_terms: dict[int, np.ndarray] = field(default_factory=dict)  # By size. Each direction's search asks for them.

    def table(self, players: np.ndarray) -> np.ndarray:
        """Each product game's table is an outer product of those of two halves of the players."""
        lower, upper = np.split(players, [players.size // 2])
        others = np.setdiff1d(np.arange(self.score.players), players)
        table = empty_table(1 << players.size)
        table[:] = 0
        matrix, step = table.reshape(1 << upper.size, -1), max(1, _TABLE_CELLS_AT_ONCE >> upper.size)
        background = self.score.games.background
        for tile in map(background.tile, range(len(background.layout))):
            _, (absent, weights, shares), logs = self.score.piece(tile, slice(1))
            present = np.broadcast_to(np.exp(logs[0])[..., None], absent.shape)
            scales = (weights[:, None] * shares * absent[:, others].prod(axis=1)).ravel()
            present, absent = (
                factors.transpose(1, 0, 2).reshape(self.score.players, -1) for factors in (present, absent)
            )
            for start in range(0, scales.size, step):
                games = slice(start, start + step)
                of_upper, of_lower = (_tables(present[half, games], absent[half, games]) for half in (upper, lower))
                with one_blas_thread():
                    matrix += of_upper @ (scales[games] * of_lower).T
        return table

    def value_and_neighbours(self, is_member: np.ndarray) -> tuple[float, np.ndarray]:
        def solve(piece: _Piece) -> np.ndarray:
            (players,) = effective_players(piece.tile, piece.logs, left_out=int(is_member.sum()) + 1)
            present = np.exp(piece.logs)

            def extension(choices: Choices) -> Extension:
                return Extension(*(of_rows[0] for of_rows in extensions(piece.weighted, present, choices)))

            rule = quadrature.for_shapley_values(players)
            return np.hstack(quadrature.group_value_and_neighbours(extension, rule, is_member))

        ((value, *changes),) = self.score.summed_over_tiles(solve, 1 + is_member.size)
        return float(value), np.array(changes)

    def joint_terms(self, players: int, largest: int) -> list[np.ndarray]:
        for size in range(len(self._joint_terms) + 1, largest + 1):
            self._joint_terms[size] = self.score.set_terms(np.arange(players), size, None)[0]
        return [self._joint_terms[size].copy() for size in range(1, largest + 1)]


def _tables(present: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """From players x games of factors, to coalitions x games of products."""
    tables = np.ones((1, present.shape[1]))
    for if_present, if_absent in zip(present, absent, strict=True):
        tables = np.vstack([tables * if_absent, tables * if_present])
    return tables
