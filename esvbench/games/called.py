"""A game that is the user's own function, whose calls may be expensive."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from esvbench.errors import ModelError
from esvbench.games.base import Game
from esvbench.games.sums import TableSum
from esvbench.games.tables import LARGEST_VALUE, masks_to_coalitions
from esvbench.system.batches import BatchSizer, timed_call
from esvbench.system.memory import empty_table, require_memory
from esvbench.system.workers import Pool

_MOST_TABULATED_PLAYERS = 500  # Past this, a table's cost would overflow a float.

Coalitions = Callable[[slice], np.ndarray]


class Store(Protocol):
    """Keeps values by key, beyond the end of the process."""

    values: dict[bytes, float]

    def add(self, keys: list[bytes], values: np.ndarray) -> None: ...


def keys_of(coalitions: np.ndarray) -> list[bytes]:
    """Returns each coalition's bitmask as bytes, lowest first."""
    packed = np.packbits(coalitions, axis=1, bitorder="little")
    return packed.view(f"V{packed.shape[1]}").ravel().tolist()


def masks_of(keys: list[bytes]) -> list[int]:
    return [int.from_bytes(key, "little") for key in keys]


class Caller:
    """Calls the pool's function in batches that are sized by their time, and checks its answers."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._sizer = pool, BatchSizer()

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        batches = [values for _, values in self.in_batches(len(coalitions), coalitions.__getitem__)]
        return np.concatenate(batches) if batches else np.empty(0)

    def in_batches(self, count: int, coalitions: Coalitions) -> Iterator[tuple[slice, np.ndarray]]:
        sent: deque[slice] = deque()

        def batches() -> Iterator[np.ndarray]:
            for chosen in self._sizer.slices(count, self._pool.size):
                sent.append(chosen)
                yield coalitions(chosen)

        for answer, seconds in self._pool.map(timed_call, batches()):
            chosen = sent.popleft()
            self._sizer.observe(chosen.stop - chosen.start, seconds)
            yield chosen, _checked(answer, chosen, coalitions)


class CalledGame(Game):
    """Evaluates no coalition twice.

    Attributes:
        on_used: It is told how many more coalitions have got a value, from the function or from the store.
    """

    outputs = call_cost = 1
    has_expensive_calls = True

    def __init__(self, caller: Caller, players: int, store: Store | None) -> None:
        self._caller, self.players, self._store = caller, players, store
        self.varies = np.ones(players, bool)
        self._stored = store.values if store else {}
        self._used: dict[bytes, float] = {}
        self._tables: TableSum | None = None
        self.on_used: Callable[[int], None] = lambda count: None

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        if self._tables is not None:
            return self._tables(coalitions)[:, None]
        keys = keys_of(coalitions)
        new = {key: index for index, key in enumerate(keys) if key not in self._used}
        if stored := {key: self._stored[key] for key in new if key in self._stored}:
            self._used |= stored
            self.on_used(len(stored))
        unknown = coalitions[[index for key, index in new.items() if key not in stored]]
        for chosen, values in self._evaluate(len(unknown), unknown.__getitem__):
            self._used.update(zip(keys_of(unknown[chosen]), values.tolist(), strict=True))
        return np.array([self._used[key] for key in keys])[:, None]

    def learn(self, coalitions: np.ndarray, values: np.ndarray) -> None:
        """Records the values of calls that were made elsewhere."""
        self._used.update(zip(keys_of(coalitions), values.tolist(), strict=True))
        if self._store:
            self._store.add(keys_of(coalitions), values)

    def table_cost(self, limit: int) -> float:
        size = 2.0 ** min(self.players, _MOST_TABULATED_PLAYERS)
        return 0 if self._tables is not None else size - max(1, len(self._used))

    def tabulate(self) -> list[TableSum]:
        if self._tables is None:
            require_memory(17 * 2.0**self.players, f"The table of {self.players} players")
            known = self._stored | self._used
            table = empty_table(1 << self.players)
            table[:] = np.nan
            table[masks_of(list(known))] = list(known.values())
            self.on_used(len(known) - len(self._used))
            unknown = np.flatnonzero(np.isnan(table))
            batches = self._evaluate(unknown.size, lambda chosen: masks_to_coalitions(unknown[chosen], self.players))
            for chosen, values in batches:
                table[unknown[chosen]] = values
            self._tables = TableSum.of_table(table).compact()
            self.call_cost = 0
            self.varies = np.isin(np.arange(self.players), self._tables.active)
        return [self._tables]

    def _evaluate(self, count: int, coalitions: Coalitions) -> Iterator[tuple[slice, np.ndarray]]:
        for chosen, values in self._caller.in_batches(count, coalitions):
            if self._store:
                self._store.add(keys_of(coalitions(chosen)), values)
            yield chosen, values
            self.on_used(len(values))


def _checked(answer: np.ndarray, chosen: slice, coalitions: Coalitions) -> np.ndarray:
    count = chosen.stop - chosen.start
    if answer.size != count or answer.shape not in ((count,), (count, 1), ()):
        raise ModelError(
            f"The game returned shape {answer.shape} for {count:,} coalitions; it takes a boolean array of "
            "coalitions x players, and must return one number for each coalition."
        )
    try:
        values = answer.astype(np.float64, casting="unsafe" if answer.dtype == object else "same_kind").reshape(count)
    except (TypeError, ValueError) as error:
        raise ModelError(f"The game must return real numbers, and it returned {answer.flat[0]!r}.") from error
    if (unusable := np.flatnonzero(~(np.abs(values) < LARGEST_VALUE))).size:
        players = np.flatnonzero(coalitions(chosen)[unusable[0]]).tolist()
        raise ModelError(f"The game gave {values[unusable[0]]} for the players {players}; every value must be finite.")
    return values
