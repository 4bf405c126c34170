"""Points and weights that give a product game's values exactly (docs/methods.md).

In a product game, player j has the factor o if it is present and z if it is absent. Let each player be present with
the chance q, so that its mean factor is t = z + q (o - z). Whatever a set S gets is then the product of o - z over S,
times a weighted sum over some points q of the product of t over all the other players.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import ceil, comb
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from esvbench.solvers.indices import Index, moebius_weights


class Quadrature(NamedTuple):
    points: np.ndarray  # Between 0 and 1.
    weights: np.ndarray


class Extension(NamedTuple):
    """A game's mean value when each player is present by chance, and its gradient with respect to those chances.

    This is the game's multilinear extension. Both are summed over some choices of the chances, each with its weights.
    """

    value: np.ndarray
    gradient: np.ndarray  # The last axis is for the players.


class Choices(NamedTuple):
    chances: np.ndarray  # choices x players
    value_weights: np.ndarray
    gradient_weights: np.ndarray

    @classmethod
    def for_single_players(cls, rule: Quadrature, players: int) -> Choices:
        """The gradient is then what the rule gives each player."""
        return cls(np.repeat(rule.points[:, None], players, axis=1), rule.weights, rule.weights)


@lru_cache(maxsize=256)
def gauss_legendre(count: int) -> Quadrature:
    """It integrates any polynomial of a degree under twice the count."""
    points, weights = legendre.leggauss(max(1, count))
    return Quadrature((points + 1) / 2, weights / 2)


def for_shapley_values(players: int) -> Quadrature:
    return gauss_legendre(ceil(players / 2))


def for_joint_terms(size: int, players: int) -> Quadrature:
    """For what a set of that size adds to a group's value, beyond what its subsets add."""
    points, weights = for_shapley_values(players)
    return Quadrature(points, weights * ((1 - points) ** size - (-points) ** size))


def for_sets(index: Index | None, size: int, players: int) -> Quadrature:
    """For the joint terms if there is no index."""
    return for_joint_terms(size, players) if index is None else for_index(index, size, players)


@lru_cache(maxsize=64)
def for_index(index: Index, size: int, players: int) -> Quadrature:
    """For an interaction index of the sets of that size."""
    degree = players - size
    if index.name == "SII":
        return gauss_legendre(degree // 2 + 1)
    # The index weights each power of q. Legendre polynomials, which the points tell apart, carry that over to them.
    by_power = moebius_weights(index, size, players)
    by_polynomial = [float((2 * rank + 1) * _of_legendre(rank, by_power)) for rank in range(degree + 1)]
    points, weights = gauss_legendre(degree + 1)
    return Quadrature(points, weights * legendre.legval(2 * points - 1, by_polynomial))


def group_value_and_neighbours(
    extension: Callable[[Choices], Extension], rule: Quadrature, is_member: np.ndarray
) -> tuple[float, np.ndarray]:
    """A group's value is the integral of the mean value with all its members, less that with none of them.

    Also returns each player's change to it by joining or leaving.
    """
    points, weights = rule
    with_all, with_none = (np.where(is_member, chance, points[:, None]) for chance in (1.0, 0.0))
    choices = Choices(
        np.vstack([with_all, with_none]), np.r_[weights, -weights], np.r_[weights * (1 - points), weights * points]
    )
    value, if_joins = extension(choices)
    return float(value), np.where(is_member, -if_joins, if_joins)


def _of_legendre(rank: int, by_power: list[Fraction]) -> Fraction:
    """The weight of that Legendre polynomial on the range from 0 to 1. In floats, its terms would cancel."""
    coefficients = ((-1) ** (rank + power) * comb(rank, power) * comb(rank + power, power) for power in range(rank + 1))
    return sum(map(Fraction.__mul__, by_power, coefficients, strict=False), Fraction())
