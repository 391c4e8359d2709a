"""Find a secret in git's objects. It is never put on git's command line, which others can see."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO

from stuart.git import Repository
from stuart.store.database import SQLITE_HEADER
from stuart.store.forgetting import Secret

_BATCH_BYTES = 64 << 20


@dataclass(frozen=True)
class InGit:
    """`messages` are commits or tags. `in_files` gives, by path, the commits that wrote it there.

    `other_objects` counts the rest: staged or dropped versions, and folders' lists of names.
    """

    messages: list[str] = field(default_factory=list)
    in_files: dict[str, list[str]] = field(default_factory=dict)
    other_objects: int = 0


def find_in_git(repository: Repository, secret: Secret) -> InGit:
    """Searches every branch, tag, stash and reflog, and what nothing leads to any more."""
    messages, others = [], set()
    for object_id, kind, data in _objects(repository):
        if secret.is_in_database(data) if data.startswith(SQLITE_HEADER) else secret.is_in(data):
            if kind in ("commit", "tag"):
                messages.append(object_id)
            else:
                others.add(object_id)
    files: dict[str, dict[str, None]] = {}
    named = set()
    for commit, path, blob in _written(repository) if others else ():
        if blob in others:
            named.add(blob)
            files.setdefault(secret.out_of(path), {})[commit] = None
    by_path = {path: list(commits) for path, commits in sorted(files.items())}
    return InGit(messages, by_path, len(others - named))


def _objects(repository: Repository) -> Iterator[tuple[str, str, bytes]]:
    listing = repository.run("cat-file", "--batch-all-objects", "--unordered", "--batch-check")
    batches: list[list[bytes]] = []
    room = 0
    for line in listing.splitlines():
        object_id, *_, size = line.split()
        if not size.isdigit():
            continue
        if room <= 0:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(object_id)
        room -= int(size)
    for batch in batches:
        output = BytesIO(repository.run("cat-file", "--batch", stdin=b"\n".join(batch) + b"\n"))
        while heading := output.readline().decode().split():
            yield heading[0], heading[1], output.read(int(heading[2]) + 1)[:-1]


def _written(repository: Repository) -> Iterator[tuple[str, str, str]]:
    """Each commit with each path that it wrote, from the repository's top, and the new blob."""
    commits = repository.run("rev-list", "--all", "--reflog")
    options = ("--stdin", "-r", "-m", "-z", "--root", "--no-renames")
    fields = map(os.fsdecode, repository.run("diff-tree", *options, stdin=commits).split(b"\0"))
    commit = ""
    for text in fields:
        if text.startswith(":"):
            yield commit, next(fields), text.split()[3]
        else:
            commit = text
