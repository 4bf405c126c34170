"""The order in which the sweep may solve the blocks of a table, on any device."""

import numpy as np


def levels(blocks: int) -> list[np.ndarray]:
    """Block numbers by how many players they lack, each level ascending.

    A block reads only those that have one more player, so a level needs only the one before it.
    """
    lacking = np.bitwise_count(np.arange(blocks)[::-1])
    return [np.flatnonzero(lacking == level) for level in range(blocks.bit_length())]
