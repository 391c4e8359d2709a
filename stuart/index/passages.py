"""The full-text tables: one passage for each record, and for each stretch of a text file."""

import re
import sqlite3
from collections.abc import Iterator

from stuart.index.database import Part
from stuart.records.lines import split_lines
from stuart.records.model import Blob, File, Kind, Module
from stuart.records.tree import dotted_name

MAX_TEXT = 1 << 20
PASSAGE_LINES = 50
SCHEMA = (
    """CREATE TABLE passages (
        id INTEGER PRIMARY KEY, path TEXT, name TEXT, kind TEXT, line INT, size INT, text TEXT)""",
    "CREATE INDEX passages_by_path ON passages (path)",
    "CREATE VIRTUAL TABLE bodies USING fts5(text, content='', tokenize='porter ascii')",
    """CREATE VIRTUAL TABLE titles USING fts5(
        name, owner, place, content='', tokenize='porter ascii')""",
)
_CAMEL_CASE = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_FOREIGN_PUNCTUATION = re.compile("[\x80-\xbf\u2000-\u2bff\u3000-\u303f\ufeff]")


def spaced(text: str) -> str:
    """Text with `HTTPServer` as `HTTP Server`. The tokenizer itself cuts at underscores."""
    text = _CAMEL_CASE.sub(lambda match: " " + match[0], text)
    return text if text.isascii() else _FOREIGN_PUNCTUATION.sub(" ", text).lower()


def _passages(file: File | None) -> Iterator[tuple[str, str, int, str]]:
    """The name, kind, line and text of each."""
    if isinstance(file, Module):
        for position, record in enumerate(file.records):
            yield record.name, record.kind.value, file.first_line(position), record.source
    elif isinstance(file, Blob):
        lines = split_lines((file.text or "")[:MAX_TEXT]) or [""]
        for start in range(0, len(lines), PASSAGE_LINES):
            text = "".join(lines[start : start + PASSAGE_LINES])
            yield str(start), Kind.FILE.value, start + 1, text


def _title(path: str, name: str, kind: str) -> tuple[str, str, str]:
    if kind in (Kind.FILE, Kind.MODULE):
        place, _, own = (
            path if kind == Kind.FILE else dotted_name(path).replace(".", "/")
        ).rpartition("/")
        return spaced(own), "", spaced(place)
    owner, _, own = name.partition("#")[0].rpartition(".")
    return spaced("" if "@" in own else own), spaced(owner), spaced(dotted_name(path))


def _update(connection: sqlite3.Connection, path: str, file: File | None) -> None:
    """Only the passages whose text changed are indexed again."""
    execute = connection.execute
    rows = execute("SELECT name, kind, text, id, line FROM passages WHERE path = ?", [path])
    old = {row[:3]: row[3:] for row in rows}
    for name, kind, line, text in _passages(file):
        if kept := old.pop((name, kind, text), None):
            if kept[1] != line:
                execute("UPDATE passages SET line = ? WHERE id = ?", [line, kept[0]])
            continue
        values = [path, name, kind, line, len(text), text]
        row = execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", values).lastrowid
        execute("INSERT INTO bodies (rowid, text) VALUES (?, ?)", [row, spaced(text)])
        execute(
            "INSERT INTO titles (rowid, name, owner, place) VALUES (?, ?, ?, ?)",
            [row, *_title(path, name, kind)],
        )
    for (name, kind, text), (row, _) in old.items():
        execute("DELETE FROM passages WHERE id = ?", [row])
        execute(
            "INSERT INTO bodies (bodies, rowid, text) VALUES ('delete', ?, ?)", [row, spaced(text)]
        )
        execute(
            "INSERT INTO titles (titles, rowid, name, owner, place) VALUES ('delete', ?, ?, ?, ?)",
            [row, *_title(path, name, kind)],
        )


PASSAGES = Part("passages", "", _update)
