"""Move the database, the tree and git to a new state, so that a kill at any instant loses nothing.

The steps: note the intent, replace the database, write the files, commit to git, drop the note.
Whoever finds a note finishes the steps if the database was replaced, and forgets them if not.
"""

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.git import GitError, Repository
from stuart.layout import DATABASE, Layout, write_atomically
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.store.history import Commit
from stuart.sync.checkout import PENDING, Checkout
from stuart.sync.git_setup import keep_line_ends, show_database_as_text
from stuart.sync.owed import owe_to_git, owed_to_git, settle
from stuart.sync.scan import read_entry
from stuart.sync.write import make_read_only, overwritten_by, write_paths
from stuart.wording import listed

_WARN_FROM_BYTES = 80_000_000
_HOOK_REFUSED = 1
_SAVED = (
    "The change is saved and rendered, but not in git. "
    "Put that right, then commit it with git, or let Stuart's next commit include it."
)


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
    checkout: Checkout,
    commit: Commit,
    tree: Tree,
    steps: Steps,
    adopted: Sequence[tuple[Commit, Tree, Tree]] = (),
) -> None:
    """The caller holds the lock, and has made sure that no hand edit is in the way."""
    layout, base = checkout.layout, checkout.committed
    if steps.git_message is None or not _uses_git(checkout):
        steps = replace(steps, git_message=None, undo_if_rejected=False)
    if steps.undo_if_rejected:
        shutil.copyfile(layout.database, layout.scratch("previous.db"))
    _note(checkout, commit.id, steps)
    checkout.store.append(commit, tree, layout.scratch("next.db"), adopted)
    _finish(checkout, base, tree, commit.id, steps)
    if (size := layout.database.stat().st_size) > _WARN_FROM_BYTES and not layout.local_db:
        warning = f"{DATABASE} is {size // 10**6} MB, and git hosts refuse files over 100 MB."
        checkout.emit(Notice(f"{warning} `stuart init --local-db` keeps it out of git."))


def recover(checkout: Checkout) -> None:
    """Finish or forget an interrupted commit. The caller holds the lock."""
    note = checkout.layout.state / PENDING
    if not note.exists():
        return
    try:
        pending = json.loads(note.read_bytes())
        commit_id, steps = pending["commit"], Steps(**pending["steps"])
        is_undoing, git_head = pending["undoing"], pending["git_head"]
    except (ValueError, LookupError, TypeError):
        raise StuartError(f"{note} is damaged. Delete it, then run `stuart check`.") from None
    store = checkout.store
    if store.head() != commit_id:
        note.unlink()
        return
    before, after = store.before_and_after(store.revisions().get(commit_id, []))
    if is_undoing:
        _undo(checkout, before, after)
        return
    if git_head != _git_head(checkout):
        steps = _after_git_moved(checkout.layout, before, after, steps)
    try:
        _finish(checkout, before, after, commit_id, steps)
        checkout.emit(Notice(f"Finished the interrupted commit {commit_id}."))
    except HookRejected as rejection:
        checkout.emit(Notice(str(rejection)))


def _after_git_moved(layout: Layout, before: Tree, after: Tree, steps: Steps) -> Steps:
    """Either the git commit was made, or this may be another branch, which must not get it."""
    steps = replace(steps, git_message=None)
    if not layout.local_db:
        return steps
    is_written = not overwritten_by(layout, after, after, before.differences(after))
    return replace(steps, write_files=False, clear_draft=steps.clear_draft and is_written)


def from_root(layout: Layout, paths: Iterable[str]) -> list[str]:
    """The tree's paths as git sees them from the project's root."""
    return [path if layout.in_place else f"{layout.tree.name}/{path}" for path in paths]


def require_no_merge(checkout: Checkout) -> None:
    """Staging a file in the middle of a merge would mark its conflict as settled."""
    if advice := unfinished_merge(checkout):
        raise Refused(advice)


def unfinished_merge(checkout: Checkout) -> str | None:
    """What to do, if git is in the middle of a merge."""
    if not (checkout.repository and checkout.repository.is_merging()):
        return None
    finish = "with git" if checkout.layout.local_db else "with `stuart merge`"
    return f"Git is in the middle of a merge. Finish it {finish} first."


