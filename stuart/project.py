"""The library's one object."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from stuart.errors import StuartError
from stuart.events import Emit, ignore
from stuart.execution.sandbox.output import MAX_OUTPUT_BYTES, CommandResult
from stuart.layout import Layout, read_text
from stuart.settings import user_file
from stuart.sync.refresh import refresh
from stuart.tools import registry
from stuart.tools.context import ToolContext
from stuart.tools.tool import ToolResult
from stuart.workspace.workspace import Workspace

if TYPE_CHECKING:
    from stuart.agent.options import AskResult
    from stuart.llm.messages import Model


class Project:
    """A Stuart project. It prints nothing, and keeps its test worker warm until it is closed.

    Make one with `open` or `init`. Calls from several threads run one at a time.
    """

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._turn = threading.RLock()
        self._settings_seen = self._settings_files()

    @classmethod
    def open(
        cls,
        path: str | PathLike[str] = ".",
        *,
        on_event: Emit = ignore,
        allow_test_changes: bool = False,
        allow_install: bool = False,
    ) -> Self:
        """Open the project at or above `path`. The two permissions are a person's to give."""
        workspace = Workspace(Layout.find(Path(path)), on_event)
        workspace.store.tree()
        return cls(ToolContext(workspace, allow_test_changes, lambda requirement: allow_install))

    @classmethod
    def init(
        cls,
        path: str | PathLike[str] = ".",
        *,
        name: str | None = None,
        description: str | None = None,
        in_place: bool = False,
        local_db: bool = False,
        on_event: Emit = ignore,
    ) -> Self:
        """Start a project, as `stuart init` does, and open it."""
        from stuart.sync.setup import init

        init(Path(path), name=name, description=description, in_place=in_place, local_db=local_db)
        return cls.open(path, on_event=on_event)

    @property
    def root(self) -> Path:
        return self._context.workspace.layout.root

    def call(self, tool: str, /, **arguments: object) -> ToolResult:
        """Call a tool. A refusal is a result; only a broken set-up raises StuartError."""
        with self._refreshed():
            return registry.call(self._context, tool, arguments)

    def ask(
        self,
        text: str = "",
        *,
        model: "Model | None" = None,
        with_names: Sequence[str] = (),
        checks: Sequence[str] = (),
        iterations: int | None = None,
        samples: int | None = None,
        refactor: bool = False,
        plan_only: bool = False,
        commit: bool = True,
        resume: bool = False,
        profile: str | PathLike[str] | None = None,
    ) -> "AskResult":
        """Turn a request into tested code, as `stuart ask` does, with your model or the user's."""
        from stuart.agent.options import Options, Person
        from stuart.agent.pipeline import ask
        from stuart.llm.connect import connect
        from stuart.llm.on_demand import OnDemand

        if isinstance(with_names, str) or isinstance(checks, str):
            raise StuartError('Give with_names and checks as lists, such as ["python app.py"].')
        options = Options(
            with_names,
            checks,
            iterations,
            samples,
            refactor=refactor,
            plan_only=plan_only,
            commit=commit,
            resume=resume,
            profile=Path(profile) if profile else None,
        )
        context = self._context
        person = Person(lambda names, diff: context.allow_test_changes, context.allow_install)
        with self._refreshed() as workspace:
            model = model or OnDemand(lambda: connect(workspace.settings, workspace.emit))
            return ask(workspace, text, model, options, person)

    def run(
        self,
        command: Sequence[str],
        *,
        timeout: float | None = None,
        output_limit: int = MAX_OUTPUT_BYTES,
    ) -> CommandResult:
        """Run a command on the draft, in the sandbox. The limits are in seconds and bytes."""
        if isinstance(command, str):
            raise StuartError('Give the command as a list of words, such as ["python", "app.py"].')
        with self._refreshed() as workspace:
            executor = workspace.executor
            return executor.run(workspace.tree, command, timeout=timeout, output_limit=output_limit)

    def close(self) -> None:
        with self._turn:
            self._context.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _refreshed(self) -> Iterator[Workspace]:
        with self._turn:
            if (files := self._settings_files()) != self._settings_seen:
                stale = self._context.workspace
                fresh = Workspace(Layout.at(self.root), stale.emit)
                stale.close()
                self._context, self._settings_seen = replace(self._context, workspace=fresh), files
            refresh(self._context.workspace)
            yield self._context.workspace

    def _settings_files(self) -> list[str | None]:
        """A project can stay open for days, across edits to its settings and changes of branch."""
        paths = (self._context.workspace.layout.settings, user_file())
        return [read_text(path) if path.is_file() else None for path in paths]
