"""Finding a mixture's repeated evaluations without building them.

Every player has a token in every component, which is 0 where the player is null. The wrapping sum of the absent
players' tokens is an evaluation's *key*: equal keys have equal values, across components too, and key 0 is the
full coalition.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from esvbench.system.jit import kernel

KEYS_AT_ONCE = 1 << 18  # Repeats are found within this many evaluations, in a few megabytes.


class TableChunk(NamedTuple):
    """Some of the evaluations that fill the tables."""

    components: np.ndarray
    masks: np.ndarray  # These have a bit for each player that varies in the component.
    entries: np.ndarray  # Indices in the tables, laid end to end.
    keys: np.ndarray


class TableLayout:
    """The evaluations as one sequence, with a run of 2^m for each component of m varying players.

    Components with the same varying players add up to one table.
    """

    def __init__(self, tokens: np.ndarray, components: np.ndarray) -> None:
        self._tokens, self._varying = tokens, tokens != 0
        alike = defaultdict(list)
        for component in components.tolist():
            alike[self._varying[component].tobytes()].append(component)
        families = [family for _, family in sorted(alike.items())]
        self.families = [np.array(family) for family in families]  # The components of each table.
        self.table_players = [np.flatnonzero(self._varying[family[0]]) for family in families]
        self._order = np.concatenate(families)
        self._family_sizes = list(map(len, families))

    @property
    def table_sizes(self) -> list[int]:
        return [1 << players.size for players in self.table_players]

    def chunks(self) -> Iterator[TableChunk]:
        sizes = np.array(self.table_sizes)
        run_ends = np.cumsum(np.repeat(sizes, self._family_sizes))
        run_entries = np.repeat(np.cumsum(sizes) - sizes, self._family_sizes)
        for start in range(0, run_ends[-1], KEYS_AT_ONCE):
            count = min(KEYS_AT_ONCE, run_ends[-1] - start)
            runs, masks, keys = _enumerate(self._tokens, self._order, run_ends, start, count)
            yield TableChunk(self._order[runs], masks, run_entries[runs] + masks, keys)

    def coalitions(self, components: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return _coalitions(self._varying, components, masks)


def permutation_keys(tokens: np.ndarray, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Entry [permutation, 0, t] is the key with the order's first t players present, and [..., 1, t] absent."""
    keys = np.zeros((len(orders), 2, orders.shape[1] + 1), np.uint64)
    np.cumsum(tokens[components[:, None], orders], axis=1, out=keys[:, 1, 1:])
    keys[:, 0] = keys[:, 1, -1:] - keys[:, 1]
    return keys


@kernel
def coalition_keys(tokens: np.ndarray, components: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    """Returns the key of each coalition in each component of the same row of `components`, flattened."""
    keys = np.empty(components.size, np.uint64)
    for coalition in range(len(components)):
        for index in range(components.shape[1]):
            key, component = np.uint64(0), components[coalition, index]
            for player in range(tokens.shape[1]):
                key += tokens[component, player] * np.uint64(not coalitions[coalition, player])
            keys[coalition * components.shape[1] + index] = key
    return keys


@kernel
def _enumerate(
    tokens: np.ndarray, order: np.ndarray, run_ends: np.ndarray, start: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the run, the mask and the key of `count` evaluations of a `TableLayout`, from `start` on."""
    runs, masks, keys = np.empty(count, np.intp), np.empty(count, np.intp), np.empty(count, np.uint64)
    varying_tokens = np.zeros(64, np.uint64)
    run = run_start = width = 0
    for index in range(count):
        if index == 0 or start + index == run_ends[run]:
            while start + index >= run_ends[run]:
                run_start, run = run_ends[run], run + 1
            width = 0
            for token in tokens[order[run]]:
                varying_tokens[width] = token
                width += token != 0
        mask, key = start + index - run_start, np.uint64(0)
        for bit in range(width):
            key += varying_tokens[bit] * np.uint64(~mask >> bit & 1)
        runs[index], masks[index], keys[index] = run, mask, key
    return runs, masks, keys


@kernel
def _coalitions(varying: np.ndarray, components: np.ndarray, masks: np.ndarray) -> np.ndarray:
    present = np.empty((components.size, varying.shape[1]), np.bool_)
    for index in range(components.size):
        mask, component = masks[index], np.uint64(components[index])
        for player in range(varying.shape[1]):
            present[index, player] = mask & varying[component, player]
            mask >>= varying[component, player]
    return present
