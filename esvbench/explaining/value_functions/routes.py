"""Which structure a model's output has, through any wrappers, and why it has none."""

from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from esvbench.adapters.combination import WeightedSum
from esvbench.adapters.forest import Unreadable
from esvbench.adapters.links import EXP, IDENTITY
from esvbench.explaining.value_functions.reading import ModelReading

PIPELINE, _MEMBERS = "pipeline", "members"
_LAST_STEP_CALL = (
    "For the values of the last step's own columns, which are far faster, "
    "call explain_many(pipeline[-1], pipeline[:-1].transform(rows){background})"
)


class Route(StrEnum):
    """The value is the name of its shortcut and, where it is exact, of its solver."""

    LINEAR = "linear"
    TREES = "trees"
    PRODUCTS = "products"
    SUM = "sum"  # Members that take different routes.


class Obstacle(NamedTuple):
    shortcut: str
    reason: str
    is_a_step: bool = False


def exact_route(model: ModelReading) -> Route | None:
    """A structure that cannot be read counts too, so that trying to read it gives the reason."""
    if terms := model.linear_terms:
        return {IDENTITY: Route.LINEAR, EXP: Route.PRODUCTS}.get(terms.link)
    with suppress(Unreadable):
        if model.forest is None:
            return _exact_route_without_trees(model)
        if model.forest.link != IDENTITY:
            return None
    return Route.TREES


def stand_in_route(model: ModelReading) -> Route | None:
    """For an output that follows from linear terms or trees in any way."""
    if model.linear_terms:
        return Route.LINEAR
    with suppress(Unreadable):
        if model.forest is None:
            return _shared_route(model, stand_in_route)
    return Route.TREES


def why_no_route(model: ModelReading) -> Obstacle | None:
    """What stands in the way of a shortcut. A model with no parts to read has no obstacle."""
    if step := model.adapter.unread_step(model.output):
        behind = ModelReading(step.adapter, step.output)
        reason = f"the step {step.name} is not known to read one column at a time"
        return Obstacle(PIPELINE, reason, is_a_step=True) if exact_route(behind) or stand_in_route(behind) else None
    try:
        members = model.members
    except Unreadable as error:
        return Obstacle(_MEMBERS, str(error))
    unread = [member for member in members if not stand_in_route(member)]
    for member in unread:
        if obstacle := why_no_route(member):
            return Obstacle(_MEMBERS, f"in its member {member.adapter.name}, {obstacle.reason}", obstacle.is_a_step)
    if not unread:
        return None
    reason = f"its member {unread[0].adapter.name} has no trees or linear terms that give this output"
    is_kernel_machine = exact_route(unread[0]) == Route.PRODUCTS and model.output.classes is not None
    return Obstacle(_MEMBERS, reason + "; its raw score is exact, and far faster" * is_kernel_machine)


def with_advice(obstacle: Obstacle, has_background: bool) -> str:
    """Its reason, and for a pipeline the call that goes around it."""
    call = _LAST_STEP_CALL.format(background=", pipeline[:-1].transform(background)" if has_background else "")
    return f"{obstacle.reason}. {call}" if obstacle.shortcut == PIPELINE else obstacle.reason


def _exact_route_without_trees(model: ModelReading) -> Route | None:
    with suppress(Unreadable):
        if model.products is None:
            route = _shared_route(model, exact_route)
            return route if route and model.combination and isinstance(model.combination.combine, WeightedSum) else None
    return Route.PRODUCTS


def _shared_route(model: ModelReading, route_of: Callable[[ModelReading], Route | None]) -> Route | None:
    """That of its members."""
    try:
        routes = set(map(route_of, model.members))
    except Unreadable:
        return None
    return None if None in routes or not routes else routes.pop() if len(routes) == 1 else Route.SUM
