"""Counts and lists in English."""

from collections.abc import Mapping, Sequence

_VALUE_FUNCTION_MEANINGS = {
    "interventional": ": an absent feature takes its values from the background",
    "path-dependent": ": an absent feature goes both ways in a tree, as the training data did",
}


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def from_file(text: str, name: str) -> str:
    return f"{text}, from {name}" if name else text


def value_function_notes(name: str | None, background: str = "") -> list[str]:
    source = f" ({background})" if background else ""
    return [f"The values are {name}{_VALUE_FUNCTION_MEANINGS.get(name, '')}{source}."] if name else []


def dropped_shortcut_notes(dropped: Mapping[str, str]) -> list[str]:
    return [f'The shortcut "{name}" was dropped: {reason}.' for name, reason in dropped.items()]
