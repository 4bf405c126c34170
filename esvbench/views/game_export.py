"""A solved game as a file, and as a record for JSON. Where values of groups are wanted, the first result has them."""

from pathlib import Path
from typing import Any

import pandas as pd

from esvbench.files.groups import SUFFIXES, write_groups, write_listed
from esvbench.results.base import Result, as_results
from esvbench.results.overview import Overview
from esvbench.views import export, lines
from esvbench.views.report_options import ReportOptions
from esvbench.views.sections import SHOWN_LINES, Section, leading_lines


def record(results: list[Result], index: pd.Series | None) -> dict[str, Any]:
    listed = {} if index is None else {"index": index.name, "index_values": _index_frame(index).to_dict("records")}
    return lines.record(results) | listed


def write(path: Path, results: list[Any], index: pd.Series | None) -> None:
    """Writes a picture of all the results, or else the index, every group's value, or an estimate's groups."""
    first = results[0]
    if path.suffix.lower() not in SUFFIXES:
        export.write(path, [Overview.of(as_results(result)) for result in results], lambda _: [], ReportOptions())
    elif index is not None:
        write_listed(path, _index_frame(index))
    elif first.exact:
        write_groups(path, first.every_group_value(), list(map(str, first.features)))
    else:
        write_listed(path, first.listed_groups())


def index_section(index: pd.Series) -> Section:
    largest = index.iloc[(-index.abs().to_numpy()).argsort(kind="stable")[:SHOWN_LINES]]
    frame = pd.DataFrame({"players": largest.index.to_numpy(), "value": largest.to_numpy()})
    return leading_lines(str(index.name), ["By falling size of value."], frame, len(index))


def _index_frame(index: pd.Series) -> pd.DataFrame:
    sets = index.index.to_numpy()
    return pd.DataFrame({"group": sets, "size": list(map(len, sets)), "value": index.to_numpy()})
