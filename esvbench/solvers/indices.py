"""Interaction indices, each as weights on the Möbius transform: I(S) = sum over T ⊇ S of w(|S|, |T|) m(T).

The weights are exact fractions. A table and a tree each turn them into weights on something that they can sum
without losing digits.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from itertools import pairwise
from math import comb
from typing import Any, NamedTuple

import numpy as np

from esvbench.errors import InputError, listing, whole_number

_USUAL_ORDER = 2


@cache
def _bernoulli(n: int) -> Fraction:
    return Fraction(1) if n == 0 else -sum(comb(n + 1, k) * _bernoulli(k) for k in range(n)) / Fraction(n + 1)


def _faithful(s: int, t: int, k: int) -> Fraction:
    if t <= k:
        return Fraction(t == s)
    return (-1) ** (k - s) * Fraction(s * comb(k, s) * comb(t - 1, k), (k + s) * comb(t + k - 1, k + s))


def _aggregated(s: int, t: int, k: int) -> Fraction:
    return sum((_bernoulli(j) * Fraction(comb(t - s, j), t - s - j + 1) for j in range(min(k, t) - s + 1)), Fraction())


# By the sizes s of S and t of T, and the order k.
_WEIGHTS: dict[str, Callable[[int, int, int], Fraction]] = {
    "Moebius": lambda s, t, k: Fraction(t == s),
    "Banzhaf": lambda s, t, k: Fraction(1, 2 ** (t - s)),
    "SII": lambda s, t, k: Fraction(1, t - s + 1),
    "k-SII": _aggregated,
    "FSII": _faithful,
    "STII": lambda s, t, k: Fraction(1, comb(t, k)) if s == k else Fraction(t == s),
}
_SPELLINGS = {name.casefold(): name for name in _WEIGHTS} | {"möbius": "Moebius", "mobius": "Moebius", "bii": "Banzhaf"}


class Index(NamedTuple):
    name: str
    order: int

    @classmethod
    def named(cls, name: Any, order: int | None, players: int) -> Index:
        if (known := _SPELLINGS.get(str(name).casefold())) is None:
            raise InputError(f"Unknown index {name!r}; choose from {listing(_WEIGHTS)}.")
        usual = players if known == "Moebius" else _USUAL_ORDER
        return cls(known, min(players, usual if order is None else whole_number("order", order)))


PAIR_INTERACTIONS = Index("SII", 2)


def moebius_weights(index: Index, size: int, players: int) -> list[Fraction]:
    """Returns the weights by the size of T, from the size of S up."""
    return [_WEIGHTS[index.name](size, larger, index.order) for larger in range(size, players + 1)]


@lru_cache(maxsize=256)
def fourier_weights(index: Index, size: int, players: int) -> np.ndarray:
    """Returns weights by the size of T, for the game as a sum of products of T's signs: 1 if present, -1 if not.

    Such a product has the Möbius coefficient 2^|U| (-1)^(|T| - |U|) for each U within T.
    """
    weights, row = np.zeros(players + 1), moebius_weights(index, size, players)
    for larger in range(size, players + 1):
        weights[larger] = 2**size * row[0]
        row = [2 * above - weight for weight, above in pairwise(row)]
    return weights


@lru_cache(maxsize=32)
def cube_weights(index: Index, size: int, slots: int) -> np.ndarray:
    """Returns weights by the numbers of a cube's present players, absent players, and absent players in S.

    A cube has the Möbius coefficient (-1)^|U| for its present players together with any set U of its absent ones.
    """
    weights, row = np.zeros((slots + 1, slots + 1, size + 1)), moebius_weights(index, size, slots)
    for free in range(slots - size + 1):  # The absent players outside S.
        for least, weight in enumerate(row, size):  # The present players, and S.
            for of_absent in range(size + 1):
                weights[least - of_absent, free + of_absent, of_absent] = (-1) ** of_absent * float(weight)
        row = [weight - above for weight, above in pairwise(row)]
    return weights
