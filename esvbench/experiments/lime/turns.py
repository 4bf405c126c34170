"""Timing the same explanations on several pools of workers, which take short turns.

A machine's speed can drift by half within a minute, so a ratio is right only if both its times met the same drift.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from esvbench.errors import EsvbenchError
from esvbench.experiments.lime.modes import Outcome, in_fast_mode, in_paper_mode, predict_one_by_one
from esvbench.experiments.lime.projection import ProjectingPool
from esvbench.experiments.settings import LimeSettings
from esvbench.experiments.timer import timed

TOLERANCE = 1e-9
# Each worker's share of a turn. With less, handing out the calls would weigh more than it does without turns.
_SECONDS_IN_A_TURN, _FEWEST_CALLS_IN_A_TURN = 0.25, 125


class Timed[Result](NamedTuple):
    result: Result
    seconds: float
    projected_seconds: float


def explain_in_turns(
    pools: Sequence[ProjectingPool],
    players: int,
    settings: LimeSettings,
    method: str,
    mode: str,
    instances: np.ndarray,
    call_seconds: float,
) -> list[Timed[Outcome]]:
    """Returns what each pool found, and how long it took."""
    if mode == "fast":
        return [_timed_on(pool, partial(in_fast_mode, pool, settings, method, instances)) for pool in pools]
    calls = _CallsInTurns(pools, max(_FEWEST_CALLS_IN_A_TURN, _SECONDS_IN_A_TURN / call_seconds) * pools[-1].size)
    outcome, total = timed(partial(in_paper_mode, calls, players, settings, method, instances))
    unshared = total - calls.seconds.sum()  # The sampling, the fit and the search, which any one pool needs in full.
    return [
        Timed(outcome, unshared + seconds, unshared + projected)
        for seconds, projected in zip(calls.seconds, calls.projected_seconds, strict=True)
    ]


class _CallsInTurns:
    """Every pool makes all of the model's calls, since one instance's calls can take too long for a turn."""

    def __init__(self, pools: Sequence[ProjectingPool], calls_in_a_turn: float) -> None:
        self._pools, self._calls_in_a_turn = pools, calls_in_a_turn
        self.seconds, self.projected_seconds = np.zeros((2, len(pools)))

    def __call__(self, instances: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        turns = math.ceil(len(coalitions) / self._calls_in_a_turn) if len(self._pools) > 1 else 1
        return np.concatenate([self._take_turns(instances, part) for part in np.array_split(coalitions, turns)])

    def _take_turns(self, instances: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        """One explanation stands for all the pools, so their answers must agree."""
        turns = [_timed_on(pool, partial(predict_one_by_one, pool, instances, coalitions)) for pool in self._pools]
        if not all(np.allclose(turn.result, turns[-1].result, rtol=0, atol=TOLERANCE) for turn in turns):
            raise EsvbenchError(f"The model's answers differ between 1 and {self._pools[-1].size} workers.")
        self.seconds += [turn.seconds for turn in turns]
        self.projected_seconds += [turn.projected_seconds for turn in turns]
        return turns[-1].result


def _timed_on(pool: ProjectingPool, call: Callable[[], Any]) -> Timed[Any]:
    start = pool.projected_clock()
    result, seconds = timed(call)
    return Timed(result, seconds, pool.projected_clock() - start)
