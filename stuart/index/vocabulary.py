"""The tables of which modules mention a word, and which records have a name."""

import re
import sqlite3
import unicodedata

from stuart.index.database import TableGroup
from stuart.records.model import File, Module
from stuart.records.tree import dotted_name

SCHEMA = (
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


def mentioning(connection: sqlite3.Connection, word: str) -> list[str]:
    pieces = _words(unicodedata.normalize("NFKC", word))
    if not pieces:
        return [path for (path,) in connection.execute("SELECT path FROM modules ORDER BY path")]
    rows = connection.execute(
        "SELECT path FROM words JOIN modules ON id = words.rowid WHERE words MATCH ? ORDER BY path",
        [" AND ".join(f'"{piece.decode()}"' for piece in sorted(pieces)[:20])],
    )
    return [path for (path,) in rows]


def by_short_name(connection: sqlite3.Connection, short_name: str) -> list[tuple[str, str]]:
    """The path and local name of each record or module whose name ends in `short_name`."""
    query = "SELECT path, local FROM names WHERE short = ? ORDER BY path, local"
    return connection.execute(query, [short_name.encode(errors="replace").decode()]).fetchall()


def short_names(connection: sqlite3.Connection, shortest: int, longest: int) -> list[str]:
    query = "SELECT DISTINCT short FROM names WHERE length(short) BETWEEN ? AND ? ORDER BY short"
    return [short for (short,) in connection.execute(query, [shortest, longest])]
