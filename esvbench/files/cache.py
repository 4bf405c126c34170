"""A game's finished calls, in an SQLite file."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from esvbench.errors import InputError

_APPLICATION_ID = int.from_bytes(b"esvb")
_VERSION = 1
_LOCK_SECONDS = 60


class CallCache:
    """The file is not written to before the first call is added.

    Args:
        about: What is known of the game without calling it. A file that says otherwise is refused.
    """

    def __init__(self, connection: sqlite3.Connection, path: str, about: dict[str, Any]) -> None:
        self._connection, self.path, self._about = connection, path, about
        self.values: dict[bytes, float] = {}
        self._is_started = bool(self._one("SELECT count(*) FROM sqlite_master"))
        if not self._is_started:
            return
        if self._one("PRAGMA application_id") != _APPLICATION_ID:
            raise InputError(f"{path} is a database of something else; choose another name for the cache.")
        if self._one("PRAGMA user_version") > _VERSION:
            raise InputError(f"{path} is a cache of a later esvbench; upgrade to use it.")
        for name, then in json.loads(self._one("SELECT about FROM game")).items():
            if about.get(name) != then:
                raise self.other_game(f"{name} was {then} and is now {about.get(name)}")
        self.values = dict(connection.execute("SELECT coalition, value FROM calls"))
        connection.execute("PRAGMA synchronous = NORMAL")

    def add(self, keys: list[bytes], values: np.ndarray) -> None:
        if not self._is_started:
            self._start()
        with self._connection:
            self._connection.executemany(
                "INSERT OR IGNORE INTO calls VALUES (?, ?)", zip(keys, values.tolist(), strict=True)
            )

    def other_game(self, evidence: str) -> InputError:
        return InputError(f"The cache {self.path} was made for another game: {evidence}. Choose another, or delete it.")

    def _start(self) -> None:
        # With a write-ahead log, a commit survives a kill without waiting for the disk.
        self._connection.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN;
            PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {_VERSION};
            CREATE TABLE game (about TEXT);
            CREATE TABLE calls (coalition BLOB PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID;"""
        )
        self._connection.execute("INSERT INTO game VALUES (?)", [json.dumps(self._about)])
        self._is_started = True

    def _one(self, query: str) -> Any:
        return self._connection.execute(query).fetchone()[0]


@contextmanager
def open_cache(path: str | os.PathLike[str], about: dict[str, Any]) -> Iterator[CallCache]:
    try:
        with closing(sqlite3.connect(Path(path).resolve(), timeout=_LOCK_SECONDS)) as connection:
            yield CallCache(connection, os.fspath(path), about)
    except sqlite3.Error as error:
        raise InputError(f"Cannot use {path} as a cache ({error}).") from error
