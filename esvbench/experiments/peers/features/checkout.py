"""A checkout of esvbench, timed in a child process that imports it."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import esvbench

THIS_CHECKOUT = Path(esvbench.__file__).parent.parent
_SCRIPT = Path(__file__).with_name("child.py")


class WorkloadFailed(Exception):
    """The checkout cannot run the workload. `status` is that of its cell."""

    def __init__(self, status: str, note: str) -> None:
        super().__init__(" ".join(note.split()))
        self.status = status


class Checkout:
    """The child starts at the first request, and again after it has died."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folder = tempfile.TemporaryDirectory(prefix="esvbench-", ignore_cleanup_errors=True)
        self._child: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._folder.cleanup()

    def prepare(self, workload: str) -> None:
        """Do the set-up, and a first call that compiles what the workload needs."""
        self._ask(f"prepare {workload}")

    def take_turn(self, workload: str) -> float:
        """The seconds that a call takes."""
        return self._ask(f"time {workload}")["seconds"]

    def _ask(self, request: str) -> dict[str, Any]:
        if self._child is None:
            self._start()
        try:
            self._child.stdin.write(request + "\n")
            self._child.stdin.flush()
            answer = json.loads(self._child.stdout.readline())
        except OSError, json.JSONDecodeError:
            self._stop()
            raise WorkloadFailed("failed", "the process died") from None
        if answer["status"] != "ok":
            raise WorkloadFailed(answer["status"], answer["note"])
        return answer

    def _start(self) -> None:
        # The variable also reaches the workers and commands that a workload starts.
        search_path = os.pathsep.join(filter(None, [str(self._root), os.environ.get("PYTHONPATH")]))
        self._child = subprocess.Popen(
            [sys.executable, "-W", "ignore", _SCRIPT],
            cwd=self._folder.name,
            env=os.environ | {"PYTHONPATH": search_path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def _stop(self) -> None:
        if self._child is not None:
            with suppress(BrokenPipeError), self._child:  # Leaving closes the pipes, and waits for the end.
                self._child.kill()
        self._child = None
