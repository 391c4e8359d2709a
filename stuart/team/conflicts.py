"""Settle the rendered files of one halt, by record.

Git's versions are merged rather than the databases', since they also hold what was committed by
hand. Only the first run at a halt may redo git's work: after it, the disk is the person's word.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stuart.git import Repository, merge_text
from stuart.layout import Layout, write_atomically
from stuart.merge.trees import Labels, merge_trees
from stuart.records.model import Blob, File, Mode, Module
from stuart.records.paths import path_problem
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.sync.scan import read_entry
from stuart.sync.write import write_paths
from stuart.team.operation import Stop, conflicts_in, read_stages

_MARKER = re.compile(rb"^(?:<{7,}|>{7,}|\|{7,})(?: [^\r\n]*)?(?=\r?$)", re.MULTILINE)


@dataclass(frozen=True)
class MergeConflict:
    """A conflict left to a person. One that markers cannot show is settled by `git add`."""

    path: str
    names: tuple[str, ...]
    has_markers: bool


@dataclass(frozen=True)
class _Contest:
    """The versions of a file that both sides changed. `is_open` while git has it as unmerged."""

    path: str
    versions: Sequence[File | None]
    is_open: bool

    def merged(self, labels: Labels) -> tuple[File | None, tuple[str, ...]]:
        """The result, and the names in conflict."""
        files = (one and read_file(self.path, one.data, one.mode) for one in self.versions)
        base, ours, theirs = (Tree.of([file] if file else []) for file in files)
        merged = merge_trees(base, ours, theirs, labels)
        if merged.conflicts:
            return merged.conflicts[0].marked, merged.conflicts[0].names
        # Git also stops on renames and moved folders that meet a removal or each other.
        names = () if self.path in ours and self.path in theirs else (self.path,)
        return ours.changed(merged.changes).get(self.path), names

    def has_markers(self, file: File | None) -> bool:
        """Lines that look like markers in either side's own version are content."""
        own = {line for one in self.versions if one for line in _MARKER.findall(one.data)}
        return bool(file and file.mode is not Mode.LINK and set(_MARKER.findall(file.data)) - own)


def settle_files(
    layout: Layout, stop: Stop, trees: Sequence[Tree], *, is_first_run: bool
) -> list[MergeConflict]:
    """Write and stage all that can be settled. `trees` are the databases' base, ours and theirs."""
    repository = Repository(layout.root)
    labels = ("HEAD", stop.incoming)
    unsettled, staged = [], []
    for contest in _contests(layout, repository, trees, labels, is_first_run):
        path, disk = contest.path, read_entry(layout.tree, contest.path)
        result, names = contest.merged(labels)
        is_unmarkable = bool(names) and contest.is_open and not contest.has_markers(result)
        if is_first_run and not is_unmarkable and _is_as_git_left_it(layout, contest, disk):
            write_paths(layout, Tree.of([result] if result else []), [path])
            disk = read_entry(layout.tree, path)
        has_markers = contest.has_markers(disk)
        needs_person = has_markers or (is_unmarkable and _same(disk, *contest.versions[1:]))
        if needs_person:
            unsettled.append(MergeConflict(path, names or (path,), has_markers))
        # `git merge --abort` refuses a settled file that differs from the index.
        if not (contest.is_open and needs_person):
            staged.append(f"{layout.tree.name}/{path}")
    repository.stage(staged)
    return unsettled


def _contests(
    layout: Layout,
    repository: Repository,
    trees: Sequence[Tree],
    labels: Labels,
    is_first_run: bool,
) -> Iterator[_Contest]:
    prefix = f"{layout.tree.name}/"
    still_open, seen = conflicts_in(repository), set()
    for place, stages in (conflicts_in(repository, added=True) | still_open).items():
        path = place.removeprefix(prefix)
        if not place.startswith(prefix) or path_problem(path):
            continue
        disk = read_entry(layout.tree, path)
        if place in still_open or (disk and _MARKER.search(disk.data)):
            seen.add(path)
            contest = _Contest(path, read_stages(repository, place, stages), place in still_open)
            if contest.is_open or contest.has_markers(disk):
                yield contest
    # Lines can merge cleanly where records do not: two definitions of one name, far apart.
    base, ours, theirs = trees
    for path in sorted({*base.differences(ours)} & {*base.differences(theirs)} - seen):
        versions = [tree.get(path) for tree in trees]
        disk = read_entry(layout.tree, path)
        if disk and all(isinstance(one, Module) for one in versions[1:]):
            contest = _Contest(path, versions, is_open=False)
            was, mine, yours = (one.data if one else b"" for one in versions)
            is_gits = is_first_run and merge_text(was, mine, yours, labels) == (disk.data, True)
            if is_gits or (not is_first_run and contest.has_markers(disk)):
                yield contest


def _is_as_git_left_it(layout: Layout, contest: _Contest, disk: Blob | None) -> bool:
    """Whether the file holds nothing that a person typed, or that `git rerere` remembered."""
    has_markers, (ours, theirs) = contest.has_markers(disk), contest.versions[1:]
    if not contest.is_open and not has_markers:
        return True
    repository, place = Repository(layout.root), f"{layout.tree.name}/{contest.path}"
    is_noted = repository.ask("rev-parse", "-q", "--verify", "AUTO_MERGE")
    found = repository.file_at("AUTO_MERGE", place) if is_noted else None
    if found and contest.has_markers(Blob(place, *found)):
        return disk is not None and disk.data == found[0]
    if not has_markers:
        # Where git merges no lines, as in a file marked `-merge`, it leaves one side's version.
        return _same(disk, ours or theirs)
    # Git kept no note of what it wrote, so there is no telling.
    copy = layout.scratch("before-merge") / contest.path
    copy.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(copy, disk.data if disk else b"")
    return True


def _same(file: File | None, *others: File | None) -> bool:
    return any((file and file.stamp) == (other and other.stamp) for other in others)
