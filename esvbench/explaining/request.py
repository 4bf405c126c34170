"""What the user asked for, checked once."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from esvbench.errors import InputError, listing, whole_number

SHAPLEY, LIME, PATTERNS = METHODS = ("shapley", "lime", "patterns")
MODEL_OUTPUTS = ("default", "raw")
DEFAULT_PRECISIONS = {SHAPLEY: 0.01, LIME: 0.02}  # LIME's weights are of a rough fit in any case.


@dataclass(frozen=True)
class Request:
    methods: tuple[str, ...]
    target: Any = None
    model_output: str = "default"
    solver: str = "auto"
    seed: int = 0
    budget: int | None = None
    precision: float | None = None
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
        if self.precision is not None and not (isinstance(self.precision, numbers.Real) and 0 < self.precision < 1):
            raise InputError(f"precision must be a share between 0 and 1, such as 0.01, not {self.precision!r}.")
        if isinstance(self.samples, str) and self.samples != "all":
            raise InputError(f"samples must be a whole number or 'all', not {self.samples!r}.")
        if self.samples != "all":
            whole_number("samples", self.samples, 2)
        if self.model_output not in MODEL_OUTPUTS:
            raise InputError(f"Unknown model_output {self.model_output!r}; choose from {listing(MODEL_OUTPUTS)}.")
        if self.has_many_targets and not len(self.target):
            raise InputError("The list of targets is empty.")

    def stopping_precision(self, method: str) -> float | None:
        """None where an estimate is to use the whole budget."""
        return DEFAULT_PRECISIONS[method] if self.precision is None and self.budget is None else self.precision

    @property
    def has_many_targets(self) -> bool:
        return isinstance(self.target, list | tuple | range) or np.ndim(self.target) > 0

    @property
    def targets(self) -> list[Any]:
        """Empty where the default is wanted."""
        if self.has_many_targets:
            return list(self.target)
        return [] if self.target is None else [self.target]
