"""Games that bend one weighted sum of the players, as terms for the surrogate.

Their Shapley values follow from those of exp(i * angles . signs), where a sign is +1 for a present player
and -1 for an absent one. Each function returns *noise*: mean gains along walks, less the Shapley values.
"""

import warnings
from functools import cache

import numpy as np
from scipy.special import expit, roots_legendre

from esvbench.system.jit import kernel

WAVE_FREQUENCIES = np.array([0.5, 1.0, 1.5, 2.2, 3.0])  # Per standard deviation of the weighted sum.
_STEEP_SHARE = 0.4
_MOST_THRESHOLD_STEPS = 1500
_THRESHOLD_LEVELS = 1500  # The threshold's weights are rounded to whole numbers with this total.

_quadrature = cache(roots_legendre)


def wave_noise(slopes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """[walk, player, wave], for sines of the sum weighted by `slopes`. They follow a smooth link function."""
    angles = slopes[:, None] * WAVE_FREQUENCIES / np.sqrt(slopes @ slopes + slopes.sum() ** 2 / 3)
    gains = _wave_gains(np.exp(2j * angles), np.exp(-1j * angles.sum(axis=0)), positions.argsort(axis=1))
    return gains - _exponential_shapley(angles).imag


def is_steep(forward_gains: np.ndarray) -> bool:
    """Whether most walks make much of their whole change in one step, as a vote or a sure classifier does."""
    sizes = np.abs(forward_gains)
    return bool(np.median(sizes.max(axis=1) - _STEEP_SHARE * sizes.sum(axis=1)) > 0)


def fit_threshold(forward: np.ndarray, backward: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and offset of a logistic curve through the values on both sides of the largest steps."""
    from sklearn.linear_model import LogisticRegression

    players = positions.shape[1]
    positions = np.vstack([positions, players - 1 - positions])
    steps = np.take_along_axis(np.vstack([forward, backward]), positions.argsort(axis=1), axis=1)
    values = np.cumsum(np.pad(steps, ((0, 0), (1, 0))), axis=1)
    largest = np.argsort(-np.abs(steps), axis=None, kind="stable")[: min(_MOST_THRESHOLD_STEPS, 2 * len(steps))]
    walks, places = np.unravel_index(largest, steps.shape)
    walks, places = np.r_[walks, walks], np.r_[places, places + 1]
    signs = np.where(positions[walks] < places[:, None], 1.0, -1.0)
    levels = (values[walks, places] - values.min()) / np.ptp(values)
    curve = LogisticRegression(C=100, solver="newton-cholesky", max_iter=25)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An unfinished fit is only a weaker control variate.
        curve.fit(np.vstack([signs, signs]), np.repeat([1, 0], len(signs)), sample_weight=np.r_[levels, 1 - levels])
    return curve.coef_[0], float(curve.intercept_[0])


def threshold_noise(weights: np.ndarray, offset: float, positions: np.ndarray) -> np.ndarray:
    """[walk, player], for the logistic curve of `offset + weights . signs`."""
    unit = np.abs(weights).sum() / _THRESHOLD_LEVELS or 1.0
    whole = np.round(weights / unit).astype(np.intp)
    # With whole weights the game is a short table over their sum, and so exactly a short Fourier series.
    lowest, levels = whole[whole < 0].sum(), np.abs(whole).sum() + 1
    table = expit(offset + unit * (2 * (lowest + np.arange(levels)) - whole.sum()))
    frequencies = 2 * np.pi * np.fft.fftfreq(levels)
    series = np.fft.fft(table) / levels * np.exp(1j * frequencies * (whole.sum() / 2 - lowest))
    shapley = (_exponential_shapley(whole[:, None] * frequencies / 2) @ series).real

    sums = np.cumsum(np.pad(whole[positions.argsort(axis=1)], ((0, 0), (1, 0))), axis=1)
    gains = np.diff(table[sums - lowest] - table[whole.sum() - sums - lowest], axis=1) / 2
    return np.take_along_axis(gains, positions, axis=1) - shapley


def _exponential_shapley(angles: np.ndarray) -> np.ndarray:
    """[player, game], for each column of angles.

    A Shapley value is the expected gain when each other player is present with chance t, integrated over
    t. That is a polynomial in t here, so Gauss-Legendre quadrature is exact.
    """
    return _integrate(np.cos(angles.T), np.sin(angles.T), *_quadrature(len(angles) // 2 + 1)).T


@kernel
def _integrate(cosines: np.ndarray, sines: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    games, players = cosines.shape
    values, earlier = np.zeros((games, players), np.complex128), np.empty(players, np.complex128)
    for game in range(games):
        for node in range(nodes.size):
            product = 1j * weights[node]
            for player in range(players):
                earlier[player] = product
                product *= complex(cosines[game, player], nodes[node] * sines[game, player])
            product = 1 + 0j
            for player in range(players - 1, -1, -1):
                values[game, player] += earlier[player] * product * sines[game, player]
                product *= complex(cosines[game, player], nodes[node] * sines[game, player])
    return values


@kernel
def _wave_gains(turns: np.ndarray, start: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """A sine is odd, so its forward and backward gains are equal."""
    gains = np.empty((len(orders), len(turns), start.size))
    for walk in range(len(orders)):
        for wave in range(start.size):
            phase = start[wave]
            for player in orders[walk]:
                before, phase = phase.imag, phase * turns[player, wave]
                gains[walk, player, wave] = phase.imag - before
    return gains
