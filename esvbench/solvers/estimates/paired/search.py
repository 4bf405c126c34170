"""Looking for terms that match what a fit has left unexplained.

That comes as a *pull* on each pair, which is its residual over its variance. A term's score is the square of its
product with the pulls, over the size that this would have by chance.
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
_SLACK = 1e-3  # Keeps the score finite for a change that leaves a rule with no pairs, or with the same.


class _Pairs(NamedTuple):
    masks: np.ndarray
    signs: np.ndarray  # pairs x players
    pulls: np.ndarray
    precisions: np.ndarray
    parity: int


class _Rule(NamedTuple):
    members: int
    pattern: int
    score: float


class TermSearch:
    """Proposes terms for some pairs, whose `masks` have a bit for each of the leading players."""

    def __init__(self, masks: np.ndarray, players: int, parity: int, precisions: np.ndarray) -> None:
        self._masks, self._parity, self._precisions = masks, parity, precisions.astype(np.float32)
        self._bits = 1 << np.arange(players)
        self._signs = np.where(masks[:, None] & self._bits, np.float32(1), np.float32(-1))
        by_player = np.ascontiguousarray(self._signs.T)
        first, second = np.triu_indices(players, 1)
        self._two_player_bits = self._bits[first] | self._bits[second]
        self._two_player_signs = by_player[first] * by_player[second]

    def candidates(self, pulls: np.ndarray, known: Terms, count: int) -> Terms:
        """Returns up to `count` new sign products, and as many rules. `known` has the strongest terms first."""
        pulls = (pulls / np.abs(pulls).max()).astype(np.float32)
        # The process has absorbed much of the lowest order, which would otherwise be outscored by chance matches.
        lowest = self._sign_products(pulls, self._bits if self._parity == ODD else np.zeros(1, np.int64), count)
        higher = self._sign_products(pulls, known.members[~known.are_rules][:_MOST_PARENTS], count)
        products = _new(lowest, known, count - min(count // 2, higher.total)).joined(higher)
        seeds = np.resize(products.members[: 1 + count // 8], count // 2)
        known_rules = known.take(known.are_rules)
        climbed = self._rules(pulls, known_rules.take(slice(count)), seeds)
        rules = self._loosened(known_rules, count // 2).joined(climbed)
        return _new(products, known, count).joined(_new(rules, known, count))

    def _sign_products(self, pulls: np.ndarray, parents: np.ndarray, count: int) -> Terms:
        """Multiplies each parent by the signs of any two players, which adds or removes them, and keeps the best."""
        if not parents.size:
            return NO_TERMS
        columns = Terms.sign_products(parents).columns(self._masks, self._parity).astype(np.float32)
        matches = self._two_player_signs @ (columns * pulls[:, None])
        products = self._two_player_bits[:, None] ^ parents
        scores = (matches**2 / np.maximum(np.bitwise_count(products), 1)).ravel()
        best = np.argpartition(-scores, min(4 * count, scores.size - 1))[: 4 * count]
        members = pd.unique(products.ravel()[best[np.argsort(-scores[best])]])
        return Terms.sign_products(members[members != 0])

    def _loosened(self, rules: Terms, most: int) -> Terms:
        """Returns the rules without one of their members, since a climb may have taken one too many."""
        rule, player = np.argwhere(rules.members[:, None] & self._bits)[:most].T
        return Terms.rules(rules.members[rule] & ~self._bits[player], rules.patterns[rule] & ~self._bits[player])

    def _rules(self, pulls: np.ndarray, known: Terms, seeds: np.ndarray) -> Terms:
        """Climbs from the known ones, and from each seed's members as they are in a badly fitted pair."""
        worst = np.resize(self._masks[np.argsort(-(pulls**2) / self._precisions)], seeds.size)
        pairs = _Pairs(self._masks, self._signs, pulls, self._precisions, self._parity)
        climbed, scores = _climb_from(pairs, known.joined(Terms(seeds, seeds & worst)), known.total)
        best = np.argsort(-scores)[: np.count_nonzero(scores)]
        return Terms.rules(climbed.members[best], climbed.patterns[best])


