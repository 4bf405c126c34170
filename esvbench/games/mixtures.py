"""Exact values of a mixture, paying only for the players that matter in each component."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from esvbench.games.protocol import Mixture
from esvbench.games.sums import Part, TableSum
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory

_KEYS_AT_ONCE = 1 << 18  # Repeats are found within this many evaluations, in a few megabytes.
_MOST_SHARING = 8  # Repeats seldom save more than this factor, so a larger bound is not worth counting.


def table_costs(game: Mixture) -> np.ndarray:
    """For each component, the most evaluations that its table takes beside the full coalition."""
    return np.exp2(np.minimum(np.count_nonzero(game.tokens, axis=1), 500)) - 1


def table_cost(game: Mixture, budget: int) -> float:
    """A bound on the evaluations that tabulating the whole game takes, made tight if that may fit the budget."""
    costs = table_costs(game)
    bound = float(costs.sum())
    if not budget < bound <= _MOST_SHARING * budget or costs.max() > budget:
        return bound
    cost = 0
    for *_, keys in _Layout(game, np.arange(len(game.counts))).chunks():
        cost += int(np.count_nonzero(pd.unique(keys)))
        if cost > budget:
            return bound
    return cost


class _Layout:
    """The evaluations as one sequence, with a run of 2^m for each component of m varying players."""

    def __init__(self, game: Mixture, components: np.ndarray) -> None:
        self._tokens, self.varying = game.tokens, game.tokens != 0
        alike = defaultdict(list)  # Components with the same varying players add up to one table.
        for component in components.tolist():
            alike[self.varying[component].tobytes()].append(component)
        families = [family for _, family in sorted(alike.items())]
        self.players = [np.flatnonzero(self.varying[family[0]]) for family in families]
        require_memory(16.0 * game.outputs * sum(2.0**own.size for own in self.players), "An exact explanation")
        sizes, family_sizes = np.array([1 << own.size for own in self.players]), list(map(len, families))
        self.table_ends = np.cumsum(sizes)
        self._order, self._run_ends = np.concatenate(families), np.cumsum(np.repeat(sizes, family_sizes))
        self._run_targets = np.repeat(self.table_ends - sizes, family_sizes)

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Each evaluation's component, mask over its varying players, place in the tables, and key."""
        for start in range(0, self._run_ends[-1], _KEYS_AT_ONCE):
            count = min(_KEYS_AT_ONCE, self._run_ends[-1] - start)
            runs, masks, keys = _enumerate(self._tokens, self._order, self._run_ends, start, count)
            yield self._order[runs], masks, self._run_targets[runs] + masks, keys


def tabulate(game: Mixture, components: np.ndarray) -> list[TableSum]:
    """The share of the given components in each output."""
    layout, weights = _Layout(game, components), game.counts / game.counts.sum()
    tables = np.zeros((game.outputs, layout.table_ends[-1]))
    for rows, masks, targets, keys in layout.chunks():
        values = game.evaluate(keys, partial(_describe_masks, layout.varying, rows, masks), components.size > 1)
        _accumulate(tables, targets, values, weights[rows])
    return [
        TableSum(
            game.tokens.shape[1], list(map(Part, layout.players, np.split(table, layout.table_ends[:-1])))
        ).compact()
        for table in tables
    ]


def mean_values(game: Mixture, coalitions: np.ndarray, components: np.ndarray | None = None) -> np.ndarray:
    """Each coalition's outputs: the mean over all components, or over its own row of `components`."""
    width = len(game.counts) if components is None else components.shape[1]
    weights = game.counts / game.counts.sum() if components is None else np.full(width, 1 / width)
    step = max(1, _KEYS_AT_ONCE // width)
    means = []
    for start in range(0, len(coalitions), step):
        batch = np.ascontiguousarray(coalitions[start : start + step])
        rows = np.tile(np.arange(width), (len(batch), 1)) if components is None else components[start : start + step]
        values = game.evaluate(_keys(game.tokens, rows, batch), partial(_describe_pairs, rows, batch))
        means.append(np.einsum("cro,r->co", values.reshape(len(batch), width, -1), weights))
    return np.concatenate(means)


def draw_components(game: Mixture, count: int, random: np.random.Generator) -> np.ndarray:
    """Cycle through the background rows in a random order."""
    return np.resize(random.permutation(np.repeat(np.arange(len(game.counts)), game.counts)), count)


def _describe_masks(
    varying: np.ndarray, rows: np.ndarray, masks: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return rows[places], _coalitions(varying, rows[places], masks[places])


def _describe_pairs(rows: np.ndarray, batch: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows.ravel()[places], batch[places // rows.shape[1]]


@kernel
def _enumerate(
    tokens: np.ndarray, order: np.ndarray, run_ends: np.ndarray, start: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    runs, masks, keys = np.empty(count, np.intp), np.empty(count, np.intp), np.empty(count, np.uint64)
    own = np.zeros(64, np.uint64)
    run = run_start = width = 0
    for place in range(count):
        if place == 0 or start + place == run_ends[run]:
            while start + place >= run_ends[run]:
                run_start, run = run_ends[run], run + 1
            width = 0
            for token in tokens[order[run]]:
                own[width] = token
                width += token != 0
        mask, key = start + place - run_start, np.uint64(0)
        for bit in range(width):
            key += own[bit] * np.uint64(~mask >> bit & 1)
        runs[place], masks[place], keys[place] = run, mask, key
    return runs, masks, keys


@kernel
def _coalitions(varying: np.ndarray, rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
    present = np.empty((rows.size, varying.shape[1]), np.bool_)
    for place in range(rows.size):
        mask, row = masks[place], np.uint64(rows[place])
        for player in range(varying.shape[1]):
            present[place, player] = mask & varying[row, player]
            mask >>= varying[row, player]
    return present


@kernel
def _keys(tokens: np.ndarray, rows: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    keys = np.empty(rows.size, np.uint64)
    for coalition in range(len(rows)):
        for place in range(rows.shape[1]):
            key, row = np.uint64(0), rows[coalition, place]
            for player in range(tokens.shape[1]):
                key += tokens[row, player] * np.uint64(not coalitions[coalition, player])
            keys[coalition * rows.shape[1] + place] = key
    return keys


@kernel
def _accumulate(tables: np.ndarray, targets: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
    for output in range(len(tables)):
        for place in range(targets.size):
            tables[output, targets[place]] += weights[place] * values[place, output]
