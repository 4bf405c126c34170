"""Reading a game's table."""

import json
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from esvbench.adapters.columns import NUMBER
from esvbench.errors import InputError, listing, whole_number
from esvbench.files.documents import reading
from esvbench.files.sources import check_archive, content_suffix, read_text
from esvbench.files.tables.cells import as_text
from esvbench.files.tables.reading import read_sheet, typed_cells
from esvbench.files.tables.sheet import Hints, Sheet, loose
from esvbench.games.tables import as_table, coalitions_to_masks, members

MOST_PLAYERS = 40
_VALUE_HEADINGS = ("value", "values", "v", "v(s)", "worth", "payoff")
_PRESENT = {"1", "1.0", "1,0", "true", "yes", "y", "x"}
_ABSENT = {"0", "0.0", "0,0", "false", "no", "n", ""}
_NOBODY = r"(?i)^(∅|-|empty|none)$"


class NamedGame(NamedTuple):
    table: np.ndarray
    names: list[str]


def read_game(path: Path, hints: Hints | None = None, value_column: str | None = None) -> NamedGame:
    with reading(path, "a game"):
        if path.suffix.lower() == ".npy":
            table = as_table(np.lib.format.open_memmap(path, mode="r"))  # This cannot unpickle.
            return NamedGame(table, _numbered(table.size.bit_length() - 1))
        if path.suffix.lower() == ".npz":
            return _read_npz(path)
        if content_suffix(path) == ".json":
            return _read_json(path)
        return _read_listed(path, hints or Hints(), value_column)


def _numbered(players: int) -> list[str]:
    return [str(player) for player in range(players)]


def _read_npz(path: Path) -> NamedGame:
    with zipfile.ZipFile(path) as archive:
        check_archive(archive, path, 3)
    with np.load(path, allow_pickle=False) as arrays:
        if not {"values", "coalitions"} <= set(arrays):
            raise InputError(f"{path} needs the arrays 'values' and 'coalitions'; it has {listing(arrays)}.")
        values, coalitions = arrays["values"], arrays["coalitions"]
        offset = float(arrays.get("normalization_value", 0))
    if coalitions.ndim != 2 or values.shape != coalitions.shape[:1] or values.dtype.kind not in "biuf":
        raise InputError(f"{path} needs one number in 'values' for each row of 'coalitions'.")
    if coalitions.dtype != bool and ((coalitions != 0) & (coalitions != 1)).any():
        raise InputError(f"{path} has entries other than 0 and 1 in 'coalitions'.")
    names = _numbered(_checked_count(path, coalitions.shape[1]))
    masks = coalitions_to_masks(coalitions.astype(bool, copy=False))
    return assemble(path, masks, values.astype(np.float64) - offset, names, "entry {}".format)


def _read_json(path: Path) -> NamedGame:
    """Read what shapiq's `Game.save` writes."""
    saved = json.loads(read_text(path), object_pairs_hook=_without_repeated_keys)
    if (
        not isinstance(saved, dict)
        or "n_players" not in saved.get("metadata", ())
        or saved.get("data_type", "game") != "game"
    ):
        raise InputError(f"{path} is not a game that shapiq saved: it needs 'metadata' with 'n_players', and 'data'.")
    about = saved["metadata"]
    keys, values = list(saved["data"]), list(saved["data"].values())
    players = _checked_count(path, whole_number("n_players", about["n_players"], 0))
    names = list(map(str, about.get("player_names") or _numbered(players)))
    if len(set(names)) != players or len(names) != players:
        raise InputError(f"{path} has {players} players, so it needs {players} different names.")
    bits = {str(player): 1 << player for player in range(players)} | {"Empty": 0}
    if strangers := [key for key in keys if not bits.keys() >= set(key.split(","))]:
        raise InputError(f"{path}: {strangers[0]!r} is no coalition of the players 0 to {players - 1}.")
    masks = np.array([sum(bits[player] for player in set(key.split(","))) for key in keys], np.int64)
    numbers = np.array(values, dtype=np.float64) - float(about.get("normalization_value") or 0)
    return assemble(path, masks, numbers, names, lambda row: f"key {keys[row]!r}")


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key stands twice")
    return fields


def _read_listed(path: Path, hints: Hints, value_column: str | None) -> NamedGame:
    sheet = read_sheet(path, [*_VALUE_HEADINGS, "coalition"] if value_column is None else [value_column], hints)
    columns = sheet.find_columns(None, hints.drop)
    if len(columns) < 2:
        raise InputError(f"{path} needs a 'value' column, and a 'coalition' column or one column per player.")
    value_index = _value_index(sheet, columns, value_column)
    values = typed_cells(sheet, {"value": value_index}, {"value": NUMBER}, hints)["value"].convert(NUMBER)
    others = {name: index for name, index in columns.items() if index != value_index}
    listed = [index for name, index in others.items() if loose(name) == "coalition"]
    if listed or (len(others) == 1 and len(values) > 2):
        members_index = listed[0] if listed else next(iter(others.values()))
        names, masks = _parse_members(path, _texts(sheet, members_index))
    else:
        names = list(others)
        _checked_count(path, len(names))
        masks = np.zeros(len(values), np.int64)
        for player, index in enumerate(others.values()):
            masks |= _parse_flags(sheet, index) << player
    # Without a header, a first line such as "3," looks like a title and is skipped, but may be the empty coalition.
    if hints.header is False and sheet.lines[0] > 1 and masks.all():
        raise InputError(f"{path} lacks the empty coalition, unless it stands above {sheet.location(0)}; add a header.")
    return assemble(path, masks, values.to_numpy(np.float64, na_value=np.nan), names, sheet.location)


