"""Passing the data through a pipeline's per-column steps once, and mixing rows behind them."""

from esvbench.explaining.checks.shortcut import FEWEST_MIXES
from esvbench.explaining.request import SHAPLEY, Request
from esvbench.explaining.shortcuts.base import MIXES_PER_SINGLE_ROW, ModelParts
from esvbench.games.tabular import TabularModel


def last_step_model(parts: ModelParts) -> TabularModel | None:
    """The last step, with the data as it reaches that step."""
    if parts.last_step.encoder is None:
        return None
    return TabularModel(parts.last_step.output, parts.data_at_last_step)


def rows_for_checking(parts: ModelParts, request: Request) -> int:
    """The model rows that checking this shortcut adds for one explained row."""
    mixes = 2 * (FEWEST_MIXES + MIXES_PER_SINGLE_ROW)  # Both the whole pipeline and its last step get them.
    base_value = parts.aligned.data.background_size if SHAPLEY in request.methods else 0
    return 1 + mixes + base_value
