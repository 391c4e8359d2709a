"""Commands that get a real project's tests running."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import stuart
from stuart.errors import StuartError
from stuart.events import Notice, Step
from stuart.layout import Layout
from stuart.project.base import ProjectBase


class AdoptingCommands(ProjectBase):
    def adopt(self) -> stuart.GateResult:
        """Start a project in place, import it, install it and run its whole suite.

        The result is `ok` only if no test is blind. It is safe to repeat.
        """
        from stuart import config
        from stuart.sync.importing import import_folder
        from stuart.sync.setup import init, require_top_of_project
        from stuart.workspace.adopting import survey
        from stuart.workspace.conventions import conventions

        with self._lock:
            layout = self._layout_if_any()
            if layout is None:
                require_top_of_project(self._start.resolve())
            if layout is None or self._is_plain_repository() or self._is_unused(layout):
                init(layout.root if layout else self._start, in_place=True, emit=self._events)
            with self._using() as workspace:
                is_new = workspace.store.head() is None
                if workspace.layout.in_place or is_new:
                    self._events(Step("Importing"))
                    import_folder(workspace)
                for key, value, reason in conventions(workspace) if is_new else ():
                    config.save(key, value, workspace.layout)
                    self._events(Notice(f"Set {key} to `{value}`, as {reason}."))
            with self._using() as workspace:
                return survey(workspace)

    @staticmethod
    def _is_unused(layout: Layout) -> bool:
        """Whether `init` was run where `adopt` was meant."""
        from stuart.store.store import Store
        from stuart.sync.setup import has_code_beside

        return has_code_beside(layout) and Store(layout.database).head() is None

    def install(
        self, *, extra: Sequence[str] = (), group: Sequence[str] = (), with_: Sequence[str] = ()
    ) -> stuart.InstallResult:
        """Build the tests' environment. Any extras, groups and packages given are remembered."""
        from stuart.workspace.dependencies.installing import install_dependencies

        added = {"extras": extra, "groups": group, "packages": with_}
        if any(isinstance(names, str) for names in added.values()):
            raise StuartError('Give the names as a list, such as install(extra=["test"]).')
        with self._lock, self._remembering(added) as flags, self._using_any(flags) as workspace:
            return install_dependencies(workspace)

    @contextmanager
    def _remembering(self, added: dict[str, Sequence[str]]) -> Iterator[dict[str, list[str]]]:
        """The settings with these names added, which are saved only if the block succeeds."""
        from stuart import config, settings

        now = settings.load(self._any_layout())
        lists = {
            key: list(dict.fromkeys([*getattr(now, key), *names]))
            for key, names in added.items()
            if names
        }
        yield lists
        for key, names in lists.items():
            config.save(key, json.dumps(names), self._any_layout(), local=True)
