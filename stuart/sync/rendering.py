"""Write the database's files to disk, without undoing a person's work or a git commit."""

import os
from dataclasses import dataclass

from stuart.git import is_blob
from stuart.layout import DATABASE, RENDERED, write_atomically
from stuart.records.changes import unified_diff
from stuart.records.model import Blob, File
from stuart.results import Result
from stuart.sync.checkout import Checkout
from stuart.sync.drift import DRIFT_ADVICE, folder_as_tree
from stuart.sync.refresh import caught_up
from stuart.sync.write import make_read_only, write_paths
from stuart.wording import counted, listed


@dataclass(frozen=True, kw_only=True)
class RenderResult(Result):
    """Left alone were the files `edited` or `added` by hand, and those `committed` with git."""

    written: list[str]
    edited: list[str]
    committed: list[str]
    added: list[str]


def render(checkout: Checkout, *, force: bool = False) -> RenderResult:
    """Restore missing files and, if forced, edited ones. New files are never removed."""
    with caught_up(checkout):
        layout, tree = checkout.layout, checkout.committed
        disk = folder_as_tree(layout.tree, tree)
        differing = [path for path in tree.differences(disk) if path in tree]
        committed = _committed_outside(checkout, differing)
        restorable = [path for path in differing if path not in committed]
        # Asked of the disk: a file that now holds a secret is not in `disk`, but is not missing.
        present = [path for path in restorable if os.path.lexists(layout.tree / path)]
        if force and present:
            lost = unified_diff(tree, tree.changed({path: disk.get(path) for path in present}))
            write_atomically(layout.scratch("overwritten.diff"), lost.encode())
        edited = [] if force else present
        written = sorted({*restorable} - {*edited})
        write_paths(layout, tree, written)
        make_read_only(layout, tree.stamps.keys() - {*edited, *committed})
        added = [path for path in tree.differences(disk) if path not in tree]
    text, problems = f"Wrote {counted(len(written), 'file')}.", []
    if force and present:
        text += " The edits that this undid are in .stuart/overwritten.diff."
    if added:
        text += f" Not in the database: {listed(added)}. Run `stuart import`, or delete them."
    if edited:
        problems.append(f"{listed(edited)} was edited by hand. {DRIFT_ADVICE}")
    if committed:
        advice = "Take it in with `stuart import`."
        problems.append(f"{listed(sorted(committed))} changed in a git commit. {advice}")
    return RenderResult(
        ok=not problems,
        text=text,
        error=" ".join(problems),
        written=written,
        edited=edited,
        committed=sorted(committed),
        added=added,
    )


def _committed_outside(checkout: Checkout, paths: list[str]) -> set[str]:
    """The paths whose latest git commit the database has not imported."""
    layout, repository = checkout.layout, checkout.repository
    # With a local database, every command has already taken in what git committed.
    if layout.local_db or not paths or not repository or not repository.resolve("HEAD"):
        return set()
    prefix = f"{RENDERED}/"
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
        return not (database_is_ahead and checkout.store.holds(Blob(file.path, *found)))

    return {file.path for file in checkout.committed.files(paths) if is_outside(file)}
