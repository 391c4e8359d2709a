"""Attempt one problem in a fresh project, then score what came out."""

import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from stuart.agent import pipeline
from stuart.agent.events import Replied, ToolUsed
from stuart.agent.options import AskOptions
from stuart.agent.transcript import Transcript
from stuart.agent.usage import CapReached, Meter, Tally
from stuart.errors import ModelError, StuartError
from stuart.events import Event, EventBus, Notice
from stuart.lab.baseline import run_baseline
from stuart.lab.isolation import hide_from_sandbox, require_sandbox
from stuart.lab.job import Job, ProblemResult
from stuart.lab.padding import padding
from stuart.lab.plain import answer_plainly
from stuart.lab.problem import Files
from stuart.lab.profiles import write_files
from stuart.lab.scoring import Score, blobs, score
from stuart.llm.connect import connect
from stuart.person import Person, always
from stuart.records.tree import Tree
from stuart.settings import Settings
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace


@dataclass
class _Ending:
    """How an attempt ended. With no `solution`, `server_error` or else `reason` says why."""

    status: str
    solution: Tree | None = None
    reason: str = ""
    attempts: int = 0
    server_error: str = ""


class Observer:
    """Connects to the model, and collects figures from events, so that no ending loses them."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.transcript = Transcript(folder)
        self.usage = Tally()
        self.largest_request = self.rejected_calls = 0
        self.notices: dict[str, None] = {}
        self.model = connect(settings, self)
        self._settings = settings

    def __call__(self, event: Event) -> None:
        self.transcript(event)
        match event:
            case Notice(text):
                self.notices[text] = None
            case ToolUsed(ok=False):
                self.rejected_calls += 1
            case Replied(reply=reply, usage=total):
                read = total.prompt_tokens - self.usage.prompt_tokens
                written = total.completion_tokens - self.usage.completion_tokens
                self.usage.add(read, written, reply)
                self.largest_request = max(self.largest_request, read)

    def meter(self, max_steps: int) -> Meter:
        return Meter(self.model, max_steps, self._settings.max_tokens, self._settings.max_cost)


def attempt(job: Job) -> ProblemResult:
    """Solve and score. Hidden tests reach the disk only once the agent's processes are gone."""
    problem, conditions, began = job.problem, job.conditions, time.monotonic()
    require_sandbox(conditions.settings)
    start = padding(conditions.pad, conditions.seed) | problem.start
    with TemporaryDirectory(prefix="stuart-eval-") as name:
        folder = Path(name).resolve()
        observer = Observer(folder, conditions.settings)
        ending = _solved(job, start, observer, folder)
        observer.transcript.write(f"# Ended as {ending.status}\n\n{ending.reason}")
        transcript = observer.transcript.path.read_text(encoding="utf-8")
    if ending.solution is None:
        scored = Score(ending.server_error or ending.reason or ending.status)
    else:
        scored = score(problem, ending.solution, conditions.settings, conditions.hidden_paths)
    outcome: Literal["passed", "failed"] = "passed" if scored.passed else "failed"
    return ProblemResult(
        id=problem.id,
        difficulty=problem.difficulty,
        outcome="server_failure" if ending.server_error else outcome,
        status=ending.status,
        reason=scored.reason.encode(errors="replace").decode(),
        failed_tests=scored.failed_tests,
        attempts=ending.attempts,
        rejected_calls=observer.rejected_calls,
        usage=observer.usage,
        largest_request=observer.largest_request,
        seconds=round(time.monotonic() - began, 2),
        notices=tuple(observer.notices),
        transcript=transcript,
    )


def _solved(job: Job, start: Files, observer: Observer, folder: Path) -> _Ending:
    """The pipeline has its own endings for a cap and a server's failure. A baseline raises."""
    try:
        if job.conditions.baseline == "whole-files":
            return _with_baseline(job, start, observer)
        return _in_a_project(job, start, observer, folder)
    except CapReached as cap:
        return _Ending("gave_up", reason=f"The baseline stopped at {cap}.")
    except ModelError as error:
        return _Ending("failed", server_error=str(error))


def _in_a_project(job: Job, start: Files, observer: Observer, folder: Path) -> _Ending:
    conditions, request = job.conditions, job.problem.request
    layout = init(folder / "project")
    write_files(layout.tree, start)
    events = EventBus(observer)
    workspace = Workspace(layout, events)
    workspace.settings = conditions.settings.model_copy(
        update={"description": job.problem.description}
    )
    profile = write_files(folder / "profile", conditions.profile) if conditions.profile else None
    options = AskOptions(max_steps=conditions.max_steps, profile=profile)
    # The project's own tests are put back for scoring, so changing them gains nothing.
    person = Person(approve_tests=always)
    with closing(workspace):
        import_folder(workspace)
        hide_from_sandbox(workspace.executor, conditions.hidden_paths)
        if conditions.baseline == "plain":
            meter = observer.meter(conditions.max_steps)
            tree = answer_plainly(workspace, request, meter, observer)
            return _Ending("done", Tree.of(tree.files()), attempts=1)
        try:
            result = pipeline.ask(workspace, request, observer.model, events, options, person)
        except StuartError as error:
            return _Ending("stopped", reason=str(error))
        solution = Tree.of(workspace.committed.files()) if result.status == "committed" else None
    server_error = result.reason if result.exit_code == ModelError.exit_code else ""
    return _Ending(result.status, solution, result.reason, result.attempts, server_error)


def _with_baseline(job: Job, start: Files, observer: Observer) -> _Ending:
    """Run the baseline. Unfinished work is scored too, since a user would be left with it."""
    files, meter = dict(start), observer.meter(job.conditions.max_steps)
    try:
        status = "done" if run_baseline(files, job.problem, meter, observer) else "gave_up"
    except CapReached as cap:
        status = "gave_up"
        observer(Notice(f"The baseline stopped at {cap}."))
        if files == start:
            raise
    return _Ending(status, Tree.of(blobs(files).values()), attempts=1)
