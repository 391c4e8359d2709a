"""pytest plugins that narrow a session to the tests asked for, and report each one's outcome."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from fcntl import LOCK_EX, LOCK_UN, lockf
from json import JSONEncoder
from os import getpid, write
from pathlib import Path
from types import FunctionType
from typing import IO, Any

import pytest

from .protocol import RETRIED, RunRequest
from .tracing import TRACE, family_of, ungrouped

_TEXT_KEPT = 12_000
_PRINTED_KEPT = 600
_MOST_CAUSES = 10
_encode = JSONEncoder().encode


class CollectionFilter:
    """Prunes and orders pytest's collection. Naming files would bypass the project's settings."""

    def __init__(self, root: str, request: RunRequest, send: Callable[..., None]) -> None:
        self._workers, self._skip = request.plan.workers, set(request.skip)
        self._spared, self._send = set(request.plan.spared), send
        self._skipped_paths = {os.path.join(root, node) for node in self._skip if "::" not in node}
        self._everything = request.plan.only is None
        self._ranks = {name: rank for rank, name in enumerate(request.plan.only or ())}
        files = {Path(root, name.partition("::")[0]) for name in self._ranks}
        nodes = [name.split("::") for name in self._ranks]
        self._classes = {"::".join(parts[:end]) for parts in nodes for end in range(2, len(parts))}
        self._paths = {str(path) for file in files for path in (file, *file.parents)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> None:
        if hasattr(config.option, "numprocesses") and not self._workers:
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        path = str(collection_path)
        # pytest 7 finds a package through its __init__.py.
        wanted = self._everything or path.removesuffix("/__init__.py") in self._paths
        return None if wanted and path not in self._skipped_paths else True

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: object) -> list[Any] | None:
        node = f"{collector.nodeid}::{name}"
        # A plugin can make a function hold tests, as a class does.
        wanted = node in self._classes or self._rank(node) is not None
        return None if wanted or type(obj) is not FunctionType else []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        self._send("spared", [item.nodeid for item in items if item.nodeid in self._spared])
        left_out = self._skip | self._spared
        kept = [item for item in items if item.nodeid not in left_out]
        ranked = [(rank, item) for item in kept if (rank := self._rank(item.nodeid)) is not None]
        # Files go most specific first. Each keeps its own order, on which its tests may rely.
        best: dict[Path, int] = {}
        for rank, item in ranked:
            best[item.path] = min(rank, best.get(item.path, rank))
        items[:] = sorted((item for _, item in ranked), key=lambda item: best[item.path])

    def _rank(self, node: str) -> int | None:
        if self._everything:
            return 0
        return self._ranks.get(family_of(node), self._ranks.get(node.partition("::")[0]))


class Reporter:
    """Sends an event before and after everything that can hang or crash."""

    def __init__(self, events: int, request: RunRequest) -> None:
        self._events, self._process = events, getpid()
        self._plan, self._tolerated = request.plan, set(request.plan.tolerated or ())
        self._reports: dict[str, list[Any]] = {}
        self._retried: set[str] = set()
        self._session: Any = None
        self._lock: IO[bytes] | None = None
        self._id: Callable[[str], str] = ungrouped if request.plan.workers else str

    def send(self, *event: object) -> None:
        if getpid() == self._process:
            data = _encode(event).encode() + b"\n"
            if self._lock:
                lockf(self._lock, LOCK_EX)
            while data:
                data = data[write(self._events, data) :]
            if self._lock:
                lockf(self._lock, LOCK_UN)

    def share(self, lock: IO[bytes]) -> None:
        """Let this process report, in turn with the others that hold the same file."""
        self._process, self._lock = getpid(), lock

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Any:
        """pytest's own account of a conftest that will not load leaves out the error's causes."""
        raised = (yield).excinfo
        if raised and (cause := raised[1].__cause__) and "Conftest" in raised[0].__name__:
            lines = traceback.format_exception(type(cause), cause, cause.__traceback__)
            self.send("broken", _clipped("".join(lines)))

    def pytest_sessionstart(self, session: Any) -> None:
        self._session = session

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        # Far quicker to write than pytest's own styles. Plugins that act on it have looked by now.
        collector.config.option.tbstyle = "native"
        self.send("collect", collector.nodeid)
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._result(report.nodeid, "error" if report.failed else "skipped", 0, report)

    def pytest_collection_finish(self, session: Any) -> None:
        self.send("collected", [item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.send("collected", [ungrouped(node) for node in ids])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        """The error of a refused connection does not say where it was to."""
        report = (yield).get_result()
        if call.excinfo and report.failed and (address := _refused_address(call.excinfo.value)):
            report.stuart_note = f"\nThe last connection was to {address[0]}:{address[1]}"

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.send("start", self._id(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        node = self._id(report.nodeid)
        # A plugin such as pytest-rerunfailures starts the test again, and only that attempt counts.
        if report.when == "setup":
            self._reports.pop(node, None)
        if report.outcome == "rerun":
            self._retried.add(node)
        self._reports.setdefault(node, []).append(report)
        if hasattr(report, TRACE):
            self.send("trace", node, getattr(report, TRACE))
        # xdist reports a crashed worker's test with no phase.
        if report.when not in ("setup", "call"):
            reports = self._reports.pop(node)
            if all(phase.outcome != "rerun" for phase in reports):
                status, cause = _status(reports)
                status = RETRIED if status == "passed" and node in self._retried else status
                self._result(node, status, sum(phase.duration for phase in reports), cause)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.send("broken", _clipped(str(excrepr)))

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.send("broken", _clipped(str(excinfo.getrepr(style="native"))))

    def _result(self, node: str, status: str, seconds: float, cause: Any) -> None:
        self.send("result", node, status, round(seconds, 4), *(_explained(cause) if cause else ()))
        if self._plan.stop_early and status in ("failed", "error") and node not in self._tolerated:
            self.send("halt")
            self._session.shouldfail = "a test failed"


def _status(reports: list[Any]) -> tuple[str, Any]:
    """One test's outcome, and the report that explains it."""
    for report in reports:
        if report.failed:
            return "failed" if report.when == "call" else "error", report
    own = [report for report in reports if not hasattr(report, "context")]  # not its subtests'
    for report in own:
        if report.skipped:
            return "xfailed" if hasattr(report, "wasxfail") else "skipped", report
    calls = [report for report in own if report.when == "call" and report.passed]
    if not calls:
        return "skipped", None
    return "xpassed" if hasattr(calls[-1], "wasxfail") else "passed", None


