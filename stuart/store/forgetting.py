"""Take a secret out of a database's history, and find one that another copy has had taken out."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

from sqlalchemy import Connection, delete, select, update

from stuart.records.model import File, Module
from stuart.records.split import read_file
from stuart.results import with_texts
from stuart.store import tables, versions
from stuart.store.database import DatabaseFile
from stuart.store.store import Store

# A name, so that the code around it still parses.
MARK = "FORGOTTEN_SECRET"
SHORTEST = 6
_BATCH = 200


class Secret:
    """The forms in which one secret may be written. Its repr shows none of them."""

    def __init__(self, forms: Iterable[str]) -> None:
        self._forms = sorted(set(forms), key=len, reverse=True)

    @cached_property
    def _encoded(self) -> list[bytes]:
        return [_bytes(form) for form in self._forms]

    def is_in(self, data: bytes) -> bool:
        return any(form in data for form in self._encoded)

    def is_in_file(self, file: File) -> bool:
        return self.is_in(_bytes(file.path)) or self.is_in(_in_utf8(file))

    def is_in_database(self, data: bytes) -> bool:
        """SQLite splits a long row between pages, where a search of the bytes would miss it."""
        if self.is_in(data):
            return True
        cut = ((form[: len(form) // 2], form[len(form) // 2 :]) for form in self._encoded)
        if not any(half in data for halves in cut for half in halves):
            return False
        with closing(sqlite3.connect(":memory:")) as database:
            database.text_factory = bytes
            try:
                database.deserialize(data)
                names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
                known = {name.decode() for (name,) in names} & tables.metadata.tables.keys()
                rows = (row for name in known for row in database.execute(f"SELECT * FROM {name}"))
                return any(self.is_in(cell) for row in rows for cell in row if type(cell) is bytes)
            except (sqlite3.Error, ValueError):
                return True

    def out_of(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MARK)
        return text

    def out_of_bytes(self, data: bytes) -> bytes:
        return _bytes(self.out_of(data.decode(errors="surrogateescape")))

    def out_of_file(self, file: File) -> File:
        if not self.is_in_file(file):
            return file
        if isinstance(file, Module):
            data = self.out_of(file.data.decode(file.encoding)).encode(file.encoding)
        else:
            data = self.out_of_bytes(file.data)
        return read_file(self.out_of(file.path), data, file.mode)


def remove_from_database(path: Path, secret: Secret, scratch: Path) -> tuple[int, int]:
    """Replace the database, in one step, with a copy that lacks the secret even in its free pages.

    The committed tree must not hold it. Returns how many commits and versions of files did.
    """
    with DatabaseFile(path).rewriting(scratch) as connection:
        counts = _clean_commits(connection, secret), _clean_versions(connection, secret)
        connection.commit()
        # VACUUM would otherwise pass the database through a temporary file.
        connection.exec_driver_sql("PRAGMA temp_store = MEMORY")
        connection.exec_driver_sql("VACUUM")
    return counts


def _clean_commits(connection: Connection, secret: Secret) -> int:
    commit, change = tables.commits.c, tables.changes.c
    numbers = set()
    for row in connection.execute(select(commit.number, commit.message, commit.details)).all():
        details = json.loads(row.details)
        message, clean = secret.out_of(row.message), with_texts(details, secret.out_of)
        if (message, clean) != (row.message, details):
            numbers.add(row.number)
            own_row = update(tables.commits).where(commit.number == row.number)
            connection.execute(own_row.values(message=message, details=json.dumps(clean)))
    for column in (change.name, change.old_name):
        for number, name in connection.execute(select(change.commit_number, column)).all():
            if name and (new_name := secret.out_of(name)) != name:
                numbers.add(number)
                named = update(tables.changes).where(column == name)
                connection.execute(named.values({column: new_name}))
    return len(numbers)


def _clean_versions(connection: Connection, secret: Secret) -> int:
    """Each becomes a new version with its own checksum, or one that is stored already."""
    file, revision = tables.files.c, tables.revisions.c
    ids, count = connection.scalars(select(file.id).order_by(file.id)).all(), 0
    for start in range(0, len(ids), _BATCH):
        for old in filter(secret.is_in_file, versions.load(connection, ids[start:][:_BATCH])):
            new = secret.out_of_file(old)
            new_id = versions.save(connection, [new])[new.path, new.stamp]
            old_id = versions.version_ids(connection, [old.path])[old.path, old.stamp]
            for column in (revision.before_id, revision.after_id):
                using = update(tables.revisions).where(column == old_id)
                connection.execute(using.values({column: new_id}))
            connection.execute(delete(tables.files).where(file.id == old_id))
            count += 1
    layouts = connection.scalars(select(file.layout).where(file.layout.is_not(None)))
    used = {id_ for layout in layouts for id_, _ in json.loads(layout)}
    connection.execute(delete(tables.records).where(~versions.among(tables.records.c.id, used)))
    return count


def forgotten_by_one(first: Store, second: Store) -> list[Secret]:
    """What one database holds where, in the same commit, the other has the mark.

    So nothing about a secret, not even a hash, has to be kept in order to know it again.
    """
    found = {*_behind_marks(first, second), *_behind_marks(second, first)}
    return [Secret([text]) for text in sorted(found) if MARK not in text]


def _behind_marks(clean: Store, other: Store) -> Iterator[str]:
    commits, paths = clean.mentioning(MARK)
    shared = set(other.commit_ids())
    for commit in clean.commits(shared.intersection(commits)):
        twin = other.commit(commit.id)
        yield from _replaced(commit.message, twin.message)
        yield from _replaced_in_json(commit.details, twin.details)
    revisions = other.revisions() if paths else {}
    for commit_id, own in clean.revisions().items() if paths else ():
        stamps = {path: after for path, _, after in revisions.get(commit_id, ()) if after}
        for path, _, after in own:
            if after and path in paths and stamps.get(path, after) != after:
                [file] = clean.tree_of({path: after}).files()
                [twin_file] = other.tree_of({path: stamps[path]}).files()
                yield from _replaced(_text(file), _text(twin_file))


def _replaced_in_json(clean: object, original: object) -> Iterator[str]:
    if isinstance(clean, str) and isinstance(original, str):
        yield from _replaced(clean, original)
    elif isinstance(clean, dict) and isinstance(original, dict):
        for key in clean.keys() & original.keys():
            yield from _replaced_in_json(clean[key], original[key])
    elif isinstance(clean, list) and isinstance(original, list) and len(clean) == len(original):
        for pair in zip(clean, original, strict=True):
            yield from _replaced_in_json(*pair)


def _replaced(clean: str, original: str) -> tuple[str, ...]:
    """What stands in `original` for each mark, if the two are otherwise the same."""
    if MARK not in clean:
        return ()
    first, *between, last = map(re.escape, clean.split(MARK))
    gap = f"(.{{{SHORTEST},}}?)"
    # Atomic groups: a text that differs elsewhere must not be tried in every way.
    pattern = first + "".join(f"(?>{gap}{part})" for part in between) + gap + last
    found = re.fullmatch(pattern, original, re.DOTALL)
    return found.groups() if found else ()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _in_utf8(file: File) -> bytes:
    return _bytes(file.text) if isinstance(file, Module) else file.data


def _text(file: File) -> str:
    return _in_utf8(file).decode(errors="surrogateescape")
