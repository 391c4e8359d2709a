"""One ask's work in its own draft, up to a draft that is ready to land."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from stuart.agent import pipeline
from stuart.agent.events import ToolUsed, TurnStarted
from stuart.agent.options import AskOptions
from stuart.agent.state import saved_state
from stuart.errors import StuartError
from stuart.events import Emit, Event, EventBus
from stuart.llm.back_off import BackOff
from stuart.llm.connect import OnDemand, connect
from stuart.llm.messages import Model, Reply, Request, Traits, request_tokens, traits_of
from stuart.person import Person
from stuart.threads import in_background
from stuart.workspace.workspace import Base, Workspace

Permit = Callable[[int], None]
"""Called with the size of each request. It raises if the queue is to send no more."""


class AskJob(NamedTuple):
    """A draft that `was_red` when it came to land is mended against the whole suite."""

    ask_id: str
    text: str
    draft: str
    was_red: bool
    allow_install: bool
    profile: Path | None


class Ending(NamedTuple):
    """`status` is an ask's, and `transcript` a path."""

    status: str
    reason: str = ""
    transcript: str = ""


class Workers(Protocol):
    @property
    def width(self) -> int:
        """How many asks to keep going at once."""

    def catch_up(self) -> None:
        """Have the asks that start from now on work on the newest state."""

    def start(self, job: AskJob, emit: Emit) -> Future[Ending]:
        """Any thread may call this. When the work ends, the draft's folder here has it."""

    def close(self) -> None: ...


class Threads:
    def __init__(
        self, workspace: Workspace, width: int, model: Model | None, permit: Permit
    ) -> None:
        self._workspace, self.width, self._model, self._permit = workspace, width, model, permit
        self._back_off = BackOff()
        self.catch_up()

    def catch_up(self) -> None:
        base = self._workspace.base
        self._newest = base.tree.stamps, base.commit_ids

    def start(self, job: AskJob, emit: Emit) -> Future[Ending]:
        stamps, commit_ids = self._newest

        def run(job: AskJob) -> Ending:
            events = EventBus(emit)
            own = self._workspace.with_draft(job.draft, events)
            model = self._model or configured_model(own, events, self._back_off)
            base = Base(own.store.tree_of(stamps), commit_ids)
            return work(job, own, base, Permitted(model, self._permit), events)

        return in_background(run, job)

    def close(self) -> None:
        pass


def role_at_work(event: Event) -> str:
    """Who works from this event on. Empty if the event does not say."""
    match event:
        case TurnStarted(role):
            return role
        case ToolUsed(tool="done", ok=True):
            return "gate"
        case _:
            return ""


def configured_model(workspace: Workspace, emit: Emit, back_off: BackOff) -> Model:
    """The configured model, connected at its first request: a resumed ask may make none."""
    return OnDemand(lambda: connect(workspace.settings, emit, back_off))


def work(job: AskJob, workspace: Workspace, base: Base, model: Model, events: EventBus) -> Ending:
    is_begun = saved_state(workspace.layout) is not None
    options = AskOptions(resume=is_begun, profile=job.profile)
    text = "" if is_begun else job.text
    person = Person().allowing(test_changes=False, install=job.allow_install)
    try:
        with closing(workspace), workspace.pinned(base):
            result = pipeline.prepare(
                workspace, text, model, events, options, person, runs_whole_suite=job.was_red
            )
    except StuartError as error:
        return Ending("failed", str(error))
    return Ending(result.status, result.text, result.transcript)


@dataclass(frozen=True)
class Permitted:
    """A model whose every request must first pass `permit`."""

    model: Model
    permit: Permit

    def complete(self, request: Request) -> Reply:
        self.permit(request_tokens(request))
        return self.model.complete(request)

    def traits(self, role: str) -> Traits:
        return traits_of(self.model, role)
