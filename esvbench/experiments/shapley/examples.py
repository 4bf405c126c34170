"""The Shapley paper's worked examples, recomputed.

Each entry of its Tables 1 to 3 is a sum of a game's values, which we hold as a coefficient for each coalition.
"""

from itertools import permutations

import numpy as np

from esvbench import extended_shapley_values
from esvbench.experiments.published import MARGINAL_TABLES, ZETA_TABLE, Terms
from esvbench.experiments.verdicts import Claim, Finding, Verdict
from esvbench.solvers.tables.zeta import add_player

_PLAYERS = "123"
_ZETA_PLAYERS = 2


def example_claims() -> list[Claim]:
    tables = [_marginal_claim(number, group) for number, group in enumerate(MARGINAL_TABLES, 1)]
    return [*tables, _zeta_claim()]


def _mask(members: str) -> int:
    return sum(1 << _PLAYERS.index(member) for member in members)


def _coefficients(terms: Terms, players: int) -> np.ndarray:
    coefficients = np.zeros(1 << players)
    coefficients[list(map(_mask, terms))] = list(terms.values())
    return coefficients


def _contribution(group: str, order: str) -> np.ndarray:
    """What the group adds in that order of arrival. It is nothing unless its members arrive together."""
    first = min(map(order.index, group))
    earlier, arriving = order[:first], order[first : first + len(group)]
    terms = {earlier + group: 1, earlier: -1} if set(arriving) == set(group) else {}
    return _coefficients(terms, len(order))


def _marginal_claim(number: int, group: str) -> Claim:
    """A printed row is a misprint if ours differs, and ours average to the paper's own definition."""
    printed = MARGINAL_TABLES[group]
    players = len(_PLAYERS)
    ours = {order: _contribution(group, order) for order in map("".join, permutations(_PLAYERS))}
    differing = [order for order, row in ours.items() if (row != _coefficients(printed[order], players)).any()]
    defined = [extended_shapley_values(game, algorithm="naive")[_mask(group)] for game in np.eye(1 << players)]
    members = ", ".join(group)
    agreeing = f"{len(ours) - len(differing)} rows agree"
    if not np.allclose(np.mean(list(ours.values()), axis=0), defined):
        finding = Finding.of(False, f"the rows do not average to equation {number}")
    elif differing:
        orders = " and ".join(map("-".join, differing))
        finding = Finding(Verdict.MISPRINT, f"{agreeing}; orders {orders} contradict its equation {number}")
    else:
        finding = Finding.of(True, agreeing)
    return Claim(f"Table {number}: what {{{members}}} adds in each order", "all equal", f"{len(ours)} rows", finding)


def _zeta_claim() -> Claim:
    size = 1 << _ZETA_PLAYERS
    stages = np.stack([_zeta_stages(terms) for terms in np.eye(size)], axis=-1)
    agreeing = [
        np.array_equal(stages[stage, _mask(members)], _coefficients(terms, _ZETA_PLAYERS))
        for members, by_stage in ZETA_TABLE.items()
        for stage, terms in enumerate(by_stage)
    ]
    finding = Finding.of(all(agreeing), f"{sum(agreeing)} entries agree")
    return Claim("Table 3: the stages of the zeta transform", "all equal", f"{len(agreeing)} entries", finding)


def _zeta_stages(terms: np.ndarray) -> np.ndarray:
    """The sums after each stage, as stages x coalitions, by the same steps as the timed algorithm."""
    layers = np.zeros((_ZETA_PLAYERS + 1, terms.size))
    layers[0] = terms
    stages = [terms]
    for player in range(_ZETA_PLAYERS):
        add_player(layers, player)
        stages.append(layers.sum(axis=0))
    return np.array(stages)
