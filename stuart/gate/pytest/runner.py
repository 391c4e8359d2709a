"""Runs tests through the warm worker, and carries on past a test that hangs or crashes."""

import contextlib
import json
import logging
import os
import re
import select
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE, TimeoutExpired
from typing import IO, Any

from stuart.debug import command_line, log, timed
from stuart.errors import StuartError
from stuart.events import Emit, Progress
from stuart.execution.environment.metadata import identity, reader_of
from stuart.execution.executor import Executor
from stuart.execution.processes import describe_exit
from stuart.gate.pytest.outcomes import EXIT, SESSION, Outcome, SuiteRun, failed_in, path_of
from stuart.gate.pytest.settings import PytestSettings
from stuart.gate.pytest.worker.protocol import RETRIED, RunPlan, RunRequest
from stuart.records.tree import Tree
from stuart.settings import Settings
from stuart.wording import counted

_logger = logging.getLogger(__name__)
_WORKER = Path(__file__).resolve().with_name("worker")
_IMPORT_GRACE = 10
_START_UP_SECONDS = 300
_MAX_HANGS_AND_CRASHES = 10
_PROGRESS_STEPS = 100
_FAILED = 1
_PROGRESS_LINE = re.compile(r"\[ *\d+%\]$|^collected |^=+ .* =+$|^\d+ passed")


@dataclass
class _PytestProcess:
    """What one pytest process has reported so far.

    `status` is what `pytest.main` returned. `ending` is how the process ended; None if it hung.
    `cap` names the sandbox's cap that ended it.
    """

    collecting: str = ""
    collected: list[str] | None = None
    running: dict[str, None] = field(default_factory=dict)
    internal_error: str = ""
    status: int | None = None
    ending: str | None = "a lost worker"
    output: str = ""
    cap: str | None = None


