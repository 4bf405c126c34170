"""The script that times workloads for one checkout. It answers each line of its input with a line of JSON.

A request is "prepare NAME" or "time NAME". In this process `esvbench` is the checkout under test, which may be an
older one, so this script imports nothing from it.
"""

import json
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

_TURN_SECONDS = 0.1


@lru_cache(maxsize=1)
def _warm_call(name: str) -> Callable[[], object]:
    call = import_module("workloads").WORKLOADS[name].prepare()  # The file beside this script.
    call()
    return call


def _take_turn(call: Callable[[], object]) -> float:
    """The median time of the calls that fill a turn."""
    samples: list[float] = []
    while sum(samples) < _TURN_SECONDS:
        start = time.perf_counter()
        result = call()
        samples.append(time.perf_counter() - start)
        del result  # Handing a large result back to the system is not part of the work.
    return statistics.median(samples)


def _answer(action: str, name: str) -> dict[str, Any]:
    try:
        call = _warm_call(name)
        return {"status": "ok", "seconds": _take_turn(call) if action == "time" else None}
    except Exception as error:
        lacks_library = isinstance(error, ModuleNotFoundError) and error.name in ("xgboost", "torch")
        return {"status": "not installed" if lacks_library else "failed", "note": f"{type(error).__name__}: {error}"}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent.
    # The answers keep the real output to themselves, and what a workload prints is dropped.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for request in sys.stdin:
        action, name = request.split()
        answers.write(json.dumps(_answer(action, name)) + "\n")
        answers.flush()


if __name__ == "__main__":
    main()
