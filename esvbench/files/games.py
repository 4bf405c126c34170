"""Reading a game's table, and writing the values of all its groups."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from esvbench.adapters.base import NUMBER
from esvbench.errors import InputError, listing
from esvbench.files.data import Hints, choose_columns, convert_columns
from esvbench.files.documents import reading
from esvbench.files.sheets import check_archive, loose, read_sheet
from esvbench.files.writing import replacing, spreadsheet_text
from esvbench.games.tables import as_table, coalitions_to_masks, members
from esvbench.solvers.tables.scales import extended_scales

MOST_PLAYERS = 40
_VALUE_HEADINGS = ("value", "values", "v", "v(s)", "worth", "payoff")
_PRESENT, _ABSENT = {"1", "1.0", "1,0", "true", "yes", "y", "x"}, {"0", "0.0", "0,0", "false", "no", "n", ""}
_NOBODY = r"(?i)^(∅|-|empty|none)$"
_SAVED_BITS = 16


class NamedGame(NamedTuple):
    table: np.ndarray
    names: list[str]


def read_game(path: Path, hints: Hints | None = None) -> NamedGame:
    with reading(path, "a game"):
        if path.suffix.lower() == ".npy":
            table = as_table(np.lib.format.open_memmap(path, mode="r"))  # This cannot unpickle.
            return NamedGame(table, _numbered(table.size.bit_length() - 1))
        return _read_npz(path) if path.suffix.lower() == ".npz" else _read_listed(path, hints or Hints())


def _numbered(players: int) -> list[str]:
    return [str(player) for player in range(players)]


def _read_npz(path: Path) -> NamedGame:
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path, 3)
    with np.load(path, allow_pickle=False) as arrays:
        if not {"values", "coalitions"} <= set(arrays):
            raise InputError(f"{path} needs the arrays 'values' and 'coalitions'; it has {listing(arrays)}.")
        values, coalitions = arrays["values"], arrays["coalitions"]
    if coalitions.ndim != 2 or values.shape != coalitions.shape[:1] or values.dtype.kind not in "biuf":
        raise InputError(f"{path} needs one number in 'values' for each row of 'coalitions'.")
    if coalitions.dtype != bool and ((coalitions != 0) & (coalitions != 1)).any():
        raise InputError(f"{path} has entries other than 0 and 1 in 'coalitions'.")
    names = _numbered(_checked_count(path, coalitions.shape[1]))
    masks = coalitions_to_masks(coalitions.astype(bool, copy=False))
    return _assemble(path, masks, values, names, "entry {}".format)


def _read_listed(path: Path, hints: Hints) -> NamedGame:
    sheet = read_sheet(path, _VALUE_HEADINGS, hints.encoding, hints.sheet)
    columns = choose_columns(path, sheet.header, None, hints.drop)
    if len(columns) < 2:
        raise InputError(f"{path} needs a 'value' column, and a 'coalition' column or one column per player.")
    headings = {loose(name): name for name in columns}
    value = next((headings[name] for name in _VALUE_HEADINGS if name in headings), list(columns)[-1])
    values = convert_columns(path, sheet, {value: columns.pop(value)}, {value: NUMBER}, hints)[value].to_numpy()

    if "coalition" in headings or (len(columns) == 1 and len(values) > 2):
        place = columns[headings.get("coalition") or next(iter(columns))]
        names, masks = _parse_members(path, sheet.columns[place])
    else:
        names, masks = list(columns), np.zeros(len(values), np.int64)
        for player, name in zip(range(_checked_count(path, len(names))), names, strict=True):
            encoded = sheet.columns[columns[name]].dictionary_encode()
            codes, texts = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
            flags = [text.strip().lower() for text in texts]
            if wrong := [code for code, flag in enumerate(flags) if flag not in _PRESENT | _ABSENT]:
                line = sheet.lines[(codes == wrong[0]).argmax()]
                raise InputError(f"{path}, line {line}, column {name!r}: {texts[wrong[0]]!r} is neither 0 nor 1.")
            masks |= np.array([flag in _PRESENT for flag in flags], np.int64)[codes] << player
    return _assemble(path, masks, values, names, lambda row: f"line {sheet.lines[row]}")


def _parse_members(path: Path, cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Coalitions written as `A+B`, `{A, B}`, `A B` or `AB`. Players are numbered as they first appear."""
    texts = pc.replace_substring_regex(pc.utf8_trim(cells, "{}[]() \t"), _NOBODY, "")
    joiner = next((mark for mark in "+,;|& " if pc.any(pc.match_substring(texts, mark)).as_py()), None)
    if joiner is None and len(texts) > 2:
        texts = pc.replace_substring_regex(texts, "(.)", r"\1+")
    lists = pc.split_pattern(texts, joiner or "+")
    words = lists.flatten().dictionary_encode()
    names: dict[str, str] = {}
    bits = []
    for word in words.dictionary.to_pylist():
        if name := word.strip().strip("'\""):
            names.setdefault(name.casefold(), name)
            _checked_count(path, len(names))
        bits.append(1 << list(names).index(name.casefold()) if name else 0)
    member_bits = np.array(bits, np.int64)[words.indices.to_numpy()]
    return list(names.values()), np.bitwise_or.reduceat(member_bits, lists.offsets.to_numpy()[:-1])


