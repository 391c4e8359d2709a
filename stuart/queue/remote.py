"""What a Dask worker does for a queue: keep a copy of the project, and work on asks in it."""

import json
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import distributed
from pydantic import BaseModel

from stuart.agent.events import Replied
from stuart.agent.usage import CapReached
from stuart.errors import StuartError
from stuart.events import Event, EventBus, Notice, SuiteRan
from stuart.lab.adoption import TemporaryProject, temporary_project
from stuart.lab.cluster import with_own_key
from stuart.layout import Layout, write_atomically
from stuart.llm.back_off import BackOff
from stuart.queue.work import AskJob, Ending, Permitted, configured_model, role_at_work, work
from stuart.settings import Settings
from stuart.workspace.draft import files_from_json
from stuart.workspace.workspace import Base, Workspace

# Dask's annotations are partial.
_dask: Any = distributed
_ASK_FILES = ("draft.json", "ask.json", "task-start.json", "conversation.json")
_lock, _back_off = threading.Lock(), BackOff()
_projects: dict[str, tuple[TemporaryProject, ExitStack]] = {}


class Start(BaseModel):
    """The project as the queue began. If it `installs`, the tests need its packages."""

    files: list[list[str]]
    settings: dict[str, Any]
    tag: str
    installs: bool


class Order(BaseModel):
    """`changed` are the paths that differ from the start, and `files` those of them that exist.

    `queue` is Dask's topic for this run. `history` is the ask's own, which outlasts a run.
    """

    queue: str
    history: str
    key: str
    job: AskJob
    changed: list[str]
    files: list[list[str]]
    commit_ids: list[str]
    ask_files: dict[str, str]


class News(BaseModel):
    """How far the order `key` has come. Only the last has an `ending` and `transcripts`."""

    key: str
    ask_files: dict[str, str]
    role: str = ""
    usage: dict[str, Any] | None = None
    notices: list[str] = []
    ending: Ending | None = None
    transcripts: dict[str, str] = {}

    def as_text(self) -> str:
        # Unlike pydantic's own JSON, this can carry half of a surrogate pair.
        return json.dumps(self.model_dump())

    @classmethod
    def from_text(cls, text: str) -> "News":
        return cls.model_validate(json.loads(text))


def read_ask_files(layout: Layout) -> dict[str, str]:
    """A draft, and all that its ask needs to go on from it."""
    paths = (layout.draft_folder / name for name in _ASK_FILES)
    return {path.name: path.read_text("utf-8") for path in paths if path.exists()}


def write_ask_files(layout: Layout, files: dict[str, str]) -> None:
    for name in _ASK_FILES:
        if name in files:
            write_atomically(layout.beside_draft(name), files[name].encode())
        else:
            (layout.draft_folder / name).unlink(missing_ok=True)


def work_on(start: str, text: str) -> str:
    order = Order.model_validate_json(text)
    run = _Run(order)
    try:
        project = _project_for(order.queue, start)
    except StuartError as error:
        run.news.ending = Ending("failed", f"On a worker: {error}")
    else:
        run.work_in(project)
    return run.news.as_text()


def release(queue: str) -> None:
    with _lock:
        if queue in _projects:
            _projects.pop(queue)[1].close()


def _project_for(queue: str, text: str) -> TemporaryProject:
    with _lock, ExitStack() as stack:
        if queue not in _projects:
            start = Start.model_validate_json(text)
            settings = with_own_key(Settings.model_validate(start.settings))
            project = stack.enter_context(temporary_project(settings, None, ()))
            tree = project.start_from(files_from_json(start.files), start.tag)
            project.settings = settings
            if start.installs:
                project.install(tree)
            _projects[queue] = project, stack.pop_all()
        return _projects[queue][0]


class _Run:
    """Each finished reply is sent on, for the coordinator and for any worker that takes over."""

    def __init__(self, order: Order) -> None:
        self._order, self._worker, self._client = order, _dask.get_worker(), _dask.get_client()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self.news = News(key=order.key, ask_files=order.ask_files)
        earlier = [News.from_text(text) for _, text in self._client.get_events(order.history)]
        # A lost worker, or one that outlived its coordinator, may have gone on from this draft.
        if any(news.ask_files == order.ask_files for news in earlier):
            self.news = earlier[-1].model_copy(update={"key": order.key})
        self._worker.log_event(order.history, self.news.as_text())

    def work_in(self, project: TemporaryProject) -> None:
        order, events = self._order, EventBus(self._send)
        self._layout = layout = Layout.at(project.root).with_draft(order.job.draft)
        workspace = Workspace(layout, events)
        workspace.settings = project.settings
        write_ask_files(layout, self.news.ask_files)
        files = {file.path: file for file in files_from_json(order.files)}
        base = Base(
            workspace.committed.changed(dict.fromkeys(order.changed) | files), order.commit_ids
        )
        model = Permitted(configured_model(workspace, events, _back_off), self._permit)
        ending = work(order.job, workspace, base, model, events)
        self.news.ending, self.news.ask_files = ending, read_ask_files(layout)
        if (transcript := Path(ending.transcript)).is_file():
            self.news.transcripts[transcript.name] = transcript.read_text("utf-8")

    def _permit(self, tokens: int) -> None:
        # Dask cannot stop a thread, whose coordinator may be gone.
        if self._task.state == "cancelled":
            raise CapReached("the end of the queue")
        for _, cap in self._client.get_events(f"{self._order.queue}-cap"):
            raise CapReached(cap)

    def _send(self, event: Event) -> None:
        match event:
            case Replied(usage=usage):
                self.news.usage = dict(usage)
            case Notice(text):
                self.news.notices.append(text)
            case SuiteRan():
                # The draft may have changed, and is sent below.
                pass
            case _ if role := role_at_work(event):
                self.news.role = role
            case _:
                return
        self.news.ask_files = read_ask_files(self._layout)
        self._worker.log_event([self._order.queue, self._order.history], self.news.as_text())
