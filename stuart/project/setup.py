"""Commands that start a project and keep it in order."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Self

import stuart
from stuart.errors import StuartError
from stuart.events import Emit, Notice, ignore
from stuart.project.base import AnyPath, ProjectBase, path_or_none


class SetupCommands(ProjectBase):
    @classmethod
    def init(
        cls,
        path: AnyPath = ".",
        *,
        name: str | None = None,
        description: str | None = None,
        in_place: bool = False,
        local_db: bool = False,
        on_event: Emit = ignore,
    ) -> Self:
        """Start a project, and open it."""
        from stuart.sync.setup import init

        init(
            Path(path),
            name=name,
            description=description,
            in_place=in_place,
            local_db=local_db,
            emit=on_event,
        )
        return cls.open(path, on_event=on_event)

    def import_(self, path: AnyPath | None = None) -> stuart.ImportResult:
        """Take in a folder, or the tree as it is on disk. It is logged as untested."""
        from stuart.sync.importing import ImportResult, import_folder

        with self._using() as workspace:
            return ImportResult.of(import_folder(workspace, path_or_none(path)))

    def render(self, *, force: bool = False) -> stuart.RenderResult:
        """Write the tree from the database. `force` overwrites hand edits."""
        from stuart.sync.rendering import render

        with self._using() as workspace:
            return render(workspace, force=force)

    def config(
        self,
        key: str | None = None,
        value: str | None = None,
        *,
        project: bool = False,
        local: bool = False,
    ) -> stuart.ConfigResult:
        """Show settings, or set one: in the user's file, which needs no project, in the
        `project`'s, or in the user's `local` file for this project.
        """
        from stuart import config, settings

        if project and local:
            raise StuartError("A setting goes in one file. Give --project or --local, not both.")
        if value is not None:
            if key is None or not isinstance(value, str):
                raise StuartError('Give a key, and its value as text: config("git", "false").')
            if project or local:
                return config.save(key, value, self._any_layout(), local=local)
            saved = config.save(key, value)
            # A project whose own settings are broken must not stand in the way.
            with suppress(StuartError):
                if self._layout_if_any():
                    return config.with_scope(saved)
            return saved
        layout = self._layout_if_any()
        if layout and (notice := settings.ignored_in_project(layout)):
            self._events(Notice(notice))
        return config.describe(layout, key)

    def doctor(self, *, model: bool = False) -> stuart.DoctorResult:
        """Examine the set-up. Needs no project. Only with `model` is anything contacted."""
        from stuart.doctor import DoctorResult, examine

        return DoctorResult.of(
            examine(self._layout_if_any(), self._events, calls=model, folder=self._start)
        )
