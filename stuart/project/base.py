"""Finding, opening and closing a project, and keeping it current."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from stuart.events import Emit, EventBus, ignore
from stuart.layout import GitFolders, Layout, NoProject
from stuart.person import Person

if TYPE_CHECKING:
    from stuart.llm.messages import Model
    from stuart.tools.context import ToolContext
    from stuart.workspace.inspection import Inspection
    from stuart.workspace.workspace import Workspace

AnyPath = str | PathLike[str]
NOBODY = Person()


class ProjectBase:
    """The state that the groups of commands share."""

    def __init__(
        self,
        path: AnyPath = ".",
        *,
        on_event: Emit = ignore,
        person: Person = NOBODY,
        allow_test_changes: bool = False,
        allow_install: bool = False,
        draft: str = "",
    ) -> None:
        self._path, self._events = Path(path), EventBus(on_event)
        self._start, self._draft = self._path.absolute(), draft
        self._person = person.allowing(allow_test_changes, allow_install)
        self._allow_test_changes, self._allow_install = allow_test_changes, allow_install
        self._lock = threading.RLock()
        self._workspace: Workspace | None = None
        self._is_busy = False

    @classmethod
    def open(
        cls,
        path: AnyPath = ".",
        *,
        on_event: Emit = ignore,
        person: Person = NOBODY,
        allow_test_changes: bool = False,
        allow_install: bool = False,
        draft: str = "",
    ) -> Self:
        """As `Project(path)`, but raises StuartError at once if there is no sound project there."""
        project = cls(
            path,
            on_event=on_event,
            person=person,
            allow_test_changes=allow_test_changes,
            allow_install=allow_install,
            draft=draft,
        )
        project._current().store.tree()
        return project

    def close(self) -> None:
        """Stop the test worker. The project can still be used, and then starts another."""
        with self._lock:
            if self._workspace:
                self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def root(self) -> Path:
        return self._layout().root

    @property
    def tree_folder(self) -> Path:
        """Where the files that people read are: `rendered/`, or in place the root."""
        return self._layout().tree

    @property
    def in_place(self) -> bool:
        return self._layout().in_place

    @property
    def local_db(self) -> bool:
        return self._layout().local_db

    def _layout(self) -> Layout:
        found = self._workspace
        layout = Layout.at(found.layout.root) if found else Layout.find(self._start)
        if layout.local_db and not layout.database.exists():
            from stuart.sync.setup import join_worktree

            join_worktree(layout)
        return layout.with_draft(self._draft)

    def _layout_if_any(self) -> Layout | None:
        try:
            return self._layout()
        except NoProject:
            return None

    def _current(self, flags: Mapping[str, object] | None = None) -> Workspace:
        """A project can stay open for days, across edits to its settings and changes of branch."""
        from stuart.workspace.workspace import Workspace

        workspace = self._workspace
        if workspace and self._is_busy:
            return workspace
        if workspace is None or workspace.has_stale_settings or workspace.flags != (flags or {}):
            workspace = Workspace(self._layout(), self._events, flags)
            self.close()
            self._workspace = workspace
        return workspace

    @contextmanager
    def _using(
        self, flags: Mapping[str, object] | None = None, *, follow_git: bool = True
    ) -> Iterator[Workspace]:
        """The workspace, for this thread alone, caught up with any crash and with git."""
        from stuart.sync.refresh import refresh

        with self._lock:
            workspace, is_nested = self._current(flags), self._is_busy
            self._is_busy = True
            try:
                # A call from a callback must not disturb the command that is running.
                if not is_nested:
                    refresh(workspace, follow_git=follow_git)
                yield workspace
            finally:
                self._is_busy = is_nested

    @contextmanager
    def _inspecting(
        self, base: str = "HEAD", *, trusts_disk: bool = True, git_tree: str | None = None
    ) -> Iterator[Inspection]:
        from stuart.workspace.inspection import Inspection

        with self._lock:
            inspection = Inspection.open(
                self._start, base, self._events, trusts_disk=trusts_disk, git_tree=git_tree
            )
            with closing(inspection):
                yield inspection

    @contextmanager
    def _using_any(self, flags: Mapping[str, object] | None = None) -> Iterator[Workspace]:
        """For the commands that `verify` advises, which must work in any git repository too."""
        if not self._is_plain_repository():
            with self._using(flags) as workspace:
                yield workspace
            return
        with self._inspecting() as inspection:
            inspection.flags = {**inspection.flags, **(flags or {})}
            yield inspection

    def _is_plain_repository(self) -> bool:
        """Whether this is in git, and in no project. A stuart.toml alone makes none."""
        layout = self._layout_if_any()
        if layout and (layout.database.exists() or (not layout.in_place and layout.tree.exists())):
            return False
        return GitFolders.around(self._start.resolve()) is not None

    def _any_layout(self) -> Layout:
        """The project's or, in a plain repository, the one that `adopt` would give it."""
        git = GitFolders.around(self._start.resolve())
        return self._layout_if_any() or (
            Layout(git.top, in_place=True, local_db=True) if git else self._layout()
        )

    @contextmanager
    def _tool_context(self) -> Iterator[ToolContext]:
        """For tools that are called as commands, whose long results come whole."""
        from stuart.tools.context import ToolContext

        with self._using() as workspace:
            yield ToolContext(workspace, page_chars=sys.maxsize)


def name_or_object(model: Model | str | None) -> tuple[str | None, Model | None]:
    """A `model` argument is a name for the settings, or the caller's own object."""
    return (model, None) if isinstance(model, str) else (None, model)


def path_or_none(given: AnyPath | None) -> Path | None:
    return Path(given) if given else None
