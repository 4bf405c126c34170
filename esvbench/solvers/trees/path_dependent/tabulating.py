"""One row's path-dependent game as a table of all coalitions."""

import numpy as np

from esvbench.games.forest.paths import Paths, follows
from esvbench.solvers.structured.subsets import sum_over_subsets
from esvbench.system.jit import scratch_kernel
from esvbench.system.memory import empty_table


def tabulate(paths: Paths, row: np.ndarray, players: np.ndarray, sign: float) -> np.ndarray:
    """Returns the value of each coalition of those players, by bitmask. The trees must test no others."""
    bits = np.zeros(players.max(initial=0) + 1, np.int64)
    bits[players] = 1 << np.arange(players.size)
    by_absent = empty_table(1 << players.size)
    by_absent[:] = 0
    steps, most_terms = paths.steps.size, 1 << paths.slots
    scratch = np.empty(steps, bool), np.empty(steps), np.empty(most_terms, np.int64), np.empty(most_terms)
    _add_leaves(paths, row.astype(np.float64), bits, *scratch, by_absent)
    sum_over_subsets(by_absent, players.size)
    return sign * by_absent[::-1]


@scratch_kernel
def _add_leaves(
    paths: Paths,
    row: np.ndarray,
    bits: np.ndarray,
    passes: np.ndarray,
    covers: np.ndarray,
    sets: np.ndarray,
    terms: np.ndarray,
    by_absent: np.ndarray,
) -> None:
    """Adds each leaf's Möbius terms, as a function of the absent players.

    A player that the row fails must be absent, so only those that it passes double the number of terms.
    """
    steps = paths.steps
    for index in range(steps.size):
        step = steps[index]
        passes[index] = follows(step, row[step.feature], paths.is_member) and (step.earlier < 0 or passes[step.earlier])
        covers[index] = step.share * (covers[step.earlier] if step.earlier >= 0 else 1.0)
        if step.value == 0:
            continue
        sets[0], terms[0] = 0, step.value
        count, seen, failed, scale, at = 1, 0, 0, 1.0, index
        while at >= 0:
            bit = bits[steps[at].player]
            if not seen & bit and passes[at]:
                for term in range(count):
                    sets[count + term], terms[count + term] = sets[term] | bit, terms[term] * (covers[at] - 1)
                count *= 2
            elif not seen & bit:
                failed, scale = failed | bit, scale * covers[at]
            seen, at = seen | bit, steps[at].above
        for term in range(count):
            by_absent[sets[term] | failed] += scale * terms[term]
