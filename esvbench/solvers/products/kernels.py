"""The kernels for one tile of product games. The vector lanes hold the background's rows.

`present` is rows x vectors x players of the explained rows' factors. A player's *slope* is what its presence adds to
its factor, and its *mean factor* is that at some chance of being present.
"""

from math import comb
from typing import Any, NamedTuple

import numpy as np

from esvbench.games.products import Tile
from esvbench.solvers.quadrature import Choices, Extension, Quadrature
from esvbench.solvers.structured.sets import next_subset
from esvbench.system.jit import scratch_kernel, subroutine
from esvbench.system.memory import aligned_empty
from esvbench.system.simd import LONG_LANES, load_long, splat_long, store, sum_of_lanes

# Where each of a player's long vectors starts. They lie side by side, which the processor's cache prefers.
_ABSENT, _SLOPE, _BEFORE, _OTHERS, _GRADIENT, _PER_PLAYER = (LONG_LANES * vector for vector in range(6))


class Weighted(NamedTuple):
    """A tile, with its vectors' weights in one score."""

    absent: np.ndarray
    weights: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, tile: Tile, weights: np.ndarray) -> Weighted:
        return cls(tile.factors, np.array(weights[tile.vectors], np.float64), tile.shares)


class _SetScratch(NamedTuple):
    rates: np.ndarray  # players x the tile's rows: the slope over the mean factor.
    products: np.ndarray  # Of all the mean factors. Each further row has one more of a set's rates in it.
    later: np.ndarray  # All the members of a set but its first.


def extensions(tile: Weighted, present: np.ndarray, choices: Choices) -> Extension:
    """The arrays that it returns have a first axis for the rows."""
    rows, _, players = present.shape
    extension = Extension(np.empty(rows), np.empty((rows, players)))
    _fill_extensions(tile, present, choices, aligned_empty(players * _PER_PLAYER), extension)
    return extension


def set_terms(tile: Weighted, present: np.ndarray, rule: Quadrature, pool: np.ndarray, size: int) -> np.ndarray:
    """Returns rows x the sets of two or more of the pool's players."""
    _, players, width = tile.absent.shape
    rates, products = (aligned_empty(count * width).reshape(count, width) for count in (players, size))
    terms, scratch = (
        np.zeros((len(present), comb(pool.size, size))),
        _SetScratch(rates, products, np.empty(size - 1, np.int64)),
    )
    _add_set_terms(tile, present, rule, pool.astype(np.int64), scratch, terms)
    return terms


@scratch_kernel
def _fill_extensions(tile: Weighted, present: np.ndarray, choices: Choices, lanes: np.ndarray, into: Extension) -> None:
    absent, weights, shares = tile
    vectors, players, width = absent.shape
    nothing = splat_long(0.0)
    for row in range(present.shape[0]):
        value = nothing
        for at in range(0, lanes.size, _PER_PLAYER):
            store(lanes, at + _GRADIENT, nothing)
        for vector in range(vectors):
            for start in range(0, width, LONG_LANES):
                for player in range(players):
                    at, factor = player * _PER_PLAYER, load_long(absent[vector], player * width + start)
                    store(lanes, at + _ABSENT, factor)
                    store(lanes, at + _SLOPE, splat_long(present[row, vector, player]) - factor)
                    store(lanes, at + _OTHERS, nothing)
                weight = load_long(shares, start) * splat_long(weights[vector])
                for choice in range(choices.chances.shape[0]):
                    product = _add_others(choices.chances[choice], choices.gradient_weights[choice], weight, lanes)
                    value = value + product * splat_long(choices.value_weights[choice])
                for at in range(0, lanes.size, _PER_PLAYER):
                    gradient = load_long(lanes, at + _SLOPE) * load_long(lanes, at + _OTHERS)
                    store(lanes, at + _GRADIENT, load_long(lanes, at + _GRADIENT) + gradient)
        into.value[row] = sum_of_lanes(value)
        for player in range(players):
            into.gradient[row, player] = sum_of_lanes(load_long(lanes, player * _PER_PLAYER + _GRADIENT))


@subroutine
def _add_others(chances: np.ndarray, gradient_weight: float, product: Any, lanes: np.ndarray) -> Any:
    """Gives each player the mean factors before it times those after it. Returns `product` times all of them."""
    for player in range(chances.size):
        store(lanes, player * _PER_PLAYER + _BEFORE, product)
        product = product * _mean_factor(chances, player, lanes)
    after = splat_long(gradient_weight)
    for player in range(chances.size - 1, -1, -1):
        at = player * _PER_PLAYER
        store(lanes, at + _OTHERS, load_long(lanes, at + _OTHERS) + load_long(lanes, at + _BEFORE) * after)
        after = after * _mean_factor(chances, player, lanes)
    return product


@subroutine
def _mean_factor(chances: np.ndarray, player: int, lanes: np.ndarray) -> Any:
    at = player * _PER_PLAYER
    return load_long(lanes, at + _ABSENT) + splat_long(chances[np.uint64(player)]) * load_long(lanes, at + _SLOPE)


@scratch_kernel
def _add_set_terms(
    tile: Weighted, present: np.ndarray, rule: Quadrature, pool: np.ndarray, scratch: _SetScratch, terms: np.ndarray
) -> None:
    """A set gets the product of all the mean factors, times each member's rate."""
    absent, weights, shares = tile
    vectors, players, width = absent.shape
    for row in range(present.shape[0]):
        for vector in range(vectors):
            for point in range(rule.points.size):
                chance = splat_long(rule.points[point])
                for start in range(0, width, LONG_LANES):
                    product = load_long(shares, start) * splat_long(rule.weights[point] * weights[vector])
                    for player in range(players):
                        factor = load_long(absent[vector], player * width + start)
                        slope = splat_long(present[row, vector, player]) - factor
                        mean_factor = factor + chance * slope
                        product = product * mean_factor
                        store(scratch.rates, player * width + start, slope / mean_factor)
                    store(scratch.products, start, product)
                _add_to_sets(pool, scratch, terms[row])


@subroutine
def _add_to_sets(pool: np.ndarray, scratch: _SetScratch, terms: np.ndarray) -> None:
    rates, products, later = scratch
    width = rates.shape[1]
    for member in range(later.size):
        later[member] = member
    index, has_set = np.uint64(0), True
    while has_set:
        for member in range(later.size):
            of_member = pool[later[member]] * width
            for start in range(0, width, LONG_LANES):
                at = member * width + start
                store(products, at + width, load_long(products, at) * load_long(rates, of_member + start))
        for first in range(np.uint64(later[0])):
            total, of_first = splat_long(0.0), pool[first] * width
            for start in range(0, width, LONG_LANES):
                total = total + load_long(products, later.size * width + start) * load_long(rates, of_first + start)
            terms[index] += sum_of_lanes(total)
            index += np.uint64(1)
        has_set = next_subset(later, pool.size)