class Runner:
    def __init__(self, executor: Executor, settings: Settings, emit: Emit) -> None:
        self._executor, self._settings, self._emit = executor, settings, emit
        self._worker: _Worker | None = None
        self._root = ""
        self._unmasked: dict[str, str] = {}

    def run(self, tree: Tree, plan: RunPlan) -> SuiteRun:
        run = SuiteRun()
        if plan.only is not None and not plan.only:
            return run
        try:
            for _ in range(_MAX_HANGS_AND_CRASHES):
                pytest = self._run_remaining(tree, plan, run)
                if not pytest.running or SESSION in pytest.running:
                    break
                if plan.tolerated is not None and pytest.running.keys() - plan.tolerated:
                    run.complete = False
                    break
        except BaseException:
            self.close()
            raise
        if run.complete and SESSION not in run.outcomes:
            unrun = Outcome("error", message="pytest ended before it ran this test")
            run.outcomes = dict.fromkeys(pytest.collected or (), unrun) | run.outcomes
        is_whole = plan.only is None and not plan.spared
        if is_whole and pytest.status == _FAILED and not failed_in(run.outcomes):
            said = _last_words(pytest.output)
            message = f"No test failed, but pytest exits with code {_FAILED}:\n{said}"
            run.outcomes[EXIT] = self._outcome("failed", 0, message)
        return run

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _run_remaining(self, tree: Tree, plan: RunPlan, run: SuiteRun) -> _PytestProcess:
        """Run the tests that have no outcome yet. Any still `running` after it hung or crashed."""
        if self._settings.services:
            # Services live as long as the worker, and each run gets fresh ones.
            self.close()
        self._executor.write_tree(tree)
        timeout, stated = self._settings.test_timeout, PytestSettings.of(tree, self._settings)
        plan = plan._replace(workers=0, forks=0) if run.outcomes else plan
        request = RunRequest(
            plan._replace(spared=[self._unmasked.get(node, node) for node in plan.spared]),
            skip=[self._unmasked.get(node, node) for node in run.outcomes],
            settings_files=stated.files,
            stand_in=stated.stand_in,
            manage=stated.manage,
            folder=stated.folder,
            arguments=[*stated.arguments, *stated.implied_paths(tree)],
            timeout=timeout,
            import_timeout=timeout + _IMPORT_GRACE,
            check_origins=not self._executor.sandbox.can_mount,
        )
        worker, pytest, started = self._live_worker(tree), _PytestProcess(), time.monotonic()
        try:
            for event in worker.ask(request):
                self._apply(event, pytest, run)
        finally:
            log(_logger, _log_line(request, pytest), time.monotonic() - started)
        pytest.cap = worker.stopped_for
        self._record_crash_or_hang(pytest, run)
        return pytest

    def _apply(self, event: list[Any], pytest: _PytestProcess, run: SuiteRun) -> None:
        match event:
            case "start", node:
                pytest.running[self._masked(node)] = None
            case "result", node, *outcome:
                pytest.running.pop(node := self._masked(node), None)
                node = SESSION if node in ("", ".") else node
                if node not in run.outcomes or run.outcomes[node].passed:
                    run.outcomes[node] = self._outcome(*outcome)
                done, total = len(run.outcomes), len(pytest.collected or ())
                if done <= total and not (total - done) % (total // _PROGRESS_STEPS + 1):
                    self._emit(Progress("Running tests", done, total))
            case "trace", node, trace:
                run.traces[node] = trace
            case "collect", node:
                pytest.collecting = node
            case "collected", nodes:
                pytest.collected = list(map(self._masked, nodes))
            case "spared", nodes:
                run.spared += map(self._masked, nodes)
            case "broken", text:
                pytest.internal_error = text
            case ["halt"]:
                run.complete = False
            case "exit", code, output:
                pytest.ending, pytest.output = None if code is None else describe_exit(code), output
            case "unusable", problem:
                raise StuartError(
                    f"The tests cannot run: {problem}. Install pytest 7 or newer beside "
                    "the project, or run `stuart install`."
                )
            case "done", status, loaded_elsewhere:
                pytest.status = status
                for name, file in loaded_elsewhere.items():
                    raise StuartError(
                        f"The tests loaded {name} from {file}, not from the draft. "
                        "Uninstall that copy, or install bubblewrap and leave the sandbox on."
                    )

    def _masked(self, node: str) -> str:
        """A parametrised test's id can hold a secret value."""
        family, bracket, case = node.partition("[")
        if case and (masked := family + bracket + self._executor.mask(case)) != node:
            self._unmasked[masked] = node
            return masked
        return node

    def _record_crash_or_hang(self, pytest: _PytestProcess, run: SuiteRun) -> None:
        """Unless pytest finished, fail what it was running: a test can exit with code 0."""
        ended_well = pytest.status in (0, 1, 5) and pytest.collected is not None
        if (ended_well and not pytest.running and not pytest.internal_error) or not run.complete:
            pytest.running.clear()
            return
        if pytest.collected is None and path_of(pytest.collecting).endswith(".py"):
            pytest.running = {path_of(pytest.collecting): None}
        pytest.running = pytest.running or {SESSION: None}
        if pytest.cap or pytest.status is not None:
            message = pytest.cap or ""
        elif pytest.ending is None:
            message = f"Stopped after {self._settings.test_timeout:g} s (the test_timeout setting)"
        else:
            message = f"The process ended ({pytest.ending}) before pytest had finished"
        outcome = self._outcome("error", 0, message, pytest.internal_error or pytest.output)
        run.outcomes |= dict.fromkeys(pytest.running, outcome._replace(stopped=True))

    def _outcome(
        self, status: str, seconds: float, message: str = "", traceback: str = "", printed: str = ""
    ) -> Outcome:
        """An outcome whose paths are relative to the tree, so that they hold in any work tree."""
        if status == RETRIED:
            return Outcome("passed", seconds, flaky=True)
        message, traceback, printed = (
            text and self._executor.mask(text).replace(self._root, "")
            for text in (message, traceback, printed)
        )
        return Outcome(status, seconds, message, traceback, printed)

    def _live_worker(self, tree: Tree) -> "_Worker":
        # The sandbox takes its import path and the project's metadata from the tree at its start.
        has_source_folder = any(path.startswith("src/") for path in tree.stamps)
        environment = (self._executor.fingerprint, has_source_folder, identity(reader_of(tree)))
        if not (self._worker and self._worker.serves(environment)):
            self.close()
            self._root = f"{self._executor.root}/"
            self._worker = _Worker(self._executor, environment)
            self._worker.await_ready()
        return self._worker


def _last_words(output: str) -> str:
    """What plugins printed, without pytest's own progress."""
    lines = [line for line in output.splitlines() if line and not _PROGRESS_LINE.search(line)]
    return "\n".join(lines[-4:])


def _log_line(request: RunRequest, pytest: _PytestProcess) -> str:
    ending = (pytest.ending or "hung") if pytest.status is None else describe_exit(pytest.status)
    scope = "the whole suite" if request.plan.only is None else "a selection"
    tests = counted(len(pytest.collected or ()), "test")
    return f"{ending}: {command_line(['pytest', *request.arguments])} on {scope}, {tests}"


class _Worker:
    """A process that has pytest imported. It is replaced when the `environment` key changes."""

    def __init__(self, executor: Executor, environment: object) -> None:
        self._executor, self._environment = executor, environment
        self._errors: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._argv = [executor.python, _WORKER / "__main__.py"]
        self._process = executor.start(self._argv, (PIPE, PIPE, self._errors), read_only=[_WORKER])
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._busy = False

    def serves(self, environment: object) -> bool:
        return not self._busy and environment == self._environment and self._process.poll() is None

    @property
    def stopped_for(self) -> str | None:
        return self._executor.sandbox.stopped_for(self._process)

    def ask(self, request: RunRequest) -> Iterator[list[Any]]:
        """The events of one run. The last is `exit`, unless the worker itself is lost."""
        self._busy = True
        self._requests.write(json.dumps(request).encode() + b"\n")
        self._requests.flush()
        for event in self._events(2 * request.import_timeout):
            yield event
            if event[0] == "exit":
                self._busy = False
                return

    def close(self) -> None:
        """Closing its input makes the worker kill what it started, and exit."""
        with contextlib.suppress(OSError, TimeoutExpired):
            self._requests.close()
            self._process.wait(1 if self._busy else 0)
        self._executor.sandbox.stop(self._process)
        self._replies.close()
        self._errors.close()

    def await_ready(self) -> None:
        with timed(_logger, f"start the test worker: {command_line(self._argv)}"):
            is_ready = next(self._events(_START_UP_SECONDS), None) == ["ready"]
        if not is_ready:
            self._errors.seek(0)
            said = self._executor.mask(self._errors.read().decode(errors="replace"))
            why = said.strip().rpartition("\n")[2]
            raise StuartError(
                f"{self._executor.python} could not start the tests: {why or 'it said nothing'}. "
                "They need Python 3.9 or newer; `stuart doctor` checks the set-up."
            )

    def _events(self, timeout: float) -> Iterator[list[Any]]:
        partial = b""
        while select.select([self._replies], [], [], timeout)[0]:
            data = os.read(self._replies.fileno(), 1 << 20)
            if not data:
                return
            *lines, partial = (partial + data).split(b"\n")
            # Start-up hooks and tests can write to any descriptor.
            yield from (json.loads(line) for line in lines if line.startswith(b'["'))
