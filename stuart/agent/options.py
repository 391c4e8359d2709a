"""What goes into an ask besides its text, and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Status = Literal[
    "committed", "drafted", "planned", "needs_approval", "declined", "gave_up", "failed"
]


@dataclass(frozen=True)
class Options:
    """`iterations` and `samples` default to the profile's. `max_steps` caps requests."""

    with_names: Sequence[str] = ()
    checks: Sequence[str] = ()
    iterations: int | None = None
    samples: int | None = None
    max_steps: int = 200
    refactor: bool = False
    plan_only: bool = False
    commit: bool = True
    resume: bool = False
    profile: Path | None = None


@dataclass(frozen=True)
class Person:
    """The decisions that are never a model's. By default nobody is there to allow anything."""

    approve_tests: Callable[[Sequence[str], str], bool] = lambda names, diff: False
    approve_install: Callable[[str], bool] = lambda requirement: False
    approve_plan: Callable[[str], bool] = lambda plan: True
    approve_diff: Callable[[str], bool] = lambda diff: True


@dataclass(frozen=True)
class AskResult:
    """`text` says how it ended and what to do next. `exit_code` is the command line's."""

    status: Status
    text: str
    exit_code: int
    usage: dict[str, Any] = field(default_factory=dict)
    plan: list[dict[str, str]] = field(default_factory=list)
    diff: str = ""
    commit: str | None = None
    attempts: int = 0
    rejected_calls: int = 0
    transcript: str = ""
