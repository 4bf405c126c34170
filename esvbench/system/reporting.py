"""Progress from long loops that lie far below the call that shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(show: Callable[[float], None]) -> Iterator[None]:
    with _listener.set(show):
        yield


def reported[T](items: Iterable[T], count: int) -> Iterator[T]:
    """The same items. After each, any listener is told the finished fraction."""
    show = _listener.get()
    for done, item in enumerate(items, 1):
        yield item
        if show:
            show(done / count)
