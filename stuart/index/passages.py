"""The full-text tables: one passage for each record, and for each stretch of a text file."""

import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from stuart.index.database import TableGroup
from stuart.records.lines import split_lines
from stuart.records.model import Blob, File, Kind, Module
from stuart.records.tree import dotted_name

MAX_TEXT = 1 << 20
PASSAGE_LINES = 50
SCHEMA = (
    """CREATE TABLE passages (
        id INTEGER PRIMARY KEY, path TEXT, name TEXT, short TEXT, kind TEXT, line INT)""",
    "CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT)",
    "CREATE INDEX passages_by_path ON passages (path)",
    "CREATE INDEX passages_by_short ON passages (short)",
    "CREATE VIRTUAL TABLE bodies USING fts5(text, content='', tokenize='porter ascii')",
    """CREATE VIRTUAL TABLE titles USING fts5(
        name, owner, place, content='', tokenize='porter ascii')""",
)
_CAMEL_CASE = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_FOREIGN_PUNCTUATION = re.compile("[\x80-\xbf\u2000-\u2bff\u3000-\u303f\ufeff]")


class _Row(NamedTuple):
    id: int
    name: str
    kind: str
    line: int
    text: str


def spaced(text: str) -> str:
    """Text with `HTTPServer` as `HTTP Server`. The tokenizer itself cuts at underscores."""
    if text and not text.islower():
        text = _CAMEL_CASE.sub(lambda match: " " + match[0], text)
    return text if text.isascii() else _FOREIGN_PUNCTUATION.sub(" ", text).lower()


def _passages(file: File | None) -> Iterator[tuple[str, str, int, str]]:
    """The name, kind, line and text of each passage of a file."""
    if isinstance(file, Module):
        for position, record in enumerate(file.records):
            yield record.name, str(record.kind), file.first_line(position), record.source
    elif isinstance(file, Blob):
        lines = split_lines((file.text or "")[:MAX_TEXT]) or [""]
        for start in range(0, len(lines), PASSAGE_LINES):
            text = "".join(lines[start : start + PASSAGE_LINES])
            yield f"@{start}", Kind.FILE.value, start + 1, text


def _update(connection: sqlite3.Connection, path: str, file: File | None) -> None:
    """Replace a file's passages. Only those whose text changed are indexed again."""
    query = "SELECT name, kind, text, id, line FROM passages JOIN texts USING (id) WHERE path = ?"
    old = {row[:3]: row[3:] for row in connection.execute(query, [path])}
    last = connection.execute("SELECT max(id) FROM passages").fetchone()[0] or 0
    added: list[_Row] = []
    moved = []
    for name, kind, line, text in _passages(file):
        if kept := old.pop((name, kind, text), None):
            row, old_line = kept
            if line != old_line:
                moved.append((line, row))
        else:
            added.append(_Row(last + len(added) + 1, name, kind, line, text))
    connection.executemany("UPDATE passages SET line = ? WHERE id = ?", moved)
    connection.executemany(
        "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)",
        [
            (row, path, name, _own_name(name).lower(), kind, line)
            for row, name, kind, line, _ in added
        ],
    )
    connection.executemany("INSERT INTO texts VALUES (?, ?)", [(row.id, row.text) for row in added])
    _write_words(connection, path, added)
    gone = [_Row(row, name, kind, line, text) for (name, kind, text), (row, line) in old.items()]
    for table in ("passages", "texts"):
        connection.executemany(f"DELETE FROM {table} WHERE id = ?", [row[:1] for row in gone])
    _write_words(connection, path, gone, "delete")


def _write_words(
    connection: sqlite3.Connection, path: str, rows: list[_Row], command: str | None = None
) -> None:
    """Add rows to the full-text tables. With "delete", the same words take them out again."""
    connection.executemany(
        "INSERT INTO bodies (bodies, rowid, text) VALUES (?, ?, ?)",
        [(command, row.id, spaced(row.text)) for row in rows],
    )
    stem = dotted_name(path).replace(".", "/") if path.endswith(".py") else path
    folder, _, file_name = spaced(stem).rpartition("/")
    place = f"{folder}/{file_name}"
    titles = (
        (file_name, "", folder)
        if row.kind in (Kind.FILE, Kind.MODULE)
        else (spaced(_own_name(row.name)), spaced(row.name.rpartition(".")[0]), place)
        for row in rows
    )
    connection.executemany(
        "INSERT INTO titles (titles, rowid, name, owner, place) VALUES (?, ?, ?, ?, ?)",
        [(command, row.id, *title) for row, title in zip(rows, titles, strict=True)],
    )


def _own_name(name: str) -> str:
    return "" if "@" in name else name.partition("#")[0].rpartition(".")[2]


PASSAGES = TableGroup("passages", "", _update)
