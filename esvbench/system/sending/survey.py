"""Which of the globals that a function reaches can be sent, and which a worker must make for itself."""

import io
from types import FunctionType
from typing import Any, NamedTuple

from esvbench.system.captured.code import Global, GlobalName, globals_assigned, is_user_module, module_of
from esvbench.system.captured.fingerprint import reach
from esvbench.system.sending.pickling import ByValuePickler, is_sendable


class Survey(NamedTuple):
    modules: set[str]
    sent: dict[GlobalName, Any]
    left_to_worker: set[GlobalName]  # Connections, sessions and random generators.

    def pickled(self) -> bytes:
        stream = io.BytesIO()
        ByValuePickler(stream, self.sent).dump(self.sent)
        return stream.getvalue()


def survey(roots: dict[str, Any], variables: list[Global], modules: set[str]) -> Survey:
    """Of those variables and modules, and of all that the roots reach."""
    used, assigned_together = list(variables), []
    for reached in reach(roots):
        used += reached.contents.variables
        if type(reached.value) is FunctionType:
            assigned_together.append({variable.full_name for variable in globals_assigned(reached.value)})
    values = {variable.full_name: variable.value for variable in used if is_user_module(module_of(variable.namespace))}
    unsendable = {name for name, value in values.items() if not is_sendable(value)}
    # A flag that says "the session is open" must stay with that session.
    left_to_worker = unsendable.union(*(names for names in assigned_together if names & unsendable))
    sent = {name: value for name, value in values.items() if name not in left_to_worker}
    return Survey(modules | {name.module for name in values}, sent, left_to_worker)
