"""Move the database, the tree and git to a new state, so that a kill at any instant loses nothing.

The steps: write pending.json, replace the database, write the files, commit to git, delete
pending.json. If a later command finds that file, `recover` finishes the steps or abandons them.
"""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import filterfalse, takewhile

from stuart.errors import Refused, StuartError
from stuart.events import Notice
from stuart.git import GitError, Repository
from stuart.layout import DATABASE, write_atomically
from stuart.records.changes import record_changes
from stuart.records.lineage import with_lineage
from stuart.records.model import File
from stuart.records.paths import is_secret, path_problem
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.results import with_texts
from stuart.secret_shapes import without_known_shapes
from stuart.store.details import Details, assumptions_in
from stuart.store.history import Commit, Entry, Origin
from stuart.sync.checkout import PENDING, Checkout
from stuart.sync.git_setup import keep_line_ends, show_database_as_text
from stuart.sync.packing import pack_database_versions
from stuart.sync.scan import read_entry
from stuart.sync.top_files import misplaced_warning
from stuart.sync.write import make_read_only, overwritten_by, write_paths
from stuart.wording import counted, listed

_WARN_FROM_BYTES = 80_000_000
_HOOK_REFUSED = 1
_LISTED_CHANGES = 40
_TRACEBACK = re.compile(r'Traceback \(most recent call last\)|^\s*File ".*", line \d')
_SAVED = (
    "The change is saved and rendered, but not in git. "
    "Put that right, then commit it with git, or let Stuart's next commit include it."
)


class HookRejected(Refused):
    """A git hook refused, and everything was rolled back. `tree` has what the hook rewrote."""

    def __init__(self, message: str, tree: Tree) -> None:
        super().__init__(message)
        self.tree = tree


class HookRewrote(HookRejected):
    """A git hook accepted the commit but changed it, so it was rolled back to be made again."""


@dataclass(frozen=True)
class PublishSteps:
    """What to do once the database is replaced. With no `git_message` there is no git commit."""

    git_message: str | None
    write_files: bool = True
    clear_draft: bool = False
    undo_if_rejected: bool = False
    draft_name: str = ""


def build_commit(
    checkout: Checkout,
    origin: Origin,
    message: str,
    tree: Tree,
    details: Details,
    renames: Mapping[str, str] | None = None,
) -> Commit:
    """Describe the change from the committed state to `tree`. Nothing is stored."""
    base, head = checkout.committed, checkout.store.head()
    changes = with_lineage(base, tree, record_changes(base, tree, renames or {}))
    entries = tuple(map(Entry.of, changes))
    message = without_known_shapes(message.strip())
    details = Details(with_texts(details, without_known_shapes))
    return Commit(origin, message, entries, details, (head,) if head else ())


def git_message(commit: Commit) -> str:
    """The git commit's message: the commit's own, the changed records and the test result."""
    first_line, _, rest = commit.message.partition("\n")
    subject = commit.title
    body = rest.strip() if subject == first_line.strip() else commit.message
    # A pasted traceback can hold paths and customers' data, and git's history is for ever.
    lines = body.splitlines()
    kept = list(takewhile(lambda line: not _TRACEBACK.search(line), lines))
    if left_out := len(lines) - len(kept) if commit.kind is Origin.ASK else 0:
        body = "\n".join([*kept, f"[{counted(left_out, 'pasted line')} left out]"])
    assumed = "\n".join(f"Assumed: {text}" for text in assumptions_in(commit.details))
    changes = [f"- {entry}" for entry in commit.changes[:_LISTED_CHANGES]]
    if len(commit.changes) > _LISTED_CHANGES:
        changes.append(f"- and {len(commit.changes) - _LISTED_CHANGES} more")
    footer = [f"Tests: {commit.details.tests.summary if commit.details.tests else 'not run'}"]
    if test_changes := commit.details.test_changes:
        footer.append(f"Existing-tests-changed: {listed(test_changes)}")
    if own_edits := commit.details.own_edits:
        footer.append(f"Also-edited-by-hand: {listed(own_edits)}")
    footer.append(f"Stuart-commit: {commit.id}")
    parts = (subject, body, assumed, "\n".join(changes), "\n".join(footer))
    return "\n\n".join(filter(None, parts)) + "\n"


