"""What would shorten a long job."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from esvbench.explaining.budget import DEFAULT_BUDGET
from esvbench.explaining.job import Job
from esvbench.explaining.request import DEFAULT_PRECISIONS, SHAPLEY, Request
from esvbench.games.forest.model import ForestModel
from esvbench.system.threads import available_cores
from esvbench.views.words import dropped_shortcut_notes

_SMALL_BACKGROUND, _SMALL_BUDGET = 100, 2000
_ROUGHER, _ROUGHEST = 5, 0.5

Spelling = Callable[[str, Any], str]


class _Change(NamedTuple):
    options: dict[str, Any]
    effect: str


def in_python(option: str, value: Any) -> str:
    return f'{option}="{value}"' if isinstance(value, str) else f"{option}={value}"


def on_command_line(option: str, value: Any) -> str:
    return f"--{option.replace('_', '-')} {value}"


def advice(job: Job | None, is_serial: bool, background_rows: int, dropped: dict[str, str], spell: Spelling) -> str:
    """There is no job where the answer is read off the model."""
    is_estimate = job is not None and _is_estimate(job)
    changes = list(_changes_to(job, is_estimate, is_serial)) if job else []
    if background_rows > 2 * _SMALL_BACKGROUND and not is_estimate:
        changes.append(_Change({"background_sample": _SMALL_BACKGROUND}, "fewer background rows"))
    shortening = "To shorten it: " + "; ".join([*_spelled(changes, spell), "fewer rows"]) + "."
    return " ".join([*dropped_shortcut_notes(dropped), shortening])


def game_advice(request: Request, is_serial: bool, has_cache: bool, spell: Spelling) -> str:
    changes = [_Change({"budget": min(_SMALL_BUDGET, (request.budget or DEFAULT_BUDGET) // _ROUGHER)}, "an estimate")]
    keeping = "" if has_cache else f" {spell('cache', 'calls.db')} would keep the finished calls."
    return "To shorten it: " + "; ".join(_spelled([*changes, *_more_workers(is_serial)], spell)) + "." + keeping


def _spelled(changes: list[_Change], spell: Spelling) -> list[str]:
    return [f"{' with '.join(map(spell, own.options, own.options.values()))} ({own.effect})" for own in changes]


def _more_workers(would_help: bool) -> list[_Change]:
    cores = available_cores()
    return [_Change({"workers": cores}, "a process for each core")] if would_help and cores > 1 else []


def _is_estimate(job: Job) -> bool:
    """Of Shapley values, judged by the first row."""
    request, game = job.request, job.model.game(0, [0], partial(map, job.model))
    budget = request.budget or DEFAULT_BUDGET
    return SHAPLEY in request.methods and (request.solver == "estimate" or game.table_cost(budget) > budget)


def _changes_to(job: Job, is_estimate: bool, is_serial: bool) -> Iterator[_Change]:
    if SHAPLEY in job.request.methods:
        has_link = isinstance(job.model, ForestModel) and job.model.link.curve != "identity"
        if has_link or job.has_linear_raw_score:
            yield _Change({"model_output": "raw"}, "exact values of the raw score, far faster")
        precision = min(_ROUGHEST, round(_ROUGHER * (job.request.precision or DEFAULT_PRECISIONS[SHAPLEY]), 6))
        if is_estimate:
            yield _Change({"precision": precision}, "a rougher estimate")
        else:
            yield _Change({"solver": "estimate", "precision": precision}, "an estimate")
    yield from _more_workers(is_serial and job.model.calls_model)
