"""What a branch is compared with: an older tree, and the commits made since."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.errors import StuartError
from stuart.git import Repository
from stuart.layout import DATABASE
from stuart.records.model import File
from stuart.records.paths import is_secret, path_problem
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.store.history import Commit
from stuart.store.store import Store
from stuart.workspace.workspace import Workspace

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


@dataclass(frozen=True)
class Baseline:
    """`commits` are oldest first."""

    label: str
    tree: Tree
    commits: list[Commit]


def baseline(workspace: Workspace, base: str | None) -> Baseline:
    """As of the point where this branch left `base`."""
    repository = workspace.repository
    if repository is None or repository.resolve("HEAD") is None:
        raise StuartError("A review compares git commits, and there are none. See `stuart log`.")
    label = base or _default_base(repository)
    tip = repository.resolve(label)
    fork = repository.ask("merge-base", tip, "HEAD") if tip else None
    if fork is None:
        raise StuartError(
            f"{label!r} is not a commit that shares history with HEAD. Name one with --base; "
            "in a shallow clone, run `git fetch --unshallow` first."
        )
    commits = workspace.store.commits(_commits_since(workspace, repository, fork))
    return Baseline(label, _tree_at(workspace, repository, fork), commits[::-1])


def _default_base(repository: Repository) -> str:
    """The main branch or, when on it, the last commit."""
    main = next(filter(repository.resolve, _USUAL_BASES), "HEAD")
    is_on_it = repository.ask("merge-base", main, "HEAD") == repository.resolve("HEAD")
    return "HEAD~1" if is_on_it else main


def _tree_at(workspace: Workspace, repository: Repository, revision: str) -> Tree:
    layout, tree = workspace.layout, workspace.committed
    prefix = "" if layout.in_place else f"{layout.tree.name}/"
    older: dict[str, File | None] = {}
    for place in repository.differing(revision):
        path = place.removeprefix(prefix)
        is_owned = path in tree or not (layout.tree / path).exists()
        if place.startswith(prefix) and is_owned and not path_problem(path):
            found = repository.file_at(revision, place)
            is_shown = found is not None and not is_secret(path, found[0])
            older[path] = read_file(path, *found) if found and is_shown else None
    return tree.changed(older)


def _commits_since(workspace: Workspace, repository: Repository, revision: str) -> list[str]:
    if workspace.layout.local_db:
        messages = repository.ask("log", "--format=%B", f"{revision}..HEAD") or ""
        return re.findall(r"^Stuart-commit: (\w+)$", messages, re.MULTILINE)
    known: set[str] = set()
    if found := repository.file_at(revision, DATABASE):
        with TemporaryDirectory() as scratch:
            Path(scratch, DATABASE).write_bytes(found[0])
            known.update(Store(Path(scratch, DATABASE)).commit_ids())
    return [id_ for id_ in workspace.store.commit_ids() if id_ not in known]
