"""The index's SQLite file: opened on demand, rebuilt when unusable, and updated to match a tree.

Its tables form groups, each of which describes one tree at a time. A group's token changes with
every update, so a process can tell whether another has updated the group since it last did.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stuart.layout import Layout
from stuart.records.model import File
from stuart.records.tree import Tree

# Raise it whenever a table, or what is derived into one, changes.
VERSION = 8
WAIT_SECONDS = 60
BATCH = 100
_SCHEMA = (
    "CREATE TABLE parts (name TEXT PRIMARY KEY, token BLOB)",
    "CREATE TABLE held (part TEXT, path TEXT, stamp TEXT, PRIMARY KEY (part, path)) WITHOUT ROWID",
)
_UNAVAILABLE = {
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PERM),
}

Returned = TypeVar("Returned")


@dataclass(frozen=True)
class TableGroup:
    """Tables filled from the files whose paths end in `suffix`.

    `update` replaces what they hold for one path. Given None as the file, it removes that.
    """

    name: str
    suffix: str
    update: Callable[[sqlite3.Connection, str, File | None], None]


class IndexDatabase:
    def __init__(self, layout: Layout, schema: Sequence[str], name: str = "index.db") -> None:
        self._layout, self._schema, self._name = layout, (*_SCHEMA, *schema), name
        self._connection: sqlite3.Connection | None = None
        self._path: Path | None = None
        self._inode: int | None = None
        self._seen: dict[str, tuple[bytes, Tree]] = {}

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._path = None

    def run(self, work: Callable[[sqlite3.Connection], Returned]) -> Returned:
        """Do `work` in one transaction, during which no other process can change the index."""
        try:
            try:
                return self._transact(self._open(), work)
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _UNAVAILABLE:
                    raise
                self._discard()
                return self._transact(self._open(), work)
        except (sqlite3.DatabaseError, OSError):
            self.close()
            self._connection = _connect(":memory:")
            return self._transact(self._connection, work)

    def update(self, connection: sqlite3.Connection, group: TableGroup, tree: Tree) -> None:
        """Update a group of tables to match a tree. Call it inside `run`."""
        row = connection.execute("SELECT token FROM parts WHERE name = ?", [group.name]).fetchone()
        token, seen = row[0] if row else b"", self._seen.get(group.name)
        if seen and token and seen[0] == token:
            stale = seen[1].differences(tree)
        else:
            rows = connection.execute("SELECT path, stamp FROM held WHERE part = ?", [group.name])
            held = dict(rows.fetchall())
            wanted = {path: digest + mode for path, (digest, mode) in tree.stamps.items()}
            stale = sorted({path for path, _ in held.items() ^ wanted.items()})
        stale = [path for path in stale if path.endswith(group.suffix)]
        for path, file in in_batches(tree, stale):
            group.update(connection, path, file)
            connection.execute("DELETE FROM held WHERE part = ? AND path = ?", [group.name, path])
            if stamp := tree.stamp(path):
                values = [group.name, path, stamp.digest + stamp.mode]
                connection.execute("INSERT INTO held VALUES (?, ?, ?)", values)
        if stale or not token:
            token = os.urandom(16)
            connection.execute("REPLACE INTO parts VALUES (?, ?)", [group.name, token])
        self._seen[group.name] = (token, tree)

    def _transact(
        self, connection: sqlite3.Connection, work: Callable[[sqlite3.Connection], Returned]
    ) -> Returned:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                for statement in self._schema:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {VERSION}")
            elif version != VERSION:
                raise sqlite3.DatabaseError("the index is of another version")
            return work(connection)

    def _open(self) -> sqlite3.Connection:
        if self._path and _inode(self._path) != self._inode:
            self.close()
        if self._connection is None:
            self._path = path = self._layout.scratch(self._name)
            if path.is_symlink():
                path.unlink()
            self._connection = _connect(str(path))
            self._inode = _inode(path)
        return self._connection

    def _discard(self) -> None:
        path = self._path
        self.close()
        if path:
            path.unlink(missing_ok=True)


def in_batches(tree: Tree, paths: Sequence[str]) -> Iterator[tuple[str, File | None]]:
    """Each path with its file, in order, with only a few files in memory at a time."""
    for start in range(0, len(paths), BATCH):
        batch = paths[start : start + BATCH]
        files = {file.path: file for file in tree.files(batch)}
        for path in batch:
            yield path, files.get(path)


def _connect(place: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        place, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("PRAGMA synchronous = OFF")
    except sqlite3.DatabaseError:
        connection.close()
        raise
    return connection


def _inode(path: Path) -> int | None:
    try:
        return path.lstat().st_ino
    except OSError:
        return None
