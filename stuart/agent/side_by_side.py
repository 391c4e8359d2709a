"""Run independent tasks of one plan at once, each in a draft of its own, and merge them."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from queue import SimpleQueue

from stuart.agent.decisions import Task
from stuart.agent.events import Remark
from stuart.agent.journal import Journal
from stuart.agent.options import AskOptions
from stuart.agent.roles import Roles
from stuart.agent.state import AskState, saved_state
from stuart.agent.stops import GiveUp, Replan
from stuart.agent.task import TaskRun
from stuart.agent.views import Views
from stuart.events import Event, EventBus
from stuart.llm.messages import NoTools
from stuart.merge.trees import merge_trees
from stuart.records.model import digest_of
from stuart.threads import in_background
from stuart.workspace.draft import Draft
from stuart.workspace.workspace import Base

INNER_DRAFT = "_task-"
_AT_ONCE = 4


def run_side_by_side(roles: Roles, journal: Journal, tasks: Sequence[Task]) -> None:
    """A task that fails or conflicts stays in the plan, to be done by itself."""
    workspace, state, tasks = roles.workspace, journal.state, tasks[:_AT_ONCE]
    wave = _Wave(roles, state)
    drafts, done, left = wave.run(tasks), [], []
    draft = workspace.draft
    for task, own in zip(tasks, drafts, strict=True):
        merged = own and merge_trees(own.base, draft.tree, own.tree)
        if own and merged and not merged.conflicts:
            draft = draft.with_other(own, draft.tree.changed(merged.changes))
            done.append(task)
        else:
            roles.emit(Remark("gate", f"To be done by itself: {task.title}"))
            left.append(task.model_copy(update={"after": None}))
    workspace.keep(draft)
    end = state.finished + len(tasks)
    state.tasks[state.finished : end] = [*done, *left]
    state.finished += len(done)
    state.attempts += wave.attempts
    journal.save()
    for name in workspace.layout.draft_names:
        if name.startswith(wave.prefix):
            workspace.with_draft(name).forget_draft()


class _Wave:
    """The tasks' events are all emitted by the thread that runs the ask."""

    def __init__(self, roles: Roles, state: AskState) -> None:
        self._roles, self._state, self.attempts = roles, state, 0
        self._inbox: SimpleQueue[Event | None] = SimpleQueue()
        self._stopped = threading.Event()
        workspace = roles.workspace
        self._commit_ids, self._start = workspace.base.commit_ids, workspace.tree
        self.prefix = f"{INNER_DRAFT}{digest_of(workspace.layout.draft_name.encode())[:8]}-"
        self._stamps = workspace.committed.stamps
        self._changes = {path: self._start.get(path) for path in workspace.draft.paths}

    def run(self, tasks: Sequence[Task]) -> list[Draft | None]:
        # Each task compares its tests with these results.
        self._roles.workspace.gate.survey(self._start)
        futures: list[Future[Draft | None]] = [in_background(self._do, task) for task in tasks]
        for future in futures:
            future.add_done_callback(lambda _: self._inbox.put(None))
        try:
            for _ in futures:
                while event := self._inbox.get():
                    self._roles.emit(event)
        finally:
            self._stopped.set()
        return [future.result() for future in futures]

    def _emit(self, event: Event) -> None:
        if self._stopped.is_set():
            raise KeyboardInterrupt
        self._inbox.put(event)

    def _do(self, task: Task) -> Draft | None:
        # The name is the same when a stopped ask is resumed.
        key = digest_of(repr((self._state.text, task, self._start.digest)).encode())[:8]
        workspace = self._roles.workspace.with_draft(self.prefix + key, self._emit)
        workspace.executor.hidden = self._roles.workspace.executor.hidden
        start = workspace.store.tree_of(self._stamps).changed(self._changes)
        with (
            closing(workspace),
            workspace.drafting(),
            workspace.pinned(Base(start, self._commit_ids)),
        ):
            is_begun = saved_state(workspace.layout) is not None
            journal = Journal(workspace, self._state.text, AskOptions(resume=is_begun), self._emit)
            state = journal.state
            state.tasks, state.assumptions = [task], list(self._state.assumptions)
            events = EventBus(self._emit)
            roles = replace(self._roles, workspace=workspace, views=Views(workspace), emit=events)
            roles = replace(roles, person=roles.person.absent(), runs_whole_suite=False)
            with suppress(GiveUp, Replan, NoTools), events.subscribed(journal.note):
                TaskRun(roles, journal).run()
                state.finished = 1
            self.attempts += state.attempts
            return workspace.draft if state.finished else None
