"""What each player, or each set of players, gets in many rows. The vector lanes hold the rows.

It is the method of `gradients.py`, but keeps only the steps on the way to one node. *Level* d + 1 is the end of the
step at depth d. At a step, a row is in one of three *states*: it has failed the player before, fails it now, or passes.
"""

from math import comb, prod
from typing import Any, NamedTuple

import numpy as np

from esvbench.games.forest.paths import Paths, follows
from esvbench.solvers.quadrature import Quadrature
from esvbench.solvers.structured.sets import binomials, next_subset
from esvbench.system.jit import scratch_kernel, subroutine
from esvbench.system.memory import aligned_empty
from esvbench.system.simd import LONG_LANES, load_long, splat_long, store

_PRODUCT, _TOTAL, _CHANGE = range(3)  # What a step's coefficients multiply for.


class _Way(NamedTuple):
    """By level."""

    steps: np.ndarray
    covers: np.ndarray
    rates: np.ndarray  # x points, in a row that passes. In one that fails, the rate is -1 / (1 - q).
    coefficients: np.ndarray  # x points x the three uses x 3. See `_by_state`.
    passes: np.ndarray  # x rows, as 0 or 1.
    products: np.ndarray  # x points x rows
    totals: np.ndarray


class _Sets(NamedTuple):
    """Scratch space for the sets of two or more players."""

    choices: np.ndarray  # From `binomials`.
    chosen: np.ndarray  # Which of the others join a step's player in a set.
    ranks: np.ndarray  # Of the other players on the way, ascending.
    levels: np.ndarray  # Where each of those is last tested.
    changes: np.ndarray  # points x rows
    partial: np.ndarray  # The same, times the rates of some of a set's members.
    failing_rates: np.ndarray


def set_terms(
    paths: Paths, trees: range, cells: np.ndarray, quadrature: Quadrature, ranks: np.ndarray, size: int
) -> np.ndarray:
    """Returns sets x rows, for some of the trees. `ranks` has each player's rank in the pool, or -1."""
    levels, points, pool, count = paths.depth + 1, quadrature.points.size, int(ranks.max()) + 1, cells.shape[1]
    rows = count + -count % LONG_LANES
    way = _Way(
        steps=np.zeros(levels, np.int64),
        covers=np.ones(levels),
        rates=np.zeros((levels, points)),
        coefficients=np.zeros((levels, points, 3, 3)),
        passes=_filled(1, levels, rows),
        products=_filled(1, levels, points, rows),
        totals=_filled(0, levels, points, rows),
    )
    sets = None
    if size > 1:
        chosen, others, last_tests = (np.zeros(length, np.int64) for length in (size - 1, levels, levels))
        changes, partial = _filled(0, 2, points, rows)
        sets = _Sets(binomials(pool, size), chosen, others, last_tests, changes, partial, -1 / (1 - quadrature.points))
    terms, padded = _filled(0, comb(pool, size), rows), _filled(0, len(cells), rows)
    padded[:, :count] = cells
    start, stop = paths.tree_starts[trees.start], paths.tree_starts[trees.stop]
    _add_steps(paths.steps[start:stop], start, paths.is_member, padded, quadrature, ranks, way, sets, terms)
    return terms[:, :count]


def _filled(number: float, *shape: int) -> np.ndarray:
    array = aligned_empty(prod(shape)).reshape(shape)
    array.fill(number)
    return array


