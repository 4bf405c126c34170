"""Asking a game about a few coalitions again.

That shows whether it is random, whether the workers and the cache have the same game, or how noisy it is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from esvbench.errors import ModelError
from esvbench.explaining.checks.tolerance import is_close, tolerance_for
from esvbench.files.cache import CallCache
from esvbench.games.called import CalledGame, Caller, keys_of, masks_of
from esvbench.games.tables import masks_to_coalitions
from esvbench.system.workers import workers_disagree

_MOST_REPEATS = {False: 4, True: 12}  # By whether the game is noisy.
_CALLS_PER_REPEAT = 16
_SMALLEST_PROBE = 0.3  # As a share of the players.


class Callers(NamedTuple):
    here: Caller  # In this process.
    workers: Caller  # The same one, if there are no workers.


class Checked(NamedTuple):
    calls: int  # As if there were no cache.
    deviation: float = 0.0  # Of one answer, widened for so few repeats.


def repeat_count(players: int, budget: int | None, noisy: bool) -> int:
    """Repeats never cost an exact answer."""
    if budget is None:
        return _MOST_REPEATS[noisy]
    spare = budget - (1 << players)
    return min(_MOST_REPEATS[noisy], spare if spare >= 0 else budget // _CALLS_PER_REPEAT)


def check_steady(game: CalledGame, callers: Callers, cache: CallCache | None, repeats: int) -> Checked:
    """On the full coalition and some smaller ones. This process answers first, and the workers repeat.

    Where there is a cache, its values are the first answers.
    """
    chances = np.linspace(1, _SMALLEST_PROBE, max(1, repeats))[:, None]
    probes = np.unique(np.random.default_rng(0).random((chances.size, game.players)) < chances, axis=0)
    if cache and cache.values:
        _check_cache(cache, callers, game.players)
        game(probes)
    else:
        first = callers.here(probes)
        if repeats:
            _check_repeats(callers, probes, first)
        if cache and not cache.start(keys_of(probes), first):
            _check_cache(cache, callers, game.players)
        game.learn(probes, first)
    return Checked(len(probes) * (2 if repeats else 1))


def measure_noise(game: CalledGame, callers: Callers, cache: CallCache | None, repeats: int) -> Checked:
    """On the coalitions whose noise weighs most: of everyone, of nobody, of all but one, and of one."""
    everyone, alone = np.ones(game.players, bool), np.eye(_MOST_REPEATS[True] // 4, game.players, dtype=bool)
    probes = np.array([probe for one in alone for probe in (everyone, ~everyone, ~one, one)])[: max(1, repeats)]
    if cache:
        if cache.seems_other_game:
            callers.here(probes[:4])
        cache.check_identity()
    first = game(probes)[:, 0]
    if not repeats:
        return Checked(1, np.inf)
    deviation = np.sqrt(np.mean((callers.workers(probes) - first) ** 2) / 2)
    freedom = max(1, repeats // 2)  # Some repeats share their first answer.
    return Checked(repeats + len(set(keys_of(probes))), float(deviation * stdtrit(freedom, 0.975) / 1.96))


def _check_repeats(callers: Callers, probes: np.ndarray, first: np.ndarray) -> None:
    """In reverse order, so that noise which follows the position in a batch shows too."""
    mismatch = _mismatch(first, callers.workers(probes[::-1])[::-1])
    if not mismatch:
        return
    mismatch_here = mismatch if callers.workers is callers.here else _mismatch(first, callers.here(probes[::-1])[::-1])
    if mismatch_here:
        raise ModelError(
            f"The game gave {mismatch_here.first} and then {mismatch_here.second} for the same coalition. "
            "Seed whatever is random in it, or say that it is noisy."
        )
    raise workers_disagree(f"for the same coalition, the game gave {mismatch.first} here and {mismatch.second} there")


def _check_cache(cache: CallCache, callers: Callers, players: int) -> None:
    """On the coalitions where two like games would most likely differ: the extremes, and those next to the middle."""
    masks, values = masks_of(list(cache.values)), np.array(list(cache.values.values()))
    sizes, is_high = np.array([mask.bit_count() for mask in masks]), values > (values.min() + values.max()) / 2
    small_high, large_low = np.where(is_high, sizes, players + 1).argmin(), np.where(is_high, -1, sizes).argmax()
    chosen = np.unique([values.argmax(), values.argmin(), small_high, large_low, len(masks) // 3, 2 * len(masks) // 3])
    probes = masks_to_coalitions([masks[index] for index in chosen], players)
    answers = callers.here(probes)
    if mismatch := _mismatch(values[chosen], answers):
        raise cache.other_game(f"for the same coalition, it gave {mismatch.first} and then {mismatch.second}")
    cache.check_identity()
    if callers.workers is not callers.here:
        _check_repeats(callers, probes, answers)


class _Mismatch(NamedTuple):
    first: str
    second: str


def _mismatch(first: np.ndarray, second: np.ndarray) -> _Mismatch | None:
    """The two answers that differ most, unless all agree."""
    if is_close(first, second, tolerance_for(first[:, None], second[:, None])):
        return None
    index = np.abs(first - second).argmax()
    return _Mismatch(f"{first[index]:.12g}", f"{second[index]:.12g}")
