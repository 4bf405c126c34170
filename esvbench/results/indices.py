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
    """rows x sets, and the sets as tuples of names: by size, and then as `itertools.combinations` gives them."""
    if not answers.exact.all():
        raise InputError(f"{index.name} needs an exact result; an estimate has `interactions`, with their errors.")
    sizes = range(1, index.order + 1)
    count = sum(comb(len(features), size) for size in sizes)
    require_memory(
        min(count, 1e200) * (_BYTES_PER_SET + 24.0 * len(answers)), f"{index.name} up to order {index.order}"
    )
    values = many.index_values(answers, index).take(_places(len(features), index.order), axis=1)
    sets = np.fromiter(chain.from_iterable(combinations(features, size) for size in sizes), object, count)
    return values, pd.Index(sets, dtype=object, tupleize_cols=False, copy=False)


@lru_cache(maxsize=4)
def _places(players: int, order: int) -> np.ndarray:
    """Of the sets, among the groups of `flags_up_to`."""
    places, start = [np.empty(0, np.intp)], 0
    for size in range(1, order + 1):
        sets = np.fromiter(chain.from_iterable(combinations(range(players), size)), np.intp).reshape(-1, size)
        places.append(start + group_indices(sets))
        start += len(sets)
    return np.concatenate(places)
