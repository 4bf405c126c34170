"""What would shorten a long job."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from esvbench.adapters.base import Adapter
from esvbench.errors import EsvbenchError
from esvbench.explaining.budget import DEFAULT_BUDGET
from esvbench.explaining.methods.shapley import DEFAULT_PRECISION, Shapley
from esvbench.explaining.plans import OneByOne
from esvbench.explaining.request import Request
from esvbench.explaining.value_functions.base import Call
from esvbench.explaining.value_functions.reading import ModelReading
from esvbench.explaining.value_functions.routes import Route, exact_route
from esvbench.system.threads import available_cores
from esvbench.views.words import dropped_shortcut_notes

_SMALL_BACKGROUND, _SMALL_BUDGET = 100, 2000
_ROUGHER, _ROUGHEST = 5, 0.5

Spelling = Callable[[str, Any], str]  # Writes an option with its value.


class _Change(NamedTuple):
    options: dict[str, Any]
    effect: str
    keeps_answers: bool = False

    def spelled(self, spell: Spelling) -> str:
        options = " with ".join(spell(option, value) for option, value in self.options.items())
        return f"{options} ({self.effect})"


def in_python(option: str, value: Any) -> str:
    return f'{option}="{value}"' if isinstance(value, str) else f"{option}={value}"


def on_command_line(option: str, value: Any) -> str:
    return f"--{option.replace('_', '-')} {'none' if value is None else value}"


def model_advice(adapter: Adapter, call: Call, plan: OneByOne | None, is_serial: bool, spell: Spelling) -> str:
    """There is no plan where all the rows are solved at once."""
    changes, is_estimate = [], False
    shapley = next((method for method in plan.methods if isinstance(method, Shapley)), None) if plan else None
    if plan and shapley:
        budget = call.request.budget or DEFAULT_BUDGET
        is_estimate = shapley.solver == "estimate" or plan.first_game().table_cost(budget) > budget
        raw_route = _route_of_raw_score(adapter) if call.request.model_output != "raw" else None
        if raw_route and raw_route not in call.dropped:
            changes.append(_Change({"model_output": "raw"}, "exact values of the raw score, far faster"))
        if raw_route == Route.TREES and plan.model.uses_threads:
            changes.append(_Change({"background": None}, "path-dependent values of the raw score, as fast"))
        precision = min(_ROUGHEST, round(_ROUGHER * (call.request.precision or DEFAULT_PRECISION), 6))
        if is_estimate:
            changes.append(_Change({"precision": precision}, "a rougher estimate"))
        else:
            changes.append(_Change({"solver": "estimate", "precision": precision}, "an estimate"))
    if plan and is_serial and not plan.model.uses_threads:
        changes += _more_workers()
    if call.aligned.data.background_size > 2 * _SMALL_BACKGROUND and not is_estimate:
        changes.append(_Change({"background_sample": _SMALL_BACKGROUND}, "fewer background rows"))
    return " ".join([*dropped_shortcut_notes(call.dropped), *_sentences(changes, spell)])


def mean_advice(call: Call, spell: Spelling) -> str:
    precision = min(_ROUGHEST, round(_ROUGHER * (call.request.precision or DEFAULT_PRECISION), 6))
    budget = (call.request.budget or DEFAULT_BUDGET) // _ROUGHER**2
    changes = [_Change({"precision": precision, "budget": budget}, "a rougher estimate"), *_more_workers()]
    return " ".join([*dropped_shortcut_notes(call.dropped), *_sentences(changes, spell)])


def game_advice(request: Request, is_serial: bool, has_cache: bool, spell: Spelling) -> str:
    budget = min(_SMALL_BUDGET, (request.budget or DEFAULT_BUDGET) // _ROUGHER)
    changes = [_Change({"budget": budget}, "an estimate"), *(_more_workers() if is_serial else [])]
    keeping = "" if has_cache else f" {spell('cache', 'calls.db')} would keep the finished calls."
    return " ".join(_sentences(changes, spell)) + keeping


def _sentences(changes: list[_Change], spell: Spelling) -> Iterator[str]:
    for keeps_answers, start in (
        (True, "To shorten it, with the same answers"),
        (False, "Quicker, with other answers"),
    ):
        if ways := [change.spelled(spell) for change in changes if change.keeps_answers == keeps_answers]:
            yield f"{start}: {'; '.join(ways)}."


def _more_workers() -> list[_Change]:
    cores = available_cores()
    return [_Change({"workers": cores}, "a process for each core", keeps_answers=True)] if cores > 1 else []


def _route_of_raw_score(adapter: Adapter) -> Route | None:
    """Its exact route, if the usual output has none."""
    with suppress(EsvbenchError):
        if not exact_route(ModelReading(adapter, adapter.output())):
            return exact_route(ModelReading(adapter, adapter.raw_output()))
    return None