def publish(
    checkout: Checkout,
    commit: Commit,
    tree: Tree,
    steps: PublishSteps,
    adopted: Sequence[tuple[Commit, Tree, Tree]] = (),
    *,
    undo_if_rewritten: bool = False,
) -> None:
    """Store a commit. The caller holds the lock, and has checked that no hand edit is lost."""
    layout = checkout.layout
    if steps.git_message is None or not (checkout.repository and checkout.settings.git):
        steps = replace(steps, git_message=None, undo_if_rejected=False)
    if steps.undo_if_rejected or (undo_if_rewritten and steps.git_message is not None):
        shutil.copyfile(layout.database, layout.scratch("previous.db"))
    transition = _Transition(checkout, commit.id, checkout.committed, tree)
    transition.write_pending(steps)
    checkout.store.append(commit, tree, layout.scratch("next.db"), adopted)
    transition.finish(steps, undo_if_rewritten=undo_if_rewritten)
    if checkout.repository and checkout.settings.git and not layout.local_db:
        pack_database_versions(checkout.repository)
    if warning := misplaced_warning(layout, tree, transition.paths):
        checkout.emit(Notice(warning))
    if (size := layout.database.stat().st_size) > _WARN_FROM_BYTES and not layout.local_db:
        warning = f"{DATABASE} is {size // 10**6} MB, and git hosts refuse files over 100 MB."
        checkout.emit(Notice(f"{warning} `stuart init --local-db` keeps it out of git."))


def recover(checkout: Checkout) -> None:
    """Finish an interrupted commit if the database has it. The caller holds the lock."""
    note = checkout.layout.state / PENDING
    if not note.exists():
        return
    try:
        pending = json.loads(note.read_bytes())
        commit_id, steps = pending["commit"], PublishSteps(**pending["steps"])
        is_undoing, git_head = pending["undoing"], pending["git_head"]
    except (ValueError, LookupError, TypeError):
        raise StuartError(f"{note} is damaged. Delete it, then run `stuart check`.") from None
    store = checkout.store
    if store.head() != commit_id:
        note.unlink()
        return
    before, after = store.before_and_after(commit_id)
    transition = _Transition(checkout, commit_id, before, after)
    if is_undoing:
        transition.undo(after, steps)
        return
    if git_head != transition.git_head():
        # Git has the commit already, or is on another branch, which must not get it.
        steps = replace(steps, git_message=None)
        if checkout.layout.local_db:
            is_written = not transition.edited_on_disk(transition.paths)
            steps = replace(steps, write_files=False, clear_draft=steps.clear_draft and is_written)
    try:
        transition.finish(steps)
        checkout.emit(Notice(f"Finished the interrupted commit {commit_id}."))
    except HookRejected as rejection:
        checkout.emit(Notice(str(rejection)))


def commit_to_git(
    checkout: Checkout, repository: Repository, paths: list[str], message: str
) -> None:
    """Commit the database, the `paths` just written, and earlier work that git lacks."""
    layout, tree = checkout.layout, checkout.committed
    wanted = checkout.uncommitted() - {DATABASE}
    earlier = checkout.in_tree(wanted) - {*paths}
    wanted -= checkout.from_root(overwritten_by(layout, tree, tree, earlier))
    if not layout.local_db:
        wanted.add(DATABASE)
        show_database_as_text(repository)
    if not layout.in_place and any(path.endswith(".gitattributes") for path in tree.stamps):
        keep_line_ends(repository)
    repository.commit(wanted, message)
    checkout.update_uncommitted(remove=wanted)


