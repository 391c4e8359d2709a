"""A queue's asks and how far each has come. It is saved, so that `--resume` can go on."""

import os
from collections.abc import Mapping, Sequence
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


class BacklogEntry(BaseModel):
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
        return QueuedAsk(
            text=self.text,
            status=self.status,
            commit=self.commit,
            draft=self.draft,
            role=self.role if self.status == "working" else "",
            reason=self.reason,
            whole_suite=self.whole_suite,
            usage=self.usage.report(),
        )


class Backlog(BaseModel):
    """It began on `branch`, when `head` was the last commit."""

    branch: str
    head: str | None
    entries: list[BacklogEntry] = []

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
    if earlier and resume:
        workspace.require_branch(earlier.branch)
        landed = _landed(earlier, workspace)
        _catch_up(earlier, workspace, landed)
        if texts is not None:
            _set_asks(earlier, texts, {*workspace.layout.draft_names, *landed})
        return earlier
    if texts is None:
        problem = "There is no queue to resume." if resume else "The queue has no asks."
        raise StuartError(problem, "Give a file of them, as in `stuart queue backlog.md`.")
    if earlier and _could_land_twice(earlier, texts):
        raise Refused(
            "A queue with some of these asks was stopped, and they could land twice.",
            f"Add --resume, or delete {workspace.layout.state / _FILE} to start again.",
        )
    backlog = Backlog(branch=workspace.branch(), head=workspace.store.head())
    _set_asks(backlog, texts, set(workspace.layout.draft_names))
    return backlog


def _could_land_twice(earlier: Backlog, texts: Sequence[str]) -> bool:
    was_stopped = any(entry.status in UNDER_WAY for entry in earlier.entries)
    return was_stopped and not {entry.text for entry in earlier.entries}.isdisjoint(texts)


def _set_asks(backlog: Backlog, texts: Sequence[str], drafts_in_use: set[str]) -> None:
    """A text that the backlog has keeps its entry. Any other gets a draft with a new name."""
    taken = drafts_in_use | {entry.draft for entry in backlog.entries}
    names = (name for number in count(1) if (name := f"{_PREFIX}{number}") not in taken)
    unused: dict[str, list[BacklogEntry]] = {}
    for entry in reversed(backlog.entries):
        unused.setdefault(entry.text, []).append(entry)
    backlog.entries = [
        unused[text].pop() if unused.get(text) else BacklogEntry(text=text, draft=next(names))
        for text in texts
    ]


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


def _catch_up(backlog: Backlog, workspace: Workspace, landed: Mapping[str, Commit]) -> None:
    """Set each ask's status by what is now in history and in its draft."""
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
