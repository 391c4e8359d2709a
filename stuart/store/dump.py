"""A database as text, for `git diff`."""

from collections.abc import Iterator

from stuart.records.model import Module
from stuart.store.store import Store


def as_text(store: Store) -> Iterator[str]:
    for commit in reversed(store.commits(with_changes=False)):
        subject = commit.message.partition("\n")[0]
        yield f"commit {commit.id} {commit.created} {commit.kind}: {subject}\n"
    tree = store.tree()
    for path, stamp in tree.stamps.items():
        yield f"\n=== {path} ({stamp.mode}, {stamp.digest[:12]})\n"
        file = tree.get(path) if path.endswith(".py") else None
        for record in file.records if isinstance(file, Module) else ():
            yield f"--- {record.kind} {tree.name_of(path, record.name)}\n{record.source}"
