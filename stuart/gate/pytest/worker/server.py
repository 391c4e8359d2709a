"""Imports pytest once, then forks for each request and kills a run that passes its deadline.

Requests arrive on stdin and events leave on stdout, one JSON value a line.
"""

from __future__ import annotations

import contextlib
import gc
import json
import math
import os
import select
import signal
import sys
import time
from typing import IO

from . import session
from .protocol import RunRequest

_OUTPUT_KEPT = 16_000
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    _adopt_orphans()
    imported = session.warm_up()
    gc.collect()
    gc.freeze()
    _send(replies, "ready")
    for line in requests:
        _supervise(RunRequest.decode(line), imported, requests, replies)


def _send(replies: IO[bytes], *event: object) -> None:
    replies.write(json.dumps(event).encode() + b"\n")
    replies.flush()


def _supervise(
    request: RunRequest, imported: frozenset[str] | None, requests: IO[bytes], replies: IO[bytes]
) -> None:
    (events, events_end), (output, output_end) = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        os.setsid()
        os.dup2(output_end, 1)
        os.dup2(output_end, 2)
        for descriptor in (events, output, output_end, requests.fileno(), replies.fileno()):
            os.close(descriptor)
        session.run_forked(request, events_end, imported)
    os.close(events_end)
    os.close(output_end)
    relay = _Relay(events, output, replies, request)
    try:
        status = relay.until_exit(child, requests.fileno())
        if status is None and not (relay.finished or request.plan.seconds):
            os.kill(child, session.DUMP_STACK)
            relay.drain(wait=0.2)
    finally:
        _kill_descendants(child)
    relay.drain()
    os.close(events)
    os.close(output)
    code = None if status is None else os.waitstatus_to_exitcode(status)
    _send(replies, "exit", code, relay.output.decode(errors="replace"))


class _Relay:
    """Forwards the run's events to Stuart, and keeps the end of what the run prints."""

    def __init__(self, events: int, output: int, replies: IO[bytes], request: RunRequest):
        self._events, self._replies, self._request = events, replies, request
        self._open = [events, output]
        self._partial = b""
        self._deadline = time.monotonic() + request.import_timeout
        self._end = time.monotonic() + (request.plan.seconds or math.inf)
        self.output = b""
        self.finished = False

    def until_exit(self, child: int, requests: int) -> int | None:
        """The run's wait status, or None if it is still running.

        A test's children may hold the pipes open, so this waits on the process.
        """
        while not self.finished and time.monotonic() < min(self._deadline, self._end):
            pause = _POLL_SECONDS if self._open else 0.001
            ready = select.select([*self._open, requests], [], [], pause)[0]
            if requests in ready:
                raise SystemExit("Stuart has gone.")
            for descriptor in ready:
                self._read(descriptor)
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return status
        return None

    def drain(self, wait: float = 0) -> None:
        stop = time.monotonic() + 1
        while self._open and time.monotonic() < stop:
            ready = select.select(self._open, [], [], wait)[0]
            if not ready:
                return
            for descriptor in ready:
                self._read(descriptor)

    def _read(self, descriptor: int) -> None:
        data = os.read(descriptor, 1 << 16)
        if not data:
            self._open.remove(descriptor)
        elif descriptor != self._events:
            self.output = (self.output + data)[-_OUTPUT_KEPT:]
        else:
            whole, line_end, self._partial = (self._partial + data).rpartition(b"\n")
            if line_end:
                self._forward(whole)

    def _forward(self, lines: bytes) -> None:
        self._replies.write(lines + b"\n")
        self._replies.flush()
        last = lines.rpartition(b"\n")[2]
        self.finished = last.startswith(b'["done"')
        request, in_test = self._request, last.startswith(b'["start"')
        self._deadline = time.monotonic() + (request.timeout if in_test else request.import_timeout)


def _adopt_orphans() -> None:
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_descendants(child: int) -> None:
    """Kills the run's process group, then any process that left it and was adopted by us."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            adopted = _children()
            if not adopted:
                return
            for process in adopted:
                os.kill(process, signal.SIGKILL)
                os.waitpid(process, 0)


def _children() -> list[int]:
    found = []
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        if name.isdigit():
            with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:
                if stat.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                    found.append(int(name))
    return found
