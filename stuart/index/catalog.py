"""Everything that the index knows of one tree, fetched or derived as a question needs it."""

import sqlite3
from collections.abc import Sequence

from stuart.index import vocabulary
from stuart.index.database import Database, Part, in_batches
from stuart.index.extract import extract
from stuart.index.facts import Facts
from stuart.records.model import Module
from stuart.records.tree import Tree

SCHEMA = ("CREATE TABLE facts (path TEXT, digest TEXT, json TEXT, UNIQUE (path, digest))",)
# Enough for a base, a draft and a proposed edit to alternate without reading a module again.
VERSIONS_KEPT = 3


class Catalog:
    """Lives for one transaction."""

    def __init__(self, database: Database, connection: sqlite3.Connection, tree: Tree) -> None:
        self.tree = tree
        self._database, self._connection = database, connection
        self._aligned: set[str] = set()
        self._facts: dict[str, Facts] = {}

    def tables(self, part: Part) -> sqlite3.Connection:
        """The connection, once a part is in line with the tree."""
        if part.name not in self._aligned:
            self._database.align(self._connection, part, self.tree)
            self._aligned.add(part.name)
        return self._connection

    def mentioning(self, word: str) -> list[str]:
        return vocabulary.mentioning(self.tables(vocabulary.WORDS), word)

    def bearing(self, short_name: str) -> list[tuple[str, str]]:
        return vocabulary.bearing(self.tables(vocabulary.NAMES), short_name)

    def facts(self, path: str) -> Facts:
        """A module's facts; empty for a path that holds no module."""
        if path not in self._facts:
            self.derive([path])
            query = "SELECT json FROM facts WHERE path = ? AND digest = ?"
            row = self._connection.execute(query, self._key(path)).fetchone()
            self._facts[path] = Facts.from_json(row[0])
        return self._facts[path]

    def derive(self, paths: Sequence[str]) -> None:
        """Store the facts of those paths whose present version has none yet."""
        execute = self._connection.execute
        query = "SELECT 1 FROM facts WHERE path = ? AND digest = ?"
        missing = [path for path in paths if not execute(query, self._key(path)).fetchone()]
        for path, file in in_batches(self.tree, missing):
            facts = extract(file) if isinstance(file, Module) else Facts()
            execute("INSERT INTO facts VALUES (?, ?, ?)", [*self._key(path), facts.to_json()])
            execute(
                "DELETE FROM facts WHERE rowid IN "
                "(SELECT rowid FROM facts WHERE path = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                [path, VERSIONS_KEPT],
            )

    def _key(self, path: str) -> tuple[str, str]:
        stamp = self.tree.stamp(path)
        return path, stamp.digest + stamp.mode if stamp else ""
