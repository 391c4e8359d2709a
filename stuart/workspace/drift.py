"""How the files on disk differ from the database, and putting them right."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stuart.errors import Refused
from stuart.events import Emit, Notice, ignore
from stuart.git import Repository
from stuart.layout import DATABASE
from stuart.records.changes import Change, record_changes
from stuart.records.model import Blob, File
from stuart.records.tree import Tree
from stuart.render.scan import scan
from stuart.render.write import make_read_only, overwritten_by, write_paths
from stuart.workspace.splitting import split_all
from stuart.workspace.workspace import Workspace

WAYS_FORWARD = "Take it in with `stuart import`, or undo it with `stuart render --force`."


@dataclass(frozen=True)
class Rendered:
    """`edited` were left as a person wrote them; `committed` as git has them."""

    written: list[str]
    edited: list[str]
    committed: list[str]


def listed(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def folder_as_tree(folder: Path, base: Tree, emit: Emit = ignore, *, owned: bool = True) -> Tree:
    """A folder's files as changes to `base`: only those that differ are split."""
    repository = Repository.holding(folder)
    skipped: dict[str, list[str]] = {}
    changes: dict[str, File | None] = dict.fromkeys(base.stamps)
    differing = []
    for file in scan(
        folder,
        repository.visible_files() if repository else None,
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


def drift(workspace: Workspace) -> list[Change]:
    """What was changed, added and removed on disk without Stuart."""
    base = workspace.committed
    return record_changes(base, folder_as_tree(workspace.layout.tree, base))


def require_writable(workspace: Workspace, tree: Tree) -> None:
    """Refuse to go from the committed state to `tree` over anybody's hand edit."""
    base = workspace.committed
    if edited := overwritten_by(workspace.layout, base, tree, base.differences(tree)):
        raise Refused(f"{listed(edited)} was changed on disk, outside Stuart. {WAYS_FORWARD}")


def render(workspace: Workspace, *, force: bool = False) -> Rendered:
    """Restore missing files and, if forced, edited ones. New files are never removed."""
    with workspace.writing():
        layout, tree = workspace.layout, workspace.committed
        disk = folder_as_tree(layout.tree, tree)
        differing = [path for path in tree.differences(disk) if path in tree]
        committed = _committed_outside(workspace, differing)
        open_paths = [path for path in differing if path not in committed]
        edited = [] if force else [path for path in open_paths if path in disk]
        written = sorted({*open_paths} - {*edited})
        write_paths(layout, tree, written)
        make_read_only(layout, tree.stamps.keys() - {*edited, *committed})
        return Rendered(written, edited, sorted(committed))


def _committed_outside(workspace: Workspace, paths: list[str]) -> set[str]:
    """The paths whose latest git commit the database has not taken in."""
    layout, repository = workspace.layout, workspace.repository
    # With a local database, every command has already taken in what git committed.
    if layout.local_db or not paths or not repository or not repository.resolve("HEAD"):
        return set()
    prefix = f"{layout.tree.name}/"
    stored = repository.file_at("HEAD", DATABASE)
    database_is_ahead = stored is None or stored[0] != layout.database.read_bytes()
    tracked = set(repository.paths("ls-tree", "-r", "--name-only", "HEAD", "--", prefix))
    deletions = ("--format=", "--name-only", "--no-renames", "--relative", "--diff-filter=D")
    deleted = {path.lstrip("\n") for path in repository.paths("log", *deletions, "--", prefix)}

    def is_outside(path: str) -> bool:
        found = repository.file_at("HEAD", prefix + path) if prefix + path in tracked else None
        if found is None:
            return prefix + path in deleted
        file = Blob(path, *found)
        if file.stamp == workspace.committed.stamp(path):
            return False
        return not (database_is_ahead and workspace.store.holds(file))

    return set(filter(is_outside, paths))
