"""Writing a file so that it is either complete or untouched."""

import json
import math
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from esvbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*(?![+-]\d*\.?\d+(e[+-]?\d+)?$)[=+\-@]")


def printable(text: object) -> str:
    """Text with control characters spelled out, so that it cannot steer a terminal or break a page."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def spreadsheet_text(text: object) -> str:
    """Text that a spreadsheet will not run as a formula."""
    shown = printable(text)
    return f"'{shown}" if _FORMULA.match(shown) else shown


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose content replaces the file only once it is all on disk."""
    target = Path(path).resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    from esvbench.files.spreadsheets import escaped_frame  # The command line's help must not wait for pandas.

    write_text(path, escaped_frame(frame).to_csv(index=False, lineterminator="\n"))


def json_text(content: Any, indent: int | None = 1) -> str:
    """Strict JSON, in which a number that is not finite becomes null."""
    return json.dumps(_without_infinities(content), indent=indent, default=str) + "\n"


def _without_infinities(content: Any) -> Any:
    if isinstance(content, dict):
        return {str(key): _without_infinities(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_without_infinities(value) for value in content]
    return None if isinstance(content, float) and not math.isfinite(content) else content


def prepare_folder(folder: Path) -> None:
    """Create the folder and prove that it takes files, before any long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from error


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other runs out of the folder. The system drops the lock when this process ends."""
    import filelock

    prepare_folder(folder)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is writing to {folder}; wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def prepare_output(path: Path, suffixes: Iterable[str], inputs: Iterable[Path]) -> None:
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this command; choose another name for --out.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out must end in one of {', '.join(suffixes)}; got {path.name}.")
    prepare_folder(path.parent)
