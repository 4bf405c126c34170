"""Saving results, and loading those of every format version."""

import os
from typing import Any

from esvbench.files.documents import Format, read_document, reading, write_document
from esvbench.files.saved import version_1, version_2
from esvbench.results.base import Result

FORMAT = Format("esvbench explanation", version=3)
_READERS = {1: version_1.read, 2: version_2.read, 3: version_2.read}


def save(result: Any, path: str | os.PathLike[str]) -> None:
    is_one_row = isinstance(result, Result)
    content = version_2.content(result.as_results() if is_one_row else result)
    write_document(path, FORMAT, {"result" if is_one_row else "results": content})


def load(path: str | os.PathLike[str]) -> Any:
    """Restore a result, or a `Results`, from the file that its `save` wrote. This runs no code."""
    version, document = read_document(path, FORMAT)
    is_one_row = "result" in document
    with reading(path, "a saved explanation"):
        results = _READERS[version](document["result" if is_one_row else "results"])
        results[:1].to_frame()  # Fails now, and not on first use, if the fields do not fit together.
        return results[0] if is_one_row else results