def _new(terms: Terms, known: Terms, count: int) -> Terms:
    """Returns the first `count` distinct terms that are not known."""
    both = known.joined(terms)
    hashes = both.members * 0x2545F4914F6CDD1D + both.patterns
    return terms.take(np.flatnonzero(~pd.Index(hashes).duplicated()[known.total :])[:count])


class _Tally(NamedTuple):
    """Sums of one quantity over the sides of pairs."""

    inside: float  # Over the sides that meet a rule.
    signed: np.ndarray  # The same, times each player's sign.
    barred: np.ndarray  # Over the sides that each member alone keeps out.


@kernel
def _tally_rule(pairs: _Pairs, members: int, pattern: int) -> tuple[_Tally, _Tally]:
    """Returns the tallies of the pulls and of the precisions."""
    size = popcount(members)
    near, count = np.empty(pairs.masks.size, np.intp), 0  # The pairs with a side within one member of the rule.
    for pair, mask in enumerate(pairs.masks):
        wrong = popcount((mask ^ pattern) & members)
        near[count] = pair
        count += (wrong <= 1) | (wrong >= size - 1)

    players = pairs.signs.shape[1]
    pulls, weights = 0.0, 1e-9
    signed_pulls, signed_weights = np.zeros(players, np.float32), np.zeros(players, np.float32)
    barred_pulls, barred_weights = np.zeros(players), np.zeros(players)
    for pair in near[:count]:
        wrong_bits, side = (pairs.masks[pair] ^ pattern) & members, np.float32(1)
        pull, weight = pairs.pulls[pair], pairs.precisions[pair]
        if 2 * popcount(wrong_bits) >= size:  # The larger side is the nearer.
            wrong_bits, side = wrong_bits ^ members, np.float32(-1)
            pull *= np.float32(pairs.parity)
        if wrong_bits:
            barred_pulls[popcount(wrong_bits - 1)] += pull
            barred_weights[popcount(wrong_bits - 1)] += weight
            continue
        pulls, weights = pulls + pull, weights + weight
        for player in range(players):
            signed_pulls[player] += side * pull * pairs.signs[pair, player]
            signed_weights[player] += side * weight * pairs.signs[pair, player]
    return _Tally(pulls, signed_pulls, barred_pulls), _Tally(weights, signed_weights, barred_weights)


@kernel
def _best_step(pairs: _Pairs, members: int, pattern: int, is_fitted: bool) -> _Rule:
    """Finds the best rule with one member more or less. Of a rule that is fitted already, only the change is new."""
    pulls, weights = _tally_rule(pairs, members, pattern)
    best = _Rule(members, pattern, 0.0)
    for player in range(pairs.signs.shape[1]):
        bit = 1 << player
        if not members & bit:
            for sign in (1, -1):
                kept = ((1 + _SLACK) * weights.inside + sign * weights.signed[player]) / 2
                new_share = 1 + 2 * _SLACK - is_fitted * kept / weights.inside
                score = ((pulls.inside + sign * pulls.signed[player]) / 2) ** 2 / (kept * new_share)
                if score > best.score:
                    best = _Rule(members | bit, pattern | bit if sign > 0 else pattern, score)
        elif popcount(members) > _SMALLEST_RULE:
            new_weight = (_SLACK if is_fitted else 1) * weights.inside + weights.barred[player]
            score = (pulls.inside + pulls.barred[player]) ** 2 / new_weight
            if score > best.score:
                best = _Rule(members ^ bit, pattern & ~bit, score)
    return best


@kernel
def _climb_from(pairs: _Pairs, starts: Terms, fitted: int) -> tuple[Terms, np.ndarray]:
    """Returns every step uphill from each rule, with its score. The first `fitted` rules are in the fit already."""
    shape = (starts.members.size, _CLIMBS)
    members, patterns, scores = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    for start in range(starts.members.size):
        rule = _Rule(starts.members[start], starts.patterns[start], 0.0)
        to_beat = 0.0
        for step in range(_CLIMBS):
            is_fitted = start < fitted and step == 0
            rule = _best_step(pairs, rule.members, rule.pattern, is_fitted)
            if rule.score <= to_beat:
                break
            members[start, step], patterns[start, step], scores[start, step] = rule.members, rule.pattern, rule.score
            to_beat = 0.0 if is_fitted else rule.score
    return Terms(members.ravel(), patterns.ravel()), scores.ravel()
