"""The Shapley paper's game: a two-layer ReLU network on the coalition's 0/1 vector."""

from typing import NamedTuple

import numpy as np

from esvbench.system.jit import kernel
from esvbench.system.memory import aligned_empty, empty_table
from esvbench.system.simd import LANES, load, maximum, popcount, splat, store
from esvbench.system.threads import over_blocks

_LOW_BITS = 4
_ROW = 1 << _LOW_BITS


class Network(NamedTuple):
    weights: np.ndarray  # players x hidden units
    biases: np.ndarray
    readout: np.ndarray

    @classmethod
    def seeded(cls, players: int, hidden: int = 100, seed: int = 0) -> "Network":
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
        """The value of every coalition, at two vector operations per unit.

        A pre-activation is low + high: the sums over the coalition's low and high bits. Then
        relu(low + high) = max(low, -high) + high, where `low` comes from a small table and `high` is
        shared by a row of neighbouring coalitions. Scaling each unit by |readout| leaves only a sign.
        """
        players, hidden = self.weights.shape
        order = np.argsort(self.readout < 0, kind="stable")
        scale = np.abs(self.readout[order])
        weights = np.zeros((max(players, _LOW_BITS), hidden))
        weights[:players] = self.weights[:, order] * scale
        low = aligned_empty(hidden * _ROW)
        low[:] = (weights[:_LOW_BITS].T @ (np.arange(_ROW) >> np.arange(_LOW_BITS)[:, None] & 1)).ravel()
        table = empty_table(1 << len(weights))
        layer = (low, weights[_LOW_BITS:], self.biases[order] * scale, int((self.readout >= 0).sum()))
        over_blocks(_tabulate, table.size, threads, table, *layer)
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


@kernel
def _tabulate(
    table: np.ndarray,
    low: np.ndarray,
    high_weights: np.ndarray,
    biases: np.ndarray,
    positive_units: int,
    start: int,
    stop: int,
) -> None:
    bits, units = high_weights.shape
    # floors[b] is -high counting only bits b and above, with its signed sum in floor_sums[b].
    # The next row changes two of these on average, and rounding errors never pile up.
    floors, floor_sums, weight_sums = np.empty((bits + 1, units)), np.zeros(bits + 1), np.zeros(bits)
    for unit in range(units):
        sign = 1.0 if unit < positive_units else -1.0
        floors[bits, unit] = -biases[unit]
        floor_sums[bits] -= sign * biases[unit]
        for bit in range(bits):
            weight_sums[bit] += sign * high_weights[bit, unit]
    source = np.full(bits + 1, bits)  # The entry of `floors` that holds each level; a 0 bit adds nothing.
    changed = bits
    for at in range(start, stop, _ROW):
        row = at >> _LOW_BITS
        for bit in range(changed - 1, -1, -1):
            above = source[bit] = source[bit + 1]
            if row >> bit & 1:
                source[bit] = bit
                floor_sums[bit] = floor_sums[above] - weight_sums[bit]
                for unit in range(units):
                    floors[bit, unit] = floors[above, unit] - high_weights[bit, unit]
        changed = 1
        while row >> (changed - 1) & 1:
            changed += 1

        level = source[0]
        a = b = c = d = splat(-floor_sums[level])
        for unit in range(positive_units):
            floor, entry = splat(floors[level, unit]), unit * _ROW
            a = a + maximum(floor, load(low, entry))
            b = b + maximum(floor, load(low, entry + LANES))
            c = c + maximum(floor, load(low, entry + 2 * LANES))
            d = d + maximum(floor, load(low, entry + 3 * LANES))
        for unit in range(positive_units, units):
            floor, entry = splat(floors[level, unit]), unit * _ROW
            a = a - maximum(floor, load(low, entry))
            b = b - maximum(floor, load(low, entry + LANES))
            c = c - maximum(floor, load(low, entry + 2 * LANES))
            d = d - maximum(floor, load(low, entry + 3 * LANES))
        store(table, at, a)
        store(table, at + LANES, b)
        store(table, at + 2 * LANES, c)
        store(table, at + 3 * LANES, d)
