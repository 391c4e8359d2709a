"""Three-way merges, by record where the files are modules."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from stuart.errors import Refused
from stuart.git import merge_text
from stuart.merge.lines import merge_lines
from stuart.merge.moves import carry_edits, disputed_moves, with_markers
from stuart.merge.name_lists import merge_name_list
from stuart.merge.order import Key, Side, gap_above, members_keep_their_classes, merged_order
from stuart.merge.renames import merge_rename_and_edit
from stuart.records.changes import pair_records
from stuart.records.model import Blob, File, Mode, Module, Record
from stuart.records.paths import folders_of
from stuart.records.split import empty_module, read_file, with_text
from stuart.records.tree import Tree

T = TypeVar("T")
Labels = tuple[str, str]
_Result = tuple[File, list[str]]
"""A merged file, and the local names in conflict: "" stands for the whole file."""


@dataclass(frozen=True)
class Conflict:
    """A file that did not merge: the records in conflict, and its bytes with conflict markers."""

    path: str
    names: tuple[str, ...]
    marked: Blob
    is_of_a_move: bool = False


@dataclass
class Merged:
    """A merge's result. `changes` turn our tree into the merged one, but for the conflicts.

    `relocated` are the files between which an edit followed a moved definition.
    """

    changes: dict[str, File | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    relocated: set[str] = field(default_factory=set)

    @property
    def conflicting_names(self) -> list[str]:
        return [name for conflict in self.conflicts for name in conflict.names]


def merge_trees(
    base: Tree, ours: Tree, theirs: Tree, labels: Labels = ("ours", "theirs")
) -> Merged:
    """Apply to `ours` what changed from `base` to `theirs`."""
    merged = _merge_following_moves(base, ours, theirs, labels)
    rivals: dict[str, list[str]] = defaultdict(list)
    for path, name in disputed_moves(base, ours, theirs):
        rivals[path].append(name)
    if not rivals:
        return merged
    tree = ours.changed(merged.changes)
    for path in sorted(rivals.keys() - {conflict.path for conflict in merged.conflicts}):
        if module := tree.module(path):
            names = tuple(tree.name_of(path, name) for name in rivals[path])
            marked = Blob(path, with_markers(module, rivals[path]), module.mode)
            merged.changes.pop(path, None)
            merged.conflicts.append(Conflict(path, names, marked, is_of_a_move=True))
    return merged


def _merge_following_moves(base: Tree, ours: Tree, theirs: Tree, labels: Labels) -> Merged:
    merged = _merge_by_path(base, ours, theirs, labels)
    if disputed := {
        conflict.path for conflict in merged.conflicts if conflict.path.endswith(".py")
    }:
        new_ours, new_theirs = carry_edits(base, ours, theirs, disputed)
        new_theirs, new_ours = carry_edits(base, new_theirs, new_ours, disputed)
        if carried := {path: new_ours.get(path) for path in ours.differences(new_ours)}:
            again = _merge_by_path(base, new_ours, new_theirs, labels)
            # A file in conflict is offered as each side left it, or an edit would be lost.
            touched = {*carried, *theirs.differences(new_theirs)}
            if touched.isdisjoint(conflict.path for conflict in again.conflicts):
                return Merged(carried | again.changes, again.conflicts, touched)
    return merged


def _merge_by_path(base: Tree, ours: Tree, theirs: Tree, labels: Labels) -> Merged:
    merged = Merged()
    for path in base.differences(theirs):
        if ours.stamp(path) == base.stamp(path):
            merged.changes[path] = theirs.get(path)
        elif ours.stamp(path) != theirs.stamp(path):
            versions = base.get(path), ours.get(path), theirs.get(path)
            file, conflicting = _merge_file(path, *versions, labels)
            if not conflicting:
                merged.changes[path] = file
                continue
            named = ours if path in ours else theirs
            names = tuple(named.name_of(path, name) for name in conflicting)
            merged.conflicts.append(Conflict(path, names, Blob(path, file.data, file.mode)))
    for file in _file_folder_clashes(ours, merged):
        del merged.changes[file.path]
        marked = Blob(file.path, file.data, file.mode)
        merged.conflicts.append(Conflict(file.path, (file.path,), marked))
    return merged


def merge_avoiding_conflicts(base: Tree, ours: Tree, theirs: Tree) -> dict[str, File | None]:
    """Where the two conflict, ours stands: for a record if that is enough, else for its file."""
    merged, retreats = merge_trees(base, ours, theirs), {}
    for conflict in merged.conflicts:
        if module := theirs.module(conflict.path):
            disputed = {name.rpartition(":")[2] for name in conflict.names}
            was = base.module(conflict.path) or empty_module(conflict.path)
            old = {record.name: record for record in was.records}
            kept = (
                old.get(record.name) if record.name in disputed else record
                for record in module.records
            )
            with suppress(Refused):
                text = "".join(record.gap + record.source for record in kept if record)
                retreats[conflict.path] = with_text(module, text)
    return (merge_trees(base, ours, theirs.changed(retreats)) if retreats else merged).changes


def _file_folder_clashes(ours: Tree, merged: Merged) -> list[File]:
    """The added files whose path we have as a folder, or whose folder we have as a file."""
    added = [file for path, file in merged.changes.items() if file and path not in ours]
    if not added:
        return []
    kept = {path for path in ours.stamps if merged.changes.get(path, True)}
    folders = folders_of(kept)
    return [file for file in added if file.path in folders or kept & folders_of([file.path])]


def _merge_file(
    path: str, base: File | None, ours: File | None, theirs: File | None, labels: Labels
) -> _Result:
    present = [file for file in (ours, theirs, base) if file]
    base_data, our_data, their_data = (file.data if file else b"" for file in (base, ours, theirs))
    mode = _pick(base.mode if base else Mode.PLAIN, present[0].mode, (theirs or present[0]).mode)
    if any(file.mode is Mode.LINK for file in present):
        return present[0], [""]
    if base and ours and theirs and len({base_data, our_data, their_data}) < 3:
        return replace(theirs if our_data == base_data else ours, mode=mode), []
    if any(b"\0" in file.data for file in present):
        return present[0], [""]
    if not (ours and theirs):
        marked = _as_conflict(b"", our_data, their_data, labels)
        return Blob(path, marked, mode), _changed_names(base, present[0]) or [""]

    by_record = None
    if isinstance(ours, Module) and isinstance(theirs, Module) and not isinstance(base, Blob):
        by_record = _merge_modules(base or empty_module(path), ours, theirs, labels)
        if by_record and not by_record[1]:
            return replace(by_record[0], mode=mode), []
    data, clean = merge_lines(base_data, our_data, their_data, labels)
    file = read_file(path, data, mode) if clean else Blob(path, data, mode)
    if clean and _is_sound(file, ours, theirs):
        return file, []
    if by_record:
        return replace(by_record[0], mode=mode), by_record[1]
    if clean:
        file = Blob(path, _as_conflict(b"", our_data, their_data, labels), mode)
    changed = [_changed_names(base, side) for side in (ours, theirs)]
    shared = [name for name in changed[0] if name in changed[1]]
    return file, shared or [*changed[0], *changed[1]] or [""]


def _pick(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _as_conflict(base: bytes, ours: bytes, theirs: bytes, labels: Labels) -> bytes:
    """Both sides between conflict markers, even if their lines would merge."""
    data, clean = merge_text(base, ours, theirs, labels)
    # Against a base that shares no line with either side, every difference is a conflict.
    return merge_text(b"\x01\n", ours, theirs, labels)[0] if clean else data


def _changed_names(base: File | None, side: File) -> list[str]:
    if not (isinstance(base, Module) and isinstance(side, Module)):
        return []
    return [
        record.name
        for was, now in pair_records(base.records, side.records)
        if (record := now or was) and not (was and now and was.source == now.source)
    ]


def _is_sound(merged: File, ours: File, theirs: File) -> bool:
    """Whether a merge by lines parses, repeats no name, and changed only the records it should."""
    if not (isinstance(ours, Module) and isinstance(theirs, Module)):
        return True
    if not isinstance(merged, Module):
        return False
    found, our_names, their_names = (
        Counter(record.qualname for record in module.records if not record.is_nameless)
        for module in (merged, ours, theirs)
    )
    disputed = set(_changed_names(ours, theirs))
    strayed = {name for name in _changed_names(ours, merged) if "@" not in name} - disputed
    return found <= our_names | their_names and not strayed


def _merge_modules(base: Module, ours: Module, theirs: Module, labels: Labels) -> _Result | None:
    """Merge record by record. None if order or nesting is unclear, so that lines are tried."""
    sides = Side.of(base, base), Side.of(base, ours), Side.of(base, theirs)
    order = merged_order(*sides)
    if order is None or ours.encoding != theirs.encoding:
        return None
    records: dict[Key, Record] = {}
    conflicting = []
    for key in order:
        record, clean = _merge_record(*(side.records.get(key) for side in sides), labels=labels)
        if record:
            above = next(reversed(records), None)
            records[key] = replace(record, gap=gap_above(key, above, *sides))
            if not clean:
                conflicting.append(record.name)
    shell = replace(
        ours,
        bom=_pick(base.bom, ours.bom, theirs.bom),
        final_newline=_pick(base.final_newline, ours.final_newline, theirs.final_newline),
    )
    text = "".join(record.gap + record.source for record in records.values())
    text += _pick(*(side.tail for side in sides))
    if conflicting:
        marked = replace(shell, records=(replace(ours.records[0], source=text),))
        return Blob(ours.path, marked.data), conflicting
    if members_keep_their_classes(records, *sides[1:]):
        with suppress(Refused):
            return with_text(shell, text), []
    return None


def _merge_record(*versions: Record | None, labels: Labels) -> tuple[Record | None, bool]:
    """Merge the base, our and their version of a record. Also says if it is free of conflict."""
    base, ours, theirs = versions
    base_text, our_text, their_text = (record.source if record else "" for record in versions)
    if (record := ours or theirs) is None:
        return None, True
    source: str | None = _pick(base_text, our_text, their_text)
    if len({base_text, our_text, their_text}) == 3:
        source = merge_name_list(record, base_text, our_text, their_text)
    if source is None and base and ours and theirs:
        source = merge_rename_and_edit(base, ours, theirs)
    if source is not None:
        return (replace(record, source=source) if source or not record.name else None), True
    texts = base_text.encode(), our_text.encode(), their_text.encode()
    if not (base and ours and theirs):
        return replace(record, source=_as_conflict(*texts, labels).decode()), False
    data, clean = merge_lines(*texts, labels)
    return replace(record, source=data.decode()), clean
