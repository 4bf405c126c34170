"""An interaction index with the features' names."""

from functools import lru_cache
from itertools import chain, combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from esvbench.errors import InputError
from esvbench.solvers.answers import ShapleyAnswers
from esvbench.solvers.groups import many
from esvbench.solvers.groups.listing import group_indices
from esvbench.solvers.indices import Index
from esvbench.system.memory import require_memory

_BYTES_PER_SET = 250


def named_index(answers: ShapleyAnswers, features: list[Any], index: Index) -> tuple[np.ndarray, pd.Index]:
    """Returns rows x sets, and the sets as tuples of names: by size, and then as `itertools.combinations` has them."""
    if not answers.exact.all():
        raise InputError(f"{index.name} needs an exact result; an estimate has `interactions`, with their errors.")
    sizes = range(1, index.order + 1)
    count = sum(comb(len(features), size) for size in sizes)
    needed_bytes = min(count, 1e200) * (_BYTES_PER_SET + 24.0 * len(answers))
    require_memory(needed_bytes, f"{index.name} up to order {index.order}")
    values = many.index_values(answers, index).take(_set_indices(len(features), index.order), axis=1)
    sets = np.fromiter(chain.from_iterable(combinations(features, size) for size in sizes), object, count)
    return values, pd.Index(sets, dtype=object, tupleize_cols=False, copy=False)


@lru_cache(maxsize=4)
def _set_indices(players: int, order: int) -> np.ndarray:
    """Where each set stands among the groups of `flags_up_to`."""
    indices = [np.empty(0, np.intp)]
    start = 0
    for size in range(1, order + 1):
        sets = np.fromiter(chain.from_iterable(combinations(range(players), size)), np.intp).reshape(-1, size)
        indices.append(start + group_indices(sets))
        start += len(sets)
    return np.concatenate(indices)
