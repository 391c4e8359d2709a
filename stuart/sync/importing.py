"""Import existing code. It does not go through the gate, so history marks it as untested."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from stuart.errors import StuartError
from stuart.events import Notice
from stuart.records.tree import Tree
from stuart.results import Result
from stuart.store.details import Details
from stuart.store.history import Commit, Entry, Origin, Revision
from stuart.sync.checkout import Checkout
from stuart.sync.drift import folder_as_tree, require_no_merge, require_writable
from stuart.sync.obstacles import require_nothing_staged_is_lost
from stuart.sync.publish import HookRewrote, PublishSteps, build_commit, git_message, publish
from stuart.sync.refresh import caught_up
from stuart.wording import LISTED_LINES, counted, listing


@dataclass(frozen=True, kw_only=True)
class ImportResult(Result):
    """`commit` is None if no file differed."""

    commit: str | None
    changes: list[Entry]

    @classmethod
    def of(cls, commit: Commit | None) -> "ImportResult":
        if commit is None:
            return cls(commit=None, changes=[], text="Nothing to import: no file differs.")
        changes = list(commit.changes)
        text = f"Imported {counted(len(changes), 'record')} as commit {commit.id}, untested."
        text += f"\n{listing(changes)}" if len(changes) <= LISTED_LINES else ""
        return cls(commit=commit.id, changes=changes, text=text)


def import_folder(checkout: Checkout, source: Path | None = None) -> Commit | None:
    """Import a folder, or the tree as it is on disk. None means that nothing differed."""
    layout = checkout.layout
    source = layout.tree if source is None else source.resolve()
    with caught_up(checkout):
        require_no_merge(checkout)
        base, is_own = checkout.committed, source == layout.tree
        if not is_own:
            _require_importable(checkout, source)
        elif base.stamps and not source.is_dir():
            raise StuartError(f"{source} is missing. `stuart render` writes it again.")
        tree = folder_as_tree(source, base, checkout.emit, owned=is_own)
        if not is_own:
            tree = _with_own_files(checkout, tree, source.name)
            require_writable(checkout, tree)
            layout.remember_origin(source)
        if not base.differences(tree):
            return None
        message = "Import the files on disk" if is_own else f"Import {source.name}"
        details = Details() if is_own else Details(folder=source.name)
        if not layout.in_place:
            require_nothing_staged_is_lost(checkout, base.differences(tree))

        def store(tree: Tree, *, is_first_try: bool) -> Commit:
            commit = build_commit(checkout, Origin.IMPORT, message, tree, details)
            # In place, the files are the team's own, and so is the choice of when to commit them.
            in_git = None if layout.in_place else git_message(commit)
            steps = PublishSteps(in_git, write_files=not is_own)
            publish(checkout, commit, tree, steps, undo_if_rewritten=is_first_try)
            return commit

        try:
            return store(tree, is_first_try=True)
        except HookRewrote as rewrite:
            checkout.emit(Notice(str(rewrite)))
            tree = rewrite.tree
        return store(tree, is_first_try=False) if base.differences(tree) else None


def _require_importable(checkout: Checkout, source: Path) -> None:
    layout = checkout.layout
    if not source.is_dir():
        raise StuartError(f"{source} is not a folder. Give the folder that holds the code.")
    if layout.root.is_relative_to(source):
        raise StuartError(
            f"{source} holds this Stuart project, so it would be copied into itself. "
            "To keep code where it is, run `stuart init --in-place` there, then `stuart import`."
        )
    if source.is_relative_to(layout.tree):
        raise StuartError(f"{source} is already in the tree. Run `stuart import` with no path.")


def _with_own_files(checkout: Checkout, imported: Tree, name: str) -> Tree:
    """Add the project's files that the folder lacks, except those from an older copy of it."""
    base = checkout.committed
    missing = [path for path in base.stamps if path not in imported]
    if not missing:
        return imported
    revisions, outdated = checkout.store.revisions(), set()
    by_folder: dict[str, list[Revision]] = defaultdict(list)
    for commit in checkout.store.commits(with_changes=False):
        if commit.details.folder is not None:
            by_folder[commit.details.folder] += revisions.get(commit.id, [])
    for folder, brought in by_folder.items():
        # Two unrelated folders may share a name such as setup.py, but hardly most of their modules.
        modules = {path for path, _, _ in brought if path.endswith(".py") and path in base}
        shared = sum(path in imported for path in modules)
        if 2 * shared > len(modules) or (folder == name and (shared or not modules)):
            outdated |= {path for path, _, after in brought if after == base.stamp(path)}
    kept = set(missing) - outdated
    folders = {str(parent) for path in imported.stamps for parent in Path(path).parents}
    for path in kept:
        if path in folders or any(str(parent) in imported for parent in Path(path).parents):
            raise StuartError(
                f"{path} is a file on one side and a folder on the other. Rename one."
            )
    return imported.changed({file.path: file for file in base.files(kept)})
