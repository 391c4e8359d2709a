"""A pytest plugin that records which of the project's functions and files each test uses.

It imports nothing from its package, because xdist's workers load a copy of this file alone.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, Union

import pytest

TRACE = "stuart_trace"
UNSEEN = ("", 0)
"""Stands for code that ran where it could not be watched, such as in another process."""
WHOLE_FILE = -1
READ_BY = "<"

_STARTS_PROCESS = {
    "subprocess.Popen",
    "os.fork",
    "os.forkpty",
    "os.system",
    "os.exec",
    "os.spawn",
    "os.posix_spawn",
}
_RUNS_NO_PYTHON = {"cat", "echo", "false", "less", "more", "sed", "sleep", "true", "uname"}
_MONITORING_TOOL = 4
# So many callbacks cost as much as having every function report itself once more.
_CALLS_WORTH_A_RESTART = 20_000

_LIBRARY = "-packages/"

Place = tuple[str, Union[int, str]]  # noqa: UP007
"""A function's file and first line, or a data file and `READ_BY` with the module that opened it."""


def family_of(node: str) -> str:
    """A test's node id without its parameters."""
    path, separator, name = node.partition("::")
    return path + separator + name.partition("[")[0]


def ungrouped(node: str) -> str:
    """A node id without the `@group` that xdist's `--dist loadgroup` adds."""
    plain, _, group = node.rpartition("@")
    return plain if "::" in plain and "]" not in group else node


def pytest_addoption(pluginmanager: Any) -> None:
    """The earliest hook of a plugin named with `-p`."""
    with open(__file__.removesuffix(".py") + ".json", encoding="utf-8") as file:
        pluginmanager.register(Tracer(*json.load(file)))


class _Watcher:
    """Collects the code objects that are entered between a subclass's `on` and `off`.

    `take` returns and forgets them, and is called while off. `blind` means that some were missed.
    """

    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self._files: dict[str, str] = {}
        self._entered: dict[int, CodeType] = {}
        self.blind = False

    def path_of(self, file: str) -> str:
        """A file's path in the tree, or "" if it is not the project's."""
        if file not in self._files:
            full = os.path.normpath(os.path.join(self._root, file))
            own = full.startswith(self._root) and _LIBRARY not in full and "<" not in file
            self._files[file] = full[len(self._root) :] if own else ""
        return self._files[file]


class _Monitor(_Watcher):
    """For Python 3.12 and newer. Code outside the project is disabled on its first event.

    So is the project's own, once a test has made many calls, until the next `on`.
    """

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._held: dict[int, CodeType] = {}
        self._calls = 0
        self._monitoring = monitoring = vars(sys)["monitoring"]
        # Locals, because the callback runs on every call.
        entered, files, path_of = self._entered, self._files, self.path_of
        hash_of, disable = object.__hash__, monitoring.DISABLE

        def started(code: CodeType, offset: int) -> object:
            if files.get(code.co_filename) or path_of(code.co_filename):
                entered[hash_of(code)] = code
                self._calls += 1
                if self._calls < _CALLS_WORTH_A_RESTART:
                    return None
            return disable

        monitoring.use_tool_id(_MONITORING_TOOL, "stuart")
        monitoring.register_callback(_MONITORING_TOOL, monitoring.events.PY_START, started)
        monitoring.set_events(_MONITORING_TOOL, monitoring.events.PY_START)

    def on(self) -> None:
        calls, self._calls = self._calls, 0
        self._entered.clear()
        self._entered.update(self._held)
        if calls >= _CALLS_WORTH_A_RESTART:
            self._monitoring.restart_events()

    def off(self) -> None:
        """Only takes a copy, since changing the events would instrument all code again."""
        self._held = self._entered.copy()

    def take(self) -> list[CodeType]:
        held, self._held = self._held, {}
        return list(held.values())


