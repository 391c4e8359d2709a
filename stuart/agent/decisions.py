"""What the roles decide, and the closing tools that they call to say it and end their turn."""

from dataclasses import dataclass
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from stuart.errors import Refused
from stuart.results import Result

MAX_TASKS = 20
T = TypeVar("T", covariant=True)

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


def submit_plan(_: object, tasks: Annotated[list[Task], "In order."]) -> Decision[list[Task]]:
    """Give the plan."""
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise Refused(f"Give 1 to {MAX_TASKS} tasks, or call decline.")
    return Decision(tasks, text="Planned.")


def decline(
    _: object, reason: Annotated[str, "Why, and what the user can do instead."]
) -> Decision[str]:
    """Turn the request down."""
    return Decision(reason, text="Declined.")


def select(
    _: object,
    names: Annotated[list[str], "The existing records that the coder must read or change."],
    interface: Annotated[str, "Stubs of what to add or change, each under its module's name."] = "",
    outdated_tests: Annotated[
        tuple[str, ...], "Existing tests that expect what the task changes. Default: none."
    ] = (),
) -> Decision[CodeSelection]:
    """Hand the task on. This ends your turn."""
    return Decision(CodeSelection(tuple(names), interface, outdated_tests), text="Selected.")


def done(_: object, summary: Annotated[str, "One line."] = "") -> Decision[str]:
    """End your turn. It can follow your edits in the same reply."""
    return Decision(summary, text="Done.")


def lesson(_: object, text: Annotated[str, "The cause, and what to do instead."]) -> Decision[str]:
    """Give the lesson."""
    return Decision(text, text="Noted.")


def verdict(
    _: object, action: NextStep, note: Annotated[str, "For whoever acts on it."] = ""
) -> Decision[Ruling]:
    """Give your decision. This ends your turn."""
    return Decision(Ruling(action, note), text="Decided.")
