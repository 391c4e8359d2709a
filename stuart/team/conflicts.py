"""Merge by record the rendered files on which git has stopped.

Git's versions are merged rather than the databases', since they also hold what was committed by
hand. Only the first run at a stop rewrites files: after it, a person may have edited them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stuart.git import Repository, merge_text
from stuart.layout import RENDERED, Layout, write_atomically
from stuart.merge.trees import Labels, Merged, merge_trees
from stuart.records.model import Blob, File, Mode, Module
from stuart.records.paths import path_problem
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.sync.scan import read_entry
from stuart.sync.write import write_paths
from stuart.team.stages import GitIndex

_MARKER = re.compile(rb"^(?:<{7,}|>{7,}|\|{7,})(?: [^\r\n]*)?(?=\r?$)", re.MULTILINE)


class MergeConflict(NamedTuple):
    """A conflict left to a person. One that markers cannot show is resolved by `git add`."""

    path: str
    names: tuple[str, ...]
    has_markers: bool


@dataclass(frozen=True)
class _Versions:
    """The base, our and their version of a file. `is_open` while git has it unmerged."""

    path: str
    sides: Sequence[File | None]
    is_open: bool

    def merged(self, labels: Labels) -> tuple[File | None, tuple[str, ...]]:
        """The merged file, and the names in conflict."""
        files = (file and read_file(self.path, file.data, file.mode) for file in self.sides)
        base, ours, theirs = (Tree.of([file] if file else []) for file in files)
        merged = merge_trees(base, ours, theirs, labels)
        if merged.conflicts:
            return merged.conflicts[0].marked, merged.conflicts[0].names
        # Git also stops on renames and moved folders that meet a removal or each other.
        names = () if self.path in ours and self.path in theirs else (self.path,)
        return ours.changed(merged.changes).get(self.path), names

    def has_markers(self, file: File | None) -> bool:
        """Whether a file has conflict markers, other than lines that a side already had."""
        own = {line for side in self.sides if side for line in _MARKER.findall(side.data)}
        return bool(file and file.mode is not Mode.LINK and set(_MARKER.findall(file.data)) - own)


def resolve_files(
    layout: Layout, index: GitIndex, incoming: str, trees: Sequence[Tree], *, is_first_run: bool
) -> list[MergeConflict]:
    """Write and stage what merges, and return the rest. `trees` are base, ours and theirs."""
    labels = ("HEAD", incoming)
    changed = list(_changed_on_both_sides(layout, index, trees, labels, is_first_run))
    # A move spans files, so only a merge of the whole trees sees it.
    merged = merge_trees(trees[0], trees[1], trees[2], labels) if is_first_run else Merged()
    settled = _follow_moves(layout, trees, merged, changed)
    conflicts = list(_mark_rival_moves(layout, trees, merged))
    settled |= {conflict.path for conflict in conflicts}
    staged = [f"{RENDERED}/{path}" for path in sorted(settled)]
    for versions in (versions for versions in changed if versions.path not in settled):
        path, disk = versions.path, read_entry(layout.tree, versions.path)
        result, names = versions.merged(labels)
        is_unmarkable = bool(names) and versions.is_open and not versions.has_markers(result)
        if is_first_run and not is_unmarkable and _is_as_git_left_it(layout, versions, disk):
            write_paths(layout, Tree.of([result] if result else []), [path])
            disk = read_entry(layout.tree, path)
        has_markers = versions.has_markers(disk)
        needs_person = has_markers or (is_unmarkable and _same(disk, *versions.sides[1:]))
        if needs_person:
            conflicts.append(MergeConflict(path, names or (path,), has_markers))
        # `git merge --abort` refuses a resolved file that differs from the index.
        if not (versions.is_open and needs_person):
            staged.append(f"{RENDERED}/{path}")
    index.repository.stage(staged)
    return conflicts


def _follow_moves(
    layout: Layout, trees: Sequence[Tree], merged: Merged, changed: list[_Versions]
) -> set[str]:
    """Write the files between which an edit follows a move, unless hand work is in any of them."""
    by_path = {versions.path: versions for versions in changed}
    for path in merged.relocated:
        disk, stored = read_entry(layout.tree, path), [tree.get(path) for tree in trees]
        if versions := by_path.get(path):
            is_stored = all(map(_same, versions.sides, stored))
            if not (is_stored and _is_as_git_left_it(layout, versions, disk)):
                return set()
        elif not _same(disk, *stored[1:]):
            return set()
    write_paths(layout, trees[1].changed(merged.changes), sorted(merged.relocated))
    return set(merged.relocated)


def _mark_rival_moves(
    layout: Layout, trees: Sequence[Tree], merged: Merged
) -> Iterator[MergeConflict]:
    """Git sees no conflict where the sides gave one definition two fates."""
    for conflict in merged.conflicts:
        disk, sides = read_entry(layout.tree, conflict.path), trees[1:]
        if conflict.is_of_a_move and _same(disk, *(side.get(conflict.path) for side in sides)):
            write_paths(layout, Tree.of([conflict.marked]), [conflict.path])
            yield MergeConflict(conflict.path, conflict.names, has_markers=True)


def _changed_on_both_sides(
    layout: Layout, index: GitIndex, trees: Sequence[Tree], labels: Labels, is_first_run: bool
) -> Iterator[_Versions]:
    prefix, still_open, seen = f"{RENDERED}/", index.conflicts(), set()
    for place, stages in (index.conflicts(added=True) | still_open).items():
        path = place.removeprefix(prefix)
        if not place.startswith(prefix) or path_problem(path):
            continue
        disk = read_entry(layout.tree, path)
        if place in still_open or (disk and _MARKER.search(disk.data)):
            seen.add(path)
            versions = _Versions(path, index.versions(place, stages), place in still_open)
            if versions.is_open or versions.has_markers(disk):
                yield versions
    # Lines can merge cleanly where records do not: two definitions of one name, far apart.
    base, ours, theirs = trees
    for path in sorted({*base.differences(ours)} & {*base.differences(theirs)} - seen):
        sides = [tree.get(path) for tree in trees]
        disk = read_entry(layout.tree, path)
        if disk and all(isinstance(side, Module) for side in sides[1:]):
            versions = _Versions(path, sides, is_open=False)
            was, mine, yours = (side.data if side else b"" for side in sides)
            is_by_git = is_first_run and merge_text(was, mine, yours, labels) == (disk.data, True)
            if is_by_git or (not is_first_run and versions.has_markers(disk)):
                yield versions


def _is_as_git_left_it(layout: Layout, versions: _Versions, disk: Blob | None) -> bool:
    """Whether the file holds nothing that a person typed, or that `git rerere` remembered."""
    has_markers, (ours, theirs) = versions.has_markers(disk), versions.sides[1:]
    if not versions.is_open and not has_markers:
        return True
    repository, place = Repository(layout.root), f"{RENDERED}/{versions.path}"
    is_noted = repository.query("rev-parse", "-q", "--verify", "AUTO_MERGE")
    found = repository.file_at("AUTO_MERGE", place) if is_noted else None
    if found and versions.has_markers(Blob(place, *found)):
        return disk is not None and disk.data == found[0]
    if not has_markers:
        # Where git merges no lines, as in a file marked `-merge`, it leaves one side's version.
        return _same(disk, ours or theirs)
    # Git kept no note of what it wrote, so there is no telling.
    copy = layout.scratch("before-merge") / versions.path
    copy.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(copy, disk.data if disk else b"")
    return True


def _same(file: File | None, *others: File | None) -> bool:
    return any((file and file.stamp) == (other and other.stamp) for other in others)
