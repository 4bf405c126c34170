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

# A stage yields the masks that it needs, and is sent their scores.
Stage = Generator[list[int], list[float]]


class PatternSearch:
    """One game's search, in three stages. Each goes on from the last, and ends once there are `limit` patterns."""

    def __init__(self, varies: np.ndarray, kept_class: int, full_score: float, limit: int) -> None:
        self._bits = [1 << player for player in np.flatnonzero(varies).tolist()]
        self._everyone = sum(self._bits)
        self._limit, self.kept_class = limit, kept_class
        self.scores = {self._everyone: full_score}  # The class's score for each set seen, or _LOST.
        self.found: list[int] = []

    @property
    def is_full(self) -> bool:
        return len(self.found) >= self._limit

    def from_everyone(self) -> Stage:
        """Runs the published search. It ends when every class-keeping set that it saw contains a known pattern."""
        return self._descend_from([self._everyone])

    def from_breaking_sets(self) -> Stage:
        """Start again from the large sets that lack a member of every known pattern."""
        known = -1
        while known < len(self.found) and not self.is_full:
            known = len(self.found)
            starts = self._breaking_sets(self._everyone, protected=0)
            while known == len(self.found) and (batch := list(islice(starts, _STARTS_AT_ONCE))):
                yield from self._score(batch)
                yield from self._descend_from([mask for mask in batch if self.scores[mask] > _LOST])

    def through_every_set(self, batch_size: int) -> Stage:
        """Tries every set, smallest first. If it runs out of sets, no pattern is left."""
        for size in range(len(self._bits) + 1):
            sets = map(sum, combinations(self._bits, size))
            while not self.is_full and (batch := list(islice(sets, batch_size))):
                yield from self._score(batch)
                fresh = (mask for mask in batch if self._is_pattern(mask) and mask not in self.found)
                self.found += islice(fresh, self._limit - len(self.found))

    def add(self, every: AllPatterns) -> None:
        """Fills up to the limit with the patterns that the search has not found."""
        for mask, score in zip(every.masks, every.scores, strict=True):
            if self.is_full:
                return
            if mask not in self.found:
                self.found.append(mask)
                self.scores[mask] = round(float(score), _SCORE_DECIMALS)

    def _descend_from(self, starts: list[int]) -> Stage:
        """Move to the best one-smaller set that keeps the class; where none does, that is a pattern."""
        scores = self.scores
        # They keep the class, and hold no known pattern. The least of these tuples is the best set.
        candidates = [(-scores[mask], mask) for mask in starts]
        while candidates and not self.is_full:
            _, current = min(candidates)
            bits = [bit for bit in self._bits if current & bit]
            while True:
                neighbours = [current ^ bit for bit in bits]
                yield from self._score(neighbours)
                keeping = [(-scores[mask], mask) for mask in neighbours if scores[mask] > _LOST]
                if not keeping:
                    break
                candidates += keeping
                _, best = min(keeping)
                bits.remove(current ^ best)
                current = best
            self.found.append(current)
            candidates = [(rank, mask) for rank, mask in candidates if mask & current != current]

    def _breaking_sets(self, mask: int, protected: int) -> Iterator[int]:
        """Yields subsets of `mask` that hold `protected` and no known pattern, among them all the largest."""
        unbroken = [pattern & ~protected for pattern in self.found if mask & pattern == pattern]
        if not unbroken:
            yield mask
            return
        for player in members(min(unbroken, key=int.bit_count)):
            yield from self._breaking_sets(mask & ~(1 << player), protected)
            protected |= 1 << player  # Every set without it has just been given.

    def _score(self, masks: list[int]) -> Stage:
        if unseen := [mask for mask in masks if mask not in self.scores]:
            scores = yield unseen
            self.scores.update(zip(unseen, scores, strict=True))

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
    players = games[0].players
    kept_classes = np.array([search.kept_class for search in searches])
    stages = list(map(stage, searches))
    wanted = {number: masks for number, running in enumerate(stages) if (masks := next(running, None))}
    while wanted:
        numbers = np.repeat(list(wanted), list(map(len, wanted.values())))
        if not can_afford(numbers.size):
            return False
        values = games(numbers, masks_to_coalitions([mask for masks in wanted.values() for mask in masks], players))
        kept = kept_classes[numbers]
        kept_scores = values[np.arange(numbers.size), kept].round(_SCORE_DECIMALS)
        scores = np.where(rule(values) == kept, kept_scores, _LOST).tolist()
        start = 0
        for number, masks in list(wanted.items()):
            try:
                wanted[number] = stages[number].send(scores[start : start + len(masks)])
            except StopIteration:
                del wanted[number]
            start += len(masks)
    return True
