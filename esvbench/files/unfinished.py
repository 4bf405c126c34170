"""The finished parts of a long job, kept in a folder beside its output until that is written."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from esvbench.errors import InputError
from esvbench.files.documents import Format, read_document, reading, write_document
from esvbench.files.saved import version_2
from esvbench.files.writing import holding, replacing
from esvbench.results.overview import Overview
from esvbench.results.rows import Sources
from esvbench.solvers.groups.sizes import SizeSums

_FORMAT = Format("esvbench part", version=1)
_RESULT_FIELDS = ("first_rows", "sample")


class Part(NamedTuple):
    overviews: list[Overview]  # For each method and target.
    lines: dict[str, bytes]  # By suffix, a whole file of its rows.


class Parts:
    """A part's lines are written first, and then the file that vouches for them.

    Args:
        open_folder: Makes the folder, or takes it over. A job of one part needs none.
        fingerprint: Tells this job from any other.
    """

    def __init__(self, open_folder: Callable[[], Path], fingerprint: Callable[[], str]) -> None:
        self._open_folder, self._fingerprint = open_folder, fingerprint
        self.overviews: list[Overview] = []
        self.saved_rows, self.is_delivered = 0, False
        self._stems: list[Path] = []
        self._last_lines: dict[str, bytes] | None = None

    @property
    def rows(self) -> int:
        return self.overviews[0].rows if self.overviews else 0

    def add(self, part: Part, is_last: bool) -> None:
        """The last part stays in memory, since the output follows at once."""
        if is_last:
            self._last_lines = part.lines
        else:
            stem = self._next_stem()
            for suffix, content in part.lines.items():
                with replacing(stem.with_suffix(suffix)) as stream:
                    stream.write(content)
            overviews = list(map(_overview_content, part.overviews))
            write_document(stem.with_suffix(".done"), _FORMAT, {"job": self._job, "overviews": overviews})
            self._note_saved(stem, part.overviews)
        self._count(part.overviews)

    def restore(self) -> None:
        while (path := (stem := self._next_stem()).with_suffix(".done")).exists():
            saved = read_document(path, _FORMAT).content
            if saved.get("job") != self._job:
                raise InputError(
                    f"{path.parent} is of a job with another model, other data or other options; "
                    "give the same ones, or delete that folder."
                )
            with reading(path, "a finished part"):
                overviews = list(map(_read_overview, saved["overviews"]))
            self._note_saved(stem, overviews)
            self._count(overviews)

    def lines(self, suffix: str) -> Iterator[bytes]:
        yield from (stem.with_suffix(suffix).read_bytes() for stem in self._stems)
        if self._last_lines is not None:
            yield self._last_lines[suffix]

    def mark_delivered(self) -> None:
        """The output files are complete, so the folder may go."""
        self.is_delivered = True

    @cached_property
    def _folder(self) -> Path:
        return self._open_folder()

    @cached_property
    def _job(self) -> str:
        return self._fingerprint()

    def _next_stem(self) -> Path:
        return self._folder / f"from-{self.rows:09}"

    def _note_saved(self, stem: Path, overviews: list[Overview]) -> None:
        self._stems.append(stem)
        self.saved_rows += overviews[0].rows

    def _count(self, overviews: list[Overview]) -> None:
        self.overviews = (
            [known + new for known, new in zip(self.overviews, overviews, strict=True)] if self.overviews else overviews
        )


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
    """Without the studied rows, whose groups cannot all be saved."""
    results = {name: list(map(version_2.content, getattr(overview, name))) for name in _RESULT_FIELDS}
    by_class = {label: vars(sums) for label, sums in overview.by_class.items()}
    return vars(overview) | results | {"by_class": by_class, "studied": []}


def _read_overview(saved: dict[str, Any]) -> Overview:
    results = {name: list(map(version_2.read, saved[name])) for name in _RESULT_FIELDS}
    by_class = {label: SizeSums(**sums) for label, sums in saved["by_class"].items()}
    fields: dict[str, Any] = saved | results | {"by_class": by_class, "sources": Sources(*saved["sources"])}
    return Overview(**fields)
