"""Searching for minimal patterns. No set is evaluated twice, and ties go to the lower mask."""

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from esvbench.games.base import Games
from esvbench.games.tables import masks_to_coalitions, members
from esvbench.solvers.patterns.table import AllPatterns, Rule

_SCORE_DECIMALS = 10  # Models round differently in different batches; that must not steer the search.
_LOST = float("-inf")
_STARTS_AT_ONCE = 16

# Yields the masks that it needs, and is sent their scores.
Stage = Generator[list[int], list[float], None]


class PatternSearch:
    """One game's search, in three stages. Each goes on from the last, and ends once there are `limit` patterns."""

    def __init__(self, varies: np.ndarray, kept_class: int, full_score: float, limit: int) -> None:
        self._bits = [1 << player for player in np.flatnonzero(varies).tolist()]
        self._everyone, self._limit, self.kept_class = sum(self._bits), limit, kept_class
        self.scores = {self._everyone: full_score}  # The class's score for each set seen, or _LOST.
        self.found: list[int] = []

    @property
    def is_full(self) -> bool:
        return len(self.found) >= self._limit

    def from_everyone(self) -> Stage:
        """The published search. It ends when every class-keeping set that it saw contains a known pattern."""
        return self._descend_from([self._everyone])

    def from_breaking_sets(self) -> Stage:
        """Start again from the large sets that lack a member of every known pattern."""
        known = -1
        while known < len(self.found) and not self.is_full:
            known, starts = len(self.found), self._breaking_sets(self._everyone, 0)
            while known == len(self.found) and (batch := list(islice(starts, _STARTS_AT_ONCE))):
                yield from self._score(batch)
                yield from self._descend_from([mask for mask in batch if self.scores[mask] > _LOST])

    def through_every_set(self, batch_size: int) -> Stage:
        """Smallest first. If it runs out of sets, no pattern is left."""
        for size in range(len(self._bits) + 1):
            sets = map(sum, combinations(self._bits, size))
            while not self.is_full and (batch := list(islice(sets, batch_size))):
                yield from self._score(batch)
                fresh = (mask for mask in batch if self._is_pattern(mask) and mask not in self.found)
                self.found += islice(fresh, self._limit - len(self.found))

    def add(self, every: AllPatterns) -> None:
        """Fill up with those that the search has not found."""
        for mask, score in zip(every.masks, every.scores, strict=True):
            if self.is_full:
                return
            if mask not in self.found:
                self.found.append(mask)
                self.scores[mask] = round(float(score), _SCORE_DECIMALS)

    def _descend_from(self, starts: list[int]) -> Stage:
        """Move to the best one-smaller set that keeps the class; where none does, that is a pattern."""
        scores = self.scores
        candidates = [(-scores[mask], mask) for mask in starts]  # They keep the class, and hold no known pattern.
        while candidates and not self.is_full:
            current = min(candidates)[1]
            bits = [bit for bit in self._bits if current & bit]
            while True:
                neighbours = [current ^ bit for bit in bits]
                if unseen := [mask for mask in neighbours if mask not in scores]:
                    scores.update(zip(unseen, (yield unseen), strict=True))
                keeping = [(-scores[mask], mask) for mask in neighbours if scores[mask] > _LOST]
                if not keeping:
                    break
                candidates += keeping
                best = min(keeping)[1]
                bits.remove(current ^ best)
                current = best
            self.found.append(current)
            candidates = [(rank, mask) for rank, mask in candidates if mask & current != current]

    def _breaking_sets(self, mask: int, protected: int) -> Iterator[int]:
        """Subsets of `mask` that hold `protected` and no known pattern, among them all the largest."""
        unbroken = [pattern & ~protected for pattern in self.found if mask & pattern == pattern]
        if not unbroken:
            yield mask
            return
        for player in members(min(unbroken, key=int.bit_count)):
            yield from self._breaking_sets(mask & ~(1 << player), protected)
            protected |= 1 << player  # Every set without it has just been given.

    def _score(self, masks: list[int]) -> Stage:
        if unseen := [mask for mask in masks if mask not in self.scores]:
            self.scores.update(zip(unseen, (yield unseen), strict=True))

    def _is_pattern(self, mask: int) -> bool:
        keeps = self.scores[mask] > _LOST
        return keeps and all(self.scores[mask ^ bit] == _LOST for bit in self._bits if mask & bit)


def start_searches(games: Games, kept_classes: np.ndarray, full_values: np.ndarray, limit: int) -> list[PatternSearch]:
    full_scores = full_values[np.arange(len(games)), kept_classes].round(_SCORE_DECIMALS)
    starts = zip(games, kept_classes.tolist(), full_scores.tolist(), strict=True)
    return [PatternSearch(game.varies, kept_class, score, limit) for game, kept_class, score in starts]


def run_stage(
    games: Games,
    rule: Rule,
    searches: Sequence[PatternSearch],
    stage: Callable[[PatternSearch], Stage],
    can_afford: Callable[[int], bool] = lambda coalitions: True,
) -> bool:
    """Advance the searches together, with one call of the games per step. Returns whether the stage could end."""
    players, kept_classes = games[0].players, np.array([search.kept_class for search in searches])
    stages = list(map(stage, searches))
    wanted = {number: masks for number, own in enumerate(stages) if (masks := next(own, None))}
    while wanted:
        numbers = np.repeat(list(wanted), list(map(len, wanted.values())))
        if not can_afford(numbers.size):
            return False
        values = games(numbers, masks_to_coalitions([mask for masks in wanted.values() for mask in masks], players))
        kept = kept_classes[numbers]
        own_scores = values[np.arange(numbers.size), kept].round(_SCORE_DECIMALS)
        scores, start = np.where(rule(values) == kept, own_scores, _LOST).tolist(), 0
        for number, masks in list(wanted.items()):
            try:
                wanted[number] = stages[number].send(scores[start : start + len(masks)])
            except StopIteration:
                del wanted[number]
            start += len(masks)
    return True
