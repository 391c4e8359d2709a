"""Move the database, the tree and git to a new state, so that a kill at any instant loses nothing.

The steps: note the intent, replace the database, write the files, commit to git, drop the note.
Whoever finds a note finishes the steps if the database was replaced, and forgets them if not.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from stuart.errors import Refused
from stuart.events import Notice
from stuart.git import GitError, Repository
from stuart.layout import DATABASE, Layout, write_atomically
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.render.scan import read_entry
from stuart.render.write import make_read_only, overwritten_by, write_paths
from stuart.store.history import Commit
from stuart.workspace.drift import listed
from stuart.workspace.workspace import PENDING, Workspace

_WARN_FROM_BYTES = 80_000_000
_HOOK_REFUSED = 1


class HookRejected(Refused):
    """A git hook refused, and everything was rolled back. `tree` has what the hook rewrote."""

    def __init__(self, message: str, tree: Tree) -> None:
        super().__init__(message)
        self.tree = tree


@dataclass(frozen=True)
class Steps:
    """What follows the database's change. With no `git_message` there is no git commit."""

    git_message: str | None
    write_files: bool = True
    clear_draft: bool = False
    undo_if_rejected: bool = False


def publish(
    workspace: Workspace,
    commit: Commit,
    tree: Tree,
    steps: Steps,
    adopted: Sequence[tuple[Commit, Tree, Tree]] = (),
) -> None:
    """The caller holds the lock, and has made sure that no hand edit is in the way."""
    layout, base = workspace.layout, workspace.committed
    if steps.git_message is None or not _uses_git(workspace):
        steps = replace(steps, git_message=None, undo_if_rejected=False)
    if steps.undo_if_rejected:
        shutil.copyfile(layout.database, layout.scratch("previous.db"))
    _note(layout, commit.id, steps)
    workspace.store.append(commit, tree, layout.scratch("next.db"), adopted)
    _finish(workspace, base, tree, commit.id, steps)
    if (size := layout.database.stat().st_size) > _WARN_FROM_BYTES and not layout.local_db:
        warning = f"{DATABASE} is {size // 10**6} MB, and git hosts refuse files over 100 MB."
        workspace.emit(Notice(f"{warning} `stuart init --local-db` keeps it out of git."))


def recover(workspace: Workspace) -> None:
    """Finish or forget an interrupted commit. The caller holds the lock."""
    note = workspace.layout.state / PENDING
    if not note.exists():
        return
    pending, store = json.loads(note.read_bytes()), workspace.store
    if store.head() != pending["commit"]:
        note.unlink()
        return
    before, after = store.sides(store.revisions().get(pending["commit"], []))
    steps = Steps(**pending["steps"])
    try:
        if pending["undoing"]:
            _undo(workspace, before, after)
        else:
            _finish(workspace, before, after, pending["commit"], steps)
            workspace.emit(Notice(f"Finished the interrupted commit {pending['commit']}."))
    except HookRejected as rejection:
        workspace.emit(Notice(str(rejection)))


def owe_to_git(layout: Layout, paths: Iterable[str]) -> set[str]:
    """Add to the paths that Stuart's next git commit must include, and return them all."""
    note = layout.scratch("uncommitted.json")
    owed = {*paths, *(json.loads(note.read_bytes()) if note.exists() else ())}
    write_atomically(note, json.dumps(sorted(owed)).encode())
    return owed


def show_database_as_text(repository: Repository) -> None:
    # -P keeps a folder called `stuart` in the repository from being imported in Stuart's place.
    command = f"{shlex.quote(sys.executable)} -P -m stuart dump"
    if repository.ask("config", "diff.stuart.textconv") != command:
        repository.ask("config", "--local", "diff.stuart.textconv", command)


def from_root(layout: Layout, paths: Iterable[str]) -> list[str]:
    """The tree's paths as git sees them from the project's root."""
    return [path if layout.in_place else f"{layout.tree.name}/{path}" for path in paths]


