"""Linear-LIME: a sparse, weighted linear fit to a game around the full coalition."""

import warnings
from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from esvbench.games.base import Game
from esvbench.games.sums import SubTable
from esvbench.games.tables import coalitions_to_masks, masks_to_coalitions, player_count
from esvbench.system.jit import kernel
from esvbench.system.memory import require_memory
from esvbench.system.threads import one_blas_thread

_COLUMN_BITS = 10
_MOST_COUNTED_MASKS = 1 << 14  # Up to here, counting every mask is faster than sorting the drawn ones.
_SAMPLES_IN_STEP = 32  # Each draw waits for the previous one of its sample, so several samples advance together.
_ROWS_AT_ONCE = 256
_MASKS_AT_ONCE = 1 << 14
_TINY, _GUARD = 1e-6, 1e-10


class MaskSample(NamedTuple):
    coalitions: np.ndarray
    counts: np.ndarray

    def with_repeats(self) -> MaskSample:
        """Lists each mask as often as it was drawn, which is how the paper evaluates them. The fit is the same."""
        return MaskSample(np.repeat(self.coalitions, self.counts, axis=0), np.ones(self.counts.sum(), int))


class Moments(NamedTuple):
    """Weighted means and covariances of presence x and value y: all that a linear fit needs."""

    mean_x: np.ndarray
    mean_y: float
    xx: np.ndarray
    xy: np.ndarray
    yy: float


class LinearFit(NamedTuple):
    weights: np.ndarray
    intercept: float
    r_squared: float


@one_blas_thread()
def fit_values(sample: MaskSample, values: np.ndarray, varies: np.ndarray, max_features: int | None) -> LinearFit:
    return _fit(_sample_moments(sample, values), np.flatnonzero(varies), max_features)


@one_blas_thread()
def weight_errors(sample: MaskSample, values: np.ndarray, fit: LinearFit) -> np.ndarray:
    """Returns the sandwich estimate of the chosen players' standard errors, from leave-one-out residuals."""
    chosen = np.flatnonzero(fit.weights)
    weights = _mask_weights(sample)
    design = np.ones((chosen.size + 1, len(values)))
    design[1:] = sample.coalitions.T[chosen]
    influences = np.linalg.pinv((design * weights) @ design.T, hermitian=True) @ design
    draw_weights = weights / sample.counts
    unexplained = 1 - draw_weights * np.einsum("ps,ps->s", influences, design)
    residuals = (values - np.r_[fit.intercept, fit.weights[chosen]] @ design) / np.maximum(unexplained, _TINY)
    errors = np.zeros(fit.weights.size)
    errors[chosen] = np.sqrt(influences[1:] ** 2 @ (weights * draw_weights * residuals**2))
    return errors if sample.counts.sum() > 2 * len(design) else np.where(fit.weights, np.inf, 0)


