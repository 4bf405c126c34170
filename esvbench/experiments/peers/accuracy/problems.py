"""A game to estimate, and two ways to its true values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import roots_legendre

from esvbench import Explanation
from esvbench.experiments.peers.libraries import Model

QUANTITIES = SHAPLEY, PAIRS, GROUPS = ("Shapley values", "pair interactions", "group values")
GROUP_SIZES = (2, 3)
_GROUPS_OF_EACH_SIZE = 30

Values = dict[str, np.ndarray]  # By quantity.


class Problem(NamedTuple):
    model: Model
    row: np.ndarray
    background: np.ndarray
    truth: Values

    @classmethod
    def of_game(cls, game: Model, truth: Values) -> Problem:
        players = truth[SHAPLEY].size
        return cls(game, np.ones(players), np.zeros((1, players)), truth)


def values_of(result: Explanation) -> Values:
    return _by_quantity(result.shapley.to_numpy(), result.interactions.to_numpy(), result.group_value)


def errors_of(result: Explanation) -> Values:
    return _by_quantity(result.std_error.to_numpy(), result.interaction_std_error.to_numpy(), result.group_std_error)


def values_of_products(factors: np.ndarray, present: np.ndarray, absent: np.ndarray) -> Values:
    """The values of a sum of products, to which each player gives one number if present and another if absent.

    A value is the mean, over t from 0 to 1, of a difference with every other player present by chance t (Owen 1972).

    Args:
        factors: The coefficient of each product.
        present, absent: products x players; they may be complex.
    """
    players = present.shape[1]
    nodes, weights = roots_legendre(players // 2 + 1)
    singles, pairs, groups = np.zeros(players), np.zeros((players, players)), np.zeros(len(_some_groups(players)))
    for chance, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        means = chance * present + (1 - chance) * absent
        products = weight * factors * means.prod(axis=1)
        changes = (present - absent) / means
        singles += (products @ changes).real
        pairs += ((products * changes.T) @ changes).real
        for index, group in enumerate(_some_groups(players)):
            change = (present[:, group].prod(axis=1) - absent[:, group].prod(axis=1)) / means[:, group].prod(axis=1)
            groups[index] += (products @ change).real
    return {SHAPLEY: singles, PAIRS: pairs[np.triu_indices(players, 1)], GROUPS: groups}


def _some_groups(players: int) -> list[list[int]]:
    random = np.random.default_rng(0)
    return [random.choice(players, size, replace=False).tolist() for size in GROUP_SIZES * _GROUPS_OF_EACH_SIZE]


def _by_quantity(singles: np.ndarray, pairs: np.ndarray, of_group: Callable[[list[int]], float]) -> Values:
    groups = np.array(list(map(of_group, _some_groups(singles.size))))
    return {SHAPLEY: singles, PAIRS: pairs[np.triu_indices(singles.size, 1)], GROUPS: groups}
