"""One form for every library's trees."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from esvbench.adapters.links import IDENTITY, Link
from esvbench.data.containers import Container


class Unreadable(Exception):
    """The model has trees, and something in them or in their input that the reader does not know.

    The model is then called as a black box. The message is the reason that the result gives.
    """


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A row goes left if its value is at most the threshold, or is among the categories.

    Attributes:
        left: -1 at a leaf.
        values: nodes x scores; only the leaves' count.
        covers: How much of the training data reached each node, as the library's own TreeSHAP counts it.
        first_score: The score to which the first column of `values` adds.
        categories: By node, the codes that go left.
    """

    left: np.ndarray
    right: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    covers: np.ndarray
    first_score: int = 0
    categories: Mapping[int, Sequence[int] | np.ndarray] = field(default_factory=dict)


class Forest(NamedTuple):
    """An output that is a link function of a constant plus a sum of trees.

    The constant is found by asking the model: about that output if there is no link, and else about its raw score.

    Attributes:
        read: From a batch and some features' numbers to rows x features, as the trees compare them. NaN is missing.
        columns: The batch's column behind each feature, if they are not the same.
    """

    trees: list[Tree]
    read: Callable[[Container, np.ndarray], np.ndarray]
    link: Link = IDENTITY
    columns: np.ndarray | None = None


def require_known(what: str, found: Iterable[Any], known: Collection[Any]) -> None:
    """`what` names the kind of thing, as in "XGBoost's objective"."""
    for item in found:
        if item not in known:
            raise Unreadable(f"{what} {item!r} is not one that esvbench reads")


def release_of(library: ModuleType) -> tuple[int, ...]:
    """Its major and minor version."""
    return tuple(map(int, re.findall(r"\d+", library.__version__)[:2]))


def set_bits(words: Sequence[int] | np.ndarray) -> np.ndarray:
    """The members of a set that is stored 32 to a word."""
    packed = np.asarray(words, "<u4")
    filled = np.flatnonzero(packed)  # With large codes, nearly all words are empty.
    word, bit = np.nonzero(np.unpackbits(packed[filled, None].view(np.uint8), axis=1, bitorder="little"))
    return 32 * filled[word] + bit
