"""The progress of an ask."""

from dataclasses import dataclass

from stuart.events import Event
from stuart.llm.messages import Reply
from stuart.store.details import AskUsage


@dataclass(frozen=True)
class PlanProgress(Event):
    """The tasks' titles, of which the first `finished` are done."""

    titles: tuple[str, ...]
    finished: int


@dataclass(frozen=True)
class TurnStarted(Event):
    """A role began a fresh conversation."""

    role: str
    prompt: str


@dataclass(frozen=True)
class Replied(Event):
    """The model replied. `usage` is the total for the ask so far."""

    role: str
    reply: Reply
    usage: AskUsage


@dataclass(frozen=True)
class ToolUsed(Event):
    role: str
    tool: str
    ok: bool
    text: str
    is_edit: bool = False


@dataclass(frozen=True)
class Remark(Event):
    """Something that a role or the gate concluded."""

    speaker: str
    text: str