class _Profiler(_Watcher):
    """For older Pythons. The C profiler is quicker than `settrace`, which coverage needs."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._profiler = __import__("_lsprof").Profiler(subcalls=False, builtins=False)
        self._current: Any = sys.getprofile
        threading.setprofile(self._in_thread)
        # Code that pauses or checks for a profiler must find what it does under plain pytest.
        sys.getprofile = lambda: None if self._is_ours(self._current()) else self._current()

    def _is_ours(self, profiler: object) -> bool:
        return profiler is self._profiler or profiler == self._in_thread

    def _in_thread(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            code = frame.f_code
            self._entered[object.__hash__(code)] = code

    def on(self) -> None:
        if self._current() is None:
            self._profiler.enable(subcalls=False, builtins=False)

    def off(self) -> None:
        if self._current() is self._profiler:
            self._profiler.disable()
        else:
            self.blind = True

    def take(self) -> list[CodeType]:
        entered = [entry.code for entry in self._profiler.getstats()]
        self._profiler.clear()
        entered += self._entered.copy().values()
        self._entered.clear()
        return entered


class Tracer:
    """Attaches the functions that a test entered, in any of its cases, to its last report."""

    def __init__(self, root: str, only: Iterable[str] | None, excluded: Iterable[str]) -> None:
        self._watcher = _Monitor(root) if hasattr(sys, "monitoring") else _Profiler(root)
        self._only = None if only is None else set(only)
        self._only_files = {name.partition("::")[0] for name in self._only or ()}
        self._excluded = set(excluded)
        self._stack: list[set[Place] | None] = [None]
        self._owner: set[Place] = set()
        self._at_import: set[Place] = set()
        self._by_file: dict[str, set[Place]] = {}
        self._by_fixture: dict[str, set[Place]] = {}
        self._test: set[Place] | None = None
        self._fixtures: set[str] = set()
        self._family, self._is_last_case = "", False
        self._processes = _processes_made()
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_PROCESS and self._stack[-1] is not None:
            program = os.path.basename(str(arguments[0])) if arguments else ""
            self._watcher.blind |= program not in _RUNS_NO_PYTHON
        elif event == "open" and self._stack[-1] is not None:
            file, _, flags = arguments
            is_read = isinstance(file, (str, os.PathLike)) and not flags & os.O_WRONLY
            if is_read and (path := self._data_path(str(file))):
                self._stack[-1].add((path, READ_BY + self._opener(sys._getframe(1))))

    def _data_path(self, file: str) -> str:
        if file.endswith((".py", ".pyc")):
            return ""
        try:
            return self._watcher.path_of(file if file[:1] == os.sep else os.path.abspath(file))
        except OSError:
            return ""

    def _opener(self, frame: FrameType | None) -> str:
        """The project's module that is opening a file, or "" if a library is."""
        while frame and _LIBRARY not in frame.f_code.co_filename:
            if path := self._watcher.path_of(frame.f_code.co_filename):
                return path
            frame = frame.f_back
        return ""

    def _watching(self, places: set[Place] | None) -> Iterator[None]:
        """Records entered functions in `places`, or nowhere, until the wrapped hook ends."""
        self._switch(self._stack[-1], places)
        self._stack.append(places)
        yield
        self._switch(self._stack.pop(), self._stack[-1])

    @contextmanager
    def as_set_up(self, is_recorded: bool) -> Iterator[None]:
        """For code that serves every test, but that no hook of pytest's runs."""
        yield from self._watching(self._at_import if is_recorded else None)

    def _switch(self, old: set[Place] | None, new: set[Place] | None) -> None:
        if old is new:
            return
        if old is not None:
            self._watcher.off()
        if new is not None:
            if new is not self._owner:
                self._flush()
                self._owner = new
            self._watcher.on()

    def _flush(self) -> None:
        """Moves what the watcher has collected into the set that it was last recording for."""
        watcher, places, processes = self._watcher, self._owner, _processes_made()
        entered = watcher.take()
        own = [(path, code) for code in entered if (path := watcher.path_of(code.co_filename))]
        found = {(path, code.co_firstlineno) for path, code in own if code.co_name != "<module>"}
        if watcher.blind or self._processes != processes:
            places.add(UNSEEN)
        watcher.blind, self._processes = False, processes
        places |= found
        # A module is imported once, so what ran then serves every later test as well.
        imported = {path for path, code in own if code.co_name == "<module>"}
        if any(self._by_file.get(path) is not places for path in imported):
            self._at_import |= found

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Any:
        modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
        files = (vars(module).get("__file__") for module in modules)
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self) -> None:
        """Stops recording once the file is imported: the rest is pytest's own, slow to trace."""
        self._switch(self._stack[-1], None)
        self._stack[-1] = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Any:
        if fixturedef.scope != "function":
            yield from self._watching(self._by_fixture.setdefault(fixturedef.argname, set()))
        elif getattr(fixturedef.func, "__name__", "") == "get_direct_param_fixture_func":
            yield
        else:
            yield from self._watching(self._test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> None:
        family = family_of(item.nodeid)
        self._is_last_case = nextitem is None or family_of(nextitem.nodeid) != family
        self._fixtures.update(getattr(item, "fixturenames", ()))
        if family != self._family:
            names = (family, ungrouped(family), family.partition("::")[0])
            chosen = self._only is None or not self._only.isdisjoint(names)
            self._family = family
            self._test = set() if chosen and family not in self._excluded else None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        yield from self._watching(self._test)
        self._fixtures.update(getattr(getattr(item, "_request", None), "fixturenames", ()))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Any:
        yield from self._watching(self._test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when != "teardown" or not self._is_last_case:
            return
        fixtures, self._fixtures = self._fixtures, set()
        if self._test is not None:
            self._flush()
            self._test |= self._by_file.get(self._family.partition("::")[0], set())
            self._test.update(*(self._by_fixture.get(name, ()) for name in fixtures))
            setattr(report, TRACE, [_by_path(self._test), _by_path(self._at_import)])
            self._at_import.clear()


def _processes_made() -> str:
    """Changes when multiprocessing makes a process, which raises no audit event if it spawns."""
    counter = getattr(sys.modules.get("multiprocessing.process"), "_process_counter", "count(1)")
    return str(counter)


def _by_path(places: set[Place]) -> dict[str, list[int | str]]:
    lines: dict[str, list[int | str]] = {}
    for path, line in places:
        lines.setdefault(path, []).append(line)
    return lines
