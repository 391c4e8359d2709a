"""How the files on disk differ from the database, and putting them right."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stuart.errors import Refused
from stuart.events import Emit, Notice, ignore
from stuart.git import Repository, is_blob
from stuart.layout import DATABASE, write_atomically
from stuart.records.changes import Action, Change, record_changes, unified_diff
from stuart.records.lineage import with_lineage
from stuart.records.model import Blob, File, Kind
from stuart.records.tree import Tree
from stuart.render.scan import is_oversized, scan
from stuart.render.write import make_read_only, overwritten_by, write_paths
from stuart.wording import listed
from stuart.workspace.line_ends import converted_paths, restore_line_ends
from stuart.workspace.publish import unfinished_merge
from stuart.workspace.refresh import caught_up
from stuart.workspace.splitting import split_all
from stuart.workspace.workspace import Workspace

WAYS_FORWARD = "Take it in with `stuart import`, or undo it with `stuart render --force`."


@dataclass(frozen=True)
class Rendered:
    """`edited` and `added` were left as a person wrote them; `committed` as git has them."""

    written: list[str]
    edited: list[str]
    committed: list[str]
    added: list[str]


def folder_as_tree(folder: Path, base: Tree, emit: Emit = ignore, *, owned: bool = True) -> Tree:
    """A folder's files as changes to `base`: only those that differ are split."""
    repository = Repository.holding(folder)
    skipped: dict[str, list[str]] = {}
    changes: dict[str, File | None] = dict.fromkeys(base.stamps)
    differing = []
    for file in scan(
        folder,
        _listed_by_git(repository) if repository else None,
        base.stamps if owned else (),
        lambda path, reason: skipped.setdefault(reason, []).append(ascii(path)[1:-1]),
    ):
        if file.stamp == base.stamp(file.path):
            del changes[file.path]
        else:
            differing.append(file)
    for reason, paths in skipped.items():
        emit(Notice(f"Left out, as {reason}: {listed(paths)}"))
    return base.changed(changes | {file.path: file for file in split_all(differing, emit)})


def _listed_by_git(repository: Repository) -> list[str]:
    """A tracked file counts even if it is ignored, unless it is also too large to import."""
    ignored = repository.paths("ls-files", "--cached", "--ignored", "--exclude-standard")
    large = {path for path in ignored if is_oversized(repository.folder, path)}
    return [path for path in repository.visible_files() if path not in large]


def drift(workspace: Workspace) -> list[Change]:
    """What was changed, added and removed on disk without Stuart."""
    base = workspace.committed
    disk = folder_as_tree(workspace.layout.tree, base)
    if base.differences(disk):
        disk = disk.changed({file.path: file for file in base.files(converted_paths(workspace))})
    return with_lineage(base, disk, record_changes(base, disk))


def ways_forward(workspace: Workspace, drifted: Iterable[Change]) -> str:
    if advice := unfinished_merge(workspace):
        return advice
    files = (one for one in drifted if one.kind in (Kind.FILE, Kind.MODULE))
    added = any(one.action in (Action.ADDED, Action.RENAMED) for one in files)
    return f"{WAYS_FORWARD} That never deletes a new file." if added else WAYS_FORWARD


def require_writable(workspace: Workspace, tree: Tree) -> None:
    """Refuse to go from the committed state to `tree` over anybody's hand edit."""
    _refuse_hand_edits(workspace, tree, workspace.committed.differences(tree))


def require_unedited(workspace: Workspace, paths: Iterable[str]) -> None:
    """Refuse to start work on committed files that are otherwise on disk."""
    restore_line_ends(workspace)
    committed = workspace.committed
    _refuse_hand_edits(workspace, committed, [path for path in paths if path in committed])


def _refuse_hand_edits(workspace: Workspace, tree: Tree, paths: list[str]) -> None:
    if edited := overwritten_by(workspace.layout, workspace.committed, tree, paths):
        raise Refused(f"{listed(edited)} was changed on disk, outside Stuart. {WAYS_FORWARD}")


def render(workspace: Workspace, *, force: bool = False) -> Rendered:
    """Restore missing files and, if forced, edited ones. New files are never removed."""
    with caught_up(workspace):
        layout, tree = workspace.layout, workspace.committed
        disk = folder_as_tree(layout.tree, tree)
        differing = [path for path in tree.differences(disk) if path in tree]
        committed = _committed_outside(workspace, differing)
        open_paths = [path for path in differing if path not in committed]
        # Asked of the disk: a file that now holds a secret is not in `disk`, but is not missing.
        present = [path for path in open_paths if os.path.lexists(layout.tree / path)]
        if force and present:
            lost = unified_diff(tree, tree.changed({path: disk.get(path) for path in present}))
            write_atomically(layout.scratch("overwritten.diff"), lost.encode())
        edited = [] if force else present
        written = sorted({*open_paths} - {*edited})
        write_paths(layout, tree, written)
        make_read_only(layout, tree.stamps.keys() - {*edited, *committed})
        added = [path for path in tree.differences(disk) if path not in tree]
        return Rendered(written, edited, sorted(committed), added)


def _committed_outside(workspace: Workspace, paths: list[str]) -> set[str]:
    """The paths whose latest git commit the database has not taken in."""
    layout, repository = workspace.layout, workspace.repository
    # With a local database, every command has already taken in what git committed.
    if layout.local_db or not paths or not repository or not repository.resolve("HEAD"):
        return set()
    prefix = f"{layout.tree.name}/"
    stored = repository.file_at("HEAD", DATABASE)
    database_is_ahead = stored is None or stored[0] != layout.database.read_bytes()
    tracked = repository.blob_ids("HEAD", prefix)
    deletions = ("--format=", "--name-only", "--no-renames", "--relative", "--diff-filter=D")
    deleted = {path.lstrip("\n") for path in repository.paths("log", *deletions, "--", prefix)}

    def is_outside(file: File) -> bool:
        path = prefix + file.path
        if path not in tracked:
            return path in deleted and not database_is_ahead
        found = None if is_blob(file.data, tracked[path]) else repository.file_at("HEAD", path)
        if found is None or found[0] == file.data:
            return False
        return not (database_is_ahead and workspace.store.holds(Blob(file.path, *found)))

    return {file.path for file in workspace.committed.files(paths) if is_outside(file)}
