"""Groups and interactions in many rows at once, whichever solvers answered them. A pool is some players, ascending."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from math import comb
from operator import add
from typing import Any, NamedTuple

import numpy as np

from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups.base import Groups, Measured, Reach
from esvbench.solvers.groups.listing import flags_up_to, groups_of_size
from esvbench.solvers.groups.sizes import SizeSums, is_noisy
from esvbench.solvers.indices import Index
from esvbench.system.reporting import reported

_CELLS_AT_ONCE = 1 << 22
_POOL_FOR_PAIRS = 100


class PairSizes(NamedTuple):
    pairs: np.ndarray
    sizes: Measured  # Mean absolute interactions.
    means: np.ndarray


def group_values(answers: ShapleyAnswers, members: list[int]) -> Measured:
    """One group's value in each row."""
    additive = answers.values[:, members].sum(axis=1)
    if len(members) < 2:
        return Measured(additive, answers.errors[:, members].sum(axis=1))
    return _ask_by_type(answers, additive, lambda cls, rows: cls.values_in_each(answers.groups[rows], members))


def nested_values(answers: ShapleyAnswers, order: list[int], shortest: int) -> Measured:
    """Returns rows x the groups of the first `shortest` players of the order, of one more, and so on up to all."""
    additive = answers.values[:, order].cumsum(axis=1)[:, shortest - 1 :]
    return _ask_by_type(answers, additive, lambda cls, rows: cls.nested_in_each(answers.groups[rows], order, shortest))


def interactions(answers: ShapleyAnswers, pool: np.ndarray) -> Measured:
    """Returns rows x pairs of the pool's players, in the order of `groups_of_size`."""
    additive = np.zeros((len(answers), comb(pool.size, 2)))
    return _ask_by_type(answers, additive, lambda cls, rows: cls.interactions_in_each(answers.groups[rows], pool))


def index_values(answers: ShapleyAnswers, index: Index) -> np.ndarray:
    """Returns rows x the sets of `flags_up_to`. In an additive game, only single players have a value."""
    count, players = answers.values.shape
    additive = np.zeros((count, sum(comb(players, size) for size in range(1, index.order + 1))))
    additive[:, :players] = answers.values

    def ask(cls: type[Groups], rows: list[int]) -> Measured:
        return Measured.exactly(cls.index_in_each(list(answers.groups[rows]), players, index))

    return _ask_by_type(answers, additive, ask).values if index.order else additive


def strongest_pairs(answers: ShapleyAnswers, total_rows: int) -> PairSizes:
    """The pairs by falling mean absolute interaction. The answers are of `total_rows` rows, or a sample of them."""
    pool = leading_players(answers, _POOL_FOR_PAIRS)
    pairs = pool[groups_of_size(pool.size, 2)]
    sums = sums_in_chunks(answers, len(pairs), lambda chunk: interactions(chunk, pool))
    sizes = sums.mean_sizes_among(total_rows)
    order = np.argsort(-sizes.values, kind="stable")
    return PairSizes(pairs[order], sizes.take(order), sums.means[order])


def reach_of(answers: ShapleyAnswers, pool_size: int) -> Reach:
    reaches = (cls.reach(answers.groups[rows], pool_size) for cls, rows in _rows_by_type(answers).items())
    return reduce(Reach.within, reaches, Reach())


def varying_players(answers: ShapleyAnswers) -> np.ndarray:
    return np.flatnonzero(answers.varies.any(axis=0))


def leading_players(answers: ShapleyAnswers, most: int) -> np.ndarray:
    """The most important players, ascending."""
    varying = varying_players(answers)
    importance = np.abs(answers.values).sum(axis=0)[varying]
    return np.sort(varying[np.argsort(-importance, kind="stable")[:most]])


def listed_values(answers: ShapleyAnswers, pool: np.ndarray, largest: int) -> Measured:
    """Returns rows x the groups of `flags_up_to`."""
    singles, flags = answers.values[:, pool], flags_up_to(pool.size, largest)
    is_any_additive = any(groups is None for groups in answers.groups)
    additive = singles @ flags.T if is_any_additive else np.empty((len(answers), len(flags)))
    return _ask_by_type(
        answers, additive, lambda cls, rows: cls.listed_in_each(answers.groups[rows], pool, largest, singles[rows])
    )


def sums_in_chunks(answers: ShapleyAnswers, width: int, measure: Callable[[ShapleyAnswers], Measured]) -> SizeSums:
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    starts = range(0, max(1, len(answers)), step)
    chunks = (answers.take(slice(start, start + step)) for start in reported(starts, len(starts)))
    return reduce(add, (SizeSums.of(measure(chunk)) for chunk in chunks))


def _ask_by_type(answers: ShapleyAnswers, additive: np.ndarray, ask: Callable[[Any, list[int]], Measured]) -> Measured:
    """Starts from the values that additive rows would have, and asks each class of groups about its rows."""
    errors = np.broadcast_to(0.0, additive.shape)
    for cls, rows in _rows_by_type(answers).items():
        measured = ask(cls, rows)
        if len(rows) == len(answers):
            return measured
        additive[rows] = measured.values
        if is_noisy(measured.errors):
            errors = errors if errors.flags.writeable else errors.copy()
            errors[rows] = measured.errors
    return Measured(additive, errors)


def _rows_by_type(answers: ShapleyAnswers) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for row, groups in enumerate(answers.groups):
        if groups is not None:
            rows[type(groups)].append(row)
    return rows
