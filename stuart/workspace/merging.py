"""Three-way merges, by record where the files are modules."""

import ast
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TypeVar

from stuart.errors import Refused
from stuart.git import merge_text
from stuart.records.changes import pair_records
from stuart.records.lines import with_line_ends
from stuart.records.model import Blob, File, Kind, Mode, Module, Record
from stuart.records.split import empty_module, read_file, with_text
from stuart.records.tree import Tree

T = TypeVar("T")
Labels = tuple[str, str]
_Key = tuple[str, str, int]
"""One record across three versions: its base name, or what and which addition it is."""


@dataclass(frozen=True)
class Conflict:
    """`names` are the records at odds. `marked` keeps both sides, between markers if it is text."""

    path: str
    names: tuple[str, ...]
    marked: Blob


@dataclass
class Merged:
    """`changes` turn our tree into the merged one, the conflicting files aside."""

    changes: dict[str, File | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)

    @property
    def conflicting_names(self) -> list[str]:
        return [name for conflict in self.conflicts for name in conflict.names]


def merge_trees(
    base: Tree, ours: Tree, theirs: Tree, labels: Labels = ("ours", "theirs")
) -> Merged:
    """Apply to `ours` what changed from `base` to `theirs`."""
    merged = Merged()
    for path in base.differences(theirs):
        if ours.stamp(path) == base.stamp(path):
            merged.changes[path] = theirs.get(path)
        elif ours.stamp(path) != theirs.stamp(path):
            file, at_odds = _merge_file(
                path, base.get(path), ours.get(path), theirs.get(path), labels
            )
            if not at_odds:
                merged.changes[path] = file
                continue
            named = ours if path in ours else theirs
            names = tuple(named.name_of(path, name) for name in at_odds)
            merged.conflicts.append(Conflict(path, names, Blob(path, file.data, file.mode)))
    return merged


def _merge_file(
    path: str, base: File | None, ours: File | None, theirs: File | None, labels: Labels
) -> tuple[File, list[str]]:
    """The merged file, and the local names in conflict: "" stands for the whole file."""
    present = [file for file in (ours, theirs, base) if file]
    if any(file.mode is Mode.LINK or b"\0" in file.data for file in present):
        return present[0], [""]
    if isinstance(ours, Module) and isinstance(theirs, Module) and not isinstance(base, Blob):
        by_record = _merge_modules(base or empty_module(path), ours, theirs, labels)
        if by_record:
            return by_record
    was, mine, yours = (file.data if file else b"" for file in (base, ours, theirs))
    data, clean = merge_text(was, mine, yours, labels)
    mode = _pick(base.mode if base else Mode.PLAIN, present[0].mode, (theirs or present[0]).mode)
    return read_file(path, data, mode), [] if clean and ours and theirs else [""]