def _uses_git(checkout: Checkout) -> bool:
    return checkout.repository is not None and checkout.settings.git


def _git_head(checkout: Checkout) -> str | None:
    return checkout.repository.resolve("HEAD") if checkout.repository else None


def _note(checkout: Checkout, commit_id: str, steps: Steps, *, undoing: bool = False) -> None:
    pending = {
        "commit": commit_id,
        "steps": asdict(steps),
        "undoing": undoing,
        "git_head": _git_head(checkout),
    }
    write_atomically(checkout.layout.scratch(PENDING), json.dumps(pending).encode())


def _finish(checkout: Checkout, before: Tree, after: Tree, commit_id: str, steps: Steps) -> None:
    layout, paths = checkout.layout, before.differences(after)
    # A committed database must never go without its files, however late git comes in.
    if steps.git_message is not None or not layout.local_db:
        owe_to_git(layout, from_root(layout, paths))
    if steps.write_files:
        paths = _write_unless_edited(layout, before, after, paths)
    else:
        make_read_only(layout, paths)
    if steps.git_message is not None and checkout.repository:
        try:
            _commit_to_git(checkout, checkout.repository, paths, steps.git_message)
        except GitError as error:
            if error.status == _HOOK_REFUSED and steps.undo_if_rejected:
                _note(checkout, commit_id, steps, undoing=True)
                raise _roll_back(checkout, before, after, error) from None
            checkout.emit(Notice(f"{error} {_SAVED}"))
        if rewritten := overwritten_by(layout, after, after, paths):
            advice = "Run `stuart import` to take that in."
            checkout.emit(Notice(f"A git hook changed {listed(rewritten)}. {advice}"))
    if steps.clear_draft:
        layout.draft.unlink(missing_ok=True)
    (layout.state / PENDING).unlink()
    (layout.state / "previous.db").unlink(missing_ok=True)


def _write_unless_edited(layout: Layout, old: Tree, new: Tree, paths: list[str]) -> list[str]:
    """Returns the paths written."""
    foreign = overwritten_by(
        layout, old, new, [p for p in paths if os.path.lexists(layout.tree / p)]
    )
    written = sorted({*paths} - {*foreign})
    write_paths(layout, new, written)
    return written


def _commit_to_git(
    checkout: Checkout, repository: Repository, paths: list[str], message: str
) -> None:
    layout, tree = checkout.layout, checkout.committed
    prefix = from_root(layout, [""])[0]
    owed = owed_to_git(layout) - {DATABASE}
    earlier = {path.removeprefix(prefix) for path in owed if path.startswith(prefix)} - {*paths}
    owed -= {*from_root(layout, overwritten_by(layout, tree, tree, earlier))}
    if not layout.local_db:
        owed.add(DATABASE)
        show_database_as_text(repository)
    if not layout.in_place and any(path.endswith(".gitattributes") for path in tree.stamps):
        keep_line_ends(repository)
    repository.commit(owed, message)
    settle(layout, owed)


def _roll_back(checkout: Checkout, before: Tree, after: Tree, error: GitError) -> HookRejected:
    layout = checkout.layout
    paths = before.differences(after)
    # Loaded now: the old database does not hold the new versions.
    rejected = {path: after.get(path) for path in paths}
    rewritten = overwritten_by(layout, after, after, paths)
    for path in rewritten:
        if found := read_entry(layout.tree, path):
            rejected[path] = read_file(path, found.data, found.mode)
    _undo(checkout, before, before.changed(rejected))
    kept = f"with its changes to {listed(rewritten)}" if rewritten else "as it was"
    return HookRejected(
        f"A git hook rejected the commit ({error.said}). "
        f"Nothing changed; your work is kept {kept}.",
        checkout.committed.changed(rejected),
    )


def _undo(checkout: Checkout, before: Tree, after: Tree) -> None:
    layout, paths = checkout.layout, before.differences(after)
    _write_unless_edited(layout, after, before, paths)
    written = from_root(layout, paths)
    if checkout.repository:
        checkout.repository.unstage({*written, *owed_to_git(layout), DATABASE})
    # Otherwise they stay owed: git may lack their earlier version too, and the database needs it.
    if layout.in_place:
        settle(layout, written)
    (layout.state / "previous.db").replace(layout.database)
    (layout.state / PENDING).unlink()
