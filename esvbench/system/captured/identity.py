"""What tells one function from another, when both may change their own state as they are called."""

from typing import Any

from esvbench.system.captured.fingerprint import Fingerprint, fingerprint


class Identity:
    """Make it before the function is called.

    Attributes:
        hashes: Of the function's code and the data that it captures.
    """

    def __init__(self, name: str, function: Any) -> None:
        self._roots = {name: function}
        self.hashes = fingerprint(self._roots)

    def differences(self, other: Fingerprint) -> list[str]:
        """A path that only one side has is left out: its owner's hash covers it, or it has been dropped."""
        return [path for path, digest in self.hashes.items() if other.get(path, digest) != digest]

    def drop_changed(self) -> list[str]:
        """Drop what the calls so far have changed, such as a counter or a memo, and give its paths."""
        now = fingerprint(self._roots)
        changed = [path for path in self.hashes | now if self.hashes.get(path) != now.get(path)]
        self.hashes = {path: digest for path, digest in self.hashes.items() if now.get(path) == digest}
        return changed
