"""What the user asked for, checked once."""

from dataclasses import dataclass
from typing import Any

from esvbench.errors import InputError, whole_number

# Without a budget, an exact answer is worth a longer wait than one more digit of an estimate.
DEFAULT_BUDGET = 4_000_000
DEFAULT_ESTIMATE_ROWS = 250_000


@dataclass(frozen=True)
class Request:
    methods: tuple[str, ...]
    target: Any = None
    seed: int = 0
    budget: int | None = None
    max_group_size: int = 2
    samples: int | str = 4000
    max_features: int | None = 10
    limit: int | None = 4

    def __post_init__(self) -> None:
        if isinstance(self.budget, float) and self.budget.is_integer():  # As in budget=1e6.
            object.__setattr__(self, "budget", int(self.budget))
        whole_number("seed", self.seed, 0)
        whole_number("max_group_size", self.max_group_size)
        for name, least in (("budget", 2 * len(self.methods)), ("max_features", 1), ("limit", 1)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least)
        if isinstance(self.samples, str) and self.samples != "all":
            raise InputError(f"samples must be a whole number or 'all', not {self.samples!r}.")
        if self.samples != "all":
            whole_number("samples", self.samples, 2)
