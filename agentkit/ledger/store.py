"""Open and query the ledger's SQLite file, which threads and processes share.

With WAL and `synchronous = NORMAL`, a power cut leaves the ledger consistent, but may lose its last
changes.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agentkit.core.errors import AgentkitError
from agentkit.files import is_disk_full, locked, private_folder
from agentkit.ledger.schema import TABLES, VERSION


class LedgerLost(AgentkitError):
    """The ledger's file is corrupt or missing. Opening it again gives an empty ledger."""

    def __init__(self, message: str) -> None:
        super().__init__(
            "ledger-lost", message, "run `agentkit resume` to save the work left in worktrees"
        )


class Store:
    """One connection to the SQLite file. It raises SQLite's errors as agentkit's.

    The connection is closed as soon as nothing refers to the store.
    """

    def __init__(self, path: Path | None) -> None:
        """Open the file. With no path, use an empty store in memory, so that nothing is written."""
        self.path = path
        self._lock = threading.RLock()
        self._open()

    def require_in_place(self) -> None:
        """Raise `LedgerLost` if the file was removed or replaced since it was opened.

        A supervisor must not act on a ledger that no other process can see.
        """
        if self.path and _inode_of(self.path) != self._inode:
            raise LedgerLost(f"{self.path} was removed or replaced")

    def set_aside(self, cause: object) -> LedgerLost:
        """Rename the corrupt file, and return the error to raise."""
        assert self.path is not None
        aside = self.path.with_name(f"ledger.corrupt-{time.time_ns()}.db")
        with self._lock, locked(self.path.parent / "locks" / "ledger"):
            if _inode_of(self.path) == self._inode:  # otherwise another process has renamed it
                for suffix in ("-wal", "-shm", ""):
                    with suppress(FileNotFoundError):
                        os.rename(f"{self.path}{suffix}", f"{aside}{suffix}")
        return LedgerLost(f"agentkit's database was corrupt ({cause}) and was moved to {aside}")

    def _open(self) -> None:
        if self.path and not self.path.exists():
            _create_file(self.path)
        self._inode = _inode_of(self.path) if self.path else None
        with self._translating_errors():
            self._db, self.was_migrated = _connect(self.path)
        # A connection refers to itself, so it would stay open until a full garbage collection.
        self._close = weakref.finalize(self, self._db.close)
        self._close.atexit = False  # a daemon thread may still be using it

    def close(self) -> None:
        with self._lock:
            self._close()

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Execute one statement, and return all its rows."""
        with self._lock, self._translating_errors():
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block in a transaction, or as part of the transaction that is already open.

        The write lock is taken at the start, because SQLite may refuse to upgrade a read lock
        later.
        """
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
                self.rows("COMMIT")
            finally:
                self._db.rollback()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self.set_aside(error) from error
            if code == sqlite3.SQLITE_FULL or (self.path and is_disk_full(self.path.parent)):
                raise AgentkitError("disk-full", "the disk is full", "free some space") from error
            raise AgentkitError(
                "ledger-failed",
                f"{self.path}: {error}",
                "check that the disk has space and that you own the file",
            ) from error


def _inode_of(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _create_file(path: Path) -> None:
    with locked(private_folder(path.parent) / "locks" / "ledger"):
        if not path.exists():
            # SQLite would apply a removed ledger's leftover journal to the new file.
            for suffix in ("-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            path.touch(0o600)


def _connect(path: Path | None) -> tuple[sqlite3.Connection, bool]:
    """Return a connection to an up-to-date ledger, and whether the file had an earlier version."""
    file = path or ":memory:"
    db = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        return db, _prepare(db, path)
    except BaseException:
        db.close()
        raise


def _prepare(db: sqlite3.Connection, path: Path | None) -> bool:
    """Bring the ledger up to date, and return whether the file had an earlier version."""
    db.execute("PRAGMA synchronous = NORMAL")
    version = _version(db)
    if version > VERSION:
        raise AgentkitError(
            "ledger-too-new", f"{path} was written by a newer agentkit", "upgrade agentkit"
        )
    if path is None:
        _create_or_migrate(db)
    elif version < VERSION:
        with locked(path.parent / "locks" / "ledger"):
            if _version(db) == 0:
                db.execute("PRAGMA journal_mode = WAL")
            _create_or_migrate(db)
    return 0 < version < VERSION


def _create_or_migrate(db: sqlite3.Connection) -> None:
    """Create the tables or migrate them, in one transaction."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        version = _version(db)
        if version == 0:
            for statement in TABLES:
                db.execute(statement)
        elif version == 1:
            from agentkit.ledger import migration  # needed once, so other commands skip the import

            migration.from_version_1(db)
        db.execute(f"PRAGMA user_version = {VERSION}")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
