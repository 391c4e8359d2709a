"""Attempts on a Dask cluster. Jobs and results travel as JSON text; no disk is shared."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from importlib.metadata import version
from typing import Any, TypeVar

import distributed

from stuart import settings
from stuart.debug import log, timed
from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.lab.attempt import attempt
from stuart.lab.job import Job, ProblemResult

T = TypeVar("T")
_CONNECT_SECONDS = 10
# Dask's annotations are partial.
_dask: Any = distributed
_logger = logging.getLogger(__name__)


class ClusterError(StuartError):
    """The cluster failed, and not the work that it was given."""


class Cluster:
    """If a worker dies, Dask gives its work to another."""

    def __init__(self, address: str, width: int | None, emit: Emit) -> None:
        self._width, self._fetching = width, threading.RLock()
        self._running: dict[Any, tuple[Future[Any], Callable[[str], object]]] = {}
        try:
            with timed(_logger, f"connect to the Dask scheduler at {address}"):
                self.client = _dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise StuartError(
                f"Cannot reach a Dask scheduler at {address!r} ({_one_line(error)}). "
                "Check the address, which looks like tcp://HOST:8786."
            ) from None
        if not self._threads():
            emit(Notice("The cluster has no workers yet. Waiting for one."))

    @property
    def width(self) -> int:
        return self._width or max(self._threads(), 1)

    def submit(self, job: Job) -> Future[ProblemResult]:
        # Dask's connections are not encrypted by default, so each worker uses its own key.
        text = job.model_dump_json(
            exclude={"conditions": {"settings": {"api_key"}}}, exclude_unset=True
        )
        action = f"attempt {job.problem.id}"
        return self.run(action, ProblemResult.model_validate_json, attempt_on_worker, text)

    def run(
        self, action: str, parse: Callable[[str], T], work: Callable[..., str], *arguments: object
    ) -> Future[T]:
        future: Future[T] = Future()
        try:
            remote = self.client.submit(_on_worker, version("stuart"), work, *arguments, pure=False)
        except Exception as error:
            raise _cluster_error(error) from None
        self._running[remote], started = (future, parse), time.monotonic()
        action = f"{action} on a Dask worker"
        future.add_done_callback(lambda _: log(_logger, action, time.monotonic() - started))
        remote.add_done_callback(self._fetch)
        return future

    def close(self) -> None:
        # A closed client never answers, and Python waits at its exit for the thread that asked.
        with self._fetching:
            self._running.clear()
        # Closing a client that has lost its scheduler logs a traceback, for an expected failure.
        logging.disable(logging.ERROR)
        try:
            self.client.close()
        finally:
            logging.disable(logging.NOTSET)

    def _fetch(self, remote: Any) -> None:
        with self._fetching:
            if remote in self._running:
                self._settle(remote, *self._running.pop(remote))

    def _settle(self, remote: Any, future: Future[T], parse: Callable[[str], T]) -> None:
        try:
            future.set_result(parse(remote.result()))
        except (CancelledError, OSError, ImportError, _dask.KilledWorker) as error:
            future.set_exception(_cluster_error(error))
        except Exception as error:
            future.set_exception(error)

    def _threads(self) -> int:
        try:
            return sum(self.client.nthreads().values())
        except Exception as error:
            raise _cluster_error(error) from None


def _on_worker(wanted: str, work: Callable[..., str], *arguments: object) -> str:
    if version("stuart") != wanted:
        raise ClusterError(f"A worker has Stuart {version('stuart')}. Install {wanted} there too.")
    return work(*arguments)


def attempt_on_worker(text: str) -> str:
    job = Job.model_validate_json(text)
    conditions = job.conditions.model_copy(
        update={"settings": with_own_key(job.conditions.settings)}
    )
    return attempt(job.model_copy(update={"conditions": conditions})).model_dump_json()


def with_own_key(given: settings.Settings) -> settings.Settings:
    return given.model_copy(update={"api_key": settings.load(None).api_key})


def _cluster_error(error: BaseException) -> ClusterError:
    return ClusterError(
        f"The Dask cluster failed ({_one_line(error)}). Check that the scheduler and its workers "
        "are running and have Stuart installed, then go on with --resume."
    )


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
