"""How the files on disk differ from the database."""

from collections.abc import Collection, Iterable
from pathlib import Path

from stuart.errors import Refused, StuartError
from stuart.events import Emit, Notice, ignore
from stuart.git import Repository
from stuart.records.changes import Action, Change, record_changes
from stuart.records.lineage import with_lineage
from stuart.records.model import File, Kind
from stuart.records.tree import Tree
from stuart.sync.checkout import Checkout
from stuart.sync.line_ends import converted_paths, restore_line_ends
from stuart.sync.publish import unfinished_merge
from stuart.sync.scan import is_oversized, scan
from stuart.sync.splitting import split_all
from stuart.sync.write import overwritten_by
from stuart.wording import listed

WAYS_FORWARD = "Take it in with `stuart import`, or undo it with `stuart render --force`."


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


def drift(checkout: Checkout) -> list[Change]:
    """What was changed, added and removed on disk without Stuart."""
    base = checkout.committed
    disk = folder_as_tree(checkout.layout.tree, base)
    if base.differences(disk):
        disk = disk.changed({file.path: file for file in base.files(converted_paths(checkout))})
    return with_lineage(base, disk, record_changes(base, disk))


def ways_forward(checkout: Checkout, drifted: Collection[Change]) -> str:
    if advice := unfinished_merge(checkout):
        return advice
    files = (one for one in drifted if one.kind in (Kind.FILE, Kind.MODULE))
    added = any(one.action in (Action.ADDED, Action.RENAMED) for one in files)
    return _ways_forward(checkout, {one.path for one in drifted}, added=added)


def _ways_forward(checkout: Checkout, paths: set[str], *, added: bool = False) -> str:
    limits = ["deletes a new file"] if added else []
    repository = Repository.holding(checkout.layout.tree)
    if repository and repository.resolve("HEAD"):
        untracked = repository.paths("ls-files", "--others", "--exclude-standard")
        if paths.difference(repository.differing("HEAD"), untracked):
            limits.append("undoes a git commit")
    return f"{WAYS_FORWARD} That never {' or '.join(limits)}." if limits else WAYS_FORWARD


def mention_untested_drift(checkout: Checkout) -> None:
    """Tests run on the database's files, so their verdict says nothing of work done on disk."""
    try:
        drifted = drift(checkout)
    except StuartError:
        # A folder that is past import's limits is no reason to withhold a verdict.
        return
    known = checkout.committed
    if unseen := [one for one in drifted if one.path in known or one.path.endswith(".py")]:
        paths = listed(sorted({one.path for one in unseen}))
        differ = f"{paths} was changed on disk, and the tests did not see that."
        checkout.emit(Notice(f"{differ} {ways_forward(checkout, unseen)}"))


def require_writable(checkout: Checkout, tree: Tree) -> None:
    """Refuse to go from the committed state to `tree` over anybody's hand edit."""
    _refuse_hand_edits(checkout, tree, checkout.committed.differences(tree))


def require_unedited(checkout: Checkout, paths: Iterable[str]) -> None:
    """Refuse to start work on committed files that are otherwise on disk."""
    restore_line_ends(checkout)
    committed = checkout.committed
    _refuse_hand_edits(checkout, committed, [path for path in paths if path in committed])


def _refuse_hand_edits(checkout: Checkout, tree: Tree, paths: list[str]) -> None:
    if edited := overwritten_by(checkout.layout, checkout.committed, tree, paths):
        advice = _ways_forward(checkout, set(edited))
        raise Refused(f"{listed(edited)} was changed on disk, outside Stuart. {advice}")