class _Transition:
    """Takes the files and git from `before` a commit to `after` it, or back."""

    def __init__(self, checkout: Checkout, commit_id: str, before: Tree, after: Tree) -> None:
        self.checkout, self.layout, self.commit_id = checkout, checkout.layout, commit_id
        self.before, self.after, self.paths = before, after, before.differences(after)

    def git_head(self) -> str | None:
        return self.checkout.repository.resolve("HEAD") if self.checkout.repository else None

    def edited_on_disk(self, paths: list[str]) -> list[str]:
        return overwritten_by(self.layout, self.after, self.after, paths)

    def write_pending(self, steps: PublishSteps, *, undoing: bool = False) -> None:
        head, commit = self.git_head(), self.commit_id
        pending = {"commit": commit, "steps": asdict(steps), "undoing": undoing, "git_head": head}
        write_atomically(self.layout.scratch(PENDING), json.dumps(pending).encode())

    def finish(self, steps: PublishSteps, *, undo_if_rewritten: bool = False) -> None:
        checkout, layout, paths = self.checkout, self.layout, self.paths
        # A committed database must never go without its files, however late git comes in.
        if steps.git_message is not None or not layout.local_db:
            checkout.update_uncommitted(add=checkout.from_root(paths))
        if steps.write_files:
            paths = self._write_unless_edited(self.before, self.after)
        else:
            make_read_only(layout, paths)
        if steps.git_message is not None and checkout.repository:
            parent, waiting = self.git_head(), checkout.uncommitted()
            try:
                commit_to_git(checkout, checkout.repository, paths, steps.git_message)
            except GitError as error:
                if error.status == _HOOK_REFUSED and steps.undo_if_rejected:
                    self.write_pending(steps, undoing=True)
                    raise self._roll_back(error, steps) from None
                checkout.emit(Notice(f"{error} {_SAVED}"))
                undo_if_rewritten = False
            added = self._added_by_hook(checkout.repository, parent)
            if rewritten := [*self.edited_on_disk(paths), *added]:
                # Git goes back first: after a kill here, `recover` commits to it again.
                if undo_if_rewritten and checkout.repository.take_back(parent):
                    checkout.update_uncommitted(add=waiting)
                    self.write_pending(steps, undoing=True)
                    tree = self._undone(steps).changed(added)
                    raise HookRewrote(f"A git hook changed {listed(rewritten)}.", tree)
                advice = "Run `stuart import` to take that in."
                checkout.emit(Notice(f"A git hook changed {listed(rewritten)}. {advice}"))
        if steps.clear_draft:
            layout.with_draft(steps.draft_name).draft.unlink(missing_ok=True)
        (layout.state / PENDING).unlink()
        (layout.state / "previous.db").unlink(missing_ok=True)

    def undo(self, on_disk: Tree, steps: PublishSteps) -> None:
        """Put back the old files and the old database."""
        checkout, layout = self.checkout, self.layout
        if steps.write_files:
            self._write_unless_edited(on_disk, self.before)
        written = checkout.from_root(self.before.differences(on_disk))
        if checkout.repository:
            checkout.repository.unstage({*written, *checkout.uncommitted(), DATABASE})
        # Rendered files stay listed: git may lack their earlier version, which the database needs.
        if layout.in_place:
            checkout.update_uncommitted(remove=written)
        (layout.state / "previous.db").replace(layout.database)
        (layout.state / PENDING).unlink()

    def _write_unless_edited(self, old: Tree, new: Tree) -> list[str]:
        """Write the differing paths that have no hand edit, and return them."""
        paths = old.differences(new)
        present = [path for path in paths if os.path.lexists(self.layout.tree / path)]
        written = sorted({*paths} - {*overwritten_by(self.layout, old, new, present)})
        write_paths(self.layout, new, written)
        return written

    def _added_by_hook(self, repository: Repository, parent: str | None) -> dict[str, File]:
        """Other files of the tree that a hook changed and put into the commit."""
        in_commit = self.checkout.in_tree(repository.differing(parent, "HEAD") if parent else ())
        others = filterfalse(path_problem, sorted(in_commit.difference(self.paths)))
        tree = self.checkout.committed
        return self._on_disk(overwritten_by(self.layout, tree, tree, others))

    def _on_disk(self, paths: list[str]) -> dict[str, File]:
        found = filter(None, (read_entry(self.layout.tree, path) for path in paths))
        files = (read_file(file.path, file.data, file.mode) for file in found)
        return {file.path: file for file in files if not is_secret(file.path, file.data)}

    def _undone(self, steps: PublishSteps) -> Tree:
        """Roll back, and return the commit's tree with what a hook has made of its files."""
        # Loaded now: the old database does not hold the new versions.
        files = {path: self.after.get(path) for path in self.paths}
        files.update(self._on_disk(self.edited_on_disk(self.paths)))
        self.undo(self.before.changed(files), steps)
        return self.checkout.committed.changed(files)

    def _roll_back(self, error: GitError, steps: PublishSteps) -> HookRejected:
        rewritten = self.edited_on_disk(self.paths)
        kept = f"with its changes to {listed(rewritten)}" if rewritten else "as it was"
        return HookRejected(
            f"A git hook rejected the commit ({error.last_output}). "
            f"Nothing changed; your work is kept {kept}.",
            self._undone(steps),
        )
