"""Attempt one problem in a fresh project, then score what came out."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from stuart.agent import pipeline
from stuart.agent.events import ToolUsed
from stuart.agent.options import AskOptions
from stuart.agent.transcript import Transcript
from stuart.agent.usage import CapReached, Meter, Tally
from stuart.debug import keep_secret
from stuart.errors import ModelError, StuartError
from stuart.events import Event, EventBus, Notice
from stuart.lab.baseline import PlainProject, whole_files
from stuart.lab.isolation import conceal, require_sandbox
from stuart.lab.job import Job, ProblemResult
from stuart.lab.padding import padding
from stuart.lab.problem import Files
from stuart.lab.profiles import write_files
from stuart.lab.scoring import Score, blobs, score
from stuart.llm.connect import connect
from stuart.llm.messages import Model, Reply, Request, message_tokens, request_tokens
from stuart.person import Person, always
from stuart.records.tree import Tree
from stuart.settings import Settings
from stuart.sync.importing import import_folder
from stuart.sync.setup import init
from stuart.workspace.workspace import Workspace


@dataclass
class _Ending:
    """With no `solution` there is nothing to score, and `reason` says why."""

    status: str
    solution: Tree | None = None
    reason: str = ""
    attempts: int = 0


@dataclass
class Observer:
    """Stands before the model and hears every event, so that no ending loses the figures."""

    settings: Settings
    transcript: Transcript
    usage: Tally = field(default_factory=Tally)
    largest_request: int = 0
    rejected_calls: int = 0
    notices: dict[str, None] = field(default_factory=dict)
    failure: ModelError | None = None

    @classmethod
    def writing_to(cls, folder: Path, settings: Settings) -> "Observer":
        keep_secret(settings.api_key)
        return cls(settings, Transcript(folder))

    def __post_init__(self) -> None:
        self._model: Model = connect(self.settings, self)

    def __call__(self, event: Event) -> None:
        self.transcript(event)
        if isinstance(event, Notice):
            self.notices[event.text] = None
        self.rejected_calls += isinstance(event, ToolUsed) and not event.ok

    def complete(self, request: Request) -> Reply:
        try:
            reply = self._model.complete(request)
        except ModelError as error:
            self.failure = error
            raise
        read = reply.prompt_tokens or request_tokens(request)
        self.usage.add(read, reply.completion_tokens or message_tokens(reply), reply.cost)
        self.largest_request = max(self.largest_request, read)
        return reply

    def meter(self, max_steps: int) -> Meter:
        return Meter(self, max_steps, self.settings.max_tokens, self.settings.max_cost)


def attempt(job: Job) -> ProblemResult:
    """The hidden tests reach the disk only after the agent's project and processes are gone."""
    problem, conditions, began = job.problem, job.conditions, time.monotonic()
    require_sandbox(conditions.settings)
    start = padding(conditions.pad, conditions.seed) | problem.start
    with TemporaryDirectory(prefix="stuart-eval-") as name:
        folder = Path(name).resolve()
        observer = Observer.writing_to(folder, conditions.settings)
        if conditions.baseline:
            ending = _with_whole_files(job, start, observer)
        else:
            ending = _with_ask(job, start, observer, folder)
        observer.transcript.write(f"# Ended as {ending.status}\n\n{ending.reason}")
        transcript = observer.transcript.path.read_text(encoding="utf-8")
    if observer.failure or ending.solution is None:
        scored = Score(str(observer.failure or ending.reason or ending.status))
    else:
        scored = score(problem, ending.solution, conditions.settings, conditions.concealed)
    return ProblemResult(
        id=problem.id,
        difficulty=problem.difficulty,
        outcome="server_failure" if observer.failure else "passed" if scored.passed else "failed",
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


def _with_ask(job: Job, start: Files, observer: Observer, folder: Path) -> _Ending:
    conditions = job.conditions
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
    try:
        import_folder(workspace)
        conceal(workspace.executor, conditions.concealed)
        try:
            result = pipeline.ask(workspace, job.problem.request, observer, events, options, person)
        except StuartError as error:
            return _Ending("stopped", reason=str(error))
        if result.status != "committed":
            return _Ending(result.status, reason=result.reason, attempts=result.attempts)
        return _Ending(result.status, Tree.of(workspace.committed.files()), "", result.attempts)
    finally:
        workspace.close()


def _with_whole_files(job: Job, start: Files, observer: Observer) -> _Ending:
    """Whatever was written is scored, as it would be left in a user's files."""
    project, meter = PlainProject(dict(start)), observer.meter(job.conditions.max_steps)
    try:
        status = "done" if whole_files(project, job.problem, meter, observer) else "gave_up"
    except CapReached as cap:
        status, reason = "gave_up", f"The baseline stopped at {cap}."
        observer(Notice(reason))
        if project.files == start:
            return _Ending(status, reason=reason)
    except ModelError:
        return _Ending("failed")
    return _Ending(status, Tree.of(blobs(project.files).values()), attempts=1)
