"""A game's finished calls, in an SQLite file."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from esvbench.errors import InputError, listing
from esvbench.system.captured.fingerprint import Identity

_APPLICATION_ID = int.from_bytes(b"esvb")
_VERSION = 2  # Version 1 has no table `identity`.
_LOCK_SECONDS = 60
_TABLES = (
    "game (about TEXT)",
    "identity (path TEXT PRIMARY KEY, hash TEXT NOT NULL) WITHOUT ROWID",
    "calls (coalition BLOB PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID",
)


class CallCache:
    """The calls of one game. The file is not written to before the first call is added.

    Args:
        about: What is known of the game without calling it. A file that says otherwise is refused.
        identity: The game's code and data, from before its first call.
    """

    def __init__(self, connection: sqlite3.Connection, path: str, about: dict[str, Any], identity: Identity) -> None:
        self.path = path
        self._connection = connection
        self._about, self._identity = about, identity
        self.values: dict[bytes, float] = {}
        self._saved_hashes: dict[str, str] = {}
        self._is_accepted = False
        self._has_log = False
        self._is_started = self._has_tables()
        if self._is_started:
            self._read()

    @property
    def seems_other_game(self) -> bool:
        """Whether the hashes differ. It may yet be the same game, with state that its calls change."""
        return bool(self._identity.differences(self._saved_hashes))

    def check_identity(self) -> None:
        """Refuse another game's cache. Call the game in this process first, which shows what it changes by itself."""
        if self.seems_other_game:
            self._identity.drop_changed()
        if paths := self._identity.differences(self._saved_hashes):
            raise self.other_game(f"its code or data differs in {listing(paths, 3)}")
        self._is_accepted = True

    def start(self, keys: list[bytes], values: np.ndarray) -> bool:
        """Make the tables, with their first calls. If another process was first, read its calls and return False."""
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            is_first = not self._has_tables()
            if is_first:
                self._create_tables()
                self._insert(keys, values)
        self._is_started = True
        if not is_first:
            self._read()
        self.check_identity()
        return is_first

    def add(self, keys: list[bytes], values: np.ndarray) -> None:
        if not self._is_started:
            self.start(keys, values)
        if not self._has_log:
            self._use_write_ahead_log()
        with self._connection:
            self._insert(keys, values)

    def drop_changed_state(self) -> None:
        """What the game has changed by itself cannot identify it next time."""
        if self._is_accepted and self._saved_hashes:
            changed = [(path,) for path in self._identity.drop_changed() if path in self._saved_hashes]
            with self._connection:
                self._connection.executemany("DELETE FROM identity WHERE path = ?", changed)

    def other_game(self, evidence: str) -> InputError:
        self._is_accepted = False
        return InputError(f"The cache {self.path} was made for another game: {evidence}. Choose another, or delete it.")

    def _has_tables(self) -> bool:
        return bool(self._value_of("SELECT count(*) FROM sqlite_master"))

    def _read(self) -> None:
        if self._value_of("PRAGMA application_id") != _APPLICATION_ID:
            raise InputError(f"{self.path} is a database of something else; choose another name for the cache.")
        version = self._value_of("PRAGMA user_version")
        if version > _VERSION:
            raise InputError(f"{self.path} is a cache of a later esvbench; upgrade to use it.")
        for name, saved in json.loads(self._value_of("SELECT about FROM game")).items():
            if self._about.get(name) != saved:
                raise self.other_game(f"{name} was {saved} and is now {self._about.get(name)}")
        if version > 1:
            self._saved_hashes = dict(self._connection.execute("SELECT path, hash FROM identity"))
        self.values.update(self._connection.execute("SELECT coalition, value FROM calls"))

    def _create_tables(self) -> None:
        self._connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        self._connection.execute(f"PRAGMA user_version = {_VERSION}")
        for table in _TABLES:
            self._connection.execute(f"CREATE TABLE {table}")
        self._connection.execute("INSERT INTO game VALUES (?)", [json.dumps(self._about)])
        self._saved_hashes = dict(self._identity.hashes)
        self._connection.executemany("INSERT INTO identity VALUES (?, ?)", self._saved_hashes.items())

    def _use_write_ahead_log(self) -> None:
        """With it, a commit survives a kill without waiting for the disk."""
        try:
            self._connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                return  # SQLite does not wait for another writer here. The next batch tries again.
            raise
        self._connection.execute("PRAGMA synchronous = NORMAL")
        self._has_log = True

    def _insert(self, keys: list[bytes], values: np.ndarray) -> None:
        rows = zip(keys, values.tolist(), strict=True)
        self._connection.executemany("INSERT OR IGNORE INTO calls VALUES (?, ?)", rows)

    def _value_of(self, query: str) -> Any:
        return self._connection.execute(query).fetchone()[0]


@contextmanager
def open_cache(path: str | os.PathLike[str], about: dict[str, Any], game: Any) -> Iterator[CallCache]:
    identity = Identity("game", game)
    try:
        with closing(sqlite3.connect(Path(path).resolve(), timeout=_LOCK_SECONDS)) as connection:
            cache = CallCache(connection, os.fspath(path), about, identity)
            try:
                yield cache
            finally:
                cache.drop_changed_state()
    except sqlite3.Error as error:
        raise InputError(f"Cannot use {path} as a cache ({error}).") from error
