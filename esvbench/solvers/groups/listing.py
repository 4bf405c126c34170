"""Listing the groups of one size, and finding a group's index in that list."""

from functools import lru_cache
from itertools import count
from math import comb

import numpy as np

from esvbench.errors import TooLargeError
from esvbench.system.jit import kernel

MOST_GROUPS = 20_000_000
_SHORT_LIST = 5000


def check_group_count(players: int, size: int) -> None:
    if comb(players, min(size, players // 2)) > MOST_GROUPS:
        raise TooLargeError(
            f"{players} features form more than {MOST_GROUPS:,} groups of up to {size}; "
            f"{'lower max_group_size, or ' * (size > 2)}join features with groups."
        )


def groups_of_size(players: int, size: int) -> np.ndarray:
    """One ascending row per group, ordered by last member, then by the one before, and so on. Do not write to it."""
    return _short_list(players, size) if comb(players, size) <= _SHORT_LIST else _list_groups(players, size)


@lru_cache(maxsize=128)
def _short_list(players: int, size: int) -> np.ndarray:
    return _list_groups(players, size)


def _list_groups(players: int, size: int) -> np.ndarray:
    groups = np.empty((1, 0), np.int32)
    for known in range(size):
        lengths = np.array([comb(last, known) for last in range(players)], dtype=np.intp)
        earlier = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        groups = np.column_stack([groups[earlier], np.repeat(np.arange(players, dtype=np.int32), lengths)])
    return groups


@lru_cache(maxsize=2)
def flags_up_to(players: int, largest: int) -> np.ndarray:
    """Returns groups x players of booleans, for the sizes from 1 up, each in the order of `groups_of_size`."""
    by_size = (groups_of_size(players, size) for size in range(1, largest + 1))
    return np.concatenate([(groups[..., None] == np.arange(players)).any(axis=1) for groups in by_size])


def group_indices(groups: np.ndarray) -> np.ndarray:
    """Where each ascending row stands in `groups_of_size`."""
    indices = np.zeros(len(groups), np.int64)
    for rank, members in enumerate(groups.T):
        indices += np.array([comb(member, rank + 1) for member in range(members.max(initial=0) + 1)])[members]
    return indices


def summed_over_subsets(terms: np.ndarray, players: int, largest: int) -> np.ndarray:
    """Adds to each group's term those of its subsets. The terms are rows x the groups of `flags_up_to`."""
    _add_columns(terms, *_subset_steps(players, largest))
    return terms


@lru_cache(maxsize=2)
def _subset_steps(players: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """For each player in turn, the groups that hold it, and the same groups without it."""
    starts = np.cumsum([0, *(comb(players, size) for size in range(1, largest))])  # Of each size's groups.
    steps = [np.zeros((3, 0), np.int64)]
    for size in range(2, largest + 1):
        groups = groups_of_size(players, size)
        for member in range(size):
            without = starts[size - 2] + group_indices(np.delete(groups, member, axis=1))
            steps.append(np.array([groups[:, member], starts[size - 1] + np.arange(len(groups)), without]))
    player, targets, sources = np.hstack(steps)
    order = np.argsort(player, kind="stable")
    return targets[order], sources[order]


@kernel
def _add_columns(matrix: np.ndarray, targets: np.ndarray, sources: np.ndarray) -> None:
    for row in range(len(matrix)):
        for step in range(targets.size):
            matrix[row, np.uint64(targets[step])] += matrix[row, np.uint64(sources[step])]


def group_at(index: int, size: int) -> list[int]:
    """The group that stands there in `groups_of_size`."""
    members: list[int] = []
    for rank in range(size, 0, -1):
        member = next(member for member in count(rank - 1) if comb(member + 1, rank) > index)
        members.insert(0, member)
        index -= comb(member, rank)
    return members
