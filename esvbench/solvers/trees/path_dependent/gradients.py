"""One row's mean output when each player is present by chance, and its gradient with respect to those chances.

The vector lanes hold four choices of the chances.
"""

from typing import Any

import numpy as np

from esvbench.games.forest.paths import follows
from esvbench.games.forest.splits import Splits
from esvbench.solvers.quadrature import Choices, Extension
from esvbench.system.jit import scratch_kernel, subroutine
from esvbench.system.simd import LANES, load, maximum, splat, store

_LEAST_FACTOR = 1e-60  # It stands for 0, so that a factor can be divided out of a product again.
# What is kept for each end of a split: where each of four vectors starts, and then two numbers.
_PRODUCT, _INVERSE, _RATE, _TOTAL = (LANES * vector for vector in range(4))
_PASSES, _COVER = 4 * LANES, 4 * LANES + 1
_KEPT = 5 * LANES


def extension(splits: Splits, row: np.ndarray, choices: Choices) -> Extension:
    count, players = choices.chances.shape
    padded = choices.chances.take(range(count + -count % LANES), axis=0, mode="clip")
    chances = np.ascontiguousarray(padded.reshape(-1, LANES, players).transpose(0, 2, 1))  # vectors x players x lanes
    values, gradients = np.zeros(len(padded)), np.zeros(chances.shape)
    kept = np.empty((2 * splits.largest_tree + 1) * _KEPT)
    kept[:_KEPT] = 1  # The root comes first.
    kept[_RATE : _RATE + LANES] = 0
    _add_trees(splits, row.astype(np.float64), chances, kept, values, gradients)
    by_choice = gradients.transpose(0, 2, 1).reshape(-1, players)
    return Extension(choices.value_weights @ values[:count], choices.gradient_weights @ by_choice[:count])


@scratch_kernel
def _add_trees(
    splits: Splits, row: np.ndarray, chances: np.ndarray, kept: np.ndarray, values: np.ndarray, gradients: np.ndarray
) -> None:
    """Going down a tree, each split puts its player's new mean factor in place of the earlier one, in the *product*.

    Going up, the *total* of the leaves below a split goes to its player, times the change in the player's *rate*.
    That is the slope of its factor over the factor, so that along a path the changes add up to the leaf's gradient.
    """
    tests, left_shares, leaf_values, tree_starts, is_member, _ = splits
    for tree in range(tree_starts.size - 1):
        first, stop = tree_starts[tree], tree_starts[tree + 1]
        for vector in range(chances.shape[0]):
            first_player = vector * chances.shape[1]
            store(kept, _TOTAL, splat(0.0))
            for split in range(first, stop):
                test = tests[np.uint64(split)]
                earlier, left = _offset(test.earlier, first), (2 * (split - first) + 1) * _KEPT
                passed, earlier_cover = kept[np.uint64(earlier + _PASSES)], kept[np.uint64(earlier + _COVER)]
                passes = passed * follows(test, row[np.uint64(test.feature)], is_member)
                cover = earlier_cover * left_shares[np.uint64(split)]
                chance = load(chances, (first_player + test.player) * LANES)
                others = load(kept, _offset(test.above, first) + _PRODUCT) * load(kept, earlier + _INVERSE)
                for side in range(2):
                    end, slope = left + side * _KEPT, splat(passes - cover)
                    factor = maximum(splat(cover) + chance * slope, splat(_LEAST_FACTOR))
                    inverse, product = splat(1.0) / factor, others * factor
                    kept[np.uint64(end + _PASSES)], kept[np.uint64(end + _COVER)] = passes, cover
                    store(kept, end + _PRODUCT, product)
                    store(kept, end + _INVERSE, inverse)
                    store(kept, end + _RATE, slope * inverse)
                    store(kept, end + _TOTAL, splat(leaf_values[np.uint64(2 * split + 1 + side)]) * product)
                    passes, cover = passed - passes, earlier_cover - cover
            for split in range(stop - 1, first - 1, -1):
                test, left = tests[np.uint64(split)], (2 * (split - first) + 1) * _KEPT
                on_left, on_right = load(kept, left + _TOTAL), load(kept, left + _KEPT + _TOTAL)
                total, player = on_left + on_right, (first_player + test.player) * LANES
                change = on_left * load(kept, left + _RATE) + on_right * load(kept, left + _KEPT + _RATE)
                change = change - total * load(kept, _offset(test.earlier, first) + _RATE)
                store(kept, _offset(test.above, first) + _TOTAL, total)
                store(gradients, player, load(gradients, player) + change)
            store(values, vector * LANES, load(values, vector * LANES) + load(kept, _TOTAL))


@subroutine
def _offset(end: int, first_split: int) -> Any:
    """Where the numbers of that end start, in the tree that begins with that split."""
    return (np.int64(end) - 2 * first_split) * _KEPT if end else 0