def _value_index(sheet: Sheet, columns: dict[str, int], wanted: str | None) -> int:
    """The column that the user or its heading names, or else the only one that can hold the values."""
    if wanted is not None:
        return sheet.find_columns([wanted])[wanted]
    candidates = [name for name in columns if loose(name) in _VALUE_HEADINGS] or list(columns)
    if len(candidates) > 1:
        candidates = [name for name in candidates if loose(name) != "coalition"]
    if len(candidates) > 1 and "coalition" not in map(loose, columns):  # The others are members, or a flag per player.
        numeric = [name for name in candidates if _holds_numbers(sheet, columns[name])]
        candidates = [name for name in numeric if not _holds_flags(sheet, columns[name])] or numeric or candidates
    if len(candidates) > 1:
        raise InputError(f"{sheet.path} could have its values in {listing(candidates)}; say which with --value.")
    return columns[candidates[0]]


def _texts(sheet: Sheet, index: int) -> pa.Array:
    if sheet.texts is not None:
        return sheet.texts[index].combine_chunks()
    assert sheet.typed is not None
    cells = ["+".join(map(str, cell)) if isinstance(cell, np.ndarray) else as_text(cell) for cell in sheet.typed[index]]
    return pa.array(cells, pa.string())


def _holds_flags(sheet: Sheet, index: int) -> bool:
    return all(text.strip().lower() in _PRESENT | _ABSENT for text in _texts(sheet, index).unique().to_pylist())


def _holds_numbers(sheet: Sheet, index: int) -> bool:
    return pc.all(pc.match_substring_regex(_texts(sheet, index), r"^\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*$")).as_py()


def _parse_flags(sheet: Sheet, index: int) -> np.ndarray:
    encoded = _texts(sheet, index).dictionary_encode()
    codes, texts = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    flags = [text.strip().lower() for text in texts]
    if wrong := [code for code, flag in enumerate(flags) if flag not in _PRESENT | _ABSENT]:
        row = int((codes == wrong[0]).argmax())
        raise InputError(f"{sheet.cell_location(row, index)}: {texts[wrong[0]]!r} is neither 0 nor 1.")
    return np.array([flag in _PRESENT for flag in flags], np.int64)[codes]


def _parse_members(path: Path, cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Coalitions written as `A+B`, `{A, B}`, `A B` or `AB`. Players are sorted, so the rows' order does not count."""
    texts = pc.replace_substring_regex(pc.utf8_trim(cells, "{}[]() \t"), _NOBODY, "")
    joiner = next((mark for mark in "+,;|& " if pc.any(pc.match_substring(texts, mark)).as_py()), None)
    if joiner is None and len(texts) > 2:
        texts = pc.replace_substring_regex(texts, "(.)", r"\1+")
    lists = pc.split_pattern(texts, joiner or "+")
    encoded = lists.flatten().dictionary_encode()
    words = [word.strip().strip("'\"") for word in encoded.dictionary.to_pylist()]
    spellings = {word.casefold(): word for word in sorted(words, reverse=True) if word}
    _checked_count(path, len(spellings))
    players = sorted(spellings, key=natural_order)
    bits = np.array([1 << players.index(word.casefold()) if word else 0 for word in words], np.int64)
    masks = np.bitwise_or.reduceat(bits[encoded.indices.to_numpy()], lists.offsets.to_numpy()[:-1])
    return [spellings[player] for player in players], masks


def natural_order(name: str) -> list[str]:
    """A sort key that puts p2 before p10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name]


def _checked_count(path: Path | str, players: int) -> int:
    if players > MOST_PLAYERS:
        raise InputError(f"{path} names more than {MOST_PLAYERS} players, too many for a complete table.")
    return players


def assemble(
    path: Path | str, given_masks: Any, values: np.ndarray, names: list[str], location: Callable[[int], str]
) -> NamedGame:
    """Every coalition must stand once. Only the empty one may be left out, since by convention it is worth 0."""

    def spelled(mask: int) -> str:
        return "{" + ", ".join(names[player] for player in members(int(mask))) + "}"

    _checked_count(path, len(names))
    masks = np.asarray(given_masks, np.int64)
    order = np.argsort(masks, kind="stable")
    ordered = masks[order]
    if (repeats := np.flatnonzero(np.diff(ordered) == 0)).size:
        first, second = order[repeats[0] : repeats[0] + 2]
        raise InputError(
            f"{path} repeats the coalition {spelled(masks[first])}: {location(first)} and {location(second)}."
        )
    if not masks.size:
        raise InputError(f"{path} has no coalitions.")
    has_empty = ordered[0] == 0
    nonempty = ordered[1:] if has_empty else ordered
    if absent := (1 << len(names)) - 1 - nonempty.size:
        first_absent = 1 + int(np.argmax(np.r_[nonempty, -1] != np.arange(1, nonempty.size + 2)))
        others = f", and {absent - 1:,} more" if absent > 1 else ""
        raise InputError(f"{path} lacks the coalition {spelled(first_absent)}{others}.")
    if (unusable := np.flatnonzero(~np.isfinite(values))).size:
        row = unusable[0]
        raise InputError(f"{path}, {location(row)}: the coalition {spelled(masks[row])} has no finite value.")
    table = values[order]
    if not has_empty:
        warnings.warn(f"{path} lacks the empty coalition, so its value is taken as 0.", stacklevel=1)
        table = np.r_[0.0, table]
    return NamedGame(as_table(table), names)