@scratch_kernel
def _add_steps(
    steps: np.ndarray,
    start: int,
    is_member: np.ndarray,
    cells: np.ndarray,
    quadrature: Quadrature,
    ranks: np.ndarray,
    way: _Way,
    sets: _Sets | None,
    terms: np.ndarray,
) -> None:
    """`start` is the number of the first of the steps. For single players there are no `sets` to compile."""
    level, index, is_leaf = 0, 0, False
    while index < steps.size or level:
        depth = steps[index].depth if index < steps.size else 0
        is_done = level > depth  # With all that lies below this level.
        step = steps[way.steps[level] if is_done else index]
        earlier = steps[step.earlier - start].depth + 1 if step.earlier >= 0 else 0
        if is_done:
            _go_up(step, is_leaf, level, earlier, ranks[step.player], way, sets, terms)
            if sets is not None:
                _add_to_sets(steps, level, ranks, way, sets, terms)
            level, is_leaf = level - 1, False
            continue
        level, is_leaf = depth + 1, _ends_at_leaf(steps, index)
        has_twin = is_leaf and step.goes_left and _ends_at_leaf(steps, index + 1)
        way.steps[level] = index
        _pass_on(step, cells[step.feature], is_member, way.passes[earlier], way.passes[level])
        twin_value = steps[index + 1].value if has_twin else 0.0
        _set_coefficients(step.share, is_leaf, step.value, twin_value, level, earlier, quadrature, way)
        if not is_leaf:
            _go_down(level, earlier, way)
        index += 1 + has_twin


@subroutine
def _ends_at_leaf(steps: np.ndarray, index: int) -> bool:
    return index + 1 == steps.size or steps[index + 1].depth <= steps[index].depth


@subroutine
def _pass_on(step: Any, cells: np.ndarray, is_member: np.ndarray, before: np.ndarray, passes: np.ndarray) -> None:
    if step.categories_size >= 0:
        for row in range(cells.size):
            passes[row] = before[row] * follows(step, cells[row], is_member)
        return
    threshold, if_left = step.threshold, np.float64(step.goes_left)
    if_missing = if_left if step.missing_left else 1 - if_left
    for row in range(np.uint64(cells.size)):
        cell = cells[row]
        passes[row] = before[row] * (if_left if cell <= threshold else 1 - if_left if cell > threshold else if_missing)


@subroutine
def _set_coefficients(
    share: float,
    is_leaf: bool,
    value: float,
    twin_value: float,
    level: int,
    earlier: int,
    quadrature: Quadrature,
    way: _Way,
) -> None:
    """A leaf beside the step's own is served at the same time: a row passes the one where it fails the other."""
    earlier_cover = way.covers[earlier]
    cover = way.covers[level] = earlier_cover * share
    twin_cover = earlier_cover - cover
    for point in range(quadrature.points.size):
        chance, weight = quadrature.points[point], quadrature.weights[point]
        inverse, earlier_rate = 1 / (earlier_cover + chance * (1 - earlier_cover)), way.rates[earlier, point]
        coefficients, absent = way.coefficients[level, point], 1 - chance
        if is_leaf:
            by_cover = (value * cover + twin_value * twin_cover) * inverse
            if_fails = absent * by_cover + chance * twin_value * inverse
            if_passes = absent * by_cover + chance * value * inverse
            _by_state(coefficients[_TOTAL], value * share + twin_value * (1 - share), if_fails, if_passes)
            change_if_fails = twin_value * inverse - by_cover - if_fails * earlier_rate
            change_if_passes = value * inverse - by_cover - if_passes * earlier_rate
        else:
            factor = absent * cover + chance
            rate = way.rates[level, point] = (1 - cover) / factor
            _by_state(coefficients[_PRODUCT], share, absent * cover * inverse, factor * inverse)
            change_if_fails, change_if_passes = -1 / absent - earlier_rate, rate - earlier_rate
        _by_state(coefficients[_CHANGE], 0.0, weight * change_if_fails, weight * change_if_passes)


@subroutine
def _by_state(coefficients: np.ndarray, if_failed: float, if_fails: float, if_passes: float) -> None:
    """Writes three numbers as a constant, and coefficients on whether a row passed before and still passes."""
    coefficients[0], coefficients[1], coefficients[2] = if_failed, if_fails - if_failed, if_passes - if_fails


@subroutine
def _in_rows(coefficients: np.ndarray, passed: Any, passes: Any) -> Any:
    return splat_long(coefficients[0]) + passed * splat_long(coefficients[1]) + passes * splat_long(coefficients[2])


