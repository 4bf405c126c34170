"""Looking for terms that match what a fit has left unexplained.

That comes as a *pull* on each split: its residual over its variance. A term's score is the square of its product
with the pulls, over the size that this would have by chance.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.solvers.estimates.paired.sample import ODD
from esvbench.solvers.estimates.paired.terms import NO_TERMS, Terms
from esvbench.system.jit import kernel
from esvbench.system.simd import popcount

MOST_PLAYERS = 62  # Terms are bitmasks, so they are sought among this many *leading* players.
_MOST_PARENTS = 64
_CLIMBS = 6
_SMALLEST_RULE = 3
_SLACK = 1e-3  # Keeps the score finite for a change that leaves a rule with no splits, or with the same.


class _Splits(NamedTuple):
    masks: np.ndarray
    signs: np.ndarray  # splits x players
    pulls: np.ndarray
    precisions: np.ndarray
    parity: int


class Search:
    """Among the splits' `masks`, which have a bit for each of the leading players."""

    def __init__(self, masks: np.ndarray, players: int, parity: int, precisions: np.ndarray) -> None:
        self._masks, self._parity, self._precisions = masks, parity, precisions.astype(np.float32)
        self._bits = 1 << np.arange(players)
        self._signs = np.where(masks[:, None] & self._bits, np.float32(1), np.float32(-1))
        (first, second), by_player = np.triu_indices(players, 1), np.ascontiguousarray(self._signs.T)
        self._pairs, self._pair_signs = self._bits[first] | self._bits[second], by_player[first] * by_player[second]

    def candidates(self, pulls: np.ndarray, known: Terms, count: int) -> Terms:
        """Up to that many new parities, and as many rules. `known` has the strongest first."""
        pulls, known_rules = (pulls / np.abs(pulls).max()).astype(np.float32), known.take(known.are_rules)
        # The process has absorbed much of the lowest order, which would otherwise be outscored by chance matches.
        lowest = self._parities(pulls, self._bits if self._parity == ODD else np.zeros(1, np.int64), count)
        higher = self._parities(pulls, known.members[~known.are_rules][:_MOST_PARENTS], count)
        parities = _new(lowest, known, count - min(count // 2, higher.total)).joined(higher)
        seeds = np.resize(parities.members[: 1 + count // 8], count // 2)
        rules = self._loosened(known_rules, count // 2).joined(
            self._rules(pulls, known_rules.take(slice(count)), seeds)
        )
        return _new(parities, known, count).joined(_new(rules, known, count))

    def _parities(self, pulls: np.ndarray, parents: np.ndarray, count: int) -> Terms:
        """Each parent times the signs of two players, who may also leave it."""
        if not parents.size:
            return NO_TERMS
        columns = Terms.parities(parents).columns(self._masks, self._parity).astype(np.float32)
        matches, products = self._pair_signs @ (columns * pulls[:, None]), self._pairs[:, None] ^ parents
        scores = (matches**2 / np.maximum(np.bitwise_count(products), 1)).ravel()
        best = np.argpartition(-scores, min(4 * count, scores.size - 1))[: 4 * count]
        members = pd.unique(products.ravel()[best[np.argsort(-scores[best])]])
        return Terms.parities(members[members != 0])

    def _loosened(self, rules: Terms, most: int) -> Terms:
        """Each without one of its members. A climb may have taken one too many."""
        rule, player = (own[:most] for own in np.nonzero(rules.members[:, None] & self._bits))
        return Terms.rules(rules.members[rule] & ~self._bits[player], rules.patterns[rule] & ~self._bits[player])

    def _rules(self, pulls: np.ndarray, known: Terms, seeds: np.ndarray) -> Terms:
        """Climbs from the known ones, and from each seed's members as they are in a badly fitted split."""
        worst = np.resize(self._masks[np.argsort(-(pulls**2) / self._precisions)], seeds.size)
        splits = _Splits(self._masks, self._signs, pulls, self._precisions, self._parity)
        members, patterns, scores = _climb(splits, *known.joined(Terms(seeds, seeds & worst)), known.total)
        best = np.argsort(-scores)[: np.count_nonzero(scores)]
        return Terms.rules(members[best], patterns[best])


def _new(terms: Terms, known: Terms, count: int) -> Terms:
    both = known.joined(terms)
    hashes = both.members * 0x2545F4914F6CDD1D + both.patterns
    return terms.take(np.flatnonzero(~pd.Index(hashes).duplicated()[known.total :])[:count])


class _Tally(NamedTuple):
    """Sums of one quantity over the sides of splits."""

    inside: float  # Those that a rule holds.
    signed: np.ndarray  # The same, times each player's sign.
    barred: np.ndarray  # Those that each member alone keeps out.


@kernel
def _tallies(splits: _Splits, members: int, pattern: int) -> tuple[_Tally, _Tally]:
    """Of the pulls, and of the precisions."""
    size, count, near = popcount(members), 0, np.empty(splits.masks.size, np.intp)
    for split, mask in enumerate(splits.masks):
        wrong = popcount((mask ^ pattern) & members)
        near[count] = split
        count += (wrong <= 1) | (wrong >= size - 1)

    players, pulls, weights = splits.signs.shape[1], 0.0, 1e-9
    signed_pulls, signed_weights = np.zeros(players, np.float32), np.zeros(players, np.float32)
    barred_pulls, barred_weights = np.zeros(players), np.zeros(players)
    for split in near[:count]:
        wrong_bits, side, pull = (splits.masks[split] ^ pattern) & members, np.float32(1), splits.pulls[split]
        if 2 * popcount(wrong_bits) >= size:  # The larger side is the nearer.
            wrong_bits, side, pull = wrong_bits ^ members, np.float32(-1), pull * np.float32(splits.parity)
        weight = splits.precisions[split]
        if wrong_bits:
            barred_pulls[popcount(wrong_bits - 1)] += pull
            barred_weights[popcount(wrong_bits - 1)] += weight
            continue
        pulls, weights = pulls + pull, weights + weight
        for player in range(players):
            signed_pulls[player] += side * pull * splits.signs[split, player]
            signed_weights[player] += side * weight * splits.signs[split, player]
    return _Tally(pulls, signed_pulls, barred_pulls), _Tally(weights, signed_weights, barred_weights)


@kernel
def _best_change(splits: _Splits, members: int, pattern: int, is_fitted: bool) -> tuple[float, int, int]:
    """The score, members and pattern with one member more or less. Of a fitted rule, only the change is new."""
    pulls, weights = _tallies(splits, members, pattern)
    best_score, best_members, best_pattern = 0.0, members, pattern
    for player in range(splits.signs.shape[1]):
        bit = 1 << player
        if not members & bit:
            for sign in (1, -1):
                kept = ((1 + _SLACK) * weights.inside + sign * weights.signed[player]) / 2
                new_share = 1 + 2 * _SLACK - is_fitted * kept / weights.inside
                score = ((pulls.inside + sign * pulls.signed[player]) / 2) ** 2 / (kept * new_share)
                if score > best_score:
                    best_score, best_members, best_pattern = score, members | bit, pattern | bit * (sign > 0)
        elif popcount(members) > _SMALLEST_RULE:
            new_weight = (_SLACK if is_fitted else 1) * weights.inside + weights.barred[player]
            score = (pulls.inside + pulls.barred[player]) ** 2 / new_weight
            if score > best_score:
                best_score, best_members, best_pattern = score, members ^ bit, pattern & ~bit
    return best_score, best_members, best_pattern


@kernel
def _climb(
    splits: _Splits, members: np.ndarray, patterns: np.ndarray, fitted: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every step uphill from each rule, as members, patterns and scores. The first few rules are fitted already."""
    shape = (members.size, _CLIMBS)
    found_members, found_patterns, scores = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    for start in range(members.size):
        own_members, pattern, to_beat = members[start], patterns[start], 0.0
        for step in range(_CLIMBS):
            is_fitted = start < fitted and step == 0
            score, own_members, pattern = _best_change(splits, own_members, pattern, is_fitted)
            if score <= to_beat:
                break
            found_members[start, step], found_patterns[start, step], scores[start, step] = own_members, pattern, score
            to_beat = 0.0 if is_fitted else score
    return found_members.ravel(), found_patterns.ravel(), scores.ravel()
