"""The tables of each module's words, record names and facts, filled as they are asked for."""

import re
import sqlite3
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from stuart.index.database import IndexDatabase, TableGroup, in_batches
from stuart.index.extract import extract
from stuart.index.facts import Facts
from stuart.records.model import File, Module
from stuart.records.tree import Tree, dotted_name

SCHEMA = (
    "CREATE TABLE facts (path TEXT, digest TEXT, json TEXT, UNIQUE (path, digest))",
    "CREATE TABLE modules (id INTEGER PRIMARY KEY, path TEXT UNIQUE)",
    """CREATE VIRTUAL TABLE words USING fts5(
        text, detail=none, columnsize=0, tokenize="ascii tokenchars '_'")""",
    """CREATE TABLE names (
        path TEXT, local TEXT, short TEXT, PRIMARY KEY (path, local)) WITHOUT ROWID""",
    "CREATE INDEX names_by_short ON names (short)",
)
_SEPARATORS = bytes(
    code if chr(code).isascii() and (chr(code).isalnum() or chr(code) == "_") else 32
    for code in range(256)
)
_AFTER_ESCAPE = re.compile(r"\\(?:[abfnrtv]|x\w\w|u\w{4}|U\w{8}|\d{1,3})(\w+)")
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
        """The path of every module whose text may hold an identifier."""
        execute = self.tables(WORDS).execute
        pieces = _words(unicodedata.normalize("NFKC", word))
        if not pieces:
            return self.module_paths()
        rows = execute(
            "SELECT path FROM words(?) JOIN modules ON id = words.rowid ORDER BY path",
            [" AND ".join(f'"{piece.decode()}"' for piece in sorted(pieces)[:20])],
        )
        return [path for (path,) in rows]

    def module_paths(self) -> list[str]:
        rows = self.tables(WORDS).execute("SELECT path FROM modules ORDER BY path")
        return [path for (path,) in rows]

    def by_short_name(self, short_name: str) -> list[tuple[str, str]]:
        """The path and local name of each record or module whose name ends in `short_name`."""
        query = "SELECT path, local FROM names WHERE short = ? ORDER BY path, local"
        rows = self.tables(NAMES).execute(query, [short_name.encode(errors="replace").decode()])
        return rows.fetchall()

    def names_like(self, short_name: str) -> list[str]:
        """The records and modules whose last part is spelled most like `short_name`."""
        query = "SELECT DISTINCT short FROM names WHERE length(short) BETWEEN ? AND ?"
        rows = self.tables(NAMES).execute(query, [len(short_name) // 2, len(short_name) * 2])
        close = get_close_matches(short_name, [short for (short,) in rows], n=5, cutoff=0.7)
        return [self.tree.name_of(*row) for name in close for row in self.by_short_name(name)]

    def starting_with(self, start: str) -> list[str]:
        query = (
            "SELECT path, local FROM names WHERE short >= ? AND short < ? ORDER BY short LIMIT 200"
        )
        rows = self.tables(NAMES).execute(query, [start, f"{start}\U0010ffff"])
        return [self.tree.name_of(*row) for row in rows]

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


def _words(text: str) -> set[bytes]:
    """The runs of ASCII word characters, also as Python normalises identifiers."""
    if not text.isascii():
        text += " " + unicodedata.normalize("NFKC", text)
    return set(text.encode(errors="replace").translate(_SEPARATORS).split())


def _update_words(connection: sqlite3.Connection, path: str, file: File | None) -> None:
    if old := connection.execute("SELECT id FROM modules WHERE path = ?", [path]).fetchone():
        connection.execute("DELETE FROM words WHERE rowid = ?", old)
        connection.execute("DELETE FROM modules WHERE id = ?", old)
    if isinstance(file, Module):
        words = _words(" ".join([file.text, *_AFTER_ESCAPE.findall(file.text)]))
        row = connection.execute("INSERT INTO modules (path) VALUES (?)", [path]).lastrowid
        text = b" ".join(words).decode()
        connection.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [row, text])


def _update_names(connection: sqlite3.Connection, path: str, file: File | None) -> None:
    old = set(connection.execute("SELECT * FROM names WHERE path = ?", [path]))
    new = set()
    if isinstance(file, Module):
        named = (record for record in file.records[1:] if not record.is_nameless)
        new = {(path, record.name, record.short_name) for record in named}
        new.add((path, "", dotted_name(path).rpartition(".")[2]))
    gone = [row[:2] for row in old - new]
    connection.executemany("DELETE FROM names WHERE path = ? AND local = ?", gone)
    connection.executemany("INSERT INTO names VALUES (?, ?, ?)", new - old)


WORDS = TableGroup("words", ".py", _update_words)
NAMES = TableGroup("names", ".py", _update_names)
