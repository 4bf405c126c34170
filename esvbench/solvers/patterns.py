"""MP-LIME: sets of players that keep the class, and lose it when any one member is dropped."""

from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import numpy as np

from esvbench.system.jit import kernel

_SCORE_DECIMALS = 10  # Models round differently in different batches; that must not steer the search.

# Yields the masks it needs and is sent their scores, with -inf where the class is lost.
Search = Generator[list[int], list[float], None]


class AllPatterns(NamedTuple):
    masks: np.ndarray  # Smallest first.
    strict: np.ndarray  # Whether no subset at all keeps the class.


def class_scores(scores: np.ndarray, keeps_class: np.ndarray) -> np.ndarray:
    return np.where(keeps_class, np.round(scores, _SCORE_DECIMALS), -np.inf)


def search(everyone: int, limit: int, found: list[int]) -> Search:
    """Climb down from `everyone`, adding up to `limit` patterns to `found`. Ties go to the lower mask."""
    lost = float("-inf")
    scores: dict[int, float] = {}
    candidates = [(0.0, everyone)]  # Class-keeping sets that contain no known pattern, as (-score, mask).
    while candidates and len(found) < limit:
        current = min(candidates)[1]
        bits = [1 << player for player in range(current.bit_length()) if current >> player & 1]
        while True:
            neighbours = [current ^ bit for bit in bits]
            if unseen := [mask for mask in neighbours if mask not in scores]:
                scores.update(zip(unseen, (yield unseen), strict=True))
            keeping = [(-scores[mask], mask) for mask in neighbours if scores[mask] > lost]
            if not keeping:
                break
            candidates += keeping
            best = min(keeping)[1]
            bits.remove(current ^ best)
            current = best
        found.append(current)
        candidates = [candidate for candidate in candidates if candidate[1] & current != current]


def run_searches(searches: Sequence[Search], score: Callable[[list[int], list[int]], np.ndarray | None]) -> bool:
    """Advance searches together, with one call of `score(search numbers, masks)` per step.

    `score` may return None to give up. Returns whether every search finished.
    """
    wanted = {number: masks for number, one in enumerate(searches) if (masks := next(one, None))}
    while wanted:
        numbers = [number for number, masks in wanted.items() for _ in masks]
        answer = score(numbers, [mask for masks in wanted.values() for mask in masks])
        if answer is None:
            return False
        scores, start = answer.tolist(), 0
        for number, masks in list(wanted.items()):
            try:
                wanted[number] = searches[number].send(scores[start : start + len(masks)])
            except StopIteration:
                del wanted[number]
            start += len(masks)
    return True


def all_patterns(keeps_class: np.ndarray) -> AllPatterns:
    """Every pattern of a boolean table, in O(n 2^n)."""
    smaller_keeps, subset_keeps = np.zeros_like(keeps_class), np.zeros_like(keeps_class)
    for player in range(keeps_class.size.bit_length() - 1):
        _look_below(keeps_class, smaller_keeps, subset_keeps, 1 << player)
    masks = np.flatnonzero(keeps_class & ~smaller_keeps)
    masks = masks[np.argsort(np.bitwise_count(masks), kind="stable")]
    return AllPatterns(masks, ~subset_keeps[masks])


@kernel
def _look_below(keeps: np.ndarray, smaller_keeps: np.ndarray, subset_keeps: np.ndarray, bit: int) -> None:
    for start in range(0, keeps.size, 2 * bit):
        for offset in range(bit):
            without, including = np.uint64(start + offset), np.uint64(start + bit + offset)
            smaller_keeps[including] |= keeps[without]
            subset_keeps[including] |= keeps[without] | subset_keeps[without]
