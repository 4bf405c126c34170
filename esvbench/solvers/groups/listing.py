"""Listing the groups of one size, and finding a group's place in that list."""

from itertools import count
from math import comb

import numpy as np

from esvbench.errors import TooLargeError

MOST_GROUPS = 20_000_000


def check_group_count(players: int, size: int) -> None:
    if comb(players, min(size, players // 2)) > MOST_GROUPS:
        raise TooLargeError(
            f"{players} features form more than {MOST_GROUPS:,} groups of up to {size}; "
            "lower max_group_size, or join features with groups."
        )


def groups_of_size(players: int, size: int) -> np.ndarray:
    """One ascending row per group, ordered by last member, then by the one before, and so on."""
    groups = np.empty((1, 0), np.int32)
    for known in range(size):
        lengths = np.array([comb(last, known) for last in range(players)], dtype=np.intp)
        earlier = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        groups = np.column_stack([groups[earlier], np.repeat(np.arange(players, dtype=np.int32), lengths)])
    return groups


def places_of(groups: np.ndarray) -> np.ndarray:
    """Where each ascending row stands in `groups_of_size`."""
    places = np.zeros(len(groups), np.int64)
    for rank, members in enumerate(groups.T):
        places += np.array([comb(member, rank + 1) for member in range(members.max(initial=0) + 1)])[members]
    return places


def group_at(place: int, size: int) -> list[int]:
    """The group that stands there in `groups_of_size`."""
    members: list[int] = []
    for rank in range(size, 0, -1):
        member = next(member for member in count(rank - 1) if comb(member + 1, rank) > place)
        members, place = [member, *members], place - comb(member, rank)
    return members
