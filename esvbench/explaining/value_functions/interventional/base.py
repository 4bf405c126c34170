"""What each structure's reader gives for one call, whether it reads the whole model or a member of it."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.inputs import numbers
from esvbench.data.base import Data
from esvbench.data.containers import Container, is_sparse
from esvbench.explaining.checks.shortcut import ShortcutCheck
from esvbench.explaining.checks.tolerance import Summation
from esvbench.games.stand_in import StandInModel
from esvbench.games.structured import StructuredGames


class ReadGames(NamedTuple):
    """
    Attributes:
        games: They have no targets yet.
        games_of: The same for other rows, as they reach the last step, and their targets.
        check_mixes: Sends a check's mixes through the solver, for the explained rows' targets.
        key: Equal for calls that need not repeat each other's first mixes.
    """

    games: StructuredGames
    games_of: Callable[[Container, np.ndarray], StructuredGames]
    check_mixes: Callable[[np.ndarray, ShortcutCheck], None]
    summation: Summation
    key: Hashable


class ReadStandIn(NamedTuple):
    """`check` holds the model against the one that it stands in for, and sets up the check of estimates."""

    model: StandInModel
    check: Callable[[ShortcutCheck], None]
    summation: Summation


def row_matrix(data: Data) -> Any:
    """The data's own matrix if it has one, since a copy would cost as much as a linear model's answer."""
    return as_numbers(data.rows(slice(None))) if data.row_matrix is None else data.row_matrix


def background_matrix(data: Data) -> Any:
    return as_numbers(data.background(slice(None))) if data.background_matrix is None else data.background_matrix


def as_numbers(batch: Container) -> Any:
    is_ready = is_sparse(batch) or (isinstance(batch, np.ndarray) and batch.dtype == np.float64)
    return batch if is_ready else numbers(batch, np.arange(batch.shape[1]))


def no_targets(rows: int) -> np.ndarray:
    return np.zeros((rows, 0), int)
