"""Terms of a few players.

A *sign product* is the product of its members' signs, and a sum of few of them is a polynomial. A *rule* is 1 where
each member is present or absent as its pattern says, like a leaf of a tree or a rare event.
"""

from typing import NamedTuple

import numpy as np

from esvbench.solvers.estimates.paired.pieces import Products
from esvbench.system.jit import kernel
from esvbench.system.simd import popcount

_NO_PATTERN = -1  # This marks a sign product.


class Terms(NamedTuple):
    """Each term is a bitmask of its members and, for a rule, a bitmask of those that must be present."""

    members: np.ndarray
    patterns: np.ndarray

    @classmethod
    def sign_products(cls, members: np.ndarray) -> Terms:
        return cls(members, np.full(members.size, _NO_PATTERN))

    @classmethod
    def rules(cls, members: np.ndarray, patterns: np.ndarray) -> Terms:
        """A rule and its mirror image have the same part, up to sign. One of a single member is no interaction."""
        return cls(members, np.minimum(patterns, patterns ^ members)).take(np.bitwise_count(members) > 1)

    def take(self, chosen: np.ndarray | slice) -> Terms:
        return Terms(self.members[chosen], self.patterns[chosen])

    def joined(self, other: Terms) -> Terms:
        return Terms(np.r_[self.members, other.members], np.r_[self.patterns, other.patterns])

    @property
    def total(self) -> int:
        return self.members.size

    @property
    def are_rules(self) -> np.ndarray:
        return self.patterns != _NO_PATTERN

    @property
    def sizes(self) -> np.ndarray:
        return np.bitwise_count(self.members).astype(int)

    def columns(self, masks: np.ndarray, parity: int) -> np.ndarray:
        """Returns that part of each term, as pairs x terms."""
        return _columns(masks, self.members, self.patterns, parity)

    def as_products(self, coefficients: np.ndarray, leading: np.ndarray, players: int) -> Products:
        """`leading` has the player behind each bit."""
        bits = 1 << np.arange(leading.size)[:, None]
        is_member, is_wanted = self.members & bits != 0, self.patterns & bits != 0
        factors = np.ones((2, players, self.total))
        factors[0, leading] = np.where(is_member, np.where(self.are_rules, ~is_wanted, -1), 1)
        factors[1, leading] = ~is_member | is_wanted
        return Products(coefficients, factors, self.sizes.max(initial=0))


NO_TERMS = Terms(np.empty(0, np.int64), np.empty(0, np.int64))


@kernel
def _columns(masks: np.ndarray, members: np.ndarray, patterns: np.ndarray, parity: int) -> np.ndarray:
    columns = np.empty((masks.size, members.size))
    for pair, mask in enumerate(masks):
        for term in range(members.size):
            present, absent = mask & members[term], ~mask & members[term]
            as_rule = ((present == patterns[term]) + parity * (absent == patterns[term])) / 2
            as_product = 1 - 2 * (popcount(absent) & 1)
            columns[pair, term] = as_product if patterns[term] == _NO_PATTERN else as_rule
    return columns