def _pick(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _merge_modules(
    base: Module, ours: Module, theirs: Module, labels: Labels
) -> tuple[File, list[str]] | None:
    """None where records cannot settle the order or the nesting, and lines must."""
    was, mine, yours = (_keyed(base, side) for side in (base, ours, theirs))
    order = _merged_order(was, mine, yours)
    if order is None or ours.encoding != theirs.encoding:
        return None
    records, at_odds = [], []
    for key in order:
        record, clean = _merge_record(was.get(key), mine.get(key), yours.get(key), labels)
        if record:
            records.append(record)
            at_odds += [record.name] * (not clean)
    shell = replace(
        ours,
        mode=_pick(base.mode, ours.mode, theirs.mode),
        bom=_pick(base.bom, ours.bom, theirs.bom),
        final_newline=_pick(base.final_newline, ours.final_newline, theirs.final_newline),
        records=tuple(records),
    )
    if at_odds:
        return Blob(ours.path, shell.data, shell.mode), at_odds
    try:
        module = with_text(shell, shell.text)
    except Refused:
        return None
    # A method must not end up in another class because its own was removed or renamed.
    expected = {record.qualname for record in records}
    found = {record.qualname for record in module.records if not record.is_nameless}
    methods = {record.qualname for record in records if record.kind is Kind.FUNCTION}
    return (module, []) if methods <= found <= expected else None


def _keyed(base: Module, side: Module) -> dict[_Key, Record]:
    origins = {now.name: was for was, now in pair_records(base.records, side.records) if now}
    added: Counter[str] = Counter()
    keyed = {}
    for record in side.records:
        if origin := origins[record.name]:
            keyed["kept", origin.name, 0] = record
        else:
            identity = record.source.strip() if record.is_nameless else record.qualname
            added[identity] += 1
            keyed["added", identity, added[identity]] = record
    return keyed


def _merged_order(
    base: dict[_Key, Record], ours: dict[_Key, Record], theirs: dict[_Key, Record]
) -> list[_Key] | None:
    def kept(side: dict[_Key, Record]) -> list[_Key]:
        return [key for key in side if key in base and key in ours and key in theirs]

    if kept(theirs) not in (kept(base), kept(ours)):
        if kept(ours) != kept(base):
            return None
        ours, theirs = theirs, ours
    order, records, at = list(ours), theirs | ours, 0
    for key, record in theirs.items():
        if key in ours:
            at = order.index(key) + 1
            continue
        while at < len(order) and order[at] not in theirs and _precedes(records[order[at]], record):
            at += 1
        order.insert(at, key)
        at += 1
    return order


def _precedes(ours: Record, theirs: Record) -> bool:
    """Of two records added at one place ours goes first, unless that breaks a class or imports."""
    if ours.depth != theirs.depth:
        return ours.depth > theirs.depth
    if theirs.kind is Kind.IMPORT:
        return ours.kind is Kind.IMPORT
    return ours.kind is not Kind.STATEMENT or theirs.kind is Kind.STATEMENT


def _merge_record(
    base: Record | None, ours: Record | None, theirs: Record | None, labels: Labels
) -> tuple[Record | None, bool]:
    was, mine, yours = (record.source if record else "" for record in (base, ours, theirs))
    record = ours or theirs
    if record is None:
        return None, True
    if base and ours and theirs:
        record = replace(record, gap=_pick(base.gap, ours.gap, theirs.gap))
    if mine.rstrip() in (was.rstrip(), yours.rstrip()) or yours.rstrip() == was.rstrip():
        source = yours if mine.rstrip() == was.rstrip() and yours != was else mine
        return (replace(record, source=source) if source or not record.name else None), True
    if record.kind is Kind.IMPORT and (united := _merge_import(was, mine, yours)):
        return replace(record, source=united), True
    data, clean = merge_text(was.encode(), mine.encode(), yours.encode(), labels)
    return replace(record, source=data.decode()), clean and bool(ours and theirs)


def _merge_import(base: str, ours: str, theirs: str) -> str | None:
    """Two edits of one `from` import's list of names."""
    nodes = []
    for source in (base, ours, theirs):
        body = ast.parse(source).body if source.startswith("from") and "#" not in source else []
        if len(body) != 1 or not isinstance(body[0], ast.ImportFrom):
            return None
        nodes.append(body[0])
    origins = {"." * node.level + (node.module or "") for node in nodes}
    was, mine, yours = ([ast.unparse(alias) for alias in node.names] for node in nodes)
    names = [name for name in mine if name in yours or name not in was]
    names += [name for name in yours if name not in mine and name not in was]
    if len(origins) > 1 or not names or "*" in names:
        return None
    names = sorted(names) if mine == sorted(mine) and yours == sorted(yours) else names
    wrapped = "(\n" + "".join(f"    {name},\n" for name in names) + ")"
    line = f"from {origins.pop()} import {wrapped if '(' in ours + theirs else ', '.join(names)}\n"
    return with_line_ends(line, "\r\n" if ours.endswith("\r\n") else "\n")
