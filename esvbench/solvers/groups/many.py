"""Groups and interactions in many rows at once, whichever solvers answered them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import reduce
from math import comb
from operator import add
from typing import Any, NamedTuple

import numpy as np

from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups.base import LARGEST_RANKED, Measured, RankedGroup, Reach, unpadded
from esvbench.solvers.groups.listing import flags_up_to, groups_of_size
from esvbench.solvers.groups.sizes import SizeSums, is_noisy
from esvbench.solvers.indices import Index

_CELLS_AT_ONCE = 1 << 22
_MOST_LISTED = 5000  # All groups of 12 players, or those of up to 3 among 30.
_POOL_FOR_GROUPS, _POOL_FOR_PAIRS = 30, 100
_CANDIDATES = 2


class PairSizes(NamedTuple):
    pairs: np.ndarray
    sizes: Measured
    means: np.ndarray


def group_values(answers: ShapleyAnswers, members: list[int]) -> Measured:
    """One group's, in each row."""
    if len(members) < 2:
        return Measured(answers.values[:, members].sum(axis=1), answers.errors[:, members].sum(axis=1))
    additive = answers.values[:, members].sum(axis=1)
    return _by_kind(answers, additive, lambda kind, own, _: kind.values_in_each(own, members))


def interactions(answers: ShapleyAnswers, pool: np.ndarray) -> Measured:
    """rows x pairs of the pool's players, in the order of `groups_of_size`."""
    additive = np.zeros((len(answers), comb(pool.size, 2)))
    return _by_kind(answers, additive, lambda kind, own, _: kind.interactions_in_each(own, pool))


def index_values(answers: ShapleyAnswers, index: Index) -> np.ndarray:
    """rows x the sets of `flags_up_to`. In an additive game, every index gives just each player's own part."""
    count, players = answers.values.shape
    additive = np.zeros((count, sum(comb(players, size) for size in range(1, index.order + 1))))
    additive[:, :players] = answers.values
    if not index.order:
        return additive
    return _by_kind(
        answers, additive, lambda kind, own, _: Measured.exactly(kind.index_in_each(own, players, index))
    ).values


def strongest_pairs(answers: ShapleyAnswers, total_rows: int) -> PairSizes:
    """By falling mean absolute interaction. The answers are of `total_rows` rows, or a sample of them."""
    pool = _leading_players(answers, _POOL_FOR_PAIRS)
    pairs = pool[groups_of_size(pool.size, 2)]
    sums = _summed(answers, len(pairs), lambda part: interactions(part, pool))
    sizes = sums.mean_sizes_among(total_rows)
    order = np.argsort(-sizes.values, kind="stable")
    return PairSizes(pairs[order], Measured(sizes.values[order], sizes.errors[order]), sums.means[order])


def top_groups(answers: ShapleyAnswers, total_rows: int, largest: int) -> list[RankedGroup]:
    """Of each size, the group with the largest mean absolute value, unless a smaller one does as well."""
    pool = _leading_players(answers, _POOL_FOR_GROUPS)
    reach = reach_of(answers, pool.size)
    largest = int(min(largest, reach.known, pool.size, LARGEST_RANKED))
    counts = np.cumsum([comb(pool.size, size) for size in range(1, largest + 1)])
    listed = int(min(reach.listed, (counts <= _MOST_LISTED).sum()))
    if not listed:
        return []

    flags = flags_up_to(pool.size, listed)
    sums = _summed(answers, len(flags), lambda part: _listed_values(part, pool, listed))
    is_whole = len(answers) == total_rows and pool.size == _moving_players(answers).size
    found = []
    for size in range(1, listed + 1):
        winner = int(np.where(flags.sum(axis=1) == size, sums.sizes, -1).argmax())
        found.append(_Found(pool[flags[winner]].tolist(), sums, winner, is_whole or size == 1))
    values = group_values(answers, found[-1].members).values
    while len(found) < largest:
        best, values = _grown(answers, found[-1].members, values)
        found.append(best)

    # Groups share their rows, so a sample's error says little of which of two is larger.
    kept = unpadded([own.ranked(len(answers)) for own in found], 1, np.abs(answers.values).mean(axis=0).max(), 0)
    return [found[len(group.members) - 1].ranked(total_rows) for group in kept]


