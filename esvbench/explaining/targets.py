"""Which of the model's scores are explained."""

import numpy as np

from esvbench.adapters.output import Output
from esvbench.errors import InputError
from esvbench.explaining.request import Request


def explains_each_rows_class(output: Output, request: Request) -> bool:
    """Whether each row is explained for its own predicted class."""
    return not request.targets and len(output.classes or ()) > 2


def target_columns(output: Output, request: Request, rows: int, classes: np.ndarray | None) -> np.ndarray:
    """rows x targets. The default is the second of two classes, or else the column of each row's class."""
    if explains_each_rows_class(output, request):
        assert classes is not None
        return classes[:, None]
    if len(request.targets) > max(output.width or 1, len(output.classes or ())):
        raise InputError(
            f"target lists {len(request.targets):,} values, which is more than the model has classes or outputs. "
            "It chooses what to explain, and does not take the rows' labels."
        )
    if request.wants_all_targets and (output.classes or output.width != 1):
        columns = list(range(len(output.classes or ()) or output.width or 1))
    elif request.targets:
        columns = list(dict.fromkeys(map(output.find_column, request.targets)))
    elif output.is_multilabel:
        raise InputError("The model predicts several labels at once; choose one by number with target.")
    elif output.classes is None and output.width != 1:
        raise InputError(f"The model has {output.width} outputs; choose one by number with target.")
    else:
        columns = [len(output.classes or [None]) - 1]
    return np.broadcast_to(columns, (rows, len(columns)))
