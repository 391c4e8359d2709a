"""What differs between two trees, record by record."""

import difflib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import zip_longest
from typing import TypeVar

from stuart.records.lines import split_lines
from stuart.records.model import File, Kind, Module, Record, digest_of
from stuart.records.tree import Tree

Name = TypeVar("Name")
_WORD = re.compile(r"(\w+)")


class Action(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    RENAMED = "renamed"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class Change:
    """What happened to one record, module or file. A rename or a move has an `old_name`."""

    name: str
    action: Action
    kind: Kind
    path: str
    before: Record | None = None
    after: Record | None = None
    old_name: str | None = None


def record_changes(old: Tree, new: Tree, renames: Mapping[str, str] | None = None) -> list[Change]:
    """The changes from `old` to `new`.

    `renames` maps old names to new ones where a tool knows them. Otherwise a definition counts as
    renamed or moved when it is the only one that reappears with the same text.
    """
    paths = old.differences(new)
    before, after = ({file.path: file for file in tree.files(paths)} for tree in (old, new))
    changes = [
        change
        for path in paths
        for change in _file_changes(old, new, path, before.get(path), after.get(path))
    ]
    return _with_renames(changes, renames or {})


def pair_records(
    old: tuple[Record, ...], new: tuple[Record, ...]
) -> Iterator[tuple[Record | None, Record | None]]:
    """Pair each old record with its new version, or None. Repeated names pair by text first."""
    if not old:
        yield from ((None, record) for record in new)
        return
    groups: dict[str, tuple[list[Record], list[Record]]] = defaultdict(lambda: ([], []))
    for side, records in ((1, new), (0, old)):
        for record in records:
            groups[record.qualname][side].append(record)
    for olds, news in groups.values():
        if len(olds) < 2 and len(news) < 2:
            yield (olds[0] if olds else None), (news[0] if news else None)
            continue
        was, now = ([record.source.rstrip() for record in side] for side in (olds, news))
        matcher = difflib.SequenceMatcher(None, was, now)
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield from zip_longest(olds[old_start:old_end], news[new_start:new_end])


def fingerprint(path: str, record: Record) -> str:
    """Identifies a record's text in one file, whatever its name or position."""
    return digest_of(f"{path}\0{record.source.strip()}".encode())


def is_same_code(old: Tree, new: Tree) -> bool:
    """Whether the trees differ only in the layout and comments of Python."""
    import ast

    from stuart.records.syntax import parse

    def code_of(file: File | None) -> object:
        return (file.mode, ast.dump(parse(file.text))) if isinstance(file, Module) else file

    try:
        return all(
            code_of(old.get(path)) == code_of(new.get(path)) for path in old.differences(new)
        )
    except (SyntaxError, RecursionError):
        return False


def unified_diff(old: Tree, new: Tree) -> str:
    return "".join(_file_diff(path, old.get(path), new.get(path)) for path in old.differences(new))


def _file_changes(
    old: Tree, new: Tree, path: str, before: File | None, after: File | None
) -> list[Change]:
    olds = before.records if isinstance(before, Module) else ()
    news = after.records if isinstance(after, Module) else ()
    modules = old.name_of(path), new.name_of(path)
    changes = []
    for was, now in pair_records(olds, news):
        record = now or was
        if record is None or (was and now and was.source.rstrip() == now.source.rstrip()):
            continue
        if record.kind is Kind.IMPORT and not (olds and news):
            continue
        action = _action(was is not None, now is not None)
        if record.kind is Kind.MODULE:
            action = _action(before is not None, after is not None)
        module = modules[now is not None]
        name = f"{module}:{record.name}" if record.name else module
        changes.append(Change(name, action, record.kind, path, was, now))
    if changes:
        return changes
    # Only layout, order or mode changed, or the file is not split.
    name, kind = (new.name_of(path), Kind.MODULE) if news else (path, Kind.FILE)
    return [Change(name, _action(before is not None, after is not None), kind, path)]


def _action(existed: bool, exists: bool) -> Action:
    if not existed:
        return Action.ADDED
    return Action.CHANGED if exists else Action.REMOVED


def _with_renames(changes: list[Change], known: Mapping[str, str]) -> list[Change]:
    removed, added = by_name(changes, Action.REMOVED), by_name(changes, Action.ADDED)
    if not removed or not added:
        return changes
    origins = {new: old for old, new in known.items() if old in removed and new in added}
    for key in (_name_and_text, _text_without_name):
        taken = set(origins.values())
        olds = [(key(change.before), name) for name, change in removed.items() if name not in taken]
        news = [(key(change.after), name) for name, change in added.items() if name not in origins]
        origins.update(unique_matches(news, olds))
    return with_origins(changes, origins)


def by_name(changes: list[Change], action: Action) -> dict[str, Change]:
    return {change.name: change for change in changes if change.action is action}


def unique_matches(*sides: Iterable[tuple[Hashable, Name]]) -> list[tuple[Name, Name]]:
    """From two lists of (key, name), the pairs of names whose key is in each list exactly once."""
    names: dict[Hashable, tuple[list[Name], list[Name]]] = defaultdict(lambda: ([], []))
    for side, keyed in enumerate(sides):
        for key, name in keyed:
            if key:
                names[key][side].append(name)
    return [(left[0], right[0]) for left, right in names.values() if len(left) == len(right) == 1]


def with_origins(changes: list[Change], origins: Mapping[str, str]) -> list[Change]:
    """Turn an addition and a removal into one rename. `origins` maps new names to old ones."""
    removed, gone = by_name(changes, Action.REMOVED), set(origins.values())
    return [
        replace(change, action=Action.RENAMED, old_name=origin, before=removed[origin].before)
        if change.action is Action.ADDED and (origin := origins.get(change.name))
        else change
        for change in changes
        if not (change.action is Action.REMOVED and change.name in gone)
    ]


def _name_and_text(record: Record | None) -> str | None:
    if record is None or record.is_nameless or not record.name:
        return None
    return f"{record.name}\0{record.source.strip()}"


def _text_without_name(record: Record | None) -> str | None:
    """A definition's text without its own name. Constants are too often equal by chance."""
    if record is None or record.is_nameless or record.kind in (Kind.MODULE, Kind.CONSTANT):
        return None
    own = record.short_name
    return "".join(["\0" if part == own else part for part in _WORD.split(record.source)]).strip()


def _file_diff(path: str, before: File | None, after: File | None) -> str:
    old_text, new_text = (file.text if file else "" for file in (before, after))
    if old_text is None or new_text is None:
        return f"Binary file or link {path} differs\n"
    labels = (f"a/{path}" if before else "/dev/null", f"b/{path}" if after else "/dev/null")
    lines = difflib.unified_diff(split_lines(old_text), split_lines(new_text), *labels)
    ended = (line if line.endswith("\n") else line + "\n" for line in lines)
    return "".join(ended) or f"--- {labels[0]}\n+++ {labels[1]}\n"
