"""A queue's asks and how far each has come. It is saved, so that `--resume` can go on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from pydantic import BaseModel, Field, ValidationError

from stuart.agent.state import saved_state
from stuart.agent.usage import Usage
from stuart.errors import Refused, StuartError
from stuart.layout import Layout, write_atomically
from stuart.store.details import AskUsage
from stuart.store.history import Commit
from stuart.workspace.workspace import Workspace

_FILE = "queue.json"
_PREFIX = "ask-"
UNDER_WAY = ("waiting", "working", "ready")


@dataclass(frozen=True)
class QueuedAsk:
    """`status` is waiting, working or ready, and in the end an ask's, or discarded.

    `role` is the one at work. `reason` says why it is not committed. `whole_suite` is false
    for a commit inside a batch.
    """

    text: str
    status: str
    commit: str | None
    draft: str
    role: str
    reason: str
    whole_suite: bool
    usage: AskUsage


class Entry(BaseModel):
    """`sent_back` counts the times that it was red or in conflict on the newest state."""

    text: str
    draft: str
    id: str = Field(default_factory=lambda: os.urandom(8).hex())
    status: str = "waiting"
    role: str = ""
    reason: str = ""
    commit: str | None = None
    whole_suite: bool = False
    sent_back: int = 0
    usage: Usage = Field(default_factory=Usage)

    def landed(self, commit: Commit) -> None:
        details = commit.details
        self.status, self.commit, self.reason = "committed", commit.id, ""
        self.whole_suite = not (details.tests and details.tests.commits_later)
        self.usage = Usage.of(details.ask.usage) if details.ask else self.usage

    def shown(self) -> QueuedAsk:
        role, usage = self.role * (self.status == "working"), self.usage.report()
        return QueuedAsk(
            self.text,
            self.status,
            self.commit,
            self.draft,
            role,
            self.reason,
            self.whole_suite,
            usage,
        )


class Backlog(BaseModel):
    """It began on `branch`, when `head` was the last commit."""

    branch: str
    head: str | None
    entries: list[Entry] = []

    def save(self, layout: Layout) -> None:
        write_atomically(layout.scratch(_FILE), self.model_dump_json().encode())

    def usage(self) -> Usage:
        total = Usage()
        for entry in self.entries:
            total.include(entry.usage)
        return total


def open_backlog(workspace: Workspace, texts: Sequence[str] | None, *, resume: bool) -> Backlog:
    """Resumed with `texts`, it keeps what it knows of each that it had before."""
    earlier = _saved(workspace.layout)
    known = earlier.entries if earlier else []
    if earlier and resume:
        workspace.require_branch(earlier.branch)
        _catch_up(earlier, workspace)
        if texts is None:
            return earlier
    elif texts is None:
        raise StuartError("There is no queue to resume." * resume or "Give a file of asks.")
    elif any(one.status in UNDER_WAY for one in known) and {one.text for one in known} & {*texts}:
        raise Refused(
            "A queue with some of these asks was stopped, and they could land twice.",
            f"Add --resume, or delete {workspace.layout.state / _FILE} to start again.",
        )
    backlog = earlier if earlier and resume else _new(workspace)
    taken = {*workspace.layout.draft_names, *(entry.draft for entry in backlog.entries)}
    taken |= _landed(backlog, workspace).keys()
    names = (name for number in count(1) if (name := f"{_PREFIX}{number}") not in taken)
    unused: dict[str, list[Entry]] = {}
    for entry in reversed(backlog.entries):
        unused.setdefault(entry.text, []).append(entry)
    backlog.entries = [
        unused[text].pop() if unused.get(text) else Entry(text=text, draft=next(names))
        for text in texts
    ]
    return backlog


def _new(workspace: Workspace) -> Backlog:
    return Backlog(branch=workspace.branch(), head=workspace.store.head())


def _saved(layout: Layout) -> Backlog | None:
    path = layout.state / _FILE
    try:
        return Backlog.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise StuartError(f"{path} is damaged.", "Delete it to start a new queue.") from None


def _landed(backlog: Backlog, workspace: Workspace) -> dict[str, Commit]:
    """History says what has landed: a kill can come before the backlog is saved."""
    ids = workspace.store.commit_ids()
    since = ids[ids.index(backlog.head) + 1 :] if backlog.head in ids else ids
    commits = workspace.store.commits(since)
    return {commit.details.draft: commit for commit in commits if commit.details.draft}


def _catch_up(backlog: Backlog, workspace: Workspace) -> None:
    landed = _landed(backlog, workspace)
    for entry in backlog.entries:
        if entry.status == "committed":
            continue
        layout = workspace.layout.with_draft(entry.draft)
        state = saved_state(layout)
        if commit := landed.get(entry.draft):
            entry.landed(commit)
            if state and state.text == entry.text:
                workspace.with_draft(entry.draft).forget_draft()
        elif state:
            entry.status, entry.usage, entry.reason = "waiting", state.usage, ""
        elif entry.usage.roles and not layout.draft_folder.exists():
            entry.status, entry.reason = "discarded", ""
        elif entry.status in UNDER_WAY or not entry.usage.roles:
            entry.status, entry.reason = "waiting", ""
