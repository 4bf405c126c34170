"""One form for the models whose output is a sum of products, with a factor for each column."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Distance(IntEnum):
    """How far a cell is from a vector's."""

    SQUARED = 0  # The RBF kernel.
    ABSOLUTE = 1  # The Laplacian kernel.
    SIGNED = 2  # A log link.


class Products(NamedTuple):
    """Each score is its intercept plus a weighted sum over *vectors*, such as support vectors.

    A vector gives a row the product over the columns of `exp(-rate * distance)`.
    """

    vectors: np.ndarray  # vectors x columns
    rates: np.ndarray  # vectors x columns
    distance: Distance
    weights: np.ndarray  # scores x vectors
    intercepts: np.ndarray
