"""Which of Stuart's commits a git branch has added."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.git import Repository
from stuart.layout import DATABASE, Layout, write_atomically
from stuart.records.model import digest_of
from stuart.store.store import Store
from stuart.sync.checkout import Checkout

_LAST_BASE = "review-base"


def commits_since(checkout: Checkout, repository: Repository, revision: str) -> list[str]:
    if checkout.layout.local_db:
        return checkout.commits_in_git(f"{revision}..HEAD")
    known = set(_ids_at(checkout.layout, repository, revision))
    return [id_ for id_ in checkout.store.commit_ids() if id_ not in known]


def _ids_at(layout: Layout, repository: Repository, revision: str) -> list[str]:
    """Git gives a database only whole, so the ids of the last one asked for are kept."""
    blob_id = repository.blob_ids(revision, DATABASE).get(DATABASE)

    def seal(ids: list[str]) -> str:
        return digest_of(repr((blob_id, ids)).encode())

    with suppress(OSError, ValueError):
        kept_seal, *ids = (layout.state / _LAST_BASE).read_bytes().decode().split()
        if kept_seal == seal(ids):
            return ids
    if not (found := repository.file_at(revision, DATABASE)):
        return []
    with TemporaryDirectory() as scratch:
        Path(scratch, DATABASE).write_bytes(found[0])
        ids = Store(Path(scratch, DATABASE)).commit_ids()
    with suppress(OSError):
        write_atomically(layout.scratch(_LAST_BASE), " ".join([seal(ids), *ids]).encode())
    return ids