def reach_of(answers: ShapleyAnswers, players: int) -> Reach:
    reaches = [kind.reach(answers.groups[places], players) for kind, places in _places_by_kind(answers).items()]
    return Reach(*map(min, zip(Reach(), *reaches, strict=True)))


class _Found(NamedTuple):
    members: list[int]
    sums: SizeSums
    place: int  # In the sums.
    is_proven_best: bool

    def ranked(self, total_rows: int) -> RankedGroup:
        value, error = (float(own[self.place]) for own in self.sums.mean_sizes_among(total_rows))
        return RankedGroup(self.members, value, error, self.is_proven_best and self.sums.rows == total_rows)


def _grown(answers: ShapleyAnswers, members: list[int], values: np.ndarray) -> tuple[_Found, np.ndarray]:
    """With one more player, and its value in each row. Those are tried whose Shapley values promise most."""
    others = np.setdiff1d(_moving_players(answers), members)
    promise = [np.abs(values + answers.values[:, player]).sum() for player in others]
    groups = [sorted([*members, int(player)]) for player in others[np.argsort(promise)[::-1][:_CANDIDATES]]]
    measured = Measured(*map(np.column_stack, zip(*(group_values(answers, group) for group in groups), strict=True)))
    sums = SizeSums.of(measured)
    winner = int(sums.sizes.argmax())
    return _Found(groups[winner], sums, winner, is_proven_best=False), measured.values[:, winner]


def _moving_players(answers: ShapleyAnswers) -> np.ndarray:
    return np.flatnonzero(answers.varies.any(axis=0))


def _leading_players(answers: ShapleyAnswers, most: int) -> np.ndarray:
    """The most important ones, ascending."""
    moving = _moving_players(answers)
    return np.sort(moving[np.argsort(-np.abs(answers.values).sum(axis=0)[moving], kind="stable")[:most]])


def _listed_values(answers: ShapleyAnswers, pool: np.ndarray, largest: int) -> Measured:
    """rows x the groups of `flags_up_to`."""
    singles, flags = answers.values[:, pool], flags_up_to(pool.size, largest)
    is_any_additive = any(own is None for own in answers.groups)
    additive = singles @ flags.T if is_any_additive else np.empty((len(answers), len(flags)))
    return _by_kind(answers, additive, lambda kind, own, rows: kind.listed_in_each(own, pool, largest, singles[rows]))


def _summed(answers: ShapleyAnswers, width: int, measure: Callable[[ShapleyAnswers], Measured]) -> SizeSums:
    return reduce(add, (SizeSums.of(measure(part)) for part in _in_parts(answers, width)))


def _in_parts(answers: ShapleyAnswers, width: int) -> Iterator[ShapleyAnswers]:
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    return (answers.take(slice(start, start + step)) for start in range(0, max(1, len(answers)), step))


def _by_kind(answers: ShapleyAnswers, additive: np.ndarray, ask: Callable[[Any, Any, list[int]], Measured]) -> Measured:
    """The values for additive rows, with the others' filled in by the class of their groups."""
    errors = np.broadcast_to(0.0, additive.shape)
    for kind, places in _places_by_kind(answers).items():
        measured = ask(kind, answers.groups[places], places)
        if len(places) == len(answers):
            return measured
        additive[places] = measured.values
        if is_noisy(measured.errors):
            errors = errors if errors.flags.writeable else errors.copy()
            errors[places] = measured.errors
    return Measured(additive, errors)


def _places_by_kind(answers: ShapleyAnswers) -> dict[Any, list[int]]:
    places = defaultdict(list)
    for place, groups in enumerate(answers.groups):
        if groups is not None:
            places[type(groups)].append(place)
    return places
