"""The sweep on a GPU. The recurrence is that of `solvers/tables/sweep.py`, and so is the order of the blocks.

A *tile* is the 4,096 groups that differ in the lowest 12 players. Each level of tiles takes two kernels:

- `_start_tiles` adds up all that a tile needs from other tiles. It takes a few columns of the whole level at a
  time, so a finished value comes from memory once, and from the cache for all but the first tile that needs it.
- `_solve_tiles` finishes each tile in shared memory, as 256 *rows* of 16 *lanes*. Rows go level by level.
  Lanes would have to wait for each other, so they are first replaced by their differences, in which the
  recurrence has no sum over the lanes' players (docs/methods.md), and are summed back at the end.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupyx import jit
from numpy import float64, int32, int64

from esvbench.solvers.tables.levels import levels
from esvbench.system.cuda_jit import popcount, rawkernel, rawkernel_helper
from esvbench.system.gpu import TILE_BITS

_LANE_BITS = 4
_LANES = 1 << _LANE_BITS
_ROW_BITS = TILE_BITS - _LANE_BITS
_ROWS = 1 << _ROW_BITS
_ROW_STEP = _LANES + 1  # The gap spreads both a row and a lane over all the banks of shared memory.
_ROWS_BY_LEVEL = np.concatenate(levels(_ROWS), dtype=int32)
_LEVEL_STARTS = np.cumsum([0, *map(len, levels(_ROWS))], dtype=int32)

_COLUMNS = 32  # Of a block that starts tiles.
_TILES_PER_BLOCK = 32
_BLOCKS_ACROSS = 4  # Side by side, so that memory is read in long runs.
_LOADS_AT_ONCE = 5


class _Stage(NamedTuple):
    """Tiles that can be solved together."""

    tiles: slice  # Of the schedule's.
    absent: int  # How many of the higher players they lack.
    before_complements: bool


class _Schedule(NamedTuple):
    tiles: np.ndarray
    stages: list[_Stage]


def sweep_into(table: Any, values: Any) -> None:
    """The table has two tiles or more. It may be `values` itself."""
    schedule = _schedule(table.size >> TILE_BITS)
    # Uploaded for each call: a small array that we kept could pin a table's memory in CuPy's pool.
    all_tiles, rows, level_starts = map(cupy.asarray, (schedule.tiles, _ROWS_BY_LEVEL, _LEVEL_STARTS))
    for stage in schedule.stages:
        tiles = all_tiles[stage.tiles]
        grid = (_BLOCKS_ACROSS, -(-tiles.size // _TILES_PER_BLOCK), (1 << TILE_BITS) // (_BLOCKS_ACROSS * _COLUMNS))
        _start_tiles[grid, (_COLUMNS, _TILES_PER_BLOCK, 1)](table, values, tiles, stage.before_complements)
        _solve_tiles[tiles.size, _ROWS](values, tiles, stage.absent, rows, level_starts)


@lru_cache(maxsize=4)
def _schedule(tile_count: int) -> _Schedule:
    """No stage holds a tile together with its complement, so the middle level is cut in two."""
    by_level = levels(tile_count)
    stages, start, half = [], 0, tile_count // 2
    for absent, level in enumerate(by_level):
        stop = start + level.size
        cuts = [start, half, stop] if start < half < stop else [start, stop]
        stages += [_Stage(slice(first, last), absent, first < half) for first, last in pairwise(cuts)]
        start = stop
    return _Schedule(np.concatenate(by_level, dtype=int32), stages)


@rawkernel_helper
def _with_lowest(values: Any, at: int, absent: int) -> Any:
    """The finished value of the group that also has the lowest of the absent players, if any is left."""
    return values[at + (int64(absent & -absent) << TILE_BITS)] if absent else float64(0)


@rawkernel
def _start_tiles(table: Any, values: Any, tiles: Any, before_complements: bool) -> None:
    place = int32(jit.blockIdx.y * _TILES_PER_BLOCK + jit.threadIdx.y)
    column = int32((jit.blockIdx.z * _BLOCKS_ACROSS + jit.blockIdx.x) * _COLUMNS + jit.threadIdx.x)
    if place >= tiles.size:
        return
    at = (int64(tiles[place]) << TILE_BITS) + column
    complement = table.size - 1 - at
    gain = table[at] - table[complement] if before_complements else values[at]
    absent, larger = int32(complement >> TILE_BITS), float64(column & 0)
    while absent:
        for _ in jit.range(_LOADS_AT_ONCE, unroll=True):
            larger += _with_lowest(values, at, absent)
            absent &= absent - 1
    values[at] = gain + larger
    if before_complements:  # In place, this tile's part of the table is gone by its complement's turn.
        values[complement] = -gain


@rawkernel_helper
def _combine_four(source: Any, at: int, step: int, target: Any, to: int, to_step: int, sign: int) -> None:
    """Differences (sign -1) or sums (sign 1) over two players."""
    neither, first = source[at], source[at + step]
    second, both = source[at + 2 * step], source[at + 3 * step]
    second += sign * both
    target[to] = neither + sign * first + sign * second
    target[to + to_step] = first + sign * both
    target[to + 2 * to_step] = second
    target[to + 3 * to_step] = both


@rawkernel_helper
def _combine_lower_lanes(tile: Any, row_start: int, sign: int) -> None:
    for lane in jit.range(0, _LANES, 4, unroll=True):
        _combine_four(tile, row_start + lane, 1, tile, row_start + lane, 1, sign)


@rawkernel_helper
def _solve_rows(tile: Any, absent: int, rows: Any, level_starts: Any) -> None:
    thread = int32(jit.threadIdx.x)
    lane = thread & (_LANES - 1)
    absent += _LANE_BITS - popcount(lane)
    for level in range(_ROW_BITS + 1):
        jit.syncthreads()
        share = float64(1) / float64(absent + level + 1)
        for place in range(level_starts[level] + (thread >> _LANE_BITS), level_starts[level + 1], _ROWS // _LANES):
            row = rows[place]
            at = row * _ROW_STEP + lane
            total = tile[at]
            for player in jit.range(_ROW_BITS, unroll=True):
                if not row >> player & 1:
                    total += tile[at + (_ROW_STEP << player)]
            tile[at] = total * share
    jit.syncthreads()


@rawkernel
def _solve_tiles(values: Any, tiles: Any, absent: int, rows: Any, level_starts: Any) -> None:
    """Each thread fetches and returns a row. Lanes are the tile's highest players, so threads read side by side."""
    tile = jit.shared_memory(float64, _ROWS * _ROW_STEP)
    row = int32(jit.threadIdx.x)
    at = (int64(tiles[jit.blockIdx.x]) << TILE_BITS) + row
    row_start = row * _ROW_STEP
    for lane in jit.range(4, unroll=True):
        _combine_four(values, at + lane * _ROWS, 4 * _ROWS, tile, row_start + lane, 4, -1)
    _combine_lower_lanes(tile, row_start, -1)
    _solve_rows(tile, absent, rows, level_starts)
    _combine_lower_lanes(tile, row_start, 1)
    for lane in jit.range(4, unroll=True):
        _combine_four(tile, row_start + lane, 4, values, at + lane * _ROWS, 4 * _ROWS, 1)
