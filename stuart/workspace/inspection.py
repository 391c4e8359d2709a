"""Any git repository as a workspace: a commit is its committed state, and the disk its draft.

It needs no database, and writes nothing in the repository.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import platformdirs

from stuart.errors import StuartError
from stuart.events import Emit, ignore
from stuart.git import Repository
from stuart.index.index import Index
from stuart.layout import (
    DATABASE,
    RENDERED,
    SETTINGS,
    STATE,
    Layout,
    read_toml,
    write_atomically,
)
from stuart.records.model import Blob, File, digest_of
from stuart.records.paths import path_problem
from stuart.records.tree import Tree
from stuart.sync.drift import files_in
from stuart.sync.scan import read_entry
from stuart.sync.splitting import split_all
from stuart.workspace.conventions import conventions
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Workspace


class Inspection(Workspace):
    """`revision` is None before a repository's first commit.

    `git_tree` names a tree of git's, to be judged instead of the files on disk.
    """

    def __init__(
        self, layout: Layout, revision: str | None, emit: Emit, git_tree: str | None = None
    ) -> None:
        super().__init__(layout, emit)
        self.revision, self.git_tree = revision, git_tree

    @classmethod
    def open(
        cls, start: Path, base: str, emit: Emit, *, trusts_disk: bool, git_tree: str | None = None
    ) -> "Inspection":
        """Unless it `trusts_disk`, the settings are the base's: a change cannot set its own bar."""
        top = _top_of(start)
        revision = _fork_point(top, base)
        layout = _layout(start.resolve(), top, revision, trusts_disk)
        inspection = cls(layout, revision, emit, git_tree)
        if not layout.database.exists():
            inspection.flags = {key: value for key, value, _ in conventions(inspection)}
            vars(inspection).pop("settings", None)
        return inspection

    @cached_property
    def index(self) -> Index:
        return Index(self.layout)

    @property
    def committed(self) -> Tree:
        return self._draft_on_base.base

    @property
    def draft(self) -> Draft:
        return self._draft_on_base

    @property
    def has_other_settings(self) -> bool:
        """Whether the settings being judged are not the base's."""
        root = self.layout.root
        if self.git_tree:
            judged = _settings_text(root, self.git_tree)
        else:
            judged = getattr(read_entry(root, SETTINGS), "data", b"")
        return judged != _settings_text(root, self.revision) and not _is_hidden(root)

    def _began_empty(self) -> bool:
        return self.layout.database.exists() and super()._began_empty()

    @cached_property
    def _draft_on_base(self) -> Draft:
        disk = _split_on_demand(files_in(self.layout.tree, (), ignore))
        judged = self._as_git_has(self.git_tree, disk) if self.git_tree else disk
        return Draft(self._as_git_has(self.revision, disk), judged)

    def _as_git_has(self, revision: str | None, disk: Tree) -> Tree:
        """Only the files that differ from the disk's are read from git."""
        if not revision:
            return disk.changed(dict.fromkeys(disk.stamps))
        folder, repository = self.layout.tree, Repository(self.layout.root)
        tracked = self.in_tree(repository.blob_ids(revision))
        edited = self.in_tree([*repository.differing(revision), *repository.unwatched()])
        known = (path for path in edited if path in disk or not os.path.lexists(folder / path))
        before = self.files_in_git(revision, filterfalse(path_problem, known))
        return disk.changed(dict.fromkeys(disk.stamps.keys() - tracked) | before)


def _split_on_demand(files: Iterable[Blob]) -> Tree:
    """With warm caches, the gate reads few modules."""
    whole, split = {file.path: file for file in files}, dict[str, File]()

    def load(paths: Sequence[str]) -> Iterator[File]:
        due = [whole.pop(path) for path in paths if path in whole]
        split.update((file.path, file) for file in split_all(due, ignore))
        return (split[path] for path in paths)

    return Tree({path: file.stamp for path, file in whole.items()}, load)


def _top_of(start: Path) -> Repository:
    if top := start.is_dir() and Repository(start).query("rev-parse", "--show-toplevel"):
        return Repository(Path(top))
    if start.is_dir() and any(
        os.path.lexists(folder / ".git") for folder in (start, *start.parents)
    ):
        # Git says why, such as a repository of another user's.
        Repository(start).run("rev-parse", "--show-toplevel")
    raise StuartError(f"{start} is in no git repository, so there is no base to compare with.")


def _fork_point(repository: Repository, base: str) -> str | None:
    """What the base has gained since this branch left it is no change of the branch's."""
    if revision := repository.resolve(base):
        return repository.query("merge-base", revision, "HEAD") or revision
    if base == "HEAD":
        return None
    raise StuartError(f"Git knows no commit {base!r}. Fetch it, or give another --base.")


def _layout(start: Path, top: Repository, revision: str | None, trusts_disk: bool) -> Layout:
    """The nearest Stuart project that the base or its owner vouches for, or else the repository."""
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(top.folder)]
    project = next((folder for folder in folders if _is_project(folder, revision)), None)
    root = project or top.folder
    key = digest_of(os.fsencode(root))[:16]
    state = platformdirs.user_cache_path("stuart") / "verify" / key
    repository, own = Repository(root), Layout(root)
    is_rendered = bool(revision and repository.paths("ls-tree", revision, "--", RENDERED))
    settings = own.settings
    try:
        state.mkdir(parents=True, exist_ok=True)
        if not (trusts_disk or _is_hidden(root)):
            text = _settings_text(root, revision)
            write_atomically(settings := state / f"{digest_of(text)[:16]}-{SETTINGS}", text)
    except OSError as error:
        problem = f"Cannot write to {state}: {error.strerror}."
        raise StuartError(problem, "Make it writable.") from None
    in_place = not (is_rendered and project) or read_toml(settings).get("in_place") is True
    # A project's own state is warm, and holds the blind tests that its owner has accepted.
    if project and own.state.is_dir() and not repository.paths("ls-files", "--", STATE):
        state = Layout.at(root).state
    return Layout(root, in_place, in_place, state, settings)


def _is_project(folder: Path, revision: str | None) -> bool:
    listed = revision and Repository(folder).paths("ls-tree", revision, "--", SETTINGS, DATABASE)
    return bool(listed) or _is_hidden(folder)


def _is_hidden(root: Path) -> bool:
    """Whether the settings are kept from git as `adopt` does, by a rule that no clone brings."""
    settings = Layout(root).settings
    rule = settings.is_file() and Repository(settings.parent).query("check-ignore", "-v", SETTINGS)
    return bool(rule) and str(rule).partition(":")[0].endswith("info/exclude")


def _settings_text(root: Path, revision: str | None) -> bytes:
    found = revision and Repository(root).file_at(revision, SETTINGS)
    return found[0] if found else b""
