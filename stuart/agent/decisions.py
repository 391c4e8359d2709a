"""What the roles decide, and the closing tools that they call to say it and end their turn."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stuart.errors import Refused
from stuart.results import Result

MAX_TASKS = 20
T = TypeVar("T", covariant=True)

Assumptions = tuple[str, ...]
NextStep = Literal["retry", "fix_tests", "replan", "give_up"]


class Task(BaseModel, frozen=True):
    title: str = Field(min_length=1, max_length=200)
    detail: str = ""
    kind: Literal["feature", "fix", "chore", "test"] = "feature"
    after: tuple[int, ...] | None = None


@dataclass(frozen=True)
class CodeSelection:
    names: tuple[str, ...] = ()
    interface: str = ""
    outdated_tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ruling:
    action: NextStep
    note: str


@dataclass(frozen=True)
class Decision(Result, Generic[T]):
    """What a closing tool returns. It ends the role's turn."""

    value: T
    assumptions: tuple[str, ...] = ()


@dataclass(frozen=True)
class NoPlan:
    """The planner's other endings, each by the status that it gives the ask."""

    status: Literal["declined", "answered", "needs_answer"]
    text: str = ""


def submit_plan(
    _: object, tasks: list[Task], assumptions: Assumptions = ()
) -> Decision[list[Task]]:
    """Give the plan."""
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise Refused(f"Give 1 to {MAX_TASKS} tasks, or call decline.")
    for number, task in enumerate(tasks, 1):
        if not all(1 <= earlier < number for earlier in task.after or ()):
            raise Refused(f"Task {number} can only be after earlier tasks, numbered from 1.")
    return Decision(tasks, assumptions, text="Planned.")


def decline(_: object, reason: str) -> Decision[NoPlan]:
    """Turn the request down, and say what the user can do instead."""
    return Decision(NoPlan("declined", f"Declined: {reason}"), text="Declined.")


def explain(_: object) -> Decision[NoPlan]:
    """Hand a question about the project to someone who can read its code."""
    return Decision(NoPlan("answered"), text="Handed on.")


def clarify(_: object, question: str) -> Decision[NoPlan]:
    """Ask the user one question, with the choices."""
    if not question.strip():
        raise Refused("The question is empty.")
    return Decision(NoPlan("needs_answer", question.strip()), text="Asked.")


def answer(_: object, text: str) -> Decision[str]:
    """Give the answer, in Markdown."""
    if not text.strip():
        raise Refused("The answer is empty.")
    return Decision(text, text="Answered.")


def select(
    _: object,
    names: list[str],
    interface: str = "",
    outdated_tests: tuple[str, ...] = (),
    assumptions: Assumptions = (),
) -> Decision[CodeSelection]:
    """End the architect's turn."""
    selection = CodeSelection(tuple(names), interface, outdated_tests)
    return Decision(selection, assumptions, text="Selected.")


def done(_: object, summary: str = "", assumptions: Assumptions = ()) -> Decision[str]:
    """End your turn, in the same reply as your last edits."""
    return Decision(summary, assumptions, text="Done.")


def lesson(_: object, text: str) -> Decision[str]:
    """Give the lesson."""
    return Decision(text, text="Noted.")


def verdict(_: object, action: NextStep, note: str = "") -> Decision[Ruling]:
    """Give your decision. This ends your turn."""
    return Decision(Ruling(action, note), text="Decided.")
