"""Find the code that earlier asks and commits changed, when their words were like a query's.

Messages are indexed ahead. Diffs cost far more, so git is asked for one when its commit first
matches a query.
"""

import heapq
import json
import math
import sqlite3
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stuart.git import Repository
from stuart.index import git_log
from stuart.index.passages import spaced
from stuart.index.query import Query
from stuart.index.relevance import bm25
from stuart.store.store import Store

SCHEMA = (
    "CREATE TABLE tip (heads TEXT)",
    "CREATE TABLE commits (id INTEGER PRIMARY KEY, key TEXT UNIQUE, records TEXT)",
    "CREATE VIRTUAL TABLE messages USING fts5(text, tokenize='porter ascii')",
)
MAX_COMMITS = 3000
# A sweeping change says little about any one record.
MAX_MODULES = 10
_MESSAGE_LENGTH = 1000
_MATCHES = 30

Precedents = dict[str, float]
"""For each `module:name`, how well the commits that changed it match a query."""


class _Commit(NamedTuple):
    """`records` is None until git has been asked for them."""

    key: str
    message: str
    modules: list[str]
    records: list[str] | None


class PastCommits:
    """The commits of a store, and those of git that lead to HEAD in `folder`."""

    def __init__(self, folder: Path, store: Store | None) -> None:
        self._folder, self._store = folder, store

    @cached_property
    def _repository(self) -> Repository | None:
        return Repository.containing(self._folder)

    def precedents(self, connection: sqlite3.Connection, query: Query) -> Precedents:
        self._update(connection)
        total = connection.execute("SELECT count(*) FROM messages").fetchone()[0]
        scores = bm25(connection, "messages", query.terms, total)
        rows = connection.execute(
            "SELECT id, key, records FROM commits "
            "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY key",
            [json.dumps(heapq.nlargest(_MATCHES, scores, key=scores.__getitem__))],
        ).fetchall()
        read = self._read_records(connection, [key for _, key, known in rows if known is None])
        found: Precedents = {}
        for row, key, records in rows:
            names = (records or read.get(key, "")).splitlines()
            for name in names:
                # The more names a commit changed, the less it says about each.
                found[name] = found.get(name, 0) + scores[row] ** 2 / math.sqrt(len(names))
        return found

    def _read_records(self, connection: sqlite3.Connection, keys: list[str]) -> dict[str, str]:
        changed = git_log.changed_definitions(self._repository, keys) if self._repository else {}
        read = {key: "\n".join(changed.get(key, ())) for key in keys}
        connection.executemany("UPDATE commits SET records = ?2 WHERE key = ?1", read.items())
        return read

    def _update(self, connection: sqlite3.Connection) -> None:
        repository, store, execute = self._repository, self._store, connection.execute
        head = repository and repository.resolve("HEAD")
        heads = (f"{head} {store and store.head()}",)
        if execute("SELECT heads FROM tip").fetchone() == heads:
            return
        in_git = (
            git_log.recent_commits(repository, head, MAX_COMMITS) if repository and head else []
        )
        in_store = store.own_commit_ids()[-MAX_COMMITS:] if store else []
        held = dict(execute("SELECT key, id FROM commits").fetchall())
        gone = [(held[key],) for key in held.keys() - {*in_git, *in_store}]
        for table in ("commits", "messages"):
            connection.executemany(f"DELETE FROM {table} WHERE rowid = ?", gone)
        new_in_git, new_in_store = (
            [k for k in keys if k not in held] for keys in (in_git, in_store)
        )
        for key, message, modules, records in self._commits(new_in_git, new_in_store):
            if 0 < len(modules) <= MAX_MODULES:
                values = [key, records and "\n".join(records)]
                row = execute("INSERT INTO commits VALUES (NULL, ?, ?)", values).lastrowid
                text = spaced(message[:_MESSAGE_LENGTH])
                execute("INSERT INTO messages (rowid, text) VALUES (?, ?)", [row, text])
        # The others are noted too, so that they are not read again.
        noted = [(key,) for key in (*new_in_git, *new_in_store)]
        connection.executemany("INSERT OR IGNORE INTO commits (key) VALUES (?)", noted)
        execute("REPLACE INTO tip (rowid, heads) VALUES (1, ?)", heads)

    def _commits(self, in_git: list[str], in_store: list[str]) -> Iterator[_Commit]:
        if self._repository:
            for key, message, modules in git_log.messages(self._repository, in_git):
                yield _Commit(key, message, modules, None)
        for commit in self._store.commits(in_store) if self._store and in_store else ():
            records = [entry.name for entry in commit.changes if ":" in entry.name]
            modules = sorted({name.partition(":")[0] for name in records})
            yield _Commit(commit.id, commit.message, modules, records)
