"""The groups with the largest mean absolute value over many rows."""

from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups.base import LARGEST_RANKED, UP, Measured, RankedGroup, unpadded
from esvbench.solvers.groups.listing import flags_up_to
from esvbench.solvers.groups.many import (
    group_values,
    leading_players,
    listed_values,
    nested_values,
    reach_of,
    sums_in_chunks,
    varying_players,
)
from esvbench.solvers.groups.sizes import SizeSums
from esvbench.system.reporting import reported

_MOST_LISTED = 5000  # All groups of 12 players, or those of up to 3 among 30.
_POOL_SIZE = 30
_CANDIDATES = 2
_SCREENING_ROWS = 100


class _Winner(NamedTuple):
    """The best group of one size."""

    members: list[int]
    sums: SizeSums
    column: int  # Of the sums.
    is_proven_best: bool

    def ranked(self, total_rows: int) -> RankedGroup:
        value, error = self.sums.mean_sizes_among(total_rows).take(self.column)
        is_proven_best = self.is_proven_best and self.sums.rows == total_rows
        return RankedGroup(self.members, float(value), float(error), is_proven_best)


def top_groups(answers: ShapleyAnswers, total_rows: int, largest: int) -> list[RankedGroup]:
    """Of each size, the group with the largest mean absolute value, unless a smaller one does as well."""
    pool = leading_players(answers, _POOL_SIZE)
    reach = reach_of(answers, pool.size)
    largest = int(min(largest, reach.known, pool.size, LARGEST_RANKED))
    counts = np.cumsum([comb(pool.size, size) for size in range(1, largest + 1)])
    largest_listed = int(min(reach.listed, int((counts <= _MOST_LISTED).sum())))
    if not largest_listed:
        return []
    search = _by_screening if largest_listed > 2 and len(answers) > reach.listed_rows else _by_listing
    winners = search(answers, pool, largest_listed, largest)

    # Groups share their rows, so a sample's error says little of which of two is larger.
    within_sample = [winner.ranked(len(answers)) for winner in winners]
    kept = unpadded(within_sample, UP, largest_effect=np.abs(answers.values).mean(axis=0).max(), level=0)
    return [winners[len(group.members) - 1].ranked(total_rows) for group in kept]


def _by_listing(answers: ShapleyAnswers, pool: np.ndarray, largest_listed: int, largest: int) -> list[_Winner]:
    """Measures every small group in every row, and grows the larger ones a player at a time."""
    flags = flags_up_to(pool.size, largest_listed)
    sums = sums_in_chunks(answers, len(flags), lambda chunk: listed_values(chunk, pool, largest_listed))
    tried_all = pool.size == varying_players(answers).size
    winners = [
        _Winner(pool[flags[best]].tolist(), sums, best, is_proven_best=tried_all or size == 1)
        for size, best in enumerate(_best_of_each_size(flags, sums.sizes), 1)
    ]
    values = group_values(answers, winners[-1].members).values
    for _ in reported(range(largest - largest_listed), largest - largest_listed):
        winner, values = _with_one_more_member(answers, winners[-1].members, values)
        winners.append(winner)
    return winners


def _by_screening(answers: ShapleyAnswers, pool: np.ndarray, largest_listed: int, largest: int) -> list[_Winner]:
    """Chooses by the sums of Shapley values in all rows, corrected in a few. The chosen are measured in all rows."""
    flags = flags_up_to(pool.size, largest_listed)

    def summed(chunk: ShapleyAnswers) -> Measured:
        return Measured.exactly(chunk.values[:, pool] @ flags.T)

    sample = answers.take(slice(None, None, max(1, len(answers) // _SCREENING_ROWS)))
    corrections = np.abs(listed_values(sample, pool, largest_listed).values) - np.abs(summed(sample).values)
    promise = sums_in_chunks(answers, len(flags), summed).mean_sizes.values + corrections.mean(axis=0)
    groups = [pool[flags[best]].tolist() for best in _best_of_each_size(flags, promise)]
    measured = [group_values(answers, group) for group in groups]
    order, values = list(groups[-1]), measured[-1].values
    while len(order) < largest:
        order.append(int(_most_promising(answers, order, values)[0]))
        values = values + answers.values[:, order[-1]]
        groups.append(sorted(order))
    if largest > largest_listed:
        measured.append(nested_values(answers, order, shortest=largest_listed + 1))
    sums = SizeSums.of(Measured.joined(measured, np.column_stack))
    return [_Winner(group, sums, column, is_proven_best=column == 0) for column, group in enumerate(groups)]


def _best_of_each_size(flags: np.ndarray, sizes: np.ndarray) -> list[int]:
    counts = flags.sum(axis=1)
    return [int(np.where(counts == count, sizes, -np.inf).argmax()) for count in range(1, counts.max() + 1)]


def _most_promising(answers: ShapleyAnswers, members: list[int], values: np.ndarray) -> np.ndarray:
    """The other players, by what their Shapley values would add to the group's values."""
    others = np.setdiff1d(varying_players(answers), members)
    promise = [np.abs(values + answers.values[:, player]).sum() for player in others]
    return others[np.argsort(promise)[::-1]]


def _with_one_more_member(
    answers: ShapleyAnswers, members: list[int], values: np.ndarray
) -> tuple[_Winner, np.ndarray]:
    """Tries the players whose Shapley values promise most. Also returns the winner's value in each row."""
    candidates = _most_promising(answers, members, values)[:_CANDIDATES]
    groups = [sorted([*members, int(player)]) for player in candidates]
    measured = Measured.joined([group_values(answers, group) for group in groups], np.column_stack)
    sums = SizeSums.of(measured)
    best = int(sums.sizes.argmax())
    return _Winner(groups[best], sums, best, is_proven_best=False), measured.values[:, best]
