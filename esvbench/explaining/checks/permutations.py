"""Holding a stand-in's permutations against the model."""

import numpy as np

from esvbench.data.base import Mixes
from esvbench.explaining.checks.shortcut import MIX, ShortcutCheck, require_close
from esvbench.explaining.checks.tolerance import tolerance_for
from esvbench.games.stand_in import StandInModel
from esvbench.games.tabular import TabularModel

_ROWS_PER_PERMUTED_ROW, _PERMUTATIONS_PER_ROW = 16, 8


def check_permutations(model: StandInModel, check: ShortcutCheck, rows: range) -> None:
    """An estimate comes from another kernel, which works out whole permutations. This tries their steps."""
    data, players, random = check.model.data, model.is_used.size, check.random
    permutations = np.arange(_PERMUTATIONS_PER_ROW)
    is_reversed = permutations % 2
    ours, mixes = [], []
    for row in rows[::_ROWS_PER_PERMUTED_ROW]:
        background_rows = random.integers(data.background_size, size=permutations.size)
        orders = random.random((permutations.size, players)).argsort(axis=1).astype(np.int32)
        steps = random.integers(players + 1, size=permutations.size)
        scores = model.along_permutations(row, background_rows, orders, list(range(check.model.scores.shape[1])))
        ours.append(scores[:, permutations, is_reversed, steps].T)
        present = (orders.argsort(axis=1) < steps[:, None]) != is_reversed[:, None]
        mixes.append(Mixes(np.full(permutations.size, row), background_rows, present))
    all_mixes = Mixes(*map(np.concatenate, zip(*mixes, strict=True)))
    theirs = TabularModel(check.model.output, data).in_batches(all_mixes)
    tolerance = np.maximum(check.tolerance, tolerance_for(theirs, summation=check.summation))
    require_close(np.vstack(ours), theirs, tolerance, MIX)