@subroutine
def _go_down(level: int, earlier: int, way: _Way) -> None:
    _, points, rows = way.products.shape
    above, products, coefficients = way.products[level - 1], way.products[level], way.coefficients[level]
    for row in range(0, rows, LONG_LANES):
        passed, passes = load_long(way.passes, earlier * rows + row), load_long(way.passes, level * rows + row)
        for point in range(points):
            at = point * rows + row
            store(products, at, load_long(above, at) * _in_rows(coefficients[point, _PRODUCT], passed, passes))


@subroutine
def _go_up(
    step: Any, is_leaf: bool, level: int, earlier: int, rank: int, way: _Way, sets: _Sets | None, terms: np.ndarray
) -> None:
    # The coefficients of leaves take the product above them, so that they need no product of their own.
    source = way.products[level - 1] if is_leaf else way.totals[level]
    points, rows = source.shape
    is_first = step.goes_left
    totals, coefficients = way.totals[level - 1], way.coefficients[level]
    for row in range(0, rows, LONG_LANES):
        passed, passes = load_long(way.passes, earlier * rows + row), load_long(way.passes, level * rows + row)
        term = splat_long(0.0)
        for point in range(points):
            at = point * rows + row
            below = load_long(source, at)
            total = below * _in_rows(coefficients[point, _TOTAL], passed, passes) if is_leaf else below
            store(totals, at, total if is_first else total + load_long(totals, at))
            change = below * _in_rows(coefficients[point, _CHANGE], passed, passes)
            term = term + change
            if sets is not None:
                store(sets.changes, at, change)
        if sets is None and rank >= 0:
            store(terms, rank * rows + row, load_long(terms, rank * rows + row) + term)


@subroutine
def _add_to_sets(steps: np.ndarray, level: int, ranks: np.ndarray, way: _Way, sets: _Sets, terms: np.ndarray) -> None:
    """Each set of the step's player and others on the way gets the step's `changes`, times those others' rates."""
    rank, chosen = ranks[steps[way.steps[level]].player], sets.chosen
    others = _list_others(steps, level, ranks, way, sets) if rank >= 0 else 0
    points, rows = sets.changes.shape
    for member in range(chosen.size):
        chosen[member] = member
    has_set = others >= chosen.size
    while has_set:
        index, position = 0, 1  # Of the step's player among the set's members.
        for member in range(chosen.size):
            other = sets.ranks[chosen[member]]
            index += sets.choices[member + 1 + (other > rank), other]
            position += other < rank
        term, source = terms[index + sets.choices[position, rank]], sets.changes
        for member in range(chosen.size):
            tested, is_last = sets.levels[chosen[member]], member == chosen.size - 1
            rates = way.rates[tested]
            for row in range(0, rows, LONG_LANES):
                passes, total = load_long(way.passes, tested * rows + row), splat_long(0.0)
                for point in range(points):
                    if_fails = sets.failing_rates[point]
                    rate = splat_long(if_fails) + passes * splat_long(rates[point] - if_fails)
                    product = load_long(source, point * rows + row) * rate
                    total = total + product
                    if not is_last:
                        store(sets.partial, point * rows + row, product)
                if is_last:
                    store(term, row, load_long(term, row) + total)
            source = sets.partial
        has_set = next_subset(chosen, others)


@subroutine
def _list_others(steps: np.ndarray, level: int, ranks: np.ndarray, way: _Way, sets: _Sets) -> int:
    """Writes the pool's other players on the way to that level, sorted by insertion, and returns their number."""
    player, count = steps[way.steps[level]].player, 0
    for tested in range(1, level):
        step = steps[way.steps[tested]]
        rank = ranks[step.player]
        if rank < 0 or step.player == player:
            continue
        position = count if step.earlier < 0 else 0
        while step.earlier >= 0 and sets.ranks[position] != rank:
            position += 1
        while step.earlier < 0 and position > 0 and sets.ranks[position - 1] > rank:
            sets.ranks[position], sets.levels[position] = sets.ranks[position - 1], sets.levels[position - 1]
            position -= 1
        sets.ranks[position], sets.levels[position] = rank, tested
        count += step.earlier < 0
    return count
