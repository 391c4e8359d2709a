"""A project's draft, index, executor and gate, each made when it is first needed."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from stuart.edit.edit import Edit
from stuart.errors import Refused
from stuart.events import Emit, ignore
from stuart.layout import write_atomically
from stuart.records.changes import unified_diff
from stuart.records.tree import Tree
from stuart.store.history import Origin
from stuart.sync.checkout import LOCK_TIMEOUT_S, PATIENCE_S, Checkout
from stuart.wording import on_draft
from stuart.workspace.draft import Draft, SavedDraft, load_draft, save_draft

if TYPE_CHECKING:
    from stuart.execution.executor import Executor
    from stuart.gate.gate import Gate
    from stuart.index.index import Index

_HOW_TO_RESOLVE = (
    "`stuart editable --conflicts` opens both versions; `stuart discard` drops the draft."
)


class StrandedDraft(Refused):
    """The draft conflicts with later commits, or was started on another branch."""


class ConflictingDraft(StrandedDraft):
    """The draft and a later commit change the same lines."""


class Base(NamedTuple):
    """A state to work on, and the ids of the commits that led to it."""

    tree: Tree
    commit_ids: Sequence[str]

    @property
    def head(self) -> str | None:
        return self.commit_ids[-1] if self.commit_ids else None


class Workspace(Checkout):
    """A checkout, with what is needed to work on it."""

    _cached_draft: tuple[object, Draft] | None = None
    _seen: Tree | None = None
    _pinned: Base | None = None

    def with_draft(self, name: str, emit: Emit = ignore) -> "Workspace":
        """Another workspace of this project, with the same settings and workers of its own."""
        other = Workspace(self.layout.with_draft(name), emit, self.flags)
        other.settings = self.settings
        return other

    def drafting(self, timeout: float = LOCK_TIMEOUT_S) -> AbstractContextManager[None]:
        """Hold the draft's lock. The draft with no name has the project's."""
        if name := self.layout.draft_name:
            return self.locked(f"draft-{name}.lock", f"the draft {name}", timeout)
        return super().writing(timeout)

    @contextmanager
    def writing(self, timeout: float | None = None) -> Iterator[None]:
        assert self._pinned is None, "only the newest state can be written to"
        usual = PATIENCE_S if self.layout.draft_name else LOCK_TIMEOUT_S
        for_draft, for_tree = (LOCK_TIMEOUT_S, usual) if timeout is None else (timeout, timeout)
        with self.drafting(for_draft), super().writing(for_tree):
            yield

    @property
    def base(self) -> Base:
        return self._pinned or Base(self.store.tree(), self.store.commit_ids())

    @property
    def committed(self) -> Tree:
        return self._pinned.tree if self._pinned else self.store.tree()

    @contextmanager
    def pinned(self, base: Base | None = None) -> Iterator[None]:
        """Keep a named draft on one state, by default the newest, whatever else is committed."""
        earlier = self._pinned
        self._pinned = (base or self.base) if self.layout.draft_name else None
        try:
            yield
        finally:
            self._pinned = earlier

    @cached_property
    def index(self) -> "Index":
        from stuart.index.index import Index

        return Index(self.layout, self.store)

    @cached_property
    def executor(self) -> "Executor":
        from stuart.execution.executor import Executor

        return Executor(self.layout, self.settings, self.emit)

    @cached_property
    def runner(self) -> "Executor":
        """For a role's commands, whose files must not be those that the gate has been given."""
        from stuart.execution.executor import Executor

        runner = Executor(self.layout, self.settings, self.emit)
        runner.hidden = self.executor.hidden
        return runner

    @cached_property
    def gate(self) -> "Gate":
        from stuart.gate.checks.types import configures_mypy
        from stuart.gate.gate import Gate

        mypy = self.settings.mypy
        if mypy is None:
            # On by default where the project was started empty, or already configures mypy.
            mypy = self._began_empty() or configures_mypy(self.committed)
        return Gate(self.layout, self.settings, self.index, self.executor, self.emit, mypy=mypy)

    def _began_empty(self) -> bool:
        return self.store.first_origin() not in (Origin.IMPORT, Origin.EXTERNAL)

    def close(self) -> None:
        for name in ("gate", "runner", "executor", "index"):
            if part := vars(self).pop(name, None):
                part.close()

    @property
    def tree(self) -> Tree:
        """The project as tools see it: the committed state with the draft on top."""
        return self._seen or self.draft.tree

    @contextmanager
    def seeing(self, tree: Tree) -> Iterator[None]:
        """Show the tools that only read another tree, which is stored nowhere."""
        self._seen = tree
        try:
            yield
        finally:
            self._seen = None

    @property
    def draft(self) -> Draft:
        """The draft, rebased onto the committed state. Raises StrandedDraft if it cannot be."""
        key = self._cache_key()
        if self._cached_draft is None or self._cached_draft[0] != key:
            self._cached_draft = key, self._loaded_draft()
        return self._cached_draft[1]

    @property
    def has_draft(self) -> bool:
        return self.layout.draft.exists()

    def saved_draft(self) -> SavedDraft | None:
        return load_draft(self.layout.draft)

    def apply(self, edit: Edit) -> None:
        with self.drafting():
            self.keep(self.draft.with_edit(edit))

    def keep(self, draft: Draft) -> None:
        """Save this as the workspace's draft."""
        with self.drafting():
            if draft.base is not self.committed:
                draft = self.rebased(draft)
            save_draft(self.layout.draft, draft, self.base.head)
            self._cached_draft = self._cache_key(), draft

    def discard(self) -> list[str]:
        """Drop the draft, leaving its diff in the state folder. Returns its paths."""
        with self.drafting():
            if saved := self.saved_draft():
                diff = unified_diff(saved.draft.base, saved.draft.tree)
                write_atomically(self.layout.scratch("discarded.diff"), diff.encode())
                self.layout.draft.unlink()
            self.forget_draft()
            return saved.draft.paths if saved else []

    def forget_draft(self) -> None:
        """Remove a named draft's files, but not an editor's buffers. The caller has its lock."""
        if self.layout.draft_name:
            for path in self.layout.draft_folder.glob("*.json"):
                path.unlink()
            with suppress(OSError):
                self.layout.draft_folder.rmdir()

    def rebased(self, draft: Draft) -> Draft:
        """A draft's changes, merged by record onto the committed state."""
        from stuart.merge.trees import merge_trees

        base = self.committed
        merged = merge_trees(draft.base, base, draft.tree)
        if merged.conflicts:
            raise ConflictingDraft(
                f"{', '.join(merged.conflicting_names)} changed underneath the draft, in the same "
                f"lines. {on_draft(_HOW_TO_RESOLVE, self.layout.draft_name)}"
            )
        return replace(draft, base=base, tree=base.changed(merged.changes))

    def _cache_key(self) -> object:
        try:
            status = self.layout.draft.stat()
        except FileNotFoundError:
            return self.committed, None
        return self.committed, status.st_ino, status.st_size, status.st_mtime_ns

    def _loaded_draft(self) -> Draft:
        if (saved := self.saved_draft()) is None:
            return Draft(self.committed, self.committed)
        if saved.head and saved.head not in self.base.commit_ids:
            raise StrandedDraft(
                "The draft was started on another branch. Switch back to it, "
                "or drop the draft with `stuart discard`."
            )
        return self.rebased(saved.draft)
