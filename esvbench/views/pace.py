"""How long the rest of a job will take, judged only from steady work."""

from typing import NamedTuple

_SHORTEST_STRETCH = 2.0  # In seconds.
_STRETCH_SHARE = 0.25  # Of the time so far, so that a long job is judged over long stretches.
_STEADY_RATIO = 1.4


class _Mark(NamedTuple):
    seconds: float
    fraction: float


class Pace:
    """Cuts the time into stretches. The first steps of a job are often slow, so two stretches in a row must agree."""

    def __init__(self) -> None:
        self._first: _Mark | None = None
        self._latest = _Mark(0, 0)
        self._rate = 0.0  # In the latest stretch.

    def seconds_left(self, now: float, fraction: float) -> float | None:
        """None unless a steady stretch ends now."""
        if self._first is None or fraction < self._latest.fraction:  # Another method starts again from 0.
            self._first = self._latest = _Mark(now, fraction)
            self._rate = 0.0
            return None
        elapsed, done = now - self._latest.seconds, fraction - self._latest.fraction
        if not done or elapsed < max(_SHORTEST_STRETCH, _STRETCH_SHARE * (now - self._first.seconds)):
            return None
        earlier, self._rate, self._latest = self._rate, done / elapsed, _Mark(now, fraction)
        is_steady = max(earlier, self._rate) <= _STEADY_RATIO * min(earlier, self._rate)
        return (1 - fraction) / self._rate if is_steady else None
