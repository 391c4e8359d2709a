"""What the roles decide, and the closing tools that they call to say it and end their turn."""

from dataclasses import dataclass
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stuart.errors import Refused
from stuart.results import Result

MAX_TASKS = 20
T = TypeVar("T", covariant=True)

Assumptions = Annotated[
    tuple[str, ...],
    "What you decided that the user left open and may want otherwise. Default: none.",
]
NextStep = Literal["retry", "fix_tests", "replan", "give_up"]


class Task(BaseModel, frozen=True):
    title: str = Field(min_length=1, max_length=200)
    detail: str = Field(
        default="", description="All that is needed to do it: names, behaviour, examples."
    )
    kind: Literal["feature", "fix", "chore", "test"] = "feature"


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
    _: object, tasks: Annotated[list[Task], "In order."], assumptions: Assumptions = ()
) -> Decision[list[Task]]:
    """Give the plan."""
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise Refused(f"Give 1 to {MAX_TASKS} tasks, or call decline.")
    return Decision(tasks, assumptions, text="Planned.")


def decline(
    _: object, reason: Annotated[str, "Why, and what the user can do instead."]
) -> Decision[NoPlan]:
    """Turn the request down."""
    return Decision(NoPlan("declined", f"Declined: {reason}"), text="Declined.")


def explain(_: object) -> Decision[NoPlan]:
    """The request is a question about the project. Hand it to someone who can read the code."""
    return Decision(NoPlan("answered"), text="Handed on.")


def clarify(
    _: object, question: Annotated[str, "One question, with the choices."]
) -> Decision[NoPlan]:
    """Ask the user something that the code cannot tell."""
    if not question.strip():
        raise Refused("The question is empty.")
    return Decision(NoPlan("needs_answer", question.strip()), text="Asked.")


def answer(_: object, text: Annotated[str, "In Markdown."]) -> Decision[str]:
    """Give the answer. This ends your turn."""
    if not text.strip():
        raise Refused("The answer is empty.")
    return Decision(text, text="Answered.")


def select(
    _: object,
    names: Annotated[list[str], "The existing records that the coder must read or change."],
    interface: Annotated[str, "Stubs of what to add or change, each under its module's name."] = "",
    outdated_tests: Annotated[
        tuple[str, ...], "Existing tests that expect what the task changes. Default: none."
    ] = (),
    assumptions: Assumptions = (),
) -> Decision[CodeSelection]:
    """Hand the task on. This ends your turn."""
    selection = CodeSelection(tuple(names), interface, outdated_tests)
    return Decision(selection, assumptions, text="Selected.")


def done(
    _: object, summary: Annotated[str, "One line."] = "", assumptions: Assumptions = ()
) -> Decision[str]:
    """End your turn. It can follow your edits in the same reply."""
    return Decision(summary, assumptions, text="Done.")


def lesson(_: object, text: Annotated[str, "The cause, and what to do instead."]) -> Decision[str]:
    """Give the lesson."""
    return Decision(text, text="Noted.")


def verdict(
    _: object, action: NextStep, note: Annotated[str, "For whoever acts on it."] = ""
) -> Decision[Ruling]:
    """Give your decision. This ends your turn."""
    return Decision(Ruling(action, note), text="Decided.")
