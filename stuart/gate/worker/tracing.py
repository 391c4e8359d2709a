"""A pytest plugin that records which of the project's functions each test enters.

It imports nothing from its package, because xdist's workers load a copy of this file alone.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import Any

import pytest

TRACE = "stuart_trace"
UNSEEN = ("", 0)
"""Stands for code that ran where it could not be watched, such as in another process."""
WHOLE_FILE = -1

_STARTS_PROCESS = {"os.fork", "os.forkpty", "os.system", "os.exec", "os.spawn", "os.posix_spawn"}
_RUNS_NO_PYTHON = {"cat", "echo", "false", "less", "more", "sed", "sleep", "true", "uname"}
_MONITORING_TOOL = 4

Place = tuple[str, int]


def family_of(node: str) -> str:
    """A test's node id without its parameters."""
    path, separator, name = node.partition("::")
    return path + separator + name.partition("[")[0]


def pytest_addoption(pluginmanager: Any) -> None:
    """The earliest hook of a plugin named with `-p`."""
    with open(__file__.removesuffix(".py") + ".json", encoding="utf-8") as file:
        pluginmanager.register(Tracer(*json.load(file)))


class _Watcher:
    """Collects code objects while it is on."""

    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self._files: dict[str, str] = {}
        self._entered: dict[int, CodeType] = {}
        self.blind = False

    def path_of(self, file: str) -> str:
        """A file's path in the tree, or "" if it is not the project's."""
        if file not in self._files:
            full = os.path.normpath(os.path.join(self._root, file))
            own = full.startswith(self._root) and "-packages/" not in full and "<" not in file
            self._files[file] = full[len(self._root) :] if own else ""
        return self._files[file]

    def take(self) -> list[CodeType]:
        entered = list(self._entered.copy().values())
        self._entered.clear()
        return entered

    def on(self) -> None:
        raise NotImplementedError

    def off(self) -> None:
        raise NotImplementedError


class _Monitor(_Watcher):
    """Python 3.12 and newer. Other code is switched off once, and never costs again."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        monitoring = vars(sys)["monitoring"]
        entered, files, path_of, disable = (
            self._entered,
            self._files,
            self.path_of,
            monitoring.DISABLE,
        )

        def started(code: CodeType, offset: int) -> object:
            if files.get(code.co_filename) or path_of(code.co_filename):
                entered[hash_of(code)] = code
                return None
            return disable

        hash_of = object.__hash__
        monitoring.use_tool_id(_MONITORING_TOOL, "stuart")
        monitoring.register_callback(_MONITORING_TOOL, monitoring.events.PY_START, started)
        monitoring.set_events(_MONITORING_TOOL, monitoring.events.PY_START)

    def on(self) -> None:
        self._entered.clear()

    def off(self) -> None:
        """Changing the events would instrument all code again."""


class _Profiler(_Watcher):
    """Older Pythons. The C profiler is quicker than `settrace`, and leaves that to coverage."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._profiler = __import__("_lsprof").Profiler(subcalls=False, builtins=False)
        threading.setprofile(self._in_thread)

    def _in_thread(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            code = frame.f_code
            self._entered[object.__hash__(code)] = code

    def on(self) -> None:
        self._profiler.enable(subcalls=False, builtins=False)

    def off(self) -> None:
        self.blind |= sys.getprofile() is not self._profiler
        self._profiler.disable()

    def take(self) -> list[CodeType]:
        entered = [entry.code for entry in self._profiler.getstats()]
        self._profiler.clear()
        return entered + super().take()


class Tracer:
    """Attaches what a test entered to its last report.

    `wanted` has `only` or `but`: the files and tests to trace, or the tests to leave out.
    """

    def __init__(self, root: str, wanted: dict[str, list[str]]) -> None:
        self._watcher = (_Monitor if hasattr(sys, "monitoring") else _Profiler)(root)
        self._only = set(wanted["only"]) if "only" in wanted else None
        self._only_files = {name.partition("::")[0] for name in self._only or ()}
        self._but = set(wanted.get("but", ()))
        self._open: list[set[Place] | None] = [None]
        self._at_import: set[Place] = set()
        self._by_file: dict[str, set[Place]] = {}
        self._by_fixture: dict[str, set[Place]] = {}
        self._test: set[Place] | None = None
        self._fixtures: set[str] = set()
        self._processes = ""
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" or event in _STARTS_PROCESS:
            program = os.path.basename(str(arguments[0])) if arguments else ""
            self._watcher.blind |= program not in _RUNS_NO_PYTHON

    def _watching(self, places: set[Place] | None) -> Iterator[None]:
        """Sends what is entered to `places`, or nowhere, until the hook ends."""
        self._pause()
        self._open.append(places)
        self._resume()
        yield
        self._pause()
        self._open.pop()
        self._resume()

    def _resume(self) -> None:
        if self._open[-1] is not None:
            self._watcher.blind, self._processes = False, _processes_made()
            self._watcher.on()

    def _pause(self) -> None:
        places = self._open[-1]
        if places is None:
            return
        self._watcher.off()
        path_of = self._watcher.path_of
        own = [(path, code) for code in self._watcher.take() if (path := path_of(code.co_filename))]
        found = {(path, code.co_firstlineno) for path, code in own if code.co_name != "<module>"}
        if self._watcher.blind or self._processes != _processes_made():
            places.add(UNSEEN)
        places |= found
        # A module is imported once, so what ran then serves every later test as well.
        imported = {path for path, code in own if code.co_name == "<module>"}
        if any(self._by_file.get(path) is not places for path in imported):
            self._at_import |= found

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Any:
        modules = [vars(one) for one in list(sys.modules.values()) if type(one) is type(sys)]
        files: Iterable[str] = (module.get("__file__") or "" for module in modules)
        early = {self._watcher.path_of(file) for file in files if file}
        self._at_import |= {(path, WHOLE_FILE) for path in early if path}
        yield from self._watching(self._at_import)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionstart(self) -> Any:
        yield from self._watching(self._at_import)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        path = collector.nodeid.partition("::")[0]
        if not collector.path.is_file():
            yield from self._watching(self._at_import)
        elif self._only is None or path in self._only_files:
            yield from self._watching(self._by_file.setdefault(path, set()))
        else:
            yield from self._watching(None)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if fixturedef.scope == "function":
            yield from self._watching(self._test)
        else:
            yield from self._watching(self._by_fixture.setdefault(fixturedef.argname, set()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        family, path = family_of(nodeid), nodeid.partition("::")[0]
        chosen = self._only is None or family in self._only or path in self._only
        self._test = set() if chosen and family not in self._but else None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        yield from self._watching(self._test)
        self._fixtures = set(getattr(getattr(item, "_request", None), "fixturenames", ()))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Any:
        yield from self._watching(self._test)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        report = (yield).get_result()
        if call.when != "teardown" or self._test is None:
            return
        self._test |= self._by_file.get(item.nodeid.partition("::")[0], set())
        for fixture in self._fixtures.union(getattr(item, "fixturenames", ())):
            self._test |= self._by_fixture.get(fixture, set())
        setattr(report, TRACE, [_by_path(self._test), _by_path(self._at_import)])
        self._at_import.clear()
        self._fixtures.clear()


def _processes_made() -> str:
    """Changes when multiprocessing makes a process, which raises no audit event if it spawns."""
    counter = getattr(sys.modules.get("multiprocessing.process"), "_process_counter", "count(1)")
    return str(counter)


def _by_path(places: set[Place]) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {}
    for path, line in places:
        lines.setdefault(path, []).append(line)
    return lines
