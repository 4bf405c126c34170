"""How many quadrature points a tile of product games needs. Far fewer than half the players often do.

Around the chance 1/2, a mean factor is its middle value times 1 + r u, for a u from -1 to 1. Here r = tanh(d / 2),
where d is the difference between the logarithms of the player's two factors. For any complex u, the product of these
is at most exp(|u| A + |u|² B / 2), where A is the size of the sum of r, and B is the sum of r². That bounds the error
of Gauss-Legendre quadrature (Trefethen, Approximation Theory and Approximation Practice, theorem 19.3).
"""

import numpy as np

from esvbench.games.products import Tile

_ERROR = 1e-14  # Of a product's mean over all coalitions.
_ELLIPSES = 2.0 ** np.array([0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 7])[:, None]  # The best of their bounds is taken.


def effective_players(tile: Tile, logs: np.ndarray, left_out: int) -> np.ndarray:
    """For each row, a number of players for which an exact rule is exact to rounding in the whole tile.

    Args:
        logs: Of the rows' factors, as rows x vectors x players.
        left_out: How many players' factors the integrand may lack.
    """
    players, offsets = logs.shape[2], logs - tile.centres
    lengths = np.sqrt(np.einsum("rvp,rvp->rv", offsets, offsets)) + tile.radii  # Of d, at most.
    squares = np.minimum(lengths**2 / 4, players)
    sums = (np.abs(offsets.sum(axis=2)) + tile.total_radii) / 2 + lengths**3 / 24 + np.sqrt(left_out * squares)
    sums = np.minimum(sums, np.sqrt(players * squares))

    reach = (_ELLIPSES + 1 / _ELLIPSES) / 2
    log_size = reach * sums.max(axis=1) + reach**2 * squares.max(axis=1) / 2
    log_error = log_size + np.log(64 / 15 / (_ELLIPSES**2 - 1) / _ERROR)
    points = 1 + np.ceil(log_error / (2 * np.log(_ELLIPSES))).min(axis=0)
    return np.fmin(2 * points + left_out - 1, players).astype(int)
