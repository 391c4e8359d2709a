"""Where attempts run: in threads here, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from typing import Protocol

from stuart.events import Emit
from stuart.extras import require
from stuart.lab.attempt import attempt
from stuart.lab.isolation import require_sandbox
from stuart.lab.job import Conditions, Job, ProblemResult
from stuart.llm.endpoint import resolve
from stuart.threads import in_background


class Pool(Protocol):
    @property
    def width(self) -> int:
        """How many attempts to keep going at once."""

    def submit(self, job: Job) -> Future[ProblemResult]: ...


class ThreadPool:
    """Threads suffice, as attempts mostly wait."""

    def __init__(self, width: int = 1) -> None:
        self.width = width

    def submit(self, job: Job) -> Future[ProblemResult]:
        if self.width > 1:
            return in_background(attempt, job)
        future: Future[ProblemResult] = Future()
        try:
            future.set_result(attempt(job))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def open_pool(
    conditions: Conditions, workers: int | None, scheduler: str | None, emit: Emit
) -> Iterator[Pool]:
    """Local threads, or the cluster at `scheduler`. A bad local set-up is refused at once."""
    if scheduler is None:
        if not conditions.agent:
            resolve(conditions.settings, "coder")
        require_sandbox(conditions.settings)
        yield ThreadPool(workers or 1)
        return
    require("--scheduler", "distributed", "distributed>=2025.1")
    from stuart.lab.cluster import Cluster

    with closing(Cluster(scheduler, workers, emit)) as cluster:
        yield cluster
