"""Commits: their types, and how they are saved as rows and loaded again."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select

from stuart.records.changes import Action, Change
from stuart.records.model import Kind, Stamp
from stuart.store import tables
from stuart.store.details import Details
from stuart.store.versions import KIND_NAMED, MODE_NAMED, among, insert_rows, text
from stuart.wording import title_of

_ACTION_NAMED = {action.value: action for action in Action}


class Origin(StrEnum):
    """How a commit came about. Imports and external changes did not pass the gate."""

    ASK = "ask"
    COMMIT = "commit"
    EDITABLE = "editable"
    REVERT = "revert"
    MERGE = "merge"
    IMPORT = "import"
    EXTERNAL = "external"


class Entry(NamedTuple):
    """What a commit did to one record, module or file."""

    name: str
    action: Action
    kind: Kind
    old_name: str | None = None

    @classmethod
    def of(cls, change: Change) -> "Entry":
        return cls(change.name, change.action, change.kind, change.old_name)

    def __str__(self) -> str:
        if self.old_name == self.name:
            return f"moved {self.name}"
        if self.old_name:
            return f"{self.action} {self.old_name} -> {self.name}"
        return f"{self.action} {self.name}"


class Revision(NamedTuple):
    """What a commit did to one path. None means that there was no such file."""

    path: str
    before: Stamp | None
    after: Stamp | None


@dataclass(frozen=True)
class Commit:
    """One step of the history. `kind` says how it came about; `parents` are commit ids."""

    kind: Origin
    message: str
    changes: tuple[Entry, ...]
    details: Details = field(default_factory=Details)
    parents: tuple[str, ...] = ()
    # Random, so that commits made on two branches never collide.
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def title(self) -> str:
        return title_of((self.details.ask and self.details.ask.title) or self.message)


def commit_ids(connection: Connection) -> list[str]:
    """The id of every commit, oldest first."""
    commit = tables.commits.c
    return [text(id_) for id_ in connection.scalars(select(commit.id).order_by(commit.number))]


def load_commits(connection: Connection, ids: Iterable[str], *, with_changes: bool) -> list[Commit]:
    """The commits with these ids, newest first."""
    commit, change = tables.commits.c, tables.changes.c
    chosen = among(commit.id, ids)
    own = change.commit_number.in_(select(commit.number).where(chosen))
    return _commits(connection, chosen, _entries(connection, own) if with_changes else {})


def load_commits_about(connection: Connection, names: Iterable[str]) -> list[Commit]:
    """The reverts, and the commits that may have changed these names, with only those changes."""
    commit, change = tables.commits.c, tables.changes.c
    entries: dict[int, list[Entry]] = {}
    known, wanted = set[str](), set(map(_storable, names))
    while known != wanted:
        known = set(wanted)
        columns = (change.name, change.old_name)
        # A member's name starts with its owner's, and "<" follows both "." and ":".
        ranges = (column.between(name, f"{name}<") for name in known for column in columns)
        entries = _entries(connection, or_(*ranges))
        found = (entry for listed in entries.values() for entry in listed)
        wanted |= {entry.old_name for entry in found if entry.old_name and entry.name in known}
    is_revert = commit.kind == Origin.REVERT.value
    return _commits(connection, among(commit.number, entries) | is_revert, entries)


def _entries(connection: Connection, chosen: ColumnElement[bool]) -> dict[int, list[Entry]]:
    """By commit number."""
    change, entries = tables.changes.c, defaultdict(list)
    query = select(change.commit_number, change.name, change.action, change.kind, change.old_name)
    for number, name, action, kind, old in connection.execute(query.where(chosen)).all():
        entry = Entry(text(name), _ACTION_NAMED[action], KIND_NAMED[kind], old and text(old))
        entries[number].append(entry)
    return entries


def _commits(
    connection: Connection, chosen: ColumnElement[bool], entries: Mapping[int, list[Entry]]
) -> list[Commit]:
    query = select(tables.commits).where(chosen).order_by(tables.commits.c.number.desc())
    return [
        Commit(
            Origin(row.kind),
            text(row.message),
            tuple(entries.get(row.number, ())),
            Details.parse(row.details),
            tuple(text(row.parents).split()),
            row.id,
            text(row.created),
        )
        for row in connection.execute(query)
    ]


def load_revisions(connection: Connection, ids: Iterable[str]) -> dict[str, list[Revision]]:
    """The revisions of each of these commits, by its id."""
    old, new, revision = tables.files.alias(), tables.files.alias(), tables.revisions.c
    path = func.coalesce(new.c.path, old.c.path)
    rows = connection.execute(
        select(tables.commits.c.id, path, old.c.digest, old.c.mode, new.c.digest, new.c.mode)
        .select_from(tables.revisions.join(tables.commits))
        .outerjoin(old, old.c.id == revision.before_id)
        .outerjoin(new, new.c.id == revision.after_id)
        .where(among(tables.commits.c.id, ids))
    )
    found = defaultdict(list)
    for id_, name, *parts in rows:
        found[id_].append(Revision(name, _stamp(*parts[:2]), _stamp(*parts[2:])))
    return found


def save_commit(
    connection: Connection, commit: Commit, file_ids: Sequence[tuple[int | None, int | None]]
) -> None:
    """Append a commit. `file_ids` has each changed file's row id, before and after."""
    number = (connection.scalar(select(func.max(tables.commits.c.number))) or 0) + 1
    message = _storable(commit.message)
    row = (number, commit.id, " ".join(commit.parents), commit.created, commit.kind.value, message)
    columns = "number, id, parents, created, kind, message, details"
    insert_rows(connection, tables.commits, columns, [(*row, json.dumps(commit.details))])
    changes = [(number, *entry) for entry in commit.changes]
    insert_rows(connection, tables.changes, "commit_number, name, action, kind, old_name", changes)
    revisions = [(number, *pair) for pair in file_ids]
    insert_rows(connection, tables.revisions, "commit_number, before_id, after_id", revisions)


