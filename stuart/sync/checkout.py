"""One copy of a project on disk: its database, its files and its git repository."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stuart.errors import Refused, StuartError
from stuart.events import Emit, Notice, Step, ignore
from stuart.layout import RENDERED, STATE, Layout, read_text, write_atomically
from stuart.records.model import File
from stuart.records.paths import is_secret
from stuart.records.split import read_file
from stuart.records.tree import Tree
from stuart.store.history import Commit
from stuart.store.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from stuart.git import Repository
    from stuart.settings import Settings

PENDING = "pending.json"
_UNCOMMITTED = "uncommitted.json"
LOCK_TIMEOUT_S = 5
# Work that is meant to run beside other work waits its turn to commit.
PATIENCE_S = 3600


class Busy(Refused):
    """Another process is writing to the project."""


class Checkout:
    """Gives access to a project's store, settings and repository. `flags` override the settings.

    It holds no lock and no connection while idle, and notices what other processes change.
    """

    def __init__(
        self, layout: Layout, emit: Emit = ignore, flags: Mapping[str, object] | None = None
    ) -> None:
        self.layout, self.emit, self.flags = layout, emit, flags or {}
        self.store = Store(layout.database)
        self._prefix = "" if layout.in_place else f"{RENDERED}/"
        self._project_settings = _text_of(layout.settings)
        self._user_settings: list[str | None] | None = None
        self._locks: dict[str, BaseFileLock] = {}

    @cached_property
    def settings(self) -> "Settings":
        from stuart import settings

        self._user_settings = self._read_user_settings()
        if notice := settings.ignored_in_project(self.layout):
            self.emit(Notice(notice))
        return settings.load(self.layout, self.flags)

    @property
    def has_stale_settings(self) -> bool:
        """Whether a settings file has changed since it was read, by an edit or by git."""
        if _text_of(self.layout.settings) != self._project_settings:
            return True
        return self._user_settings is not None and self._user_settings != self._read_user_settings()

    def _read_user_settings(self) -> list[str | None]:
        from stuart.settings import local_file, user_file

        return [_text_of(user_file()), _text_of(local_file(self.layout))]

    @cached_property
    def repository(self) -> "Repository | None":
        from stuart.git import Repository

        return Repository.containing(self.layout.root)

    def branch(self) -> str:
        return self.repository.branch() if self.repository else ""

    def require_branch(self, branch: str) -> None:
        if (now := self.branch()) != branch:
            was, now = (name or "a detached HEAD" for name in (branch, now))
            raise Refused(f"This began on {was}, and git is now on {now}. Switch back to go on.")

    def commit_named(self, name: str) -> Commit:
        """By the start of its own id, or else by the git commit that holds it."""
        try:
            return self.store.commit(name)
        except Refused:
            revision = self.repository and self.repository.resolve(name)
            if not (found := self.commits_in_git("-1", revision) if revision else []):
                raise
            return self.store.commit(found[-1])

    def commits_in_git(self, *log_arguments: str) -> list[str]:
        """The ids of Stuart's commits that these git commits hold."""
        messages = self.repository and self.repository.query("log", "--format=%B", *log_arguments)
        return re.findall(r"^Stuart-commit: (\w+)$", messages or "", re.MULTILINE)

    def require_own_state(self) -> None:
        """Refuse a state folder that came with a clone, because Stuart trusts what is in it."""
        if self._state_came_from_git:
            raise StuartError(
                f"Git tracks files in {STATE}/, which only Stuart on this machine may write. "
                f"Remove them with `git rm -rf {STATE}`."
            )

    def writing(self, timeout: float = LOCK_TIMEOUT_S) -> AbstractContextManager[None]:
        """Hold the project's write lock, waiting `timeout` seconds for it. May be nested."""
        return self.locked("lock", "this project", timeout)

    @contextmanager
    def locked(self, name: str, subject: str, timeout: float) -> Iterator[None]:
        """Hold the lock of that name in the state folder. May be nested."""
        from filelock import FileLock, Timeout

        path = self.layout.scratch(name)
        if name not in self._locks:
            self._locks[name] = FileLock(path, thread_local=False)
        lock = self._locks[name]
        try:
            try:
                lock.acquire(timeout=min(timeout, LOCK_TIMEOUT_S))
            except Timeout:
                if timeout <= LOCK_TIMEOUT_S:
                    raise
                self.emit(Step(f"Waiting for another command that is changing {subject}"))
                lock.acquire(timeout=timeout)
        except Timeout:
            raise Busy(
                f"Another Stuart command is changing {subject}. Try again when it has ended."
            ) from None
        try:
            yield
        finally:
            lock.release()

    @property
    def committed(self) -> Tree:
        return self.store.tree()

    def from_root(self, paths: Iterable[str]) -> set[str]:
        """Paths in the tree as paths from the project's root, which is how git names them."""
        return {self._prefix + path for path in paths}

    def in_tree(self, paths: Iterable[str]) -> set[str]:
        """The reverse of `from_root`. Paths outside the tree are left out."""
        return {path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)}

    def files_in_git(self, revision: str, paths: Iterable[str]) -> dict[str, File | None]:
        """Files of the tree as a git commit has them. None if missing there, or holding secrets."""
        files: dict[str, File | None] = dict.fromkeys(paths)
        for path in files:
            found = self.repository and self.repository.file_at(revision, self._prefix + path)
            if found and not is_secret(path, found[0]):
                files[path] = read_file(path, *found)
        return files

    def uncommitted(self) -> set[str]:
        """Paths from the root that Stuart wrote and git lacks, for Stuart's next git commit."""
        try:
            return set(map(str, json.loads((self.layout.state / _UNCOMMITTED).read_bytes())))
        except (FileNotFoundError, ValueError, TypeError):
            return set()

    def update_uncommitted(self, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        paths = sorted(self.uncommitted().union(add).difference(remove))
        write_atomically(self.layout.scratch(_UNCOMMITTED), json.dumps(paths).encode())

    @cached_property
    def _state_came_from_git(self) -> bool:
        repository = self.repository if self.layout.state.exists() else None
        return bool(repository and repository.paths("ls-files", "--", STATE))


def _text_of(path: Path) -> str | None:
    return read_text(path) if path.is_file() else None
