"""`stuart queue`."""

from dataclasses import replace
from pathlib import Path

from stuart.agent.options import AskOptions
from stuart.agent.profile import profile_for
from stuart.errors import StuartError
from stuart.events import EventBus
from stuart.extras import require
from stuart.llm.connect import connect
from stuart.llm.messages import Model
from stuart.person import Person
from stuart.queue.backlog import open_backlog
from stuart.queue.coordinator import Coordinator, QueueOptions
from stuart.queue.file import asks_in
from stuart.queue.results import QueueResult, result_of
from stuart.queue.work import Permit, Threads, Workers
from stuart.sync.checkout import PATIENCE_S
from stuart.workspace.disk import start_from_disk
from stuart.workspace.workspace import Workspace

USUAL_JOBS, MAX_JOBS = 4, 64


def queue(
    workspace: Workspace,
    file: Path | None,
    options: QueueOptions,
    person: Person,
    events: EventBus,
    *,
    resume: bool,
    jobs: int | None,
    scheduler: str | None,
    model: Model | None,
) -> QueueResult:
    if workspace.layout.draft_name:
        raise StuartError("A queue names its own drafts.", "Leave out --draft.")
    if not 1 <= (USUAL_JOBS if jobs is None else jobs) <= MAX_JOBS:
        raise StuartError(f"Give 1 to {MAX_JOBS} jobs.")
    if min(options.max_tokens, options.max_cost) <= 0:
        raise StuartError("A cap must be more than 0.")
    texts = asks_in(file, events) if file else None
    if scheduler and (model or options.profile):
        raise StuartError("A profile or a model object cannot be sent to a cluster. Leave it out.")
    # A bad profile or model is refused now, and not by each ask.
    profile_for(AskOptions(profile=options.profile))
    if not (scheduler or model or resume):
        connect(workspace.settings)

    def open_workers(permit: Permit) -> Workers:
        if not scheduler:
            return Threads(workspace, jobs or USUAL_JOBS, model, permit)
        require("--scheduler", "distributed", "distributed>=2025.1")
        from stuart.queue.cluster import DaskWorkers

        return DaskWorkers(workspace, scheduler, jobs, permit)

    try:
        with workspace.locked("queue.lock", "the queue", 1):
            with workspace.writing(PATIENCE_S):
                start_from_disk(workspace)
                backlog = open_backlog(workspace, texts, resume=resume)
            coordinator = Coordinator(workspace, backlog, options, person, events)
            try:
                coordinator.run(open_workers)
            except StuartError as error:
                if all(entry.status == "waiting" for entry in backlog.entries):
                    raise
                result = result_of(backlog, str(error))
                # Even if every ask has landed.
                said = result.error or str(error)
                return replace(result, ok=False, error=said, exit_code=error.exit_code)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Interrupted. The same command with --resume goes on.") from None
    return result_of(backlog, coordinator.stopped_for)
