"""One problem to attempt, and what came of it. Both are plain JSON, so that they can travel."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from stuart.agent.usage import Tally
from stuart.lab.problem import Files, Problem
from stuart.settings import Settings

# These change where a model is reached and how long it is waited for, but not what it answers.
_INCIDENTAL = {"base_url", "api_key", "request_timeout", "sandbox"}


class Conditions(BaseModel, frozen=True):
    """What all the attempts of a run share. `profile` holds the files of a profile's folder."""

    settings: Settings
    profile: Files = {}
    baseline: Literal["whole-files"] | None = None
    pad: int = 0
    seed: int = 0
    max_steps: int = 200
    concealed: tuple[Path, ...] = ()

    def identity(self) -> dict[str, Any]:
        """What must be the same for results to be counted together. It holds no secret."""
        own = self.model_dump(mode="json", exclude={"settings", "concealed"})
        return own | self.settings.model_dump(mode="json", exclude=_INCIDENTAL)


class Job(BaseModel, frozen=True):
    problem: Problem
    conditions: Conditions


class ProblemResult(BaseModel, frozen=True):
    """`status` is how the ask ended, and `reason` why the problem did not pass.

    `largest_request` is in prompt tokens.
    """

    id: str
    difficulty: str
    outcome: Literal["passed", "failed", "server_failure"]
    status: str
    reason: str = ""
    failed_tests: tuple[str, ...] = ()
    attempts: int = 0
    rejected_calls: int = 0
    usage: Tally = Field(default_factory=Tally)
    largest_request: int = 0
    seconds: float = 0
    notices: tuple[str, ...] = ()
    transcript: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def is_scored(self) -> bool:
        return self.outcome != "server_failure"
