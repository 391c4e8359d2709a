"""Where the database is not in git, import git's new commits into it automatically."""

from pathlib import Path

from stuart.events import Notice
from stuart.git import Repository
from stuart.records.model import Blob, File
from stuart.records.paths import MAX_FILE_BYTES, is_secret
from stuart.store.details import Details
from stuart.store.history import Origin
from stuart.sync.checkout import Checkout
from stuart.sync.publish import PublishSteps, build_commit, publish
from stuart.sync.scan import is_oversized, scan
from stuart.sync.splitting import split_all
from stuart.wording import counted, listed


def import_git_commits(checkout: Checkout, seen: str, head: str) -> None:
    """Import the changes from `seen` (the last HEAD, or "") to `head`. Needs the write lock."""
    layout, base = checkout.layout, checkout.committed
    since = Repository(layout.root).resolve(seen) if seen else None
    if layout.tree.is_dir():
        tree = base.changed(_committed_changes(checkout, since, head))
    else:
        was_tracked = since and _is_tracked(layout.tree, since)
        is_gone = was_tracked and not _is_tracked(layout.tree, head)
        tree = base.changed(dict.fromkeys(base.stamps if is_gone else ()))
    if count := len(base.differences(tree)):
        message = f"Take in git commit {head[:12]}"
        commit = build_commit(checkout, Origin.EXTERNAL, message, tree, Details(git=head))
        publish(checkout, commit, tree, PublishSteps(git_message=None, write_files=False))
        checkout.emit(Notice(f"Took in {counted(count, 'changed file')} from git."))


def _is_tracked(folder: Path, revision: str) -> bool:
    return Repository(folder.parent).query("rev-parse", f"{revision}:./{folder.name}") is not None


def _committed_changes(checkout: Checkout, since: str | None, head: str) -> dict[str, File | None]:
    """The files whose version in `head` differs from the database. Uncommitted edits are left."""
    base, folder = checkout.committed, checkout.layout.tree
    repository = Repository(folder)
    tracked, dirty = repository.blob_ids(head).keys(), set(repository.differing(head))
    if large := {path for path in tracked if is_oversized(folder, path)}:
        checkout.emit(Notice(f"Left out, as over {MAX_FILE_BYTES >> 20} MB: {listed(large)}"))
    moved = set(repository.differing(since, head)) if since else set()
    gone: dict[str, File | None] = dict.fromkeys(base.stamps.keys() - (dirty & tracked))
    fresh = []
    for file in scan(folder, tracked - large, base.stamps.keys() - large, lambda *_: None):
        gone.pop(file.path, None)
        if file.stamp == base.stamp(file.path) or file.path not in tracked:
            continue
        if file.path not in dirty:
            fresh.append(file)
        elif file.path in moved and (committed := repository.file_at(head, file.path)):
            blob = Blob(file.path, *committed)
            if not is_secret(blob.path, blob.data):
                fresh.append(blob)
    return gone | {file.path: file for file in split_all(fresh, checkout.emit)}
