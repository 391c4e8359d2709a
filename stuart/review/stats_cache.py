"""Keep what `stats` has measured, so that it reads only the modules that changed since.

A state of the code is known by its content, and not by a commit. So no entry goes stale when git
switches branch, a secret is forgotten, or a module comes to count as a test.
"""

import json
import sqlite3
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from stuart.index.database import IndexDatabase
from stuart.layout import Layout
from stuart.records.model import Stamp, digest_of
from stuart.review.measures import Figures, Measures
from stuart.store.store import Store

_SCHEMA = ("CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB)",)
# Raise the number whenever a measure changes. A body's shape also depends on Python's `ast`.
_TOTAL = f"total 1 {sys.version_info[:2]}"

Versions = Mapping[str, Stamp | None]
"""The version of each module, by path. None is a module that was removed."""


def figures_after(steps: Sequence[Versions], store: Store, layout: Layout) -> list[Figures]:
    """The figures after each step, which has the modules that one commit changed."""
    with closing(IndexDatabase(layout, _SCHEMA, "stats.db")) as database:
        return database.run(partial(_figures_after, steps, store))


def _figures_after(
    steps: Sequence[Versions], store: Store, connection: sqlite3.Connection
) -> list[Figures]:
    cache, rows = _Cache(connection, store), []
    known_before, state = len(cache.figures), ""
    modules: dict[str, Stamp | None] = {}
    for step in steps:
        modules |= step
        state = digest_of(json.dumps([state, sorted(step.items())]).encode())
        if state not in cache.figures:
            cache.figures[state] = cache.measure(modules)
        rows.append(Figures(*cache.figures[state]))
    if len(cache.figures) > known_before:
        cache.save()
    return rows


class _Cache:
    """The figures of each state seen. For the last, each module's measures and their total."""

    def __init__(self, connection: sqlite3.Connection, store: Store) -> None:
        self._connection, self._store = connection, store
        is_empty = not connection.execute("SELECT 1 FROM entries").fetchone()
        figures, stamps, total = ({}, {}, {}) if is_empty else self._read(_TOTAL)
        self.figures: dict[str, Figures] = figures
        self._stamps = {path: Stamp(*stamp) for path, stamp in stamps.items()}
        self._total = Measures(**total)

    def measure(self, modules: Versions) -> Figures:
        earlier = {}
        for path in [path for path, stamp in self._stamps.items() if modules.get(path) != stamp]:
            key = path + self._stamps.pop(path).digest
            earlier[path] = Measures(**self._read(key))
            self._total.add(earlier[path], -1)
            self._connection.execute("DELETE FROM entries WHERE key = ?", [key])
        new = {path: stamp for path, stamp in modules.items() if stamp and path not in self._stamps}
        for file in self._store.tree_of(new).files():
            measures = Measures.of(file, earlier.get(file.path))
            self._total.add(measures, 1)
            self._write(file.path + file.stamp.digest, vars(measures))
        self._stamps |= new
        return self._total.figures()

    def save(self) -> None:
        self._write(_TOTAL, [self.figures, self._stamps, vars(self._total)])

    def _read(self, key: str) -> Any:
        """Raises what makes the database start afresh, if the entry is missing or damaged."""
        row = self._connection.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchone()
        try:
            return json.loads(zlib.decompress(row[0]))
        except (TypeError, zlib.error) as error:
            raise sqlite3.DatabaseError(f"no sound entry for {key}") from error

    def _write(self, key: str, value: object) -> None:
        # Not compressed, which would take longer than all else: zlib is here for its checksum.
        checked = zlib.compress(json.dumps(value).encode(), level=0)
        self._connection.execute("REPLACE INTO entries VALUES (?, ?)", [key, checked])
