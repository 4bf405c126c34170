"""The Shapley paper's game: a two-layer ReLU network on the coalition's 0/1 vector."""

from typing import Any, NamedTuple

import numpy as np

from esvbench.system.jit import inline, kernel
from esvbench.system.memory import aligned_empty, empty_table
from esvbench.system.simd import load, maximum, popcount, splat, store
from esvbench.system.threads import over_blocks

_ROW_BITS = 4
_ROW = 1 << _ROW_BITS
_ROW_PATTERNS = (np.arange(_ROW) >> np.arange(_ROW_BITS)[:, None] & 1).astype(float)


class Network(NamedTuple):
    weights: np.ndarray  # players x hidden units
    biases: np.ndarray
    readout: np.ndarray

    @classmethod
    def seeded(cls, players: int, hidden: int = 100, seed: int = 0) -> Network:
        random = np.random.default_rng(seed)
        biases = random.normal(size=hidden)
        readout = random.normal(size=hidden) / np.sqrt(hidden)
        return cls(random.normal(size=(players, hidden)), biases, readout)

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        return np.maximum(coalitions @ self.weights + self.biases, 0) @ self.readout

    def packed(self) -> np.ndarray:
        """[strip of 16 units, (biases, readout, then each player's weights), unit], for `coalition_value`."""
        rows = np.pad(np.vstack([self.biases, self.readout, self.weights]), ((0, 0), (0, -self.biases.size % _ROW)))
        strips = rows.reshape(len(rows), -1, _ROW).swapaxes(0, 1)
        packed = aligned_empty(strips.size).reshape(strips.shape)
        packed[:] = strips
        return packed

    def tabulate(self, threads: int = 1) -> np.ndarray:
        """The value of every coalition, in tiles of 16 x 16 neighbouring coalitions.

        In a tile, a unit's pre-activation is column + row: a term for the lowest four players, and one for
        the rest. A unit that is off throughout costs nothing, and one that is on adds linear terms. For the
        others relu(column + row) = max(column, -row) + row, which is two operations once each unit is
        scaled by |readout|, leaving only a sign.
        """
        players, hidden = self.weights.shape
        order = np.argsort(self.readout >= 0, kind="stable")
        scale = np.abs(self.readout[order])
        weights = np.zeros((max(players, 2 * _ROW_BITS), hidden))
        weights[:players] = self.weights[:, order] * scale
        terms = aligned_empty(2 * hidden * _ROW).reshape(2, hidden, _ROW)
        np.matmul(weights[: 2 * _ROW_BITS].reshape(2, _ROW_BITS, hidden).swapaxes(1, 2), _ROW_PATTERNS, out=terms)
        column_terms, row_terms = terms
        biases = self.biases[order] * scale
        negative_units = int((self.readout < 0).sum())
        table = empty_table(1 << len(weights))
        over_blocks(_tabulate, table.size, threads, table, column_terms, row_terms, weights, biases, negative_units)
        return table[: 1 << players]


@kernel
def coalition_value(layers: np.ndarray, coalition: int, lanes: np.ndarray) -> float:
    """One forward pass through `Network.packed()`. `lanes` is scratch space for one vector."""
    rows, zero = layers.shape[1], splat(0.0)
    value = zero
    for strip in range(0, layers.size, rows * _ROW):
        a, b = load(layers, strip), load(layers, strip + 4)
        c, d = load(layers, strip + 8), load(layers, strip + 12)
        remaining = coalition
        while remaining:
            at = strip + (2 + popcount(~remaining & (remaining - 1))) * _ROW
            remaining &= remaining - 1
            a, b = a + load(layers, at), b + load(layers, at + 4)
            c, d = c + load(layers, at + 8), d + load(layers, at + 12)
        at = strip + _ROW
        first = maximum(a, zero) * load(layers, at) + maximum(b, zero) * load(layers, at + 4)
        second = maximum(c, zero) * load(layers, at + 8) + maximum(d, zero) * load(layers, at + 12)
        value = value + (first + second)
    store(lanes, 0, value)
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


@inline
def _load_row(array: np.ndarray, at: int) -> Any:
    return load(array, at), load(array, at + 4), load(array, at + 8), load(array, at + 12)


@inline
def _store_row(array: np.ndarray, at: int, row: Any) -> None:
    store(array, at, row[0])
    store(array, at + 4, row[1])
    store(array, at + 8, row[2])
    store(array, at + 12, row[3])


@inline
def _scaled_sum(row: Any, factor: float, other: Any) -> Any:
    """row + factor * other"""
    by = splat(factor)
    return row[0] + by * other[0], row[1] + by * other[1], row[2] + by * other[2], row[3] + by * other[3]


@inline
def _add_floored(sums: Any, row: Any, least: float) -> Any:
    floor = splat(least)
    a, b = sums[0] + maximum(row[0], floor), sums[1] + maximum(row[1], floor)
    return a, b, sums[2] + maximum(row[2], floor), sums[3] + maximum(row[3], floor)


@inline
def _constant_row(value: float) -> Any:
    return splat(value), splat(value), splat(value), splat(value)


@kernel
def _tabulate(
    table: np.ndarray,
    column_terms: np.ndarray,
    row_terms: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    negative_units: int,
    start: int,
    stop: int,
) -> None:
    units, zeros = biases.size, _constant_row(0.0)
    base, least, most = np.empty(units), np.zeros(units), np.zeros(units)
    for player in range(2 * _ROW_BITS):
        for unit in range(units):
            least[unit] += min(weights[player, unit], 0.0)
            most[unit] += max(weights[player, unit], 0.0)
    bent, floors, linear = np.empty(units, np.intp), np.empty(units * _ROW), np.empty(2 * _ROW)

    for tile in range(start, stop, _ROW * _ROW):
        for unit in range(units):
            base[unit] = biases[unit]
        for player in range(2 * _ROW_BITS, len(weights)):
            if tile >> player & 1:
                for unit in range(units):
                    base[unit] += weights[player, unit]

        count = negative = 0
        by_column = by_row = zeros
        for unit in range(units):
            on, bends = base[unit] + least[unit] >= 0, base[unit] + most[unit] > 0
            sign = -1.0 if unit < negative_units else 1.0
            floor = _scaled_sum(_constant_row(-base[unit]), -1.0, _load_row(row_terms, unit * _ROW))
            by_row = _scaled_sum(by_row, -sign * (on | bends), floor)
            by_column = _scaled_sum(by_column, sign * on, _load_row(column_terms, unit * _ROW))
            # Always written and only sometimes kept, since a branch here would be mispredicted.
            _store_row(floors, count * _ROW, floor)
            bent[count] = unit * _ROW
            count += bends > on
            negative += (bends > on) & (unit < negative_units)
        _store_row(linear, 0, by_row)
        _store_row(linear, _ROW, by_column)

        for row in range(0, _ROW, 2):  # Two rows share each load.
            upper = lower = zeros
            for first, last in ((0, negative), (negative, count)):
                upper, lower = _scaled_sum(zeros, -1.0, upper), _scaled_sum(zeros, -1.0, lower)
                for index in range(first, last):
                    columns, at = _load_row(column_terms, bent[np.uint64(index)]), np.uint64(index * _ROW + row)
                    upper = _add_floored(upper, columns, floors[at])
                    lower = _add_floored(lower, columns, floors[at + np.uint64(1)])
            for sums, at_row in ((upper, row), (lower, row + 1)):
                straight = _scaled_sum(_constant_row(linear[at_row]), 1.0, _load_row(linear, _ROW))
                _store_row(table, tile + at_row * _ROW, _scaled_sum(sums, 1.0, straight))
