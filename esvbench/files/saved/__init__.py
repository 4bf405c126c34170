"""Saving results, and loading those of every format version."""

import os
from typing import Any

from esvbench.files.documents import Format, read_document, reading, write_document
from esvbench.files.saved import version_1, version_2, version_3
from esvbench.results.base import Result, Results, as_results
from esvbench.results.lime import LimeExplanation, LimeResults
from esvbench.results.many import ShapleyResults
from esvbench.results.patterns import PatternExplanation, PatternResults
from esvbench.results.shapley import Explanation
from esvbench.system.signatures import public

FORMAT = Format("esvbench explanation", version=3)
_READERS = {1: version_1.read, 2: version_2.read, 3: version_3.read}

Loaded = Explanation | LimeExplanation | PatternExplanation | ShapleyResults | LimeResults | PatternResults


def save(result: Result | Results[Any], path: str | os.PathLike[str]) -> None:
    key = "result" if isinstance(result, Result) else "results"
    write_document(path, FORMAT, {key: version_3.content(as_results(result))})


@public
def load(path: str | os.PathLike[str]) -> Loaded:
    """Reads the result that `save` wrote to a .json file, in this release or an earlier one. This runs no code.

    Args:
        path: The file.

    Returns:
        A result of the type that was saved, such as an `Explanation` or `ShapleyResults`.

    Example:
        >>> import esvbench
        >>> esvbench.solve([0, 1, 2, 5], names=["Ann", "Bob"]).save("game.json")
        >>> esvbench.load("game.json").shapley.to_dict()
        {'Ann': 2.0, 'Bob': 3.0}
    """
    version, document = read_document(path, FORMAT)
    is_one_row = "result" in document
    with reading(path, "a saved explanation"):
        results: Any = _READERS[version](document["result" if is_one_row else "results"])
        results[:1].to_frame()  # Fails now, and not on first use, if the fields do not fit together.
        return results[0] if is_one_row else results
