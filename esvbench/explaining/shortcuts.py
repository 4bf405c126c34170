"""Ways around calling the whole model. One that fails, or disagrees with the model, is not taken."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from esvbench.adapters.base import Adapter, Split
from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Data
from esvbench.data.dense import DenseData
from esvbench.data.encoding import encode
from esvbench.data.sparse import SparseData
from esvbench.errors import ModelError
from esvbench.explaining.budget import MOST_CHECK_ROWS
from esvbench.explaining.check import CheckedModel, check_model
from esvbench.explaining.request import SHAPLEY, Request
from esvbench.explaining.targets import needs_classes, target_columns
from esvbench.explaining.tolerance import is_close
from esvbench.games.base import Games
from esvbench.games.linear import LinearGames, linear_scores
from esvbench.games.tabular import TabularModel

_CHECKED_ROWS = 8


class ReadGames(NamedTuple):
    """All the rows' games, read off the model's own structure."""

    games: Games
    output: Output
    targets: np.ndarray  # rows x targets of columns.
    is_worth_spreading: bool = True  # Over workers.


def behind_encoder(adapter: Adapter, output: Output, data: Data) -> TabularModel | None:
    """The last step of a pipeline whose other steps each read one column, with the data as it reaches that step."""
    split = adapter.split(output)
    if split is None or split.encoder is None:
        return None
    encoded = data_at_last_step(split, data)
    return None if encoded is None else TabularModel(split.output, encoded)


def data_at_last_step(split: Split | None, data: Data) -> Data | None:
    """Encoded, if the model has an encoder. None if that cannot be applied column by column."""
    if split is None or split.encoder is None:
        return data
    try:
        encoded = encode(data, split.encoder)
    except Exception:  # The whole model will fail in the same way, and that is the error to report.
        return None
    return None if encoded is None else encoded.detached()


def agrees(shortcut: TabularModel, check: CheckedModel) -> bool:
    try:
        return check.probes is not None and check.agrees(shortcut(check.probes))
    except ModelError:
        return False


def check_briefly(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> CheckedModel:
    """For a model whose structure will give the answer, so that it need not be asked about every row."""
    shapley_alone = replace(request, methods=(SHAPLEY,))
    return check_model(
        adapter, output, aligned, shapley_alone, MOST_CHECK_ROWS, has_shortcut=True, sample=_CHECKED_ROWS
    )


def read_linear_games(adapter: Adapter, output: Output, aligned: Aligned, request: Request) -> ReadGames | None:
    split = adapter.split(output)
    terms = (split.output if split else output).linear_terms
    if terms is None:
        return None
    check = check_briefly(adapter, output, aligned, request)
    output = check.output
    if (data := data_at_last_step(split, aligned.data)) is None:
        return None
    if (matrices := _matrices(data)) is None or terms.coefficients.shape != (output.width, data.players.owners.size):
        return None
    background, rows = matrices
    assert check.probes is not None
    if not check.agrees(linear_scores(terms, data.mix(check.probes))):
        return None
    if not is_close(linear_scores(terms, rows[check.rows]), check.scores, check.tolerance):
        return None

    classes = output.classes_by_rule(linear_scores(terms, rows)) if needs_classes(output, request) else None
    targets = target_columns(output, request, data.row_count, classes)
    games = LinearGames(terms, background, rows, data.players, targets)
    # A gap in a row that the check did not see. The model will say what it makes of that.
    is_finite = all(np.isfinite(own.empty_values + own.full_values).all() for own in games.additive())
    return ReadGames(games, output, targets, is_worth_spreading=False) if is_finite else None


def _matrices(data: Data) -> tuple[np.ndarray, np.ndarray] | None:
    """The background and the explained rows, as matrices of numbers."""
    if isinstance(data, DenseData | SparseData):
        return data.background_matrix, data.row_matrix
    try:
        return np.asarray(data.background(slice(None)), np.float64), np.asarray(data.rows(slice(None)), np.float64)
    except (TypeError, ValueError):
        return None
