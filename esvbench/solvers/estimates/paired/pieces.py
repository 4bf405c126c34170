"""Three kinds of game whose values have closed forms. A surrogate is a sum of them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import beta, roots_legendre

from esvbench.solvers.estimates.paired.sample import EVEN, ODD
from esvbench.system.jit import summing_kernel

_quadrature = cache(roots_legendre)


class Contrast(NamedTuple):
    """A group value or an interaction, as a signed sum of means of the game.

    In each mean the members are fixed, and every number of the other players is equally likely to be present.
    """

    patterns: np.ndarray  # means x members; True where present.
    signs: np.ndarray
    parity: int  # The part of a game that it depends on.

    @property
    def members(self) -> int:
        return self.patterns.shape[1]

    @classmethod
    def of_group(cls, size: int) -> Contrast:
        return cls(np.array([[True] * size, [False] * size]), np.array([1.0, -1.0]), ODD)


INTERACTION = Contrast(np.array([[1, 1], [0, 0], [1, 0], [0, 1]], bool), np.array([1.0, 1.0, -1.0, -1.0]), EVEN)


def shapley_weights(present: np.ndarray, others: int) -> np.ndarray:
    """Returns the weight in such a mean of one coalition that has `present` of the other players."""
    is_possible = (present >= 0) & (present <= others)
    return np.where(is_possible, beta(np.abs(present) + 1, np.abs(others - present) + 1), 0)


class Products(NamedTuple):
    """The real part of a weighted sum of products. Each player gives one factor if absent, another if present."""

    weights: np.ndarray
    factors: np.ndarray  # [is present, player, product]
    degree: float  # The most players that matter at once.

    def values_of(self, groups: np.ndarray, contrast: Contrast) -> np.ndarray:
        """With every other player present by chance t, a mean is a polynomial in t, so quadrature is exact."""
        nodes = int(min(self.degree, self.factors.shape[1])) // 2 + 1
        roots, widths = _quadrature(nodes + nodes % 2)  # None is then at t = 1/2, where a mean factor may be 0.
        chances = (roots + 1) / 2
        patterns = contrast.patterns.astype(np.intp)
        return _integrate(self.weights, self.factors, chances, widths / 2, groups, patterns, contrast.signs)


class BySize(NamedTuple):
    """A game that is additive among the coalitions of each size: a level, plus a slope for each player's sign."""

    levels: np.ndarray
    slopes: np.ndarray  # sizes x players

    def values_of(self, groups: np.ndarray, contrast: Contrast) -> np.ndarray:
        others = self.slopes.shape[1] - groups.shape[1]
        mean_signs = (2 * np.arange(others + 1) - others) / max(others, 1)
        values = np.zeros(len(groups))
        for pattern, sign in zip(contrast.patterns, contrast.signs, strict=True):
            sizes = slice(pattern.sum(), pattern.sum() + others + 1)
            as_others, as_members = mean_signs @ self.slopes[sizes], self.slopes[sizes].sum(axis=0)
            changes = as_members[groups] @ (2.0 * pattern - 1) - as_others[groups].sum(axis=1)
            values += sign * (self.levels[sizes].sum() + as_others.sum() + changes)
        return values / (others + 1)


class Points(NamedTuple):
    """A game that is 0 except at some coalitions."""

    coalitions: np.ndarray
    values: np.ndarray

    def values_of(self, groups: np.ndarray, contrast: Contrast) -> np.ndarray:
        players = self.coalitions.shape[1]
        sizes = self.coalitions.sum(axis=1)
        others_present = np.arange(players + 1) - contrast.patterns.sum(axis=1)[:, None]
        by_size = shapley_weights(others_present, players - contrast.members)
        weights = contrast.signs[:, None] * by_size[:, sizes] * self.values
        return _sum_matches(np.ascontiguousarray(self.coalitions.T), weights, groups, contrast.patterns)


Piece = Products | BySize | Points


@summing_kernel
def _integrate(
    weights: np.ndarray,
    factors: np.ndarray,
    chances: np.ndarray,
    widths: np.ndarray,
    groups: np.ndarray,
    patterns: np.ndarray,
    signs: np.ndarray,
) -> np.ndarray:
    """At each node, takes the product over all players once, and then swaps in each group's fixed factors."""
    values = np.zeros(len(groups))
    inverses, fixed = np.empty_like(factors[0]), np.empty_like(weights)
    for node, chance in enumerate(chances):
        products = widths[node] * weights
        for player in range(len(inverses)):
            for term in range(weights.size):
                mean = chance * factors[1, player, term] + (1 - chance) * factors[0, player, term]
                products[term] *= mean
                inverses[player, term] = 1 / mean
        for group in range(len(groups)):
            for pattern in range(len(patterns)):
                for term in range(weights.size):
                    fixed[term] = products[term]
                for member in range(groups.shape[1]):
                    player = groups[group, member]
                    factor, inverse = factors[patterns[pattern, member], player], inverses[player]
                    for term in range(weights.size):
                        fixed[term] *= factor[term] * inverse[term]
                total = 0.0
                for term in range(weights.size):
                    total += fixed[term].real
                values[group] += signs[pattern] * total
    return values


@summing_kernel
def _sum_matches(present: np.ndarray, weights: np.ndarray, groups: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """`present` is players x points, and `weights` is patterns x points."""
    values, matches = np.zeros(len(groups)), np.empty(present.shape[1], np.bool_)
    for group in range(len(groups)):
        for pattern in range(len(patterns)):
            matches[:] = True
            for member in range(groups.shape[1]):
                is_present, wanted = present[groups[group, member]], patterns[pattern, member]
                for point in range(matches.size):
                    matches[point] &= is_present[point] == wanted
            total = 0.0
            for point in range(matches.size):
                total += weights[pattern, point] * matches[point]
            values[group] += total
    return values
