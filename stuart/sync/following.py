"""With a local database, what git has done to the tree is a fact, and is taken in by itself."""

from pathlib import Path

from stuart.events import Notice
from stuart.git import Repository
from stuart.records.model import Blob, File
from stuart.records.paths import MAX_FILE_BYTES, is_secret
from stuart.store.details import Details
from stuart.store.history import Origin
from stuart.sync.checkout import Checkout
from stuart.sync.messages import new_commit
from stuart.sync.publish import Steps, publish
from stuart.sync.scan import is_oversized, scan
from stuart.sync.splitting import split_all
from stuart.wording import counted, listed


def take_in_git_commits(checkout: Checkout, seen: str, head: str) -> None:
    """`seen` is git's head when it was last looked at, or empty. The caller holds the lock."""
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
        made = new_commit(checkout, Origin.EXTERNAL, message, tree, Details(git=head))
        publish(checkout, made, tree, Steps(None, write_files=False))
        checkout.emit(Notice(f"Took in {counted(count, 'changed file')} from git."))


def _is_tracked(folder: Path, revision: str) -> bool:
    return Repository(folder.parent).ask("rev-parse", f"{revision}:./{folder.name}") is not None


def _committed_changes(checkout: Checkout, since: str | None, head: str) -> dict[str, File | None]:
    """A file that equals git's head is a fact. One with uncommitted edits stays drift."""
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
