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
    masks: np.ndarray  # Over the component's own varying players.
    entries: np.ndarray  # Places in the tables, laid end to end.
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
        self.table_players = [np.flatnonzero(self._varying[family[0]]) for family in families]
        self._order, self._family_sizes = np.concatenate(families), list(map(len, families))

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


def walk_keys(tokens: np.ndarray, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """[walk, 0, t] is the key with the first t players of the order present, and [walk, 1, t] with them absent."""
    keys = np.zeros((len(orders), 2, orders.shape[1] + 1), np.uint64)
    np.cumsum(tokens[components[:, None], orders], axis=1, out=keys[:, 1, 1:])
    keys[:, 0] = keys[:, 1, -1:] - keys[:, 1]
    return keys


@kernel
def coalition_keys(tokens: np.ndarray, components: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
    """For each coalition in each component of its own row of `components`, flattened."""
    keys = np.empty(components.size, np.uint64)
    for coalition in range(len(components)):
        for place in range(components.shape[1]):
            key, component = np.uint64(0), components[coalition, place]
            for player in range(tokens.shape[1]):
                key += tokens[component, player] * np.uint64(not coalitions[coalition, player])
            keys[coalition * components.shape[1] + place] = key
    return keys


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
def _coalitions(varying: np.ndarray, components: np.ndarray, masks: np.ndarray) -> np.ndarray:
    present = np.empty((components.size, varying.shape[1]), np.bool_)
    for place in range(components.size):
        mask, component = masks[place], np.uint64(components[place])
        for player in range(varying.shape[1]):
            present[place, player] = mask & varying[component, player]
            mask >>= varying[component, player]
    return present
