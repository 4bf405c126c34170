"""A weighted mean of component games, such as one per distinct background row.

It pays only for the players that matter in each component, and only once for what components share.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.games.base import Game
from esvbench.games.keys import KEYS_AT_ONCE, TableChunk, TableLayout, coalition_keys, permutation_keys
from esvbench.games.sums import SubTable, TableSum
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory

_MOST_SHARING = 8  # Repeats seldom save more than this factor, so a larger bound is not worth counting.
_PLAIN_BATCH = 1 << 12


class Evaluations(NamedTuple):
    components: np.ndarray
    coalitions: np.ndarray


class Evaluator(NamedTuple):
    """`ask` gives evaluations x outputs for each batch, in order."""

    ask: Callable[[Iterable[Evaluations]], Iterable[np.ndarray]]
    outputs: int
    batch_size: int


Describe = Callable[[np.ndarray], Evaluations]  # Gives the evaluations behind some indices in an array of keys.


class Mixture(Game):
    """The full coalition joins the first batch. Once tabulated, the mixture answers from its tables.

    Args:
        tokens: components x players; see `keys`.
        counts: The weight of each component, as a whole number.
        row_seed: Gives a number to join the user's seed, so that different games' errors are independent.

    Attributes:
        ranks: If it is set, it gives components x players of numbers that go with what each player's absence means.
    """

    ranks: Callable[[], np.ndarray] | None = None

    def __init__(
        self, tokens: np.ndarray, counts: np.ndarray, evaluator: Evaluator, row_seed: Callable[[], int] = int
    ) -> None:
        self._tokens, self.counts, self._evaluator, self.row_seed = tokens, counts, evaluator, row_seed
        self.players, self.outputs, self.call_cost = tokens.shape[1], evaluator.outputs, len(counts)
        self._full_value: np.ndarray | None = None
        self.varies = np.bitwise_or.reduce(tokens, axis=0) != 0
        self._tables: list[TableSum] | None = None
        self._counted_cost: int | None = None
        self._exceeded_limit = 0  # The count is known to be above this.

    @cached_property
    def varies_in(self) -> np.ndarray:
        """Whether each player varies in each component, as components x players."""
        return self._tokens != 0

    @cached_property
    def varying_counts(self) -> np.ndarray:
        """How many players vary in each component."""
        return np.count_nonzero(self.varies_in, axis=1)

    @cached_property
    def component_costs(self) -> np.ndarray:
        """The most evaluations that each component's table takes."""
        return np.exp2(np.minimum(self.varying_counts, 500)) - 1

    @property
    def full_value(self) -> np.ndarray:
        if self._full_value is None:
            return self.mean_over(np.zeros((1, 1), np.intp), np.ones((1, self.players), bool))[0]
        return self._full_value

    def assume_full_value(self, value: np.ndarray) -> None:
        """Takes the full coalition's value as given, which spares its evaluation."""
        self._full_value = value

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        if self._tables is not None:
            return np.column_stack([table(coalitions) for table in self._tables])
        everyone = np.broadcast_to(np.arange(self.counts.size), (len(coalitions), self.counts.size))
        return self.mean_over(everyone, coalitions, self.counts / self.counts.sum())

    def mean_over(
        self, components: np.ndarray, coalitions: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Returns each coalition's mean outputs over the components in the same row of `components`."""
        width = components.shape[1]
        weights = np.full(width, 1 / width) if weights is None else weights
        step, means = max(1, KEYS_AT_ONCE // width), []
        for start in range(0, len(coalitions), step):
            chosen = np.array(components[start : start + step], order="C")
            batch = np.array(coalitions[start : start + step], order="C")
            values = self._evaluate(coalition_keys(self._tokens, chosen, batch), partial(_describe_grid, chosen, batch))
            means.append(np.einsum("cro,r->co", values.reshape(len(batch), width, -1), weights))
        return np.concatenate(means)

    def empty_share(self, components: np.ndarray) -> np.ndarray:
        """Returns these components' share in each output of the empty coalition."""
        weights = self.counts[components] / self.counts.sum()
        return self.mean_over(components[None], np.zeros((1, self.players), bool), weights)[0]

    def draw_components(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Cycle through the components, each as often as its weight says, in a random order."""
        return np.resize(random.permutation(np.repeat(np.arange(len(self.counts)), self.counts)), count)

    def sample(self, count: int, random: np.random.Generator) -> Mixture:
        """Returns the mixture of that many drawn components."""
        chosen, counts = np.unique(self.draw_components(count, random), return_counts=True)

        def ask(batches: Iterable[Evaluations]) -> Iterable[np.ndarray]:
            return self._evaluator.ask(Evaluations(chosen[batch.components], batch.coalitions) for batch in batches)

        sample = Mixture(self._tokens[chosen], counts, self._evaluator._replace(ask=ask))
        sample.assume_full_value(self.full_value)
        return sample

    def table_cost(self, limit: int) -> float:
        if self._tables is not None:
            return 0
        bound = float(self.component_costs.sum())
        may_fit = self._exceeded_limit < limit < bound <= _MOST_SHARING * limit and self.component_costs.max() <= limit
        if self._counted_cost is None and may_fit:
            self._count_table_cost(limit)
        return bound if self._counted_cost is None else self._counted_cost

    def tabulate(self) -> list[TableSum]:
        if self._tables is None:
            self._tables = self.tabulate_components(np.arange(len(self.counts)))
            self.call_cost = 0
        return self._tables

    def tabulate_components(self, components: np.ndarray) -> list[TableSum]:
        """Returns these components' share in each output."""
        layout, weights = self.table_layout(components), self.counts / self.counts.sum()
        tables = np.zeros((self.outputs, sum(layout.table_sizes)))
        for chunk in layout.chunks():
            values = self._evaluate(chunk.keys, partial(_describe_chunk, layout, chunk), components.size > 1)
            _accumulate(tables, chunk.entries, values, weights[chunk.components])
        ends = np.cumsum(layout.table_sizes)[:-1]
        by_output = [list(map(SubTable, layout.table_players, np.split(table, ends), strict=False)) for table in tables]
        return [TableSum(self.players, parts).compact() for parts in by_output]

    def table_layout(self, components: np.ndarray) -> TableLayout:
        """It refuses tables that would not fit in memory."""
        layout = TableLayout(self._tokens, components)
        require_memory(16.0 * self.outputs * sum(layout.table_sizes), "An exact explanation")
        return layout

    def permutation_costs(self, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Returns the number of evaluations that the first 1, 2, ... of these permutations take together."""
        # Codes count up in order of appearance. Key 0, which is free, is in every permutation.
        codes, _ = pd.factorize(permutation_keys(self._tokens, components, orders).ravel())
        return np.maximum.accumulate(codes.reshape(len(orders), -1).max(axis=1))

    def along_permutations(self, components: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Entry [output, permutation, 0, t] has the order's first t players present, and [..., 1, t] absent."""
        keys = permutation_keys(self._tokens, components, orders)
        positions = positions_in(orders)

        def describe(indices: np.ndarray) -> Evaluations:
            permutation, backward, step = np.unravel_index(indices, keys.shape)
            passed = positions[permutation] < step[:, None].astype(np.int32)
            return Evaluations(components[permutation], passed ^ (backward == 1)[:, None])

        return self._evaluate(keys.ravel(), describe).T.reshape(-1, *keys.shape)

    def _count_table_cost(self, limit: int) -> None:
        cost = 0
        for chunk in TableLayout(self._tokens, np.arange(len(self.counts))).chunks():
            cost += int(np.count_nonzero(pd.unique(chunk.keys)))
            if cost > limit:
                self._exceeded_limit = limit
                return
        self._counted_cost = cost

    def _evaluate(self, keys: np.ndarray, describe: Describe, may_repeat: bool = True) -> np.ndarray:
        """Evaluates each distinct key once, in batches, and returns keys x outputs."""
        codes, distinct = pd.factorize(keys) if may_repeat else (np.arange(keys.size), keys)
        indices = np.empty(len(distinct), np.intp)
        indices[codes] = np.arange(len(codes))
        wanted = np.flatnonzero(distinct)
        batch_count = ceil(wanted.size / self._evaluator.batch_size)
        if self._full_value is None:  # It needs a batch to join, even an empty one.
            batch_count = max(batch_count, 1)
        slices = np.array_split(wanted, batch_count) if batch_count > 1 else [wanted] * batch_count
        batches = self._with_full_coalition(describe(indices[chosen]) for chosen in slices)
        values = np.empty((len(distinct), self.outputs))
        for chosen, answer in zip(slices, self._evaluator.ask(batches), strict=True):
            values[chosen] = answer[: chosen.size]
            if len(answer) > chosen.size:
                self._full_value = answer[-1].copy()
        values[distinct == 0] = self._full_value
        return values.take(codes, axis=0)

    def _with_full_coalition(self, batches: Iterator[Evaluations]) -> Iterator[Evaluations]:
        if self._full_value is None:
            first, everyone = next(batches), np.ones((1, self.players), bool)
            yield Evaluations(np.append(first.components, 0), np.vstack([first.coalitions, everyone]))
        yield from batches


def as_mixture(game: Game) -> Mixture:
    """Any game is a mixture of one component."""
    if isinstance(game, Mixture):
        return game
    tokens = np.random.default_rng(0).integers(1, 1 << 64, (1, game.players), np.uint64) * game.varies
    evaluator = Evaluator(lambda batches: (game(batch.coalitions) for batch in batches), game.outputs, _PLAIN_BATCH)
    return Mixture(tokens, np.ones(1, int), evaluator)


@kernel
def positions_in(orders: np.ndarray) -> np.ndarray:
    """Returns each player's position in each of the orders."""
    positions = np.empty_like(orders)
    for permutation in range(len(orders)):
        for index in range(orders.shape[1]):
            positions[permutation, np.uint64(orders[permutation, index])] = index
    return positions


def _describe_chunk(layout: TableLayout, chunk: TableChunk, indices: np.ndarray) -> Evaluations:
    components = chunk.components[indices]
    return Evaluations(components, layout.coalitions(components, chunk.masks[indices]))


def _describe_grid(components: np.ndarray, coalitions: np.ndarray, indices: np.ndarray) -> Evaluations:
    return Evaluations(components.take(indices), coalitions.take(indices // components.shape[1], axis=0))


@kernel
def _accumulate(tables: np.ndarray, entries: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
    for output in range(len(tables)):
        for index in range(entries.size):
            tables[output, entries[index]] += weights[index] * values[index, output]
