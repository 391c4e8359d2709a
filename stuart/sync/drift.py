"""How the files on disk differ from the database."""

from collections.abc import Collection, Iterable, Iterator, Set
from pathlib import Path

from stuart.errors import Refused, StuartError
from stuart.events import Emit, Notice, ignore
from stuart.git import Repository
from stuart.records.changes import Action, Change, record_changes
from stuart.records.lineage import with_lineage
from stuart.records.model import Blob, File, Kind
from stuart.records.tree import Tree
from stuart.sync.checkout import Checkout
from stuart.sync.line_ends import converted_paths, restore_line_ends
from stuart.sync.scan import is_oversized, paths_in, scan
from stuart.sync.splitting import split_all
from stuart.sync.unchanged import UnchangedFiles
from stuart.sync.write import overwritten_by
from stuart.wording import listed

DRIFT_ADVICE = (
    "Gate it with `stuart commit --from-disk -m MESSAGE`, take it in untested with "
    "`stuart import`, or undo it with `stuart render --force`."
)


class Outdated(Refused):
    """The files or the project have changed since the draft was judged."""


def folder_as_tree(
    folder: Path,
    base: Tree,
    emit: Emit = ignore,
    *,
    owned: bool = True,
    unchanged: Set[str] = frozenset(),
) -> Tree:
    """Read a folder into a tree. If `owned`, the files of `base` count even where ignored.

    The `unchanged` files are known to be as in `base`, and are not read.
    """
    changes: dict[str, File | None] = dict.fromkeys(base.stamps.keys() - unchanged)
    differing = []
    for file in files_in(folder, list(changes) if owned else (), emit, unchanged):
        if file.stamp == base.stamp(file.path):
            del changes[file.path]
        else:
            differing.append(file)
    return base.changed(changes | {file.path: file for file in split_all(differing, emit)})


def files_in(
    folder: Path, owned: Iterable[str], emit: Emit, passed_over: Set[str] = frozenset()
) -> Iterator[Blob]:
    """The files that count, unsplit. The `owned` ones do even where they are ignored."""
    repository = Repository.containing(folder)
    walked = (path for path in paths_in(folder, with_ignored=False) if path not in passed_over)
    skipped: dict[str, list[str]] = {}
    yield from scan(
        folder,
        _listed_by_git(repository, passed_over) if repository else walked,
        owned,
        lambda path, reason: skipped.setdefault(reason, []).append(ascii(path)[1:-1]),
    )
    for reason, paths in skipped.items():
        emit(Notice(f"Left out, as {reason}: {listed(paths)}"))


def _listed_by_git(repository: Repository, passed_over: Set[str]) -> list[str]:
    """The files that git tracks or does not ignore, except ignored ones too large to import."""
    visible = repository.paths("ls-files", "--cached", "--others", "--exclude-standard")
    visible = [path for path in visible if path not in passed_over]
    if large := {path for path in visible if is_oversized(repository.folder, path)}:
        large &= {*repository.paths("ls-files", "--cached", "--ignored", "--exclude-standard")}
    return [path for path in visible if path not in large]


def saved_on_disk(checkout: Checkout, *, quick: bool = False) -> Tree:
    """`quick` reads only the files that were touched since it last did, as `git status` does."""
    base, folder = checkout.committed, checkout.layout.tree
    if quick:
        unchanged = UnchangedFiles(checkout.layout, base)
        disk = folder_as_tree(folder, base, unchanged=unchanged.paths)
        unchanged.save(differing=set(base.differences(disk)))
    else:
        disk = folder_as_tree(folder, base)
    if base.differences(disk):
        disk = disk.changed({file.path: file for file in base.files(converted_paths(checkout))})
    return disk


def drift(checkout: Checkout, *, quick: bool = False) -> list[Change]:
    """What was changed, added and removed on disk without Stuart."""
    base, disk = checkout.committed, saved_on_disk(checkout, quick=quick)
    return with_lineage(base, disk, record_changes(base, disk))


def drift_advice(checkout: Checkout, drifted: Collection[Change]) -> str:
    if advice := unfinished_merge(checkout):
        return advice
    files = (change for change in drifted if change.kind in (Kind.FILE, Kind.MODULE))
    added = any(change.action in (Action.ADDED, Action.RENAMED) for change in files)
    return _advice(checkout, {change.path for change in drifted}, added=added)


def _advice(checkout: Checkout, paths: set[str], *, added: bool = False) -> str:
    limits = ["deletes a new file"] if added else []
    repository = Repository.containing(checkout.layout.tree)
    if repository and repository.resolve("HEAD"):
        uncommitted = {*repository.differing("HEAD"), *repository.untracked()}
        if not paths <= uncommitted:
            limits.append("undoes a git commit")
    return f"{DRIFT_ADVICE} That never {' or '.join(limits)}." if limits else DRIFT_ADVICE


def mention_untested_drift(checkout: Checkout, runner: str = "the tests") -> None:
    if warning := untested_drift(checkout, runner):
        checkout.emit(Notice(warning))


def untested_drift(checkout: Checkout, runner: str = "the tests") -> str:
    """A warning of edits on disk that the tests did not see, as they run on the database's."""
    try:
        drifted = drift(checkout, quick=True)
    except StuartError:
        # A folder that is past import's limits is no reason to withhold a verdict.
        return ""
    known = checkout.committed
    if unseen := [
        change for change in drifted if change.path in known or change.path.endswith(".py")
    ]:
        paths = sorted({change.path for change in unseen})
        verb = "were" if paths[1:] else "was"
        differ = f"{listed(paths)} {verb} changed on disk, and {runner} did not see that."
        return f"{differ} {drift_advice(checkout, unseen)}"
    return ""


def require_writable(
    checkout: Checkout, tree: Tree, paths: list[str] | None = None, seen: Tree | None = None
) -> None:
    """Refuse if writing `tree`'s changes to disk, or else `paths`, would overwrite a hand edit.

    Those that were `seen` on disk are part of the tree.
    """
    paths = checkout.committed.differences(tree) if paths is None else paths
    if edited := overwritten_by(checkout.layout, seen or checkout.committed, tree, paths):
        advice = _advice(checkout, set(edited))
        raise Outdated(f"{listed(edited)} was changed on disk, outside Stuart. {advice}")


def require_unedited(checkout: Checkout, paths: Iterable[str]) -> None:
    """Refuse if any of these committed files was edited by hand."""
    restore_line_ends(checkout)
    committed = checkout.committed
    require_writable(checkout, committed, [path for path in paths if path in committed])


def require_no_merge(checkout: Checkout) -> None:
    """Refuse during a git merge, where staging a file would mark its conflict as resolved."""
    if advice := unfinished_merge(checkout):
        raise Refused(advice)


def unfinished_merge(checkout: Checkout) -> str | None:
    """Advice if git is in the middle of a merge, and otherwise None."""
    if not (checkout.repository and checkout.repository.is_merging()):
        return None
    finish = "with git" if checkout.layout.local_db else "with `stuart merge`"
    return f"Git is in the middle of a merge. Finish it {finish} first."
