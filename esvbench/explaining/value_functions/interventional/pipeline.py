"""Passing the data through a pipeline's per-column steps once, and mixing rows behind them."""

from functools import partial

from esvbench.errors import ModelError
from esvbench.explaining.budget import MOST_CHECK_ROWS, affordable_check_rows
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import FEWEST_MIXES, Disagreement
from esvbench.explaining.value_functions.base import StandIn
from esvbench.explaining.value_functions.reading import MIXES_PER_SINGLE_ROW, CallReading
from esvbench.explaining.value_functions.routes import PIPELINE
from esvbench.games.tabular import TabularModel


def read_stand_in(reading: CallReading, checked: CheckedModel, has_base_value: bool) -> StandIn | None:
    if reading.model.last_step.encoder is None:
        return None
    last_step = TabularModel(reading.model.last_step.output, reading.data_at_last_step)

    # The last step gets the row itself, and both it and the whole pipeline get the mixes.
    check_rows = 1 + 2 * (FEWEST_MIXES + MIXES_PER_SINGLE_ROW)
    check_rows += checked.data.background_size if has_base_value else 0
    if (budget := reading.call.request.budget) is not None:
        wanted = MOST_CHECK_ROWS + check_rows
        if affordable_check_rows(last_step.game(0, [0], partial(map, last_step)), budget, wanted) < wanted:
            return None

    check = reading.stand_in_check(checked)
    try:
        check.check_stand_in(last_step)
    except ModelError as error:
        check.refuse_if_form_matters()
        raise Disagreement(f"the last step failed by itself ({error})") from error
    return StandIn(PIPELINE, last_step, check, check_rows)
