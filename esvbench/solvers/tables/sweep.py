"""All group values in one descending pass, by the recurrence (derived in docs/methods.md)

    G(D) = (v(D) - v(P - D) + sum of G(D + i) over i not in D) / (n - |D| + 1).

Three sizes of piece keep the processor busy:

- A *vector* is 4 groups that differ in the lowest two players. Their recurrence is a fixed linear map
  that depends only on how many other players are absent, so it is applied as four multiplications.
- A *row* is 4 vectors, held in registers. It adds one finished row per absent higher player, then
  solves its own vectors. Rows go in descending order, so the nearest neighbours are still in cache.
  Far ones come from main memory, and are prefetched past the cache so that they do not evict the near.
- A *block* is a run of rows given to one thread. The threads work on blocks close to each other, so that
  what one has finished is still in the shared cache when another needs it. Main memory sets the pace.

Every sum has a fixed order, so the result is the same to the last bit for any number of threads.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from esvbench.games.tables import with_null_players
from esvbench.system.jit import inline, kernel
from esvbench.system.memory import empty_table
from esvbench.system.simd import LANES, flip, load, popcount, prefetch_once, store
from esvbench.system.threads import BLOCK, over_blocks, run_stages

_ROW = 4 * LANES
_FAR = 1 << 21
_CACHED_TABLE = 1 << 19
_AHEAD = 12 * _ROW
_LARGEST_UNCUT = 1 << 21  # Up to here, threads cost more than they save.
_SMALLEST_BLOCK = 1 << 16
_BLOCKS_PER_THREAD = 16  # The first and last stages are narrow; many blocks make that negligible.


def _vector_maps() -> np.ndarray:
    """[absent, bits, lane]: the weight of input lane `lane ^ bits` in output lane `lane`."""
    lanes = np.arange(LANES)
    lacking = 2 - np.bitwise_count(lanes)
    one_larger = (lanes[:, None] & ~lanes == 0) & (lacking[:, None] == lacking + 1)
    maps = [np.linalg.inv(np.diag(absent + lacking + 1.0) - one_larger) for absent in range(64)]
    return np.ascontiguousarray(np.array(maps)[:, lanes, lanes ^ lanes[:, None]])


_VECTOR_MAPS = _vector_maps()


def sweep(table: np.ndarray, threads: int = 1, in_place: bool = False) -> np.ndarray:
    """Group values of a table. A value that is not finite spreads to entry 0."""
    if table.size < _ROW:
        values = sweep(with_null_players(table, _ROW))[: table.size]
        if in_place:
            table[:] = values
        return table if in_place else values
    values = table if in_place else empty_table(table.size)
    if in_place:  # v(P - D) would be overwritten before it is read.
        over_blocks(_subtract_complements, table.size // 2, threads, table)
    if table.size <= _LARGEST_UNCUT:
        _solve_block(table, values, in_place, _VECTOR_MAPS, 0, table.size)
        return values

    wanted_blocks = 1 << (_BLOCKS_PER_THREAD * threads - 1).bit_length()
    block = max(_SMALLEST_BLOCK, min(BLOCK, table.size // wanted_blocks))
    run_stages(
        lambda start: _solve_block(table, values, in_place, _VECTOR_MAPS, start, start + block),
        _stages(table.size, block, threads),
        threads,
    )
    return values


def _stages(size: int, block: int, threads: int) -> list[list[int]]:
    """The starts of blocks that do not read each other, in an order that solves every superset first.

    Neighbouring blocks form bands. In a band, a block waits one stage for each absent player, and each band
    starts one stage after the last. A stage thus has as many blocks as a band.
    """
    divides_evenly = threads.bit_count() == 1
    band = threads if divides_evenly else 4 << threads.bit_length()
    stages = defaultdict(list)
    for rank, start in enumerate(reversed(range(0, size, block))):
        earlier_bands, absent = divmod(rank, band)
        stages[earlier_bands + absent.bit_count()].append(start)
    return [stages[stage] for stage in sorted(stages)]


@inline
def _minus_complement(table: np.ndarray, at: int) -> Any:
    return load(table, at) - flip(load(table, table.size - LANES - at), 3)


@inline
def _solve_vector(sums: Any, maps: np.ndarray, absent: int) -> Any:
    at = absent * LANES * LANES
    crossed = flip(sums, 2)
    near = sums * load(maps, at) + flip(sums, 1) * load(maps, at + LANES)
    return near + (crossed * load(maps, at + 2 * LANES) + flip(crossed, 1) * load(maps, at + 3 * LANES))


@kernel
def _subtract_complements(table: np.ndarray, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        opposite = table.size - LANES - at
        lower, upper = _minus_complement(table, at), _minus_complement(table, opposite)
        store(table, at, lower)
        store(table, opposite, upper)


@inline
def _prefetch_row(array: np.ndarray, at: int) -> None:
    prefetch_once(array, at)
    prefetch_once(array, at + _ROW // 2)


@inline
def _add_larger(row: Any, values: np.ndarray, at: int, player_bits: int, far: bool) -> Any:
    """Add the finished row that has one more player, for each of the given players."""
    a, b, c, d = row
    while player_bits:
        larger = at + (player_bits & -player_bits)
        player_bits &= player_bits - 1
        a, b = a + load(values, larger), b + load(values, larger + 4)
        c, d = c + load(values, larger + 8), d + load(values, larger + 12)
        if far:
            _prefetch_row(values, larger - _AHEAD)
    return a, b, c, d


@kernel
def _solve_block(
    table: np.ndarray, values: np.ndarray, subtracted: bool, maps: np.ndarray, start: int, stop: int
) -> None:
    for at in range(stop - _ROW, start - 1, -_ROW):
        absent_bits = table.size - _ROW - at  # Also where the row's complements are.
        if subtracted:
            a, b = load(table, at), load(table, at + 4)
            c, d = load(table, at + 8), load(table, at + 12)
        else:
            a, b = _minus_complement(table, at), _minus_complement(table, at + 4)
            c, d = _minus_complement(table, at + 8), _minus_complement(table, at + 12)
            if table.size > _CACHED_TABLE:
                _prefetch_row(table, at - _AHEAD)
                _prefetch_row(table, absent_bits + _AHEAD)
        row = _add_larger((a, b, c, d), values, at, absent_bits & -_FAR, True)
        a, b, c, d = _add_larger(row, values, at, absent_bits & (_FAR - 1), False)

        absent = popcount(absent_bits)
        d = _solve_vector(d, maps, absent)
        c = _solve_vector(c + d, maps, absent + 1)
        b = _solve_vector(b + d, maps, absent + 1)
        a = _solve_vector(a + b + c, maps, absent + 2)
        store(values, at, a)
        store(values, at + 4, b)
        store(values, at + 8, c)
        store(values, at + 12, d)
