"""The experiments' settings: defaults, checks and TOML presets."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from esvbench.errors import InputError, listing, whole_number
from esvbench.files.documents import reading
from esvbench.files.sources import read_text
from esvbench.system.threads import available_cores
from esvbench.system.workers import MOST_WORKERS

ALGORITHMS = ("sweep", "zeta", "naive-table", "naive")  # Cheapest first.
METHODS = ("linear", "mp")
MODES = ("fast", "paper")
MODELS = ("perceptron", "forest")
DATA_FEATURES = {"adult": 12, "cancer": 30, "digits": 64}
MOST_PLAYERS = 40
_LONGEST_TIMEOUT = 1e6
_MOST_FEATURES = 10_000
_TEST_ROWS = 16_281


def _items(value: Any) -> list[Any]:
    """The items of a list, or of text such as "1,2", or else the one value."""
    if isinstance(value, str):
        return [int(item) if item.isdecimal() else item for item in re.split(r"[,\s]+", value.lower()) if item]
    return list(value) if isinstance(value, list | tuple) else [value]


def _choices(name: str, value: Any, known: Sequence[str]) -> list[str]:
    chosen = [str(item).lower() for item in _items(value)]
    if not chosen or not set(chosen) <= set(known):
        raise InputError(f"{name} must be among {listing(known)}, not {value!r}.")
    return [item for item in known if item in chosen]


def _counts(name: str, value: Any) -> list[int]:
    return sorted({whole_number(name, item, most=MOST_WORKERS) for item in _items(value) or [value]})


@dataclass
class EsvSettings:
    algorithms: Any = ALGORITHMS
    n_min: int = 1
    n_max: int = 23
    timeout: float = 3600.0
    threads: Any = None
    hidden: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        self.algorithms = _choices("algorithms", self.algorithms, ALGORITHMS)
        self.threads = _counts("threads", [1, available_cores()] if self.threads is None else self.threads)
        whole_number("n-min", self.n_min, most=MOST_PLAYERS)
        whole_number("n-max", self.n_max, least=self.n_min, most=MOST_PLAYERS)
        whole_number("hidden", self.hidden, most=10_000)
        whole_number("seed", self.seed, least=0)
        if type(self.timeout) not in (int, float) or not 0 < self.timeout <= _LONGEST_TIMEOUT:
            raise InputError(f"timeout must be above 0 and at most 1,000,000 seconds, not {self.timeout!r}.")


@dataclass
class LimeSettings:
    data: Any = "adult"
    models: Any = "perceptron"
    methods: Any = METHODS
    modes: Any = MODES
    workers: Any = 8
    instances: int = 100
    forest_calls: int = 1000
    perceptron_calls: int | None = None
    samples: int = 4000
    limit: int = 4
    seed: int = 0
    all_cells: bool = True  # Otherwise the slow cells on which no claim rests are left out.

    def __post_init__(self) -> None:
        if not isinstance(self.all_cells, bool):
            raise InputError(f"all-cells must be true or false, not {self.all_cells!r}.")
        self.data = _choices("data", self.data, list(DATA_FEATURES))
        self.models = _choices("models", self.models, MODELS)
        self.methods = _choices("methods", self.methods, METHODS)
        self.modes = _choices("modes", self.modes, MODES)
        is_list = isinstance(self.workers, list | tuple) or "," in str(self.workers)
        self.workers = _counts("workers", self.workers)
        if not is_list:
            powers_of_two = {2**power for power in range(max(self.workers).bit_length())}
            self.workers = sorted(powers_of_two.union(self.workers))
        whole_number("instances", self.instances, most=_TEST_ROWS)
        whole_number("forest-calls", self.forest_calls)
        if self.perceptron_calls is not None:
            whole_number("perceptron-calls", self.perceptron_calls)
        whole_number("samples", self.samples, least=2)
        whole_number("limit", self.limit)
        whole_number("seed", self.seed, least=0, most=2**32 - 1)


@dataclass
class GroupsSettings:
    most_features: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        whole_number("most-features", self.most_features, least=3, most=_MOST_FEATURES)
        whole_number("seed", self.seed, least=0, most=2**32 - 1)


SECTIONS: dict[str, Any] = {"esv": EsvSettings, "groups": GroupsSettings, "lime": LimeSettings}


def read_config(path: Path | None) -> dict[str, dict[str, Any]]:
    """The [esv], [groups] and [lime] tables of a preset, checked."""
    config: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    if path is None:
        return config
    with reading(path, "a TOML preset"):
        tables = tomllib.loads("\n".join(read_text(path).splitlines()))
    for name, table in tables.items():
        if name.lower() not in SECTIONS or not isinstance(table, dict):
            raise InputError(f"{path} has {name!r} outside an [esv], [groups] or [lime] table.")
        known = [field.name for field in fields(SECTIONS[name.lower()])]
        settings = config[name.lower()]
        for key, value in table.items():
            if (spelled := key.lower().replace("-", "_")) not in known or spelled in settings:
                raise InputError(f"{path}: [{name}] has an unknown or repeated {key!r}; it takes {listing(known)}.")
            settings[spelled] = value
    return config
