"""A queue's asks on Dask workers. Drafts travel as text, and no disk or key is shared."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from stuart.agent.events import Replied, TurnStarted
from stuart.agent.usage import CapReached
from stuart.events import Emit, Notice
from stuart.lab.cluster import Cluster
from stuart.lab.commits import last_tag
from stuart.llm.messages import Reply
from stuart.queue import remote
from stuart.queue.remote import News, Order, Start, read_ask_files, write_ask_files
from stuart.queue.work import AskJob, Ending, Permit
from stuart.store.details import AskUsage
from stuart.workspace.draft import files_to_json
from stuart.workspace.workspace import Workspace

# These name things on the coordinator's disk.
_NOT_SENT = {"api_key", "python", "ignored_files"}


class DaskWorkers:
    def __init__(
        self, workspace: Workspace, address: str, width: int | None, permit: Permit
    ) -> None:
        self._workspace, self._permit, self._first = workspace, permit, workspace.committed
        self._cluster = cluster = Cluster(address, width, workspace.emit)
        self._queue, self._lock = f"stuart-{os.urandom(8).hex()}", threading.Lock()
        self._heard = ThreadPoolExecutor(1)
        self._listeners: dict[str, tuple[AskJob, Emit]] = {}
        environments, git = workspace.executor.staging.environments, workspace.repository
        settings = workspace.settings.model_dump(exclude=_NOT_SENT, exclude_unset=True)
        start = Start(
            files=files_to_json(self._first.files()),
            settings=settings | {"mypy": workspace.gate.mypy},
            tag=last_tag(git, "HEAD") if git and git.resolve("HEAD") else "",
            installs=bool(environments.fitting(self._first) or environments.persons(self._first)),
        )
        # As a task, which Dask can run again: scattered data would be lost with its worker.
        self._start = cluster.client.submit(str, start.model_dump_json(), pure=False)
        cluster.client.subscribe_topic(self._queue, self._hear)
        self.catch_up()

    @property
    def width(self) -> int:
        return self._cluster.width

    def catch_up(self) -> None:
        tree, commit_ids = self._workspace.base
        paths = self._first.differences(tree)
        self._newest = paths, files_to_json(tree.files(paths)), list(commit_ids)

    def start(self, job: AskJob, emit: Emit) -> Future[Ending]:
        paths, files, commit_ids = self._newest
        order = Order(
            queue=self._queue,
            history=f"stuart-{job.ask_id}",
            key=f"{self._queue}-{os.urandom(4).hex()}",
            job=job,
            changed=paths,
            files=files,
            commit_ids=commit_ids,
            ask_files=read_ask_files(self._workspace.layout.with_draft(job.draft)),
        )
        self._listeners[order.key] = job, emit
        action, text = f"work on {job.draft}", order.model_dump_json()
        return self._cluster.run(action, self._ended, remote.work_on, self._start, text)

    def close(self) -> None:
        with suppress(Exception):
            if not self._listeners:
                self._cluster.client.run(remote.release, self._queue)
        with self._lock:
            self._listeners.clear()
        self._cluster.close()
        self._heard.shutdown(wait=False)

    def _ended(self, text: str) -> Ending:
        news = News.from_text(text)
        self._take(news, is_last=True)
        assert news.ending
        return news.ending

    def _hear(self, event: tuple[float, str]) -> None:
        # This is Dask's own loop, where nothing may wait for Dask.
        self._heard.submit(self._take, News.from_text(event[1]))

    def _take(self, news: News, *, is_last: bool = False) -> None:
        """Keep a worker's progress, so that a resumed queue goes on from it."""
        with self._lock:
            if (key := news.key) not in self._listeners:
                return
            job, emit = self._listeners.pop(key) if is_last else self._listeners[key]
            write_ask_files(self._workspace.layout.with_draft(job.draft), news.ask_files)
        if news.usage:
            emit(Replied(news.role, Reply(), AskUsage(news.usage)))
        emit(TurnStarted(news.role, ""))
        for text in news.notices:
            emit(Notice(text))
        for name, text in news.transcripts.items():
            folder = self._workspace.layout.scratch("transcripts")
            folder.mkdir(exist_ok=True)
            (folder / os.path.basename(name)).write_text(text, encoding="utf-8")
        try:
            self._permit(0)
        except CapReached as cap:
            self._cluster.client.log_event(f"{self._queue}-cap", str(cap))
        except KeyboardInterrupt:
            return