def touching(commits: Iterable[Commit], name: str) -> Iterator[tuple[Commit, list[Entry]]]:
    """The commits that changed `name` under any name it has had. Give them newest first.

    A change to a record also counts as a change to its module, and to its class.
    """
    names = {name}
    for commit in commits:
        members = tuple(known + ("." if ":" in known else ":") for known in names)
        entries = [
            entry
            for entry in commit.changes
            if entry.name in names
            or entry.old_name in names
            or entry.name.startswith(members)
            or (entry.old_name or "").startswith(members)
        ]
        # The new name stays too: a merge lists a rename before the commit that made it.
        names |= {entry.old_name for entry in entries if entry.old_name and entry.name in names}
        if entries:
            yield commit, entries


def undone_in(commits: Iterable[Commit]) -> dict[str, str]:
    """The revert of each commit that has one, unless that was itself reverted. Newest first."""
    undone: dict[str, str] = {}
    for commit in commits:
        if commit.details.reverts and commit.id not in undone:
            undone[commit.details.reverts] = commit.id
    return undone


def renames_in(commits: Iterable[Commit]) -> dict[str, str]:
    """Each renamed record's last name by its first, over commits given oldest first."""
    first_names: dict[str, str] = {}
    for entry in (entry for commit in commits for entry in commit.changes):
        if entry.old_name:
            first_names[entry.name] = first_names.pop(entry.old_name, entry.old_name)
    return {old: new for new, old in first_names.items() if old != new}


def _storable(given: str) -> str:
    """Text from the command line can hold bytes that are not UTF-8."""
    return given.encode(errors="replace").decode()


def _stamp(digest: str | None, mode: str) -> Stamp | None:
    return Stamp(digest, MODE_NAMED[mode]) if digest else None
