"""Where compiled kernels are kept.

Numba's own cache is not read from a folder that cannot be written to, and it misses an edit to a helper in another
file. It has no public way to change either, so this extends its private classes. tests/test_compiling.py guards them.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba.core import caching

_PACKAGE = Path(__file__).parent.parent


@cache
def source_checksum() -> str:
    """Of all the files that hold kernels or their helpers."""
    checksum = 0
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if b"system.jit import" in source or b"from numba" in source:
            checksum = zlib.crc32(source, checksum)
    return f"{checksum:08x}"


class _ByContent:
    """File times are lost when an installation is copied, as into a container image."""

    def get_source_stamp(self) -> str:
        return source_checksum()


class _ChosenFolder(_ByContent, caching.UserProvidedCacheLocator):
    """NUMBA_CACHE_DIR, if it is set."""


class _Installation(_ByContent, caching.InTreeCacheLocator):
    pass


class _HomeFolder(_ByContent, caching.UserWideCacheLocator):
    pass


def _cache_class(*locators: type) -> type:
    """A cache in the first of those places that passes its test of being writable."""
    files = type("Files", (caching.CompileResultCacheImpl,), {"_locator_classes": list(locators)})
    return type("Cache", (caching.FunctionCache,), {"_impl_class": files})


def _for_reading(locator: type) -> type:
    return type(locator.__name__, (locator,), {"ensure_cache_path": lambda self: None})


_WRITABLE = _cache_class(_ChosenFolder, _Installation, _HomeFolder)
_READABLE = [_cache_class(_for_reading(locator)) for locator in (_ChosenFolder, _Installation)]


def writable_folder() -> Path | None:
    """The folder under which newly compiled kernels are kept."""
    path = KernelCache(writable_folder).cache_path
    if path is None:
        return None
    return _PACKAGE if Path(path).name == "__pycache__" else Path(path).parent


class KernelCache(caching.NullCache):
    """Reads what was compiled ahead, even where it cannot write. It touches no file until its kernel is called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @property
    def cache_path(self) -> str | None:
        return self._writable.cache_path

    def load_overload(self, signature: Any, context: Any) -> Any:
        for readable in _READABLE:
            with suppress(OSError, RuntimeError):  # The second means that no folder was chosen.
                if compiled := readable(self._function).load_overload(signature, context):
                    return compiled
        return self._writable.load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs only the time to compile again.
            self._writable.save_overload(signature, compiled)

    @cached_property
    def _writable(self) -> Any:
        try:
            return _WRITABLE(self._function)
        except RuntimeError:  # No folder is writable.
            return caching.NullCache()
