"""The other libraries, each called the way its documentation shows, behind one plain signature."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from esvbench.games.tables import coalitions_to_masks, player_count

Model = Callable[[np.ndarray], np.ndarray]


class NotInstalled(Exception):
    """A library for the comparison is missing."""


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise NotInstalled(name) from error


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the libraries' advice, which is about neither speed nor accuracy here."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)


def shapiq_exact(table: np.ndarray, index: str, order: int) -> dict[tuple[int, ...], float]:
    def game(coalitions: np.ndarray) -> np.ndarray:
        return table[coalitions_to_masks(coalitions)]

    values = library("shapiq").ExactComputer(n_players=player_count(table), game=game)(index, order)
    return {group: values.values[position] for group, position in values.interaction_lookup.items() if group}


def shapley_numba_solver(table: np.ndarray) -> Callable[[], np.ndarray]:
    from numba import float64

    package = library("shapley_numba")

    class Lookup:
        def __init__(self, table: np.ndarray) -> None:
            self.table = table

        def value(self, subset: np.ndarray) -> float:
            mask = 0
            for player in range(subset.size):
                mask |= subset[player] << player
            return self.table[mask]

    game = package.numba_game([("table", float64[::1])])(Lookup)(table)
    return lambda: package.shapley.shapley(game, player_count(table))


def shap_explainer(kind: str, model: Any, background: np.ndarray, **options: Any) -> Any:
    """One of shap's explainers, with every background row. By itself, shap would keep 100 of them."""
    shap = library("shap")
    masker = shap.maskers.Independent(background, max_samples=background.shape[0])
    return getattr(shap, f"{kind}Explainer")(model, masker, **options)


def woodelf_explainer(model: Any, background: pd.DataFrame) -> Any:
    return library("woodelf").WoodelfExplainer(model, background)
