"""What goes into an ask besides its text, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from stuart.gate.verdict import Blind, Survivor
from stuart.results import NOT_IN_JSON, to_json
from stuart.store.details import AskUsage, PlannedTask

Status = Literal[
    "committed",
    "drafted",
    "planned",
    "answered",
    "needs_approval",
    "needs_answer",
    "declined",
    "gave_up",
    "failed",
]


@dataclass(frozen=True)
class AskOptions:
    """An ask's flags. `iterations` and `samples` default to the profile's.

    Tasks run `side_by_side` only for a model that takes requests at once, in any order.
    """

    with_names: Sequence[str] = ()
    checks: Sequence[str] = ()
    iterations: int | None = None
    samples: int | None = None
    max_steps: int = 200
    refactor: bool = False
    plan_only: bool = False
    commit: bool = True
    resume: bool = False
    interactive: bool = False
    profile: Path | None = None
    thorough: bool = False
    follow_up: bool = False
    side_by_side: bool = False


@dataclass(frozen=True)
class AskResult:
    """`text` says how it ended and what to do next. `exit_code` is the command line's.

    `reason` is why an ask stopped short, without the advice. `untested`, `survivors` and `blind`
    are as a commit's. `assumptions` were decided without the user. `pull_request` is an address.
    """

    status: Status
    text: str
    exit_code: int
    usage: AskUsage = field(default_factory=AskUsage)
    plan: list[PlannedTask] = field(default_factory=list)
    diff: str = ""
    commit: str | None = None
    attempts: int = 0
    rejected_calls: int = 0
    transcript: str = ""
    reason: str = field(default="", metadata=NOT_IN_JSON)
    untested: list[str] = field(default_factory=list)
    survivors: list[Survivor] = field(default_factory=list)
    blind: list[Blind] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    pull_request: str | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def error(self) -> str:
        return "" if self.ok else self.text

    def as_json(self) -> dict[str, Any]:
        return dict(to_json(self))