def _explained(report: Any) -> tuple[str, str, str]:
    """The error's message, its traceback, and the end of what the test printed."""
    if isinstance(report.longrepr, (tuple, list)):
        return _clipped(str(report.longrepr[2])), "", ""
    if report.skipped:
        return _clipped(str(getattr(report, "wasxfail", ""))), "", ""
    message = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    message += getattr(report, "stuart_note", "")
    printed = "".join(text[-_PRINTED_KEPT:] for _, text in report.sections)[-_PRINTED_KEPT:]
    return _clipped(message), _clipped(report.longreprtext), printed


def _refused_address(error: BaseException | None) -> tuple[Any, ...] | None:
    for _ in range(_MOST_CAUSES):
        if isinstance(error, ConnectionRefusedError):
            for frame, _line in traceback.walk_tb(error.__traceback__):
                if frame.f_code.co_name == "create_connection":
                    address = frame.f_locals.get("address")
                    return address if isinstance(address, tuple) else None
        error = error and (error.__cause__ or error.__context__)
    return None


def _clipped(text: str) -> str:
    text = "\n".join(line[:400] for line in text.split("\n"))
    half = _TEXT_KEPT // 2
    return text if len(text) <= _TEXT_KEPT else f"{text[:half]}\n...\n{text[-half:]}"
