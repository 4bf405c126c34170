"""Asking a game about a few coalitions again: to see that it is not random and is the cache's, or how noisy it is."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from esvbench.errors import ModelError
from esvbench.explaining.checks.tolerance import is_close, tolerance_for
from esvbench.files.cache import CallCache
from esvbench.games.called import CalledGame, Caller, keys_of, masks_of
from esvbench.games.tables import masks_to_coalitions

_MOST_REPEATS = {False: 4, True: 12}  # By whether the game is noisy.
_CALLS_PER_REPEAT = 16
_SMALLEST_PROBE = 0.3  # As a share of the players.


class Checked(NamedTuple):
    calls: int  # As if there were no cache.
    deviation: float = 0.0  # Of one answer, widened for so few repeats.


def repeat_count(players: int, budget: int | None, noisy: bool) -> int:
    """Repeats never cost an exact answer."""
    if budget is None:
        return _MOST_REPEATS[noisy]
    spare = budget - (1 << players)
    return min(_MOST_REPEATS[noisy], spare if spare >= 0 else budget // _CALLS_PER_REPEAT)


def check_steady(game: CalledGame, caller: Caller, cache: CallCache | None, repeats: int) -> Checked:
    """On the full coalition and some smaller ones. Where there is a cache, its values are the first answers."""
    chances = np.linspace(1, _SMALLEST_PROBE, max(1, repeats))[:, None]
    probes = np.unique(np.random.default_rng(0).random((chances.size, game.players)) < chances, axis=0)
    if cache and cache.values:
        _check_cache(cache, caller, game.players)
        game(probes)
    else:
        first = caller(probes)
        if repeats and (gap := _gap(first, caller(probes[::-1])[::-1])):
            raise ModelError(
                f"The game {gap} for the same coalition. Seed whatever is random in it, or say that it is noisy."
            )
        game.learn(probes, first)
    return Checked(len(probes) * (2 if repeats else 1))


def measure_noise(game: CalledGame, caller: Caller, repeats: int) -> Checked:
    """On the coalitions whose noise weighs most: of everyone, of nobody, of all but one, and of one."""
    everyone, alone = np.ones(game.players, bool), np.eye(_MOST_REPEATS[True] // 4, game.players, dtype=bool)
    probes = np.array([own for one in alone for own in (everyone, ~everyone, ~one, one)])[: max(1, repeats)]
    first = game(probes)[:, 0]
    if not repeats:
        return Checked(1, np.inf)
    deviation = np.sqrt(np.mean((caller(probes) - first) ** 2) / 2)
    freedom = max(1, repeats // 2)  # Some repeats share their first answer.
    return Checked(repeats + len(set(keys_of(probes))), float(deviation * stdtrit(freedom, 0.975) / 1.96))


def _check_cache(cache: CallCache, caller: Caller, players: int) -> None:
    """On the coalitions where two like games would most likely differ: the extremes, and those next to the middle."""
    masks, values = masks_of(list(cache.values)), np.array(list(cache.values.values()))
    sizes, is_high = np.array([mask.bit_count() for mask in masks]), values > (values.min() + values.max()) / 2
    small_high, large_low = np.where(is_high, sizes, players + 1).argmin(), np.where(is_high, -1, sizes).argmax()
    chosen = np.unique([values.argmax(), values.argmin(), small_high, large_low, len(masks) // 3, 2 * len(masks) // 3])
    if gap := _gap(values[chosen], caller(masks_to_coalitions([masks[place] for place in chosen], players))):
        raise cache.other_game(f"for the same coalition, it {gap}")


def _gap(first: np.ndarray, second: np.ndarray) -> str:
    """In words; empty if they agree."""
    if is_close(first, second, tolerance_for(first[:, None], second[:, None])):
        return ""
    place = np.abs(first - second).argmax()
    return f"gave {first[place]:.12g} and then {second[place]:.12g}"
