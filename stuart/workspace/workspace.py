"""One project's store, draft, index and gate, each made when it is first needed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from stuart.edit.edit import Edit
from stuart.errors import Refused, StuartError
from stuart.events import Emit, Notice, ignore
from stuart.layout import STATE, Layout, write_atomically
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.store.history import Origin
from stuart.store.store import Store
from stuart.workspace.draft import Draft
from stuart.workspace.draft_file import SavedDraft, load_draft, save_draft

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from stuart.execution.executor import Executor
    from stuart.gate.gate import Gate
    from stuart.git import Repository
    from stuart.index.index import Index
    from stuart.settings import Settings

PENDING = "pending.json"
_LOCK_PATIENCE_S = 5


class Busy(Refused):
    """Another process is writing to the project."""


class StrandedDraft(Refused):
    """The draft no longer fits the committed state."""


class Workspace:
    """Holds no lock and no connection while idle, and notices what other processes change."""

    def __init__(
        self, layout: Layout, emit: Emit = ignore, flags: Mapping[str, object] | None = None
    ) -> None:
        self.layout, self.emit, self._flags = layout, emit, flags
        self.store = Store(layout.database)
        self._draft_path = layout.state / "draft.json"
        self._known: tuple[object, Draft] | None = None

    @cached_property
    def settings(self) -> "Settings":
        from stuart import settings

        if notice := settings.ignored_in_project(self.layout):
            self.emit(Notice(notice))
        return settings.load(self.layout, self._flags)

    @cached_property
    def index(self) -> "Index":
        from stuart.index.index import Index

        return Index(self.layout)

    @cached_property
    def executor(self) -> "Executor":
        from stuart.execution.executor import Executor

        return Executor(self.layout, self.settings, lambda event: self.emit(event))

    @cached_property
    def gate(self) -> "Gate":
        from stuart.gate.gate import Gate

        return Gate(
            self.layout,
            self.settings,
            self.index,
            self.executor,
            lambda event: self.emit(event),
            mypy=self._mypy(),
        )

    @cached_property
    def repository(self) -> "Repository | None":
        from stuart.git import Repository

        return Repository.holding(self.layout.root)

    def require_own_state(self) -> None:
        """Refuse a state folder that came with a clone: its notes and caches are believed."""
        if self._state_came_from_git:
            raise StuartError(
                f"Git tracks files in {STATE}/, which only Stuart on this machine may write. "
                f"Remove them with `git rm -rf {STATE}`."
            )

    def close(self) -> None:
        for name in ("gate", "executor", "index"):
            if part := vars(self).pop(name, None):
                part.close()

    @contextmanager
    def writing(self, patience: float = _LOCK_PATIENCE_S) -> Iterator[None]:
        """Be the project's one writer. May be nested."""
        from filelock import Timeout

        self.layout.scratch("lock")
        try:
            self._lock.acquire(timeout=patience)
        except Timeout:
            raise Busy(
                "Another Stuart command is changing this project. Try again when it has ended."
            ) from None
        try:
            yield
        finally:
            self._lock.release()

    @property
    def committed(self) -> Tree:
        return self.store.tree()

    @property
    def tree(self) -> Tree:
        """The project as tools see it: the committed state with the draft on top."""
        return self.draft.tree

    @property
    def draft(self) -> Draft:
        """The draft, carried onto whatever was committed since it began. May be stranded."""
        state = self._state()
        if self._known is None or self._known[0] != state:
            self._known = state, self._carried(self.saved_draft())
        return self._known[1]

    @property
    def has_draft(self) -> bool:
        return self._draft_path.exists()

    def saved_draft(self) -> SavedDraft | None:
        return load_draft(self._draft_path)

    def apply(self, edit: Edit) -> None:
        with self.writing():
            self.keep(self.draft.with_edit(edit))

    def keep(self, draft: Draft) -> None:
        """Make this the draft."""
        with self.writing():
            if draft.base is not self.committed:
                draft = self.rebased(draft)
            save_draft(self._draft_path, draft, self.store.head())
            self._known = self._state(), draft

    def discard(self) -> list[str]:
        """Drop the draft, leaving its diff in the state folder. Returns its paths."""
        with self.writing():
            if (saved := self.saved_draft()) is None:
                return []
            diff = unified_diff(saved.draft.base, saved.draft.tree)
            write_atomically(self.layout.scratch("discarded.diff"), diff.encode())
            self.forget_draft()
            return saved.draft.paths

    def forget_draft(self) -> None:
        self._draft_path.unlink(missing_ok=True)

    def rebased(self, draft: Draft) -> Draft:
        """A draft's changes, merged by record onto the committed state."""
        from stuart.merge.trees import merge_trees

        base = self.committed
        merged = merge_trees(draft.base, base, draft.tree)
        if merged.conflicts:
            raise StrandedDraft(
                f"{', '.join(merged.conflicting_names)} changed underneath the draft, in the same "
                "lines. `stuart diff` shows the draft, and `stuart discard` drops it."
            )
        return replace(draft, base=base, tree=base.changed(merged.changes))

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self.layout.state / "lock", thread_local=False)

    @cached_property
    def _state_came_from_git(self) -> bool:
        repository = self.repository if self.layout.state.exists() else None
        return bool(repository and repository.paths("ls-files", "--", STATE))

    def _state(self) -> object:
        try:
            status = self._draft_path.stat()
        except FileNotFoundError:
            return self.committed, None
        return self.committed, status.st_ino, status.st_size, status.st_mtime_ns

    def _carried(self, saved: SavedDraft | None) -> Draft:
        if saved is None:
            return Draft(self.committed, self.committed)
        if saved.head and saved.head not in self.store.commit_ids():
            raise StrandedDraft(
                "The draft was started on another branch. Switch back to it, "
                "or drop the draft with `stuart discard`."
            )
        return self.rebased(saved.draft)

    def _mypy(self) -> bool:
        """On by default where the project was started empty, or already configures mypy."""
        from stuart.gate.checks.types import configures_mypy

        if self.settings.mypy is not None:
            return self.settings.mypy
        imported = self.store.first_origin() in (Origin.IMPORT, Origin.EXTERNAL)
        return not imported or configures_mypy(self.committed)
