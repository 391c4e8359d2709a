"""Read the commits of a user's repository. Nothing here writes to it."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from posixpath import dirname, join

from stuart.errors import StuartError
from stuart.git import MODES, Repository
from stuart.index.path_roles import PathRole, path_role
from stuart.layout import RENDERED
from stuart.records.model import Blob
from stuart.records.paths import path_problem

# A squashed pull request has these between its parts, where git does not look for trailers.
_INNER_TRAILER = re.compile(r"^(?:[\w-]+-by: .*|-{9})(?:\n+|$)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class GitCommit:
    """`message` has no trailers. `lines` counts those added and removed, by path."""

    id: str
    parents: int
    message: str
    lines: dict[str, int]


def repository_at(folder: Path) -> Repository:
    """The whole repository that holds `folder`. It may be a bare one."""
    inside = Repository(folder.resolve())
    if not (folder.is_dir() and inside.resolve("HEAD")):
        raise StuartError(f"{folder} is not a git repository with commits.", "Check the path.")
    return Repository(Path(inside.query("rev-parse", "--show-toplevel") or inside.folder))


def history(repository: Repository, most: int) -> Iterator[GitCommit]:
    """The last commits of HEAD, the newest first."""
    for name in repository.run("rev-list", f"--max-count={most}", "HEAD", "--").decode().split():
        options = ("-1", "--no-show-signature", "--encoding=UTF-8")
        about = repository.run("log", *options, "--format=%P%x00%B%x00%(trailers)", name, "--")
        parents, message, trailers = about.decode(errors="replace").split("\0")
        rows = repository.paths("diff-tree", "-r", "--no-commit-id", "--numstat", name)
        # Git counts a binary file's lines as "-".
        lines = {
            path: 0 if added == "-" else int(added) + int(removed)
            for added, removed, path in (row.split("\t", 2) for row in rows)
        }
        message = _INNER_TRAILER.sub("", message.strip().removesuffix(trailers.strip())).strip()
        yield GitCommit(name, len(parents.split()), message, lines)


def before_and_after(repository: Repository, commit: str) -> list[dict[str, Blob]]:
    """The project's files on each side of a commit. Stuart may keep a project in `rendered/`."""
    parent = f"{commit}^"
    changed = repository.paths("diff-tree", "-r", "--name-only", parent, commit)
    is_rendered = repository.paths("ls-tree", parent, "--", f"{RENDERED}/") and all(
        path.startswith(f"{RENDERED}/") for path in changed if path.endswith(".py")
    )
    folder = RENDERED if is_rendered else ""
    return [_files_in(repository, f"{revision}:{folder}") for revision in (parent, commit)]


def _files_in(repository: Repository, tree: str) -> dict[str, Blob]:
    """Not by `git archive`, which often leaves the tests out. Submodules are not included."""
    rows = (row.partition("\t") for row in repository.paths("ls-tree", "-r", tree))
    entries = [
        (path, MODES[about[:6]], about.split()[2])
        for about, _, path in rows
        if about[:6] in MODES and not path_problem(path)
    ]
    wanted = "".join(f"{name}\n" for _, _, name in entries).encode()
    stream, files = io.BytesIO(repository.run("cat-file", "--batch", stdin=wanted)), {}
    for path, mode, _ in entries:
        size = stream.readline().split()[-1]
        if not size.isdigit():
            raise StuartError(f"{repository.folder} lacks the content of {path}. Fetch it in full.")
        files[path] = Blob(path, stream.read(int(size) + 1)[:-1], mode)
    return files


def last_tag(repository: Repository, revision: str) -> str:
    return repository.query("describe", "--tags", "--abbrev=0", revision) or ""


def belongs_to_tests(path: str) -> bool:
    """Whether a file is a test, or a helper or data in a folder of tests."""
    as_module = path if os.path.splitext(path)[1] == ".py" else join(dirname(path), "data.py")
    return path_role(as_module) is PathRole.TEST
