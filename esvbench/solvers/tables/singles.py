"""Shapley values and pair interactions straight from a table, without solving all groups."""

from functools import cache
from math import comb

import numpy as np

from esvbench.games.tables import player_count, with_null_players
from esvbench.system.jit import kernel
from esvbench.system.memory import empty_table
from esvbench.system.simd import LANES, flip, load, popcount, splat, store
from esvbench.system.threads import over_blocks

_COLUMNS = 512


def single_values(table: np.ndarray, threads: int = 1) -> np.ndarray:
    """Shapley values in one pass. A value that is not finite spreads to the last of them.

    With w(s) = s! (n - 1 - s)! / n! and u = v(S) - v(P - S), each pair {S, P - S} gives w(s - 1) u to the
    members of S and -w(s) u to the rest: -w(s) u to everyone, and (w(s - 1) + w(s)) u to members. Seeing
    the table as a matrix, the members' totals follow from its row sums and column sums.
    """
    padded = with_null_players(table, 2 * LANES)
    weights = _lane_weights(player_count(padded))
    blocks = over_blocks(_block_values, padded.size // 2, threads, padded, weights)
    return (blocks[0] if len(blocks) == 1 else np.sum(blocks, axis=0))[: player_count(table)]


def pair_interactions(table: np.ndarray, threads: int = 1) -> np.ndarray:
    """The interaction index of i and j is j's Shapley value in the game of i's marginal contributions."""
    players = player_count(table)
    interactions = np.zeros((players, players))
    marginals = empty_table(table.size // 2)
    for player in range(1, players):
        over_blocks(_write_marginals, marginals.size, threads, table, marginals, 1 << player)
        interactions[player, :player] = single_values(marginals, threads)[:player]
    return interactions + interactions.T


@cache
def _lane_weights(players: int) -> np.ndarray:
    """[size of S outside the lanes, (for members, for everyone), lane]"""
    w = np.array([1 / (players * comb(players - 1, size)) for size in range(players)] + [0.0])
    sizes = np.arange(players - 1)[:, None] + np.bitwise_count(np.arange(LANES))
    return np.stack([w[sizes - 1] + w[sizes], -w[sizes]], axis=1)


@kernel
def _block_values(table: np.ndarray, weights: np.ndarray, start: int, stop: int) -> np.ndarray:
    players, width = popcount(table.size - 1), min(_COLUMNS, stop - start)
    values, columns, lanes = np.zeros(players), np.zeros(width), np.empty(LANES)
    for_everyone = splat(0.0)
    for row in range(start, stop, width):
        row_sum = splat(0.0)
        for column in range(0, width, LANES):
            at = row + column
            difference = load(table, at) - flip(load(table, table.size - LANES - at), 3)
            weights_at = popcount(at) * 2 * LANES
            for_members = difference * load(weights, weights_at)
            for_everyone = for_everyone + difference * load(weights, weights_at + LANES)
            store(columns, column, load(columns, column) + for_members)
            row_sum = row_sum + for_members
        store(lanes, 0, row_sum)
        for player in range(popcount(width - 1), players):
            values[player] += (row >> player & 1) * (lanes[0] + lanes[1] + lanes[2] + lanes[3])
    for player in range(popcount(width - 1) - 1, -1, -1):
        for column in range(1 << player):
            values[player] += columns[column + (1 << player)]
            columns[column] += columns[column + (1 << player)]
    store(lanes, 0, for_everyone)
    for player in range(players):
        values[player] += lanes[0] + lanes[1] + lanes[2] + lanes[3]
    return values


@kernel
def _write_marginals(table: np.ndarray, marginals: np.ndarray, bit: int, start: int, stop: int) -> None:
    for others in range(start, stop):
        without = others + (others & -bit)  # This inserts a 0 at the player's bit.
        marginals[np.uint64(others)] = table[np.uint64(without + bit)] - table[np.uint64(without)]
