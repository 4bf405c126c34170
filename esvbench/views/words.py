"""Counts and lists in English."""

from collections.abc import Mapping, Sequence


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def from_file(text: str, name: str) -> str:
    return f"{text}, from {name}" if name else text


def dropped_shortcut_notes(dropped: Mapping[str, str]) -> list[str]:
    return [f'The shortcut "{name}" was dropped: {reason}.' for name, reason in dropped.items()]
