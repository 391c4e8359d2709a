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
    """A role began its turn. `prompt` leaves out any conversation that it continues."""

    role: str
    prompt: str


@dataclass(frozen=True)
class Replied(Event):
    """The model replied. `usage` is the total for the ask so far.

    `prompt_estimate` is the request's size in tokens, for a server that gives none.
    """

    role: str
    reply: Reply
    usage: AskUsage
    prompt_estimate: int = 0


@dataclass(frozen=True)
class ToolUsed(Event):
    """`subject` is the name, query or command that the tool was given."""

    role: str
    tool: str
    ok: bool
    text: str
    is_edit: bool = False
    subject: str = ""


@dataclass(frozen=True)
class Remark(Event):
    """Something that a role or the gate concluded."""

    speaker: str
    text: str


@dataclass(frozen=True)
class Assumed(Event):
    """A role decided something that the user left open."""

    role: str
    text: str
