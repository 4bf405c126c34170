"""The few rows on which a model is checked."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from esvbench.data.base import Mixes
from esvbench.data.containers import Container, form_of, missing_counts, take_rows

MOST_PROBES = 8


class Side:
    """The explained rows, or the background.

    Args:
        own: As the user gave them, if the model could take that.
        fetch: Rows by number, in the form that the two sides share.
        sample: Look at only this many.
    """

    def __init__(
        self, name: str, own: Container | None, fetch: Callable[[np.ndarray], Container], size: int, sample: int | None
    ) -> None:
        self.name, self._own, self.fetch, self.numbers = name, own, fetch, _spaced(size, sample)

    @cached_property
    def was_converted(self) -> bool:
        return self._own is not None and form_of(self._own) != form_of(self.fetch(self.numbers[:1]))

    @cached_property
    def gaps(self) -> np.ndarray:
        """The missing cells in each of `numbers`."""
        is_whole = self._own is not None and self._own.shape[0] == self.numbers.size
        return missing_counts(self._own if is_whole else self.fetch(self.numbers))

    def as_given(self, numbers: np.ndarray) -> Container:
        return take_rows(self._own, numbers)

    def most_telling(self, count: int, seeks_gaps: bool) -> np.ndarray:
        """The row with the most missing cells, and others from all over."""
        places = _spaced(self.numbers.size, count).tolist()
        if seeks_gaps and self.numbers.size > 1:
            places = list(dict.fromkeys([int(self.gaps.argmax()), *places]))
        return self.numbers[places[:count]]


def probe_mixes(rows: np.ndarray, background_rows: np.ndarray, players: int, most: int) -> Mixes:
    """The first of those explained rows, then the background rows, then different mixes of both kinds."""
    places, present = _patterns(players, background_rows.size, most)
    return Mixes(rows[np.arange(places.size) % rows.size], np.append(background_rows, 0)[places], present)


def after_whole_rows(rows: np.ndarray, mixes: Mixes) -> Mixes:
    """Those explained rows, and then the mixes, for one call."""
    whole = Mixes(rows, np.zeros_like(rows), np.ones((rows.size, mixes.present.shape[1]), bool))
    return Mixes(*map(np.concatenate, zip(whole, mixes, strict=True)))


@lru_cache(maxsize=4)
def _patterns(players: int, background_rows: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's place among the background rows, and its present players."""
    places = np.r_[0, np.arange(most - 1) % max(1, background_rows)]
    present = np.random.default_rng(0).random((most, players)) < 0.5
    present[0], present[1 : 1 + background_rows] = True, False
    firsts: dict[tuple[int, bytes], int] = {}
    for probe in range(most):
        firsts.setdefault((0 if present[probe].all() else places[probe], present[probe].tobytes()), probe)
    kept = list(firsts.values())
    return places[kept], present[kept]


def _spaced(size: int, most: int | None) -> np.ndarray:
    return np.arange(size) if most is None or size <= most else np.arange(most) * (size - 1) // max(1, most - 1)