def require_no_merge(workspace: Workspace) -> None:
    """Staging a file in the middle of a merge would mark its conflict as settled."""
    if workspace.repository and workspace.repository.unmerged():
        finish = "with git" if workspace.layout.local_db else "with `stuart merge`"
        raise Refused(f"Git is in the middle of a merge. Finish it {finish} first.")


def _uses_git(workspace: Workspace) -> bool:
    return workspace.repository is not None and workspace.settings.git


def _note(layout: Layout, commit_id: str, steps: Steps, *, undoing: bool = False) -> None:
    pending = {"commit": commit_id, "steps": asdict(steps), "undoing": undoing}
    write_atomically(layout.scratch(PENDING), json.dumps(pending).encode())


def _finish(workspace: Workspace, before: Tree, after: Tree, commit_id: str, steps: Steps) -> None:
    layout, paths = workspace.layout, before.differences(after)
    if steps.write_files:
        _write_unless_edited(layout, before, after, paths)
    else:
        make_read_only(layout, paths)
    if steps.git_message is not None and workspace.repository:
        try:
            _commit_to_git(workspace, workspace.repository, paths, steps.git_message)
        except GitError as error:
            if error.status == _HOOK_REFUSED and steps.undo_if_rejected:
                _note(layout, commit_id, steps, undoing=True)
                raise _roll_back(workspace, before, after, error) from None
            later = "Stuart's files are saved; its next commit will include them, or commit them."
            workspace.emit(Notice(f"{error} {later}"))
        if rewritten := overwritten_by(layout, after, after, paths):
            advice = "Run `stuart import` to take that in."
            workspace.emit(Notice(f"A git hook changed {listed(rewritten)}. {advice}"))
    if steps.clear_draft:
        workspace.forget_draft()
    (layout.state / PENDING).unlink()
    (layout.state / "previous.db").unlink(missing_ok=True)


def _write_unless_edited(layout: Layout, old: Tree, new: Tree, paths: list[str]) -> None:
    foreign = overwritten_by(
        layout, old, new, [p for p in paths if os.path.lexists(layout.tree / p)]
    )
    write_paths(layout, new, sorted({*paths} - {*foreign}))


def _commit_to_git(
    workspace: Workspace, repository: Repository, paths: list[str], message: str
) -> None:
    layout = workspace.layout
    owed = owe_to_git(layout, from_root(layout, paths)) - {DATABASE}
    if not layout.local_db:
        owed.add(DATABASE)
        show_database_as_text(repository)
    repository.commit(owed, message)
    (layout.state / "uncommitted.json").unlink()


def _roll_back(workspace: Workspace, before: Tree, after: Tree, error: GitError) -> HookRejected:
    layout = workspace.layout
    paths = before.differences(after)
    # Loaded now: the old database does not hold the new versions.
    rejected = {path: after.get(path) for path in paths}
    rewritten = overwritten_by(layout, after, after, paths)
    for path in rewritten:
        if found := read_entry(layout.tree, path):
            rejected[path] = read_file(path, found.data, found.mode)
    _undo(workspace, before, before.changed(rejected))
    said = " ".join(error.output.split())[-600:] or "no message"
    kept = f"with its changes to {listed(rewritten)}" if rewritten else "as it was"
    return HookRejected(
        f"A git hook rejected the commit ({said}). Nothing changed; your work is kept {kept}.",
        workspace.committed.changed(rejected),
    )


def _undo(workspace: Workspace, before: Tree, after: Tree) -> None:
    layout, paths = workspace.layout, before.differences(after)
    _write_unless_edited(layout, after, before, paths)
    note = layout.state / "uncommitted.json"
    owed = owe_to_git(layout, ())
    write_atomically(note, json.dumps(sorted(owed - {*from_root(layout, paths)})).encode())
    if workspace.repository:
        workspace.repository.unstage(owed | {DATABASE})
    (layout.state / "previous.db").replace(layout.database)
    (layout.state / PENDING).unlink()
