"""A solved game as a file, and as a record for JSON."""

from pathlib import Path
from typing import Any

import pandas as pd

from esvbench.files.groups import SUFFIXES, write_groups, write_listed
from esvbench.results.base import Result
from esvbench.results.overview import Overview
from esvbench.results.shapley import Explanation
from esvbench.solvers.indices import Index
from esvbench.views import export, lines


def index_of(result: Result, index: Index | None) -> pd.Series | None:
    return result.interaction_index(*index) if index and isinstance(result, Explanation) else None


def record(results: list[Result], index: pd.Series | None) -> dict[str, Any]:
    listed = {} if index is None else {"index": index.name, "index_values": _index_frame(index).to_dict("records")}
    return lines.record(results) | listed


def write(path: Path, results: list[Result], index: pd.Series | None) -> None:
    """A picture of all the results, or else the index, every group's value, or the groups that an estimate covers."""
    first = results[0]
    if path.suffix.lower() not in SUFFIXES:
        export.write(path, [Overview.of(own.as_results()) for own in results], lambda _: [])
    elif index is not None:
        write_listed(path, _index_frame(index))
    else:
        assert isinstance(first, Explanation)
        if first.exact:
            write_groups(path, first.every_group_value(), list(map(str, first.features)))
        else:
            write_listed(path, first.listed_groups())


def _index_frame(index: pd.Series) -> pd.DataFrame:
    sets = index.index.to_numpy()
    return pd.DataFrame({"group": sets, "size": list(map(len, sets)), "value": index.to_numpy()})
