"""Look things up in the index for one tree, indexing what is missing on the way."""

import sqlite3
from collections.abc import Sequence

from stuart.index import vocabulary
from stuart.index.database import IndexDatabase, TableGroup, in_batches
from stuart.index.extract import extract
from stuart.index.facts import Facts
from stuart.records.model import Module
from stuart.records.tree import Tree

SCHEMA = ("CREATE TABLE facts (path TEXT, digest TEXT, json TEXT, UNIQUE (path, digest))",)
# Enough for a base, a draft and a proposed edit to alternate without reading a module again.
VERSIONS_KEPT = 3


class Catalog:
    """The index's view of one tree, for the length of one transaction."""

    def __init__(self, database: IndexDatabase, connection: sqlite3.Connection, tree: Tree) -> None:
        self.tree = tree
        self._database, self._connection = database, connection
        self._up_to_date: set[str] = set()
        self._facts: dict[str, Facts] = {}

    def tables(self, group: TableGroup) -> sqlite3.Connection:
        """The connection, after a group of tables has been updated to match the tree."""
        if group.name not in self._up_to_date:
            self._database.update(self._connection, group, self.tree)
            self._up_to_date.add(group.name)
        return self._connection

    def mentioning(self, word: str) -> list[str]:
        return vocabulary.mentioning(self.tables(vocabulary.WORDS), word)

    def by_short_name(self, short_name: str) -> list[tuple[str, str]]:
        return vocabulary.by_short_name(self.tables(vocabulary.NAMES), short_name)

    def facts(self, path: str) -> Facts:
        """A module's facts; empty for a path that holds no module."""
        if path not in self._facts:
            self.store_facts([path])
            query = "SELECT json FROM facts WHERE path = ? AND digest = ?"
            row = self._connection.execute(query, self._key(path)).fetchone()
            self._facts[path] = Facts.from_json(row[0])
        return self._facts[path]

    def store_facts(self, paths: Sequence[str]) -> None:
        """Extract and store the facts of those paths that have none for their present content."""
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
