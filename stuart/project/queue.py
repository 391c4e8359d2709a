"""`queue` and `drafts`."""

from __future__ import annotations

import math

import stuart
from stuart.project.base import AnyPath, ProjectBase, name_or_object, path_or_none


class QueueCommands(ProjectBase):
    def queue(
        self,
        file: AnyPath | None = None,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        resume: bool = False,
        allow_test_changes: bool = False,
        allow_install: bool = False,
        backend: str | None = None,
        model: stuart.Model | str | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        profile: AnyPath | None = None,
    ) -> stuart.QueueResult:
        """Work on a file's asks side by side, and land each as a commit.

        The caps are for the whole queue. A `model` of your own is called from several threads.
        """
        from stuart.queue.command import queue
        from stuart.queue.coordinator import QueueOptions
        from stuart.settings import model_flags

        name, own = name_or_object(model)
        tokens, cost = (math.inf if cap is None else cap for cap in (max_tokens, max_cost))
        options = QueueOptions(tokens, cost, path_or_none(profile))
        with self._using(model_flags(backend, name)) as workspace:
            return queue(
                workspace,
                path_or_none(file),
                options,
                self._person.allowing(allow_test_changes, allow_install),
                self._events,
                resume=resume,
                jobs=jobs,
                scheduler=scheduler,
                model=own,
            )

    def drafts(self) -> stuart.DraftsResult:
        """List the named drafts."""
        from stuart.queue.drafts import drafts

        with self._using() as workspace:
            return drafts(workspace.layout)
