"""Runs tests through the warm worker, and carries on past a test that hangs or crashes."""

import contextlib
import json
import os
import select
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from stuart.errors import StuartError
from stuart.events import Emit, Progress
from stuart.execution.environment.metadata import identity, reader_of
from stuart.execution.executor import Executor
from stuart.gate.pytest.outcomes import SESSION, Outcome, Outcomes, path_of
from stuart.gate.pytest.settings import PytestSettings
from stuart.gate.selection.testmap import Lines
from stuart.records.tree import Tree
from stuart.settings import Settings

_WORKER = Path(__file__).resolve().with_name("worker")
_IMPORT_GRACE = 10
_START_UP_SECONDS = 300
_MAX_STOPS = 10
_PROGRESS_STEPS = 100


@dataclass(frozen=True)
class Plan:
    """What to run. `only` lists files and tests, most specific first; None is the whole suite.

    With `tolerated`, the run ends at the first other test that hangs or crashes, or with
    `stop_early` at the first that fails.
    """

    only: Sequence[str] | None = None
    trace: Mapping[str, Sequence[str]] | None = None
    tolerated: Collection[str] | None = None
    stop_early: bool = False
    workers: int = 0


@dataclass
class Run:
    """`traces` has, for each traced test, where it went and what had run at import."""

    outcomes: Outcomes = field(default_factory=dict)
    traces: dict[str, tuple[Lines, Lines]] = field(default_factory=dict)
    complete: bool = True


@dataclass
class _Session:
    """What one pytest process has said so far."""

    collecting: str = ""
    collected: list[str] | None = None
    running: dict[str, None] = field(default_factory=dict)
    broken: str = ""
    status: int | None = None


