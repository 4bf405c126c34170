"""The finished parts of a long job, kept in a folder beside its output until that is written."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from esvbench.errors import InputError
from esvbench.files.documents import Format, read_document, reading, write_document
from esvbench.files.saved import version_3
from esvbench.files.writing import holding, replacing, write_text
from esvbench.results.overview import Overview
from esvbench.results.rows import Sources
from esvbench.solvers.groups.sizes import SizeSums

_FORMAT = Format("esvbench part", version=3)
_SUMMARY = ".summary"


class Part(NamedTuple):
    overviews: list[Overview]  # For each method and target.
    lines: dict[str, bytes]  # By suffix, a whole file of its rows.
    numbers: np.ndarray  # A few for each row, by which to know the model again.


@dataclass
class SavedPart:
    rows: range  # Among the job's rows.
    stem: Path
    overviews: list[Overview]
    numbers: np.ndarray


class Parts:
    """The job's rows in order. A part's files are written first, and then the `.done` file with their checksums.

    Args:
        open_folder: Makes the folder, or takes it over. A job of one part needs none.
        fingerprint: Tells this job from any other.
    """

    def __init__(self, open_folder: Callable[[], Path], fingerprint: Callable[[], str]) -> None:
        self._open_folder = open_folder
        self._fingerprint = fingerprint
        self.overviews: list[Overview] = []
        self.saved_rows = 0
        self.is_delivered = False  # Once the output files are complete, the folder may go.
        self.restored: list[SavedPart] = []  # A stopped job's parts that have not been reached yet, in order.
        self._stems: list[Path] = []
        self._last_lines: dict[str, bytes] | None = None

    @property
    def rows(self) -> int:
        """How many are finished from the first one on, with none missing between."""
        return self.overviews[0].rows if self.overviews else 0

    def add(self, part: Part, is_last: bool) -> None:
        """The last part stays in memory, since the output follows at once."""
        if is_last:
            self._last_lines = part.lines
        else:
            self._save(part)
        self._count(part.overviews)

    def restore(self) -> None:
        """Find the parts that are whole. The rows of any other are simply missing."""
        for path in sorted(self._folder.glob("from-*.done")):
            stem = path.with_suffix("")
            if not _is_whole(stem):
                continue
            saved = read_document(stem.with_suffix(_SUMMARY), _FORMAT).content
            if saved["job"] != self._job:
                raise self.other_job("another model, other data or other options")
            rows = range(saved["start"], saved["start"] + len(saved["numbers"]))
            if not self.restored or self.restored[-1].rows.stop <= rows.start:  # A lost part may have been put back.
                overviews = list(map(_read_overview, saved["overviews"]))
                self.restored.append(SavedPart(rows, stem, overviews, saved["numbers"]))
        self.saved_rows = sum(len(part.rows) for part in self.restored)

    def next_missing(self, total: int) -> range:
        """Take in the restored parts that come next, and give the rows from there to the next restored part."""
        while self.restored and self.restored[0].rows.start == self.rows:
            part = self.restored.pop(0)
            self._stems.append(part.stem)
            self._count(part.overviews)
        return range(self.rows, self.restored[0].rows.start if self.restored else total)

    def other_job(self, difference: str) -> InputError:
        self.saved_rows = 0  # They are of no use to this job, so it does not advise resuming.
        return InputError(f"{self._folder} is of a job with {difference}; give the same ones, or delete that folder.")

    def lines(self, suffix: str) -> Iterator[bytes]:
        for stem in self._stems:
            with reading(stem.with_suffix(suffix), "a finished part"):
                content = stem.with_suffix(suffix).read_bytes()
            yield content
        if self._last_lines is not None:
            yield self._last_lines[suffix]

    @cached_property
    def _folder(self) -> Path:
        return self._open_folder()

    @cached_property
    def _job(self) -> str:
        return self._fingerprint()

    def _save(self, part: Part) -> None:
        stem = self._folder / f"from-{self.rows:09}"
        for suffix, content in part.lines.items():
            with replacing(stem.with_suffix(suffix)) as stream:
                stream.write(content)
        overviews = list(map(_overview_content, part.overviews))
        summary = {"job": self._job, "start": self.rows, "overviews": overviews, "numbers": part.numbers}
        write_document(stem.with_suffix(_SUMMARY), _FORMAT, summary)
        write_text(stem.with_suffix(".done"), json.dumps(_checksums(stem, [*part.lines, _SUMMARY])))
        self._stems.append(stem)
        self.saved_rows += len(part.numbers)

    def _count(self, overviews: list[Overview]) -> None:
        if self.overviews:
            overviews = [known + new for known, new in zip(self.overviews, overviews, strict=True)]
        self.overviews = overviews


def _checksums(stem: Path, suffixes: Iterable[str]) -> dict[str, str]:
    return {suffix: hashlib.sha256(stem.with_suffix(suffix).read_bytes()).hexdigest() for suffix in suffixes}


def _is_whole(stem: Path) -> bool:
    try:
        checksums = json.loads(stem.with_suffix(".done").read_bytes())
        return _SUMMARY in checksums and checksums == _checksums(stem, checksums)
    except OSError, ValueError, TypeError:
        return False


@contextmanager
def keeping_parts(
    out: Path | None, fingerprint: Callable[[], str], resume: bool, tell: Callable[[str], None]
) -> Iterator[Parts]:
    """With no output file there is nothing to resume, and the folder is a temporary one."""
    with ExitStack() as stack:
        if out is None:
            yield Parts(lambda: Path(stack.enter_context(tempfile.TemporaryDirectory())), fingerprint)
            return
        folder = out.with_name(f"{out.name}.unfinished")

        def open_folder() -> Path:
            stack.enter_context(holding(folder))
            stack.callback(close_folder)
            return folder

        def close_folder() -> None:
            if parts.is_delivered or not any(folder.glob("*.done")):
                shutil.rmtree(folder, ignore_errors=True)
            elif parts.saved_rows:
                tell(f"{parts.saved_rows:,} finished rows are kept in {folder}; add --resume to complete the job.")

        parts = Parts(open_folder, fingerprint)
        if any(folder.glob("*.done")):
            if not resume:
                raise InputError(f"{folder} holds the finished rows of a stopped job; add --resume, or delete it.")
            parts.restore()
        yield parts


def _overview_content(overview: Overview) -> dict[str, Any]:
    """The studied rows are left out, since their groups cannot all be saved."""
    return {field.name: getattr(overview, field.name) for field in fields(overview)} | {
        "quantity": overview.quantity._asdict(),
        "by_class": {label: vars(sums) for label, sums in overview.by_class.items()},
        "first_rows": list(map(version_3.content, overview.first_rows)),
        "extremes": list(map(version_3.content, overview.extremes)),
        "sampled": list(map(version_3.content, overview.sampled)),
        "studied": [],
    }


def _read_overview(saved: dict[str, Any]) -> Overview:
    typed: dict[str, Any] = {
        "sources": Sources._make(saved["sources"]),
        "quantity": version_3.read_quantity(saved["quantity"]),
        "by_class": {label: SizeSums(**sums) for label, sums in saved["by_class"].items()},
        "first_rows": list(map(version_3.read, saved["first_rows"])),
        "extremes": list(map(version_3.read, saved["extremes"])),
        "sampled": list(map(version_3.read, saved["sampled"])),
    }
    return Overview(**(saved | typed))