@one_blas_thread()
def with_control_variates(sample: MaskSample, values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Takes from samples x outputs what the control variates explain. Their mean is 0 for every mask."""
    roots = np.sqrt(_mask_weights(sample))[:, None]
    design = roots * np.hstack([controls, sample.coalitions, np.ones((len(controls), 1))])
    gram = design.T @ design
    slopes = np.linalg.solve(gram + _GUARD * np.eye(len(gram)), design.T @ (roots * (values - values[0])))
    return values - controls @ slopes[: controls.shape[1]]


def fit_every_mask(game: Game, outputs: list[int], max_features: int | None) -> list[LinearFit]:
    """Returns the limit of `fit_values` for infinitely many samples."""
    tables, candidates = game.tabulate(), np.flatnonzero(game.varies)
    with one_blas_thread():
        by_output = [_exact_moments(tables[output].merged(), game.players) for output in outputs]
        return [_fit(moments, candidates, max_features) for moments in by_output]


def _closeness(dropped: np.ndarray, players: int) -> np.ndarray:
    """This is LIME's exponential kernel, of width 0.75 sqrt(players)."""
    return np.exp(-dropped / (0.75**2 * players))


@lru_cache(maxsize=1)
def draw_sample(players: int, samples: int, seed: int) -> MaskSample:
    """Takes the full coalition, then masks that each drop a uniformly drawn number of players. Repeats are merged."""
    require_memory(12.0 * samples * players, f"LIME with {samples:,} samples")
    random = np.random.default_rng(seed)
    dropped = np.append(0, random.integers(1, players + 1, samples - 1))
    coalitions = _choose_absent(dropped, random.random((samples, players), np.float32))
    if 1 << players <= _MOST_COUNTED_MASKS:
        counts = np.bincount(coalitions_to_masks(coalitions))
        masks = np.flatnonzero(counts)
        return MaskSample(masks_to_coalitions(masks, players), counts[masks])
    keys = coalitions_to_masks(coalitions) if players < 64 else coalitions.view(f"V{players}")
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    return MaskSample(coalitions[firsts], counts)


@kernel
def _choose_absent(dropped: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Each player in turn is dropped with chance (still to drop) / (still to come), so all sets are alike."""
    coalitions, left = np.empty(uniforms.shape, np.bool_), dropped.copy()
    for start in range(0, left.size, _SAMPLES_IN_STEP):
        for player in range(uniforms.shape[1]):
            for sample in range(np.uint64(start), np.uint64(min(start + _SAMPLES_IN_STEP, left.size))):
                absent = uniforms[sample, player] * (uniforms.shape[1] - player) < left[sample]
                coalitions[sample, player] = not absent
                left[sample] -= absent
    return coalitions


@kernel
def _count_absent(coalitions: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(coalitions), np.intp)
    for sample in range(len(coalitions)):
        for player in range(coalitions.shape[1]):
            counts[sample] += not coalitions[sample, player]
    return counts


@kernel
def _scaled_rows(coalitions: np.ndarray, factors: np.ndarray) -> np.ndarray:
    scaled = np.empty(coalitions.shape)
    for sample in range(len(coalitions)):
        for player in range(coalitions.shape[1]):
            scaled[sample, player] = factors[sample] * coalitions[sample, player]
    return scaled


def _mask_weights(sample: MaskSample) -> np.ndarray:
    players = sample.coalitions.shape[1]
    weights = sample.counts * _closeness(np.arange(players + 1), players)[_count_absent(sample.coalitions)]
    return weights / weights.sum()


def _sample_moments(sample: MaskSample, values: np.ndarray) -> Moments:
    coalitions, players = sample.coalitions, sample.coalitions.shape[1]
    weights = _mask_weights(sample)
    shifted = values - values[0]  # A constant game gives exact zeros.
    residuals = shifted - weights @ shifted
    xx, xy = np.zeros((players, players)), np.zeros(players)
    for start in range(0, len(values), _MASKS_AT_ONCE):
        chunk = slice(start, start + _MASKS_AT_ONCE)
        roots = np.sqrt(weights[chunk])
        design = _scaled_rows(coalitions[chunk], roots)
        xx += design.T @ design  # BLAS sees the symmetry, and does half the work.
        xy += (roots * residuals[chunk]) @ design
    mean_x = xx.diagonal().copy()
    return Moments(mean_x, values[0] + weights @ shifted, xx - np.outer(mean_x, mean_x), xy, weights @ residuals**2)


def _exact_moments(game: SubTable, players: int) -> Moments:
    """Weighs each mask by its exact probability. Players outside `game` are null."""
    dropped = np.arange(players + 1)
    # The one full mask counts for nothing in the limit, but a single player has only one other.
    chances = _closeness(dropped, players) * ((dropped > 0) | (players == 1))
    chances /= chances.sum()

    def chance_of_pattern(width: int, absent: int) -> float:
        """Returns the chance that `absent` given players of `width` are dropped, and the others of them kept."""
        return sum(
            chances[absent + more] * (comb(players - width, more) / comb(players, absent + more))
            for more in range(players - width + 1)
        )

    single, pair = chance_of_pattern(1, 0), chance_of_pattern(min(2, players), 0)
    xx = np.full((players, players), pair - single**2) + np.eye(players) * (single - pair)

    width = game.players.size
    by_size = np.array([chance_of_pattern(width, width - size) for size in range(width + 1)])
    # A null player is more often present in the larger masks, so it too goes along with the value.
    with_null_by_size = np.array([chance_of_pattern(width + 1, width - size) for size in range(width + 1)])
    # With the table seen as a matrix, each player's total follows from the row sums or the column sums.
    matrix = game.table.reshape(-1, 1 << min(width, _COLUMN_BITS))
    row_sizes, column_sizes = (np.bitwise_count(np.arange(length)) for length in matrix.shape)
    sizes = np.arange(row_sizes[-1] + 1)[:, None] + column_sizes
    weight_rows, null_weight_rows = by_size[sizes], with_null_by_size[sizes]
    row_sums, column_sums = np.empty(len(matrix)), np.zeros(matrix.shape[1])
    squares = with_null = 0.0
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        shifted = matrix[rows] - game.table[0]
        weighted = weight_rows[row_sizes[rows]] * shifted
        row_sums[rows] = weighted.sum(axis=1)
        column_sums += weighted.sum(axis=0)
        squares += np.vdot(weighted, shifted)
        if width < players:
            with_null += np.vdot(null_weight_rows[row_sizes[rows]], shifted)
    mean = row_sums.sum()
    with_player = [
        sums @ masks_to_coalitions(np.arange(sums.size), player_count(sums)) for sums in (column_sums, row_sums)
    ]
    xy = np.full(players, with_null - single * mean)
    xy[game.players] = np.concatenate(with_player) - single * mean
    return Moments(np.full(players, single), game.table[0] + mean, xx, xy, squares - mean**2)


def _fit(moments: Moments, candidates: np.ndarray, max_features: int | None) -> LinearFit:
    """Lets the Lasso path pick among the candidate players, then refits them by least squares."""
    weights = np.zeros(moments.xy.size)
    if moments.yy <= 0:
        return LinearFit(weights, float(moments.mean_y), 1.0)
    chosen = candidates
    if max_features is not None and candidates.size > max_features:
        xx = moments.xx[np.ix_(candidates, candidates)]
        chosen = candidates[_lasso_choice(xx, moments.xy[candidates] / np.sqrt(moments.yy), max_features)]
    weights[chosen] = np.linalg.lstsq(moments.xx[np.ix_(chosen, chosen)], moments.xy[chosen])[0]
    explained = min(1.0, float(weights @ moments.xy / moments.yy))
    return LinearFit(weights, float(moments.mean_y - weights @ moments.mean_x), explained)


def _lasso_choice(xx: np.ndarray, xy: np.ndarray, most: int) -> np.ndarray:
    """Returns the last set of at most `most` players before the path first grows beyond that."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lars_path_gram

    # LARS cannot step through exact ties, which symmetric games have. Let the earlier player lead.
    nudged = xy * (1 + 1e-7 * np.linspace(1, 0, xy.size))
    for steps in (most + 1, 4 * xy.size):  # The short path suffices unless a player leaves it.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # The scale keeps the path clear of scikit-learn's absolute stopping tolerance.
            _, _, weights = lars_path_gram(1e3 * nudged, xx, n_samples=1, method="lasso", max_iter=steps)
        path = weights != 0
        too_many = path.sum(axis=0) > most
        if too_many.any():
            return path[:, too_many.argmax() - 1]
    return path[:, -1]