class Runner:
    def __init__(self, executor: Executor, settings: Settings, emit: Emit) -> None:
        self._executor, self._settings, self._emit = executor, settings, emit
        self._worker: _Worker | None = None
        self._root = ""

    def run(self, tree: Tree, plan: Plan) -> Run:
        run = Run()
        if plan.only is not None and not plan.only:
            return run
        try:
            for _ in range(_MAX_STOPS):
                session = self._session(tree, plan, run)
                if not self._goes_on(session, plan, run):
                    break
        except BaseException:
            self.close()
            raise
        if run.complete and SESSION not in run.outcomes:
            unrun = Outcome("error", message="pytest ended before it ran this test")
            run.outcomes = dict.fromkeys(session.collected or (), unrun) | run.outcomes
        return run

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _goes_on(self, session: _Session, plan: Plan, run: Run) -> bool:
        if not session.running or SESSION in session.running:
            return False
        if plan.tolerated is not None and any(n not in plan.tolerated for n in session.running):
            run.complete = False
        return run.complete

    def _session(self, tree: Tree, plan: Plan, run: Run) -> _Session:
        """Runs what is left of the plan. Whatever is still `running` afterwards was stopped."""
        self._executor.lay(tree)
        timeout = self._settings.test_timeout
        request = {
            "settings": PytestSettings.of(tree, self._settings.pytest_args).files,
            "args": self._settings.pytest_args,
            "only": plan.only,
            "skip": list(run.outcomes),
            "trace": plan.trace,
            "tolerated": list(plan.tolerated or ()),
            "stop_early": plan.stop_early,
            "workers": 0 if run.outcomes else plan.workers,
            "timeout": timeout,
            "import_timeout": timeout + _IMPORT_GRACE,
            "check_origins": not self._executor.isolated,
        }
        session = _Session()
        end: dict[str, Any] = {"status": "a lost worker", "output": ""}
        for kind, *values in self._live_worker(tree).ask(request, 2 * (timeout + _IMPORT_GRACE)):
            if kind == "exit":
                end = values[0]
            else:
                self._hear(kind, values, session, run)
        self._account_for_the_end(session, end, run)
        return session

    def _hear(self, kind: str, values: list[Any], session: _Session, run: Run) -> None:
        match kind, values:
            case "start", [node]:
                session.running[node] = None
            case "result", [node, *outcome]:
                session.running.pop(node, None)
                node = SESSION if node in ("", ".") else node
                if node not in run.outcomes or run.outcomes[node].passed:
                    run.outcomes[node] = self._outcome(*outcome)
                done, total = len(run.outcomes), len(session.collected or ())
                if done <= total and not (total - done) % (total // _PROGRESS_STEPS + 1):
                    self._emit(Progress("Running tests", done, total))
            case "trace", [node, trace]:
                run.traces[node] = trace
            case "collect", [node]:
                session.collecting = node
            case "collected", [nodes]:
                session.collected = nodes
            case "broken", [text]:
                session.broken = text
            case "halt", []:
                run.complete = False
            case "done", [status, strays]:
                session.status = status
                for name, file in strays.items():
                    raise StuartError(
                        f"The tests loaded {name} from {file}, not from the draft. "
                        "Install bubblewrap, or uninstall that copy."
                    )

    def _account_for_the_end(self, session: _Session, end: dict[str, Any], run: Run) -> None:
        """pytest's exit code proves nothing: code under test can exit with 0."""
        ended_well = session.status in (0, 1, 5) and session.collected is not None
        if (ended_well and not session.running and not session.broken) or not run.complete:
            session.running.clear()
            return
        if session.collected is None and path_of(session.collecting).endswith(".py"):
            session.running = {path_of(session.collecting): None}
        session.running = session.running or {SESSION: None}
        if session.status is not None:
            message = ""
        elif end["status"] is None:
            message = f"Stopped after {self._settings.test_timeout:g} s (the test_timeout setting)"
        else:
            message = f"The process ended ({_ending(end['status'])}) before pytest had finished"
        outcome = self._outcome("error", 0, message, session.broken or end["output"], "")
        run.outcomes |= dict.fromkeys(session.running, outcome._replace(stopped=True))

    def _outcome(self, status: str, seconds: float, *texts: str) -> Outcome:
        """Paths are kept relative to the tree, so that they outlast this work tree."""
        if not texts:
            return Outcome(status, seconds)
        message, traceback, printed = (text.replace(self._root, "") for text in texts)
        return Outcome(status, seconds, message, traceback, printed)

    def _live_worker(self, tree: Tree) -> "_Worker":
        # The sandbox takes its import path and the project's metadata from the tree at its start.
        has_source_folder = any(path.startswith("src/") for path in tree.stamps)
        purpose = (self._executor.fingerprint, has_source_folder, identity(reader_of(tree)))
        if self._worker and not self._worker.serves(purpose):
            self.close()
        if not self._worker:
            self._worker, self._root = _Worker(self._executor, purpose), f"{self._executor.root}/"
        return self._worker


def _ending(status: int | str) -> str:
    if isinstance(status, str):
        return status
    return f"signal {-status}" if status < 0 else f"exit code {status}"


class _Worker:
    """The process that holds pytest imported, for as long as its environment stays the same."""

    def __init__(self, executor: Executor, purpose: object) -> None:
        self._executor, self._purpose = executor, purpose
        self._errors: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = executor.start(
            [str(executor.python), str(_WORKER / "__main__.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            read_only=[_WORKER],
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._ready = self._in_step = False

    def serves(self, purpose: object) -> bool:
        return self._in_step and purpose == self._purpose and self._process.poll() is None

    def ask(self, request: Mapping[str, object], patience: float) -> Iterator[list[Any]]:
        """The events of one run. The last is `exit`, unless the worker itself is lost."""
        if not self._ready:
            self._await_ready()
        self._in_step = False
        self._requests.write(json.dumps(request).encode() + b"\n")
        self._requests.flush()
        for event in self._events(patience):
            yield event
            if event[0] == "exit":
                self._in_step = True
                return

    def close(self) -> None:
        """At the end of its input the worker kills what it started, and leaves."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._requests.close()
            self._process.wait(1 if self._ready and not self._in_step else 0)
        self._executor.stop(self._process)
        self._replies.close()
        self._errors.close()

    def _await_ready(self) -> None:
        self._ready = next(self._events(_START_UP_SECONDS), None) == ["ready"]
        if not self._ready:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise StuartError(
                f"{self._executor.python} could not start the tests: {said or 'it said nothing'}. "
                "They need Python 3.9 or newer; `stuart doctor` checks the set-up."
            )

    def _events(self, patience: float) -> Iterator[list[Any]]:
        partial = b""
        while select.select([self._replies], [], [], patience)[0]:
            data = os.read(self._replies.fileno(), 1 << 20)
            if not data:
                return
            *lines, partial = (partial + data).split(b"\n")
            # Start-up hooks and tests can write to any descriptor.
            yield from (json.loads(line) for line in lines if line.startswith(b'["'))
