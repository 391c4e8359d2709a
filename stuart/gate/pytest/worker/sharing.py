"""A pytest plugin that shares the collected tests among forks of the session."""

from __future__ import annotations

import os
import struct
import tempfile
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

import pytest

from .reporting import Reporter

_BATCHES_FOR_EACH = 8
# Their numbers must fit in the smallest pipe.
_MAX_BATCHES = 1024
_NUMBER = struct.Struct("H")


class SharedLoop:
    def __init__(self, forks: int, reporter: Reporter) -> None:
        self._forks, self._reporter = forks, reporter

    @pytest.hookimpl
    def pytest_runtestloop(self, session: Any) -> bool:
        """Each fork takes the next batch when it is free, and sets up fixtures of its own."""
        batches = _batches(session.items, self._forks)
        queue, filling = os.pipe()
        os.write(filling, b"".join(map(_NUMBER.pack, range(len(batches)))))
        os.close(filling)
        with tempfile.TemporaryFile() as lock:
            children = []
            for _ in range(min(self._forks, len(batches))):
                children.append(os.fork())
                if not children[-1]:
                    try:
                        self._reporter.share(lock)
                        _capture_apart(session.config)
                        _run(session, _taken(batches, queue))
                    finally:
                        os._exit(0)
            for child in children:
                os.waitpid(child, 0)
        return True


def _batches(items: list[Any], forks: int) -> list[list[Any]]:
    """Tests of one file stay together and in order, unless the file is much of the suite."""
    size = max(len(items) // (forks * _BATCHES_FOR_EACH), 1)
    files = [list(group) for _, group in groupby(items, key=lambda item: item.path)]
    parts = [file[start : start + size] for file in files for start in range(0, len(file), size)]
    step = len(parts) // _MAX_BATCHES + 1
    return [list(chain(*parts[start : start + step])) for start in range(0, len(parts), step)]


def _taken(batches: list[list[Any]], queue: int) -> Iterator[Any]:
    while number := os.read(queue, _NUMBER.size):
        yield from batches[_NUMBER.unpack(number)[0]]


def _run(session: Any, items: Iterator[Any]) -> None:
    item = next(items, None)
    while item and not (session.shouldfail or session.shouldstop):
        following = next(items, None)
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        item = following


def _capture_apart(config: Any) -> None:
    """Otherwise the forks would write to one file, and read each other's output."""
    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
        capture.start_global_capturing()
        capture.suspend_global_capture()
