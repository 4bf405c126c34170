"""Slow, literal versions of the definitions. They share no code with the package."""

from fractions import Fraction
from itertools import combinations
from math import comb, factorial

import numpy as np


def players_of(table):
    return len(table).bit_length() - 1


def table_of(value, n):
    return np.array([value({i for i in range(n) if mask >> i & 1}) for mask in range(2**n)], dtype=float)


def extended_value(table, group):
    n, d = players_of(table), group.bit_count()
    return sum(
        Fraction(factorial(s.bit_count()) * factorial(d) * factorial(n - s.bit_count() - d), factorial(n))
        * (Fraction(table[s | group]) - Fraction(table[s]))
        for s in range(2**n)
        if not s & group
    )


def group_value(table, group):
    n, d = players_of(table), group.bit_count()
    return float(extended_value(table, group) * comb(n, d) / (n - d + 1))


def interaction(table, i, j):
    n, a, b = players_of(table), 1 << i, 1 << j
    return sum(
        (table[s | a | b] - table[s | a] - table[s | b] + table[s]) / ((n - 1) * comb(n - 2, s.bit_count()))
        for s in range(2**n)
        if not s & (a | b)
    )


def masked_table(predict, row, background):
    """Every coalition against every background row, with nothing skipped."""
    n = len(row)
    return np.array(
        [np.mean(predict(np.where([mask >> i & 1 for i in range(n)], row, background)), axis=0) for mask in range(2**n)]
    )


def minimal_patterns(keeps):
    """Each pattern's mask, with whether none of its subsets keeps the class."""
    found = {}
    for mask in range(len(keeps)):
        bits = [1 << i for i in range(players_of(keeps)) if mask >> i & 1]
        if keeps[mask] and not any(keeps[mask - bit] for bit in bits):
            subsets = (sum(chosen) for size in range(len(bits)) for chosen in combinations(bits, size))
            found[mask] = not any(keeps[subset] for subset in subsets)
    return found


def weighted_fit(design, values, weights):
    """Intercept and slopes by weighted least squares."""
    root = np.sqrt(weights)
    return np.linalg.lstsq(np.c_[np.ones(len(design)), design] * root[:, None], values * root)[0]


def shapley(table):
    return np.array([group_value(table, 1 << i) for i in range(players_of(table))])


def derivative(table, group, others):
    members = [1 << i for i in range(players_of(table)) if group >> i & 1]
    subsets = (chosen for size in range(len(members) + 1) for chosen in combinations(members, size))
    return sum((-1) ** (len(members) - len(chosen)) * table[others | sum(chosen)] for chosen in subsets)


def interaction_index(table, index, order):
    """By bitmask, each from its first definition and not from Möbius weights."""
    n = players_of(table)
    groups = [group for group in range(1, 2**n) if group.bit_count() <= order]

    def mean_derivative(group, weight):
        s = group.bit_count()
        return sum(
            weight(s, rest.bit_count()) * derivative(table, group, rest) for rest in range(2**n) if not rest & group
        )

    if index == "FSII":  # The best fit under the Shapley kernel that is exact for nobody and for everyone.
        design = np.array([[mask & group == group for group in groups] for mask in range(2**n)], float)
        kernel = np.array([1 / comb(n - 2, mask.bit_count() - 1) if 0 < mask < 2**n - 1 else 0 for mask in range(2**n)])
        system = np.block([[design.T * kernel @ design, design[-1:].T], [design[-1:], np.zeros((1, 1))]])
        gains = table - table[0]
        return dict(zip(groups, np.linalg.solve(system, np.r_[design.T * kernel @ gains, gains[-1]]), strict=False))
    weights = {
        "Moebius": lambda s, t: t == 0,
        "Banzhaf": lambda s, t: 2.0 ** (s - n),
        "STII": lambda s, t: s / n / comb(n - 1, t) if s == order else t == 0,
    }.get(index, lambda s, t: 1 / ((n - s + 1) * comb(n - s, t)))
    values = {group: mean_derivative(group, weights) for group in groups}
    if index != "k-SII":
        return values
    bernoulli = [1, -1 / 2, 1 / 6, 0, -1 / 30, 0, 1 / 42, 0]
    return {
        group: sum(
            bernoulli[(other ^ group).bit_count()] * value for other, value in values.items() if other & group == group
        )
        for group in groups
    }


def path_dependent_table(trees, row, owners, players):
    """Each coalition's sum of trees, by score. `row` and `owners` go by the features' numbers."""

    def expected(tree, node, mask):
        if tree.left[node] < 0:
            return tree.values[node]
        left, right, cell = tree.left[node], tree.right[node], row[tree.features[node]]
        if not mask >> int(owners[tree.features[node]]) & 1:
            covers = float(tree.covers[left]), float(tree.covers[right])
            share = covers[0] / sum(covers) if sum(covers) else 0.5
            return share * expected(tree, left, mask) + (1 - share) * expected(tree, right, mask)
        if np.isnan(cell):
            goes_left = tree.missing_left[node]
        else:
            goes_left = int(cell) in tree.categories[node] if node in tree.categories else cell <= tree.thresholds[node]
        return expected(tree, left if goes_left else right, mask)

    table = np.zeros((2**players, max(tree.first_score + tree.values.shape[1] for tree in trees)))
    for tree in trees:
        scores = slice(tree.first_score, tree.first_score + tree.values.shape[1])
        table[:, scores] += [expected(tree, 0, mask) for mask in range(2**players)]
    return table
