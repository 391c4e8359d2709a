"""Attempts on a Dask cluster. Jobs and results travel as JSON text; no disk is shared."""

import logging
import time
from concurrent.futures import CancelledError, Future
from importlib.metadata import version
from typing import Any

import distributed

from stuart import settings
from stuart.debug import log, timed
from stuart.errors import StuartError
from stuart.events import Emit, Notice
from stuart.lab.attempt import attempt
from stuart.lab.job import Job, ProblemResult

_CONNECT_SECONDS = 10
# Dask's annotations are partial.
_dask: Any = distributed
_logger = logging.getLogger(__name__)


class Cluster:
    """If a worker dies, Dask gives its attempt to another, which starts it afresh."""

    def __init__(self, address: str, width: int | None, emit: Emit) -> None:
        self._width = width
        self._running: dict[Any, Future[ProblemResult]] = {}
        try:
            with timed(_logger, f"connect to the Dask scheduler at {address}"):
                self._client = _dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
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
        future: Future[ProblemResult] = Future()
        try:
            remote = self._client.submit(attempt_on_worker, text, version("stuart"), pure=False)
        except Exception as error:
            raise _cluster_error(error) from None
        self._running[remote] = future
        action, started = f"attempt {job.problem.id} on a Dask worker", time.monotonic()
        future.add_done_callback(lambda _: log(_logger, action, time.monotonic() - started))
        remote.add_done_callback(self._fetch)
        return future

    def close(self) -> None:
        # Closing a client that has lost its scheduler logs a traceback, for an expected failure.
        logging.disable(logging.ERROR)
        try:
            self._client.close()
        finally:
            logging.disable(logging.NOTSET)

    def _fetch(self, remote: Any) -> None:
        future = self._running.pop(remote)
        try:
            future.set_result(ProblemResult.model_validate_json(remote.result()))
        except (CancelledError, OSError, ImportError, _dask.KilledWorker) as error:
            future.set_exception(_cluster_error(error))
        except Exception as error:
            future.set_exception(error)

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except Exception as error:
            raise _cluster_error(error) from None


def attempt_on_worker(text: str, wanted: str) -> str:
    if version("stuart") != wanted:
        raise StuartError(f"A worker has Stuart {version('stuart')}. Install {wanted} there too.")
    job = Job.model_validate_json(text)
    with_key = job.conditions.settings.model_copy(update={"api_key": settings.load(None).api_key})
    conditions = job.conditions.model_copy(update={"settings": with_key})
    return attempt(job.model_copy(update={"conditions": conditions})).model_dump_json()


def _cluster_error(error: BaseException) -> StuartError:
    return StuartError(
        f"The Dask cluster failed ({_one_line(error)}). Check that the scheduler and its workers "
        "are running and have Stuart installed, then go on with --resume."
    )


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
