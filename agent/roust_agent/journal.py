"""What the agent must remember across a crash or a reboot, in SQLite."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import DecodeError
from msgspec.msgpack import decode, encode

from roust_agent.core.alloc import AllocRun
from roust_agent.core.node import Memory
from roust_protocol.errors import RoustError
from roust_protocol.files import check_format, writing

FORMAT = 1

_SCHEMA = """
    BEGIN;
    CREATE TABLE node (id TEXT, memory BLOB);
    CREATE TABLE allocs (id TEXT PRIMARY KEY, run BLOB);
    INSERT INTO node VALUES ('{node_id}', x'80');
    PRAGMA user_version = {format};
    COMMIT;
"""


class SqliteJournal:
    """It stays locked while open, so two agents cannot share a data folder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            with writing(path):
                path.touch(0o600)  # it holds tasks' environments
        try:
            self._db = sqlite3.connect(path, timeout=1)
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            check_format(str(path), found, FORMAT)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            if not found:
                self._db.executescript(_SCHEMA.format(node_id=uuid.uuid4(), format=FORMAT))
            self.node_id: str = self._db.execute("SELECT id FROM node").fetchone()[0]
        except sqlite3.Error as error:
            cure = "; another agent is using it" if error.sqlite_errorname == "SQLITE_BUSY" else ""
            raise RoustError(f"cannot open {path}: {error}{cure}") from None

    def close(self) -> None:
        self._db.close()

    def alloc_ids(self) -> set[str]:
        with self._reading():
            return {key for (key,) in self._db.execute("SELECT id FROM allocs")}

    def load(self) -> tuple[Memory, list[AllocRun]]:
        with self._reading():
            (memory,) = self._db.execute("SELECT memory FROM node").fetchone()
            runs = self._db.execute("SELECT run FROM allocs ORDER BY rowid")
            return decode(memory, type=Memory), [decode(run, type=AllocRun) for (run,) in runs]

    def save(self, memory: Memory, allocs: dict[str, AllocRun | None]) -> None:
        try:
            with self._db:
                self._db.execute("UPDATE node SET memory = ?", (encode(memory),))
                self._db.executemany(
                    "INSERT INTO allocs VALUES (?, ?) ON CONFLICT DO UPDATE SET run = excluded.run",
                    ((key, encode(run)) for key, run in allocs.items() if run),
                )
                self._db.executemany(
                    "DELETE FROM allocs WHERE id = ?", ((key,) for key, run in allocs.items() if not run)
                )
        except sqlite3.Error as error:
            raise OSError(str(error)) from None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, DecodeError) as error:
            raise RoustError(f"{self._path} is damaged: {error}") from None
