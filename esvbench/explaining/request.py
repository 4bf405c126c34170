"""The options that all methods share, checked once."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from esvbench.errors import InputError, listing, whole_number

MODEL_OUTPUTS = ("default", "raw")
ALL_TARGETS = "all"


@dataclass(frozen=True)
class Request:
    """`Explainer` describes the options."""

    target: Any = None
    model_output: str = "default"
    seed: int = 0
    budget: int | None = None
    precision: float | None = None
    wants_all_targets: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.budget, float) and self.budget.is_integer():  # As in budget=1e6.
            object.__setattr__(self, "budget", int(self.budget))
        whole_number("seed", self.seed, 0)
        self.check_budget(methods=1)
        if self.precision is not None and not (isinstance(self.precision, numbers.Real) and 0 < self.precision < 1):
            raise InputError(f"precision must be a share between 0 and 1, such as 0.01, not {self.precision!r}.")
        if not isinstance(self.model_output, str) or self.model_output not in MODEL_OUTPUTS:
            raise InputError(
                f"Unknown model_output {self.model_output!r}; choose from {listing(MODEL_OUTPUTS)}. "
                "The default is a classifier's probability, or a regressor's prediction."
            )
        if self._lists_targets and not len(self.target):
            raise InputError("The list of targets is empty.")

    def check_budget(self, methods: int) -> None:
        """Each method needs at least the full and the empty coalition."""
        if self.budget is not None:
            whole_number("budget", self.budget, 2 * methods)

    def stopping_precision(self, default: float) -> float | None:
        """The precision at which an estimate stops, or None if it is to use the whole budget."""
        return default if self.precision is None and self.budget is None else self.precision

    @property
    def has_many_targets(self) -> bool:
        return self.wants_all_targets or self._lists_targets

    @property
    def _lists_targets(self) -> bool:
        return isinstance(self.target, list | tuple | range) or np.ndim(self.target) > 0

    @property
    def targets(self) -> list[Any]:
        """The chosen classes or outputs. The list is empty if the default is wanted."""
        if self._lists_targets:
            return list(self.target)
        return [] if self.target is None else [self.target]
