"""What the roles decide, and the closing calls through which they say it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from stuart.errors import Refused
from stuart.tools.tool import ToolResult

MAX_TASKS = 20
Action = Literal["retry", "fix_tests", "replan", "give_up"]


class Task(BaseModel, frozen=True):
    title: str = Field(min_length=1, max_length=200)
    detail: str = Field(
        default="", description="All that is needed to do it: names, behaviour, examples."
    )
    kind: Literal["feature", "fix", "chore", "test"] = "feature"


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...] = ()
    interface: str = ""
    outdated_tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ruling:
    action: Action
    note: str


def submit_plan(_: object, tasks: Annotated[list[Task], "In order."]) -> ToolResult:
    """Give the plan."""
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise Refused(f"Give 1 to {MAX_TASKS} tasks, or call decline.")
    return ToolResult(True, "Planned.", {"tasks": tasks})


def decline(
    _: object, reason: Annotated[str, "Why, and what the user can do instead."]
) -> ToolResult:
    """Turn the request down."""
    return ToolResult(True, "Declined.", {"reason": reason})


def select(
    _: object,
    names: Annotated[list[str], "The existing records that the coder must read or change."],
    interface: Annotated[str, "Stubs of what to add or change, each under its module's name."] = "",
    outdated_tests: Annotated[
        tuple[str, ...], "Existing tests that expect what the task changes. Default: none."
    ] = (),
) -> ToolResult:
    """Hand the task on. This ends your turn."""
    selection = Selection(tuple(names), interface, outdated_tests)
    return ToolResult(True, "Selected.", {"selection": selection})


def done(_: object, summary: Annotated[str, "One line."] = "") -> ToolResult:
    """End your turn. It can follow your edits in the same reply."""
    return ToolResult(True, "Done.", {"summary": summary})


def lesson(_: object, text: Annotated[str, "The cause, and what to do instead."]) -> ToolResult:
    """Give the lesson."""
    return ToolResult(True, "Noted.", {"text": text})


def verdict(
    _: object, action: Action, note: Annotated[str, "For whoever acts on it."] = ""
) -> ToolResult:
    """Give your decision. This ends your turn."""
    return ToolResult(True, "Decided.", {"ruling": Ruling(action, note)})
