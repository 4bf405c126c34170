"""What would shorten a long job."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from esvbench.explaining.budget import DEFAULT_BUDGET
from esvbench.explaining.job import Job
from esvbench.explaining.request import SHAPLEY
from esvbench.games.forest.model import ForestModel
from esvbench.system.threads import available_cores

_SMALL_BACKGROUND = 100
_ROUGHER = 5

Spelling = Callable[[str, Any], str]


class _Change(NamedTuple):
    options: dict[str, Any]
    effect: str


def in_python(option: str, value: Any) -> str:
    return f'{option}="{value}"' if isinstance(value, str) else f"{option}={value}"


def on_command_line(option: str, value: Any) -> str:
    return f"--{option.replace('_', '-')} {value}"


def advice(jobs: list[Job], is_serial: bool, background_rows: int, spell: Spelling) -> str:
    changes = [change for job in jobs[:1] for change in _changes(job, is_serial)]
    if background_rows > 2 * _SMALL_BACKGROUND:
        changes.append(_Change({"background_sample": _SMALL_BACKGROUND}, "fewer background rows"))
    spelled = [f"{' with '.join(map(spell, own.options, own.options.values()))} ({own.effect})" for own in changes]
    return "To shorten it: " + "; ".join([*spelled, "or fewer rows"] if spelled else ["fewer rows"]) + "."


def _changes(job: Job, is_serial: bool) -> Iterator[_Change]:
    request = job.request
    if SHAPLEY in request.methods:
        has_link = isinstance(job.model, ForestModel) and job.model.link.curve != "identity"
        if has_link or job.has_linear_raw_score:
            yield _Change({"model_output": "raw"}, "exact values of the raw score, far faster")
        budget = request.budget or DEFAULT_BUDGET
        is_exact = (
            request.solver != "estimate"
            and job.model.game(0, [0], partial(map, job.model)).table_cost(budget) <= budget
        )
        rougher = {"precision": min(0.5, round(_ROUGHER * (request.precision or 0.01), 6))}
        yield (
            _Change({"solver": "estimate"} | rougher, "an estimate")
            if is_exact
            else _Change(rougher, "a rougher estimate")
        )
    if is_serial and job.model.calls_model and available_cores() > 1:
        yield _Change({"workers": available_cores()}, "a process for each core")
