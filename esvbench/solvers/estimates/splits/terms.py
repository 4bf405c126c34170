"""Terms of a few players, and the search for those that match what a fit has left unexplained.

A *parity* is the product of its members' signs; a sum of few of them is a polynomial. A *rule* is 1 where each
member is present or absent as its pattern says, like a leaf of a tree or a rare event.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from esvbench.solvers.estimates.splits.pieces import Products
from esvbench.solvers.estimates.splits.sample import ODD
from esvbench.system.jit import kernel
from esvbench.system.simd import popcount

MOST_PLAYERS = 48  # Terms are sought among this many of the most relevant.
_MOST_PARENTS = 64
_CLIMBS = 6
_PARITY = -1  # In place of a pattern.


class Terms(NamedTuple):
    """As bitmasks."""

    members: np.ndarray
    patterns: np.ndarray

    def take(self, chosen: np.ndarray) -> "Terms":
        return Terms(self.members[chosen], self.patterns[chosen])

    def joined(self, other: "Terms") -> "Terms":
        return Terms(np.r_[self.members, other.members], np.r_[self.patterns, other.patterns])

    @property
    def total(self) -> int:
        return self.members.size

    @property
    def are_rules(self) -> np.ndarray:
        return self.patterns != _PARITY

    @property
    def sizes(self) -> np.ndarray:
        return np.bitwise_count(self.members).astype(int)

    def columns(self, masks: np.ndarray, parity: int) -> np.ndarray:
        """splits x terms"""
        return _columns(masks, self.members, self.patterns, parity)

    def as_products(self, coefficients: np.ndarray, leading: np.ndarray, players: int) -> Products:
        """`leading` has the player behind each bit."""
        is_member, is_wanted = ((own >> np.arange(leading.size)[:, None] & 1) == 1 for own in self)
        factors = np.ones((2, players, self.total))
        factors[0, leading] = np.where(is_member, np.where(self.are_rules, ~is_wanted, -1), 1)
        factors[1, leading] = ~is_member | is_wanted
        return Products(coefficients, factors, self.sizes.max(initial=0))


NO_TERMS = Terms(np.empty(0, np.int64), np.empty(0, np.int64))


class Search:
    """Among the splits' `masks`, which have a bit for each of the leading players."""

    def __init__(self, masks: np.ndarray, players: int, parity: int, precisions: np.ndarray) -> None:
        self._masks, self._parity, self._precisions = masks, parity, precisions.astype(np.float32)
        self._bits = 1 << np.arange(players)
        self._signs = np.where(masks[:, None] & self._bits, np.float32(1), np.float32(-1))
        first, second = np.triu_indices(players, 1)
        self._pairs = self._bits[first] | self._bits[second]
        self._pair_signs = np.ascontiguousarray(self._signs.T)[first] * np.ascontiguousarray(self._signs.T)[second]

    def candidates(self, pulls: np.ndarray, known: Terms, count: int) -> Terms:
        """Up to that many new parities, and as many rules. `known` has the strongest first."""
        pulls = (pulls / np.abs(pulls).max()).astype(np.float32)
        # The process has absorbed much of the lowest order, which would otherwise be outscored by chance matches.
        lowest = self._parities(pulls, self._bits if self._parity == ODD else np.zeros(1, np.int64), count)
        higher = self._parities(pulls, known.members[~known.are_rules][:_MOST_PARENTS], count)
        parities = _new(lowest, known, count - min(count // 2, higher.total)).joined(higher)
        rules = self._rules(
            pulls, known.take(known.are_rules), np.resize(parities.members[: 1 + count // 8], count // 2), count
        )
        rules = self._loosened(known.take(known.are_rules), count // 2).joined(rules)
        return _new(parities, known, count).joined(_new(rules, known, count))

    def _parities(self, pulls: np.ndarray, parents: np.ndarray, count: int) -> Terms:
        """Each parent times the signs of two players, who may also leave it."""
        if not parents.size:
            return NO_TERMS
        columns = Terms(parents, np.full(parents.size, _PARITY)).columns(self._masks, self._parity).astype(np.float32)
        products = (self._pairs[:, None] ^ parents).ravel()
        scores = (self._pair_signs @ (columns * pulls[:, None])).ravel() ** 2 / np.maximum(
            np.bitwise_count(products), 1
        )
        best = np.argpartition(-scores, min(4 * count, scores.size - 1))[: 4 * count]
        members = pd.unique(products[best[np.argsort(-scores[best])]])
        return Terms(members[members != 0], np.full(np.count_nonzero(members), _PARITY))

    def _loosened(self, rules: Terms, most: int) -> Terms:
        """Each without one of its members. A climb may have taken one too many."""
        rule, player = (own[:most] for own in np.nonzero(rules.members[:, None] & self._bits))
        return _unmirrored(rules.members[rule] & ~self._bits[player], rules.patterns[rule] & ~self._bits[player])

    def _rules(self, pulls: np.ndarray, known: Terms, parities: np.ndarray, count: int) -> Terms:
        """Climbs from the known ones, and from each parity's members as they are in a badly fitted split."""
        worst = np.resize(self._masks[np.argsort(-(pulls**2) / self._precisions)], parities.size)
        starts = known.take(np.arange(min(known.total, count))).joined(Terms(parities, parities & worst))
        members, patterns, scores = _climb(
            self._masks, self._signs, pulls, self._precisions, *starts, min(known.total, count), self._parity
        )
        best = np.argsort(-scores)[: np.count_nonzero(scores)]
        return _unmirrored(members[best], patterns[best])


def _unmirrored(members: np.ndarray, patterns: np.ndarray) -> Terms:
    """A rule and its mirror image have the same part, up to sign. One of a single member is no interaction."""
    return Terms(members, np.minimum(patterns, patterns ^ members)).take(np.bitwise_count(members) > 1)


def _new(terms: Terms, known: Terms, count: int) -> Terms:
    both = known.joined(terms)
    repeats = pd.Index(both.members * 0x2545F4914F6CDD1D + both.patterns).duplicated()
    return terms.take(np.flatnonzero(~repeats[known.total :])[:count])


@kernel
def _columns(masks: np.ndarray, members: np.ndarray, patterns: np.ndarray, parity: int) -> np.ndarray:
    columns = np.empty((masks.size, members.size))
    for split, mask in enumerate(masks):
        for term in range(members.size):
            present, absent = mask & members[term], ~mask & members[term]
            as_rule = ((present == patterns[term]) + parity * (absent == patterns[term])) / 2
            columns[split, term] = 1 - 2 * (popcount(absent) & 1) if patterns[term] == _PARITY else as_rule
    return columns


@kernel
def _climb(
    masks: np.ndarray,
    signs: np.ndarray,
    pulls: np.ndarray,
    precisions: np.ndarray,
    members: np.ndarray,
    patterns: np.ndarray,
    known: int,
    parity: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each start, add or drop the member that raises the score most. Gives every step, and its score."""
    players = signs.shape[1]
    shape = (members.size, _CLIMBS)
    found_members, found_patterns, scores = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    leans, weight_leans = np.empty(players, np.float32), np.empty(players, np.float32)
    misses, miss_weights, near = np.empty(players), np.empty(players), np.empty(masks.size, np.intp)
    for start in range(members.size):
        rule, pattern, score = members[start], patterns[start], 0.0
        for step in range(_CLIMBS):
            count, size = 0, popcount(rule)
            for split in range(masks.size):
                wrong = popcount((masks[split] ^ pattern) & rule)
                near[count] = split
                count += (wrong <= 1) | (wrong >= size - 1)
            leans[:], weight_leans[:], misses[:], miss_weights[:], total, weight = 0, 0, 0, 0, 0.0, 1e-9
            for split in near[:count]:
                wrong = (masks[split] ^ pattern) & rule
                side = np.float32(1 if 2 * popcount(wrong) < size else -1)
                wrong = wrong if side > 0 else wrong ^ rule
                pull, precision = pulls[split] * np.float32(1 if side > 0 else parity), precisions[split]
                if wrong:
                    misses[popcount(wrong - 1)] += pull
                    miss_weights[popcount(wrong - 1)] += precision
                    continue
                total, weight = total + pull, weight + precision
                for player in range(players):
                    leans[player] += side * pull * signs[split, player]
                    weight_leans[player] += side * precision * signs[split, player]
            best_score, best_rule, best_pattern = 0.0, rule, pattern
            is_fitted = start < known and step == 0  # Then only what a change adds or takes away is new.
            for player in range(players):
                bit = 1 << player
                if rule & bit:
                    own = (
                        (total + misses[player]) ** 2
                        / ((1e-3 if is_fitted else 1) * weight + miss_weights[player])
                        * (size > 3)
                    )
                    if own > best_score:
                        best_score, best_rule, best_pattern = own, rule ^ bit, pattern & ~bit
                    continue
                for sign in (1, -1):
                    inside = (1.001 * weight + sign * weight_leans[player]) / 2
                    own = ((total + sign * leans[player]) / 2) ** 2 / (inside * (1.002 - is_fitted * inside / weight))
                    if own > best_score:
                        best_score, best_rule, best_pattern = own, rule | bit, pattern | bit * (sign > 0)
            if best_score <= score:
                break
            rule, pattern, score = best_rule, best_pattern, best_score * (not is_fitted)
            found_members[start, step], found_patterns[start, step], scores[start, step] = rule, pattern, best_score
    return found_members.ravel(), found_patterns.ravel(), scores.ravel()
