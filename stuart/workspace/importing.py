"""Take in existing code. This is the one way past the gate, and history says so."""

import os
from pathlib import Path

from stuart.errors import StuartError
from stuart.events import Notice
from stuart.git import Repository
from stuart.layout import write_atomically
from stuart.records.model import Blob, File
from stuart.records.tree import Tree
from stuart.render.scan import read_entry, scan
from stuart.store.history import Commit, Origin
from stuart.workspace.draft import Draft
from stuart.workspace.drift import folder_as_tree, require_writable
from stuart.workspace.messages import git_message, new_commit
from stuart.workspace.publish import Steps, publish, require_no_merge
from stuart.workspace.splitting import split_all
from stuart.workspace.workspace import SEEN_HEAD, Workspace


def import_folder(workspace: Workspace, source: Path | None = None) -> Commit | None:
    """Import a folder, or the tree as it is on disk. None means that nothing differed."""
    layout = workspace.layout
    source = layout.tree if source is None else source.resolve()
    with workspace.writing():
        require_no_merge(workspace)
        base, is_own = workspace.committed, source == layout.tree
        if not is_own:
            _require_importable(workspace, source)
        elif base.stamps and not source.is_dir():
            raise StuartError(f"{source} is missing. `stuart render` writes it again.")
        tree = folder_as_tree(source, base, workspace.emit, owned=is_own)
        if not is_own:
            tree = _with_own_files(workspace, tree)
            require_writable(workspace, tree)
            write_atomically(layout.scratch("origin"), os.fsencode(source))
        if not base.differences(tree):
            return None
        message = "Import the files on disk" if is_own else f"Import {source.name}"
        details = {} if is_own else {"folder": source.name}
        made = new_commit(workspace, Origin.IMPORT, message, Draft(base, tree), details)
        # In place, the files are the team's own, and so is the choice of when to commit them.
        in_git = None if layout.in_place else git_message(made)
        publish(workspace, made, tree, Steps(in_git, write_files=not is_own))
        return made


def take_in_git_commits(workspace: Workspace, head: str) -> None:
    """With a local database, what git has committed since it was last looked at is a fact."""
    layout, base = workspace.layout, workspace.committed
    note = layout.scratch(SEEN_HEAD)
    seen = note.read_text() if note.exists() else None
    if workspace.store.head():
        in_tree = Repository(layout.tree if layout.tree.is_dir() else layout.root)
        tree = base.changed(_committed_changes(workspace, in_tree, seen, head))
        if base.differences(tree):
            message = f"Take in git commit {head[:12]}"
            made = new_commit(workspace, Origin.EXTERNAL, message, Draft(base, tree), {"git": head})
            publish(workspace, made, tree, Steps(None, write_files=False))
            count = len(base.differences(tree))
            workspace.emit(Notice(f"Took in {count} changed file{'s' * (count > 1)} from git."))
    write_atomically(note, head.encode())


def _committed_changes(
    workspace: Workspace, repository: Repository, seen: str | None, head: str
) -> dict[str, File | None]:
    base, folder = workspace.committed, workspace.layout.tree
    if not folder.is_dir():
        was_tracked = seen and repository.ask("rev-parse", f"{seen}:./{folder.name}")
        is_tracked = repository.ask("rev-parse", f"{head}:./{folder.name}")
        return dict.fromkeys(base.stamps if was_tracked and not is_tracked else ())
    if seen and (since := repository.resolve(seen)):
        paths = set(repository.differing(since, head))
    else:
        tracked = repository.paths("ls-tree", "-r", "--name-only", head)
        paths = {*tracked, *(path for path in base.stamps if not read_entry(folder, path))}
    dirty = paths.intersection(repository.differing(head))
    found = {file.path: file for file in scan(folder, paths - dirty, (), lambda *_: None)}
    for path in dirty:
        if path in base and (committed := repository.file_at(head, path)):
            found[path] = Blob(path, *committed)
    fresh = [file for file in found.values() if file.stamp != base.stamp(file.path)]
    gone: dict[str, File | None] = dict.fromkeys(paths - found.keys())
    return gone | {file.path: file for file in split_all(fresh, workspace.emit)}


def _require_importable(workspace: Workspace, source: Path) -> None:
    layout = workspace.layout
    if not source.is_dir():
        raise StuartError(f"{source} is not a folder. Give the folder that holds the code.")
    if layout.root.is_relative_to(source):
        raise StuartError(
            f"{source} holds this Stuart project, so it would be copied into itself. "
            "To keep code where it is, run `stuart init --in-place` there, then `stuart import`."
        )
    if source.is_relative_to(layout.tree):
        raise StuartError(f"{source} is already in the tree. Run `stuart import` with no path.")


def _with_own_files(workspace: Workspace, imported: Tree) -> Tree:
    """Keep the files that the folder lacks, unless an older copy of that folder brought them."""
    base = workspace.committed
    missing = [path for path in base.stamps if path not in imported]
    if not missing:
        return imported
    revisions, outdated = workspace.store.revisions(), set()
    for commit in workspace.store.commits():
        brought = revisions.get(commit.id, []) if "folder" in commit.details else []
        if any(one.path.endswith(".py") and one.path in imported for one in brought):
            outdated |= {one.path for one in brought if one.after == base.stamp(one.path)}
    kept = set(missing) - outdated
    folders = {str(parent) for path in imported.stamps for parent in Path(path).parents}
    for path in kept:
        if path in folders or any(str(parent) in imported for parent in Path(path).parents):
            raise StuartError(
                f"{path} is a file on one side and a folder on the other. Rename one."
            )
    return imported.changed({file.path: file for file in base.files(kept)})