def _checked_count(path: Path, players: int) -> int:
    if players > MOST_PLAYERS:
        raise InputError(f"{path} names more than {MOST_PLAYERS} players, too many for a complete table.")
    return players


def _assemble(
    path: Path, masks: np.ndarray, values: np.ndarray, names: list[str], place: Callable[[int], str]
) -> NamedGame:
    def spelled(mask: int) -> str:
        return "{" + ", ".join(names[player] for player in members(int(mask))) + "}"

    order = np.argsort(masks, kind="stable")
    ordered = masks[order]
    if (repeats := np.flatnonzero(np.diff(ordered) == 0)).size:
        first, second = order[repeats[0] : repeats[0] + 2]
        raise InputError(f"{path} repeats the coalition {spelled(masks[first])}: {place(first)} and {place(second)}.")
    if absent := (1 << len(names)) - masks.size:
        gap = int(np.argmax(np.r_[ordered, -1] != np.arange(masks.size + 1)))
        others = f", and {absent - 1:,} more" if absent > 1 else ""
        raise InputError(f"{path} lacks the {'coalition' if gap else 'empty coalition'} {spelled(gap)}{others}.")
    if (unusable := np.flatnonzero(~np.isfinite(values))).size:
        row = unusable[0]
        raise InputError(f"{path}, {place(row)}: the coalition {spelled(masks[row])} has no finite value.")
    return NamedGame(as_table(values[order]), names)


def write_groups(path: Path, values: np.ndarray, names: list[str]) -> None:
    """Group values by bitmask as .npy, or as CSV with each group's members and its value on both scales."""
    with replacing(path) as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, values)
            return
        scales = extended_scales(len(names))
        # A label is its low players' label joined to its high players', so only short lists are built here.
        low, high = [""], [""]
        for player, name in enumerate(map(spreadsheet_text, names)):
            labels = low if player < _SAVED_BITS else high
            labels += [f"{label} + {name}" if label else name for label in labels]
        low_labels = pa.array([label or None for label in low], pa.string())
        for number, high_label in enumerate(high):
            masks = np.arange(len(low)) + number * len(low)
            ends = pa.array([high_label or None] * len(low), pa.string())
            joined = pc.binary_join_element_wise(low_labels, ends, " + ")
            sizes = np.bitwise_count(masks)
            block = {
                "mask": masks,
                "group": pc.coalesce(joined, low_labels, ends, ""),
                "size": sizes,
                "group_value": values[masks],
                "extended_value": values[masks] * scales[sizes],
            }
            pyarrow.csv.write_csv(pa.table(block), stream, pyarrow.csv.WriteOptions(include_header=number == 0))
