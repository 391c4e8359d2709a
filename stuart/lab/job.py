"""One problem to attempt, and its result. Both serialise to JSON, to be sent to a cluster."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from stuart.agent.usage import Tally
from stuart.errors import StuartError
from stuart.lab.other_agent import OtherAgent
from stuart.lab.problem import AnyProblem, Files
from stuart.settings import Settings

Baseline = Literal["whole-files", "plain"]
ProblemOutcome = Literal["passed", "failed", "server_failure", "setup_error", "capped"]


class SetUpError(StuartError):
    """A problem could not be attempted or judged, which is no fault of the agent's."""


class Conditions(BaseModel, frozen=True):
    """What all the attempts of a run share. `profile` holds the files of a profile's folder."""

    settings: Settings
    profile: Files = {}
    baseline: Baseline | None = None
    agent: OtherAgent | None = None
    allow_install: bool = False
    pad: int = 0
    seed: int = 0
    max_steps: int = 200
    hidden_paths: tuple[Path, ...] = ()


class Job(BaseModel, frozen=True):
    """`allowance` is the dollars that the run's cap leaves for this job.

    `folder` is where a problem in checkpoints keeps its work.
    """

    problem: AnyProblem
    conditions: Conditions
    allowance: float | None = None
    folder: Path | None = None


class ProblemResult(BaseModel, frozen=True):
    """`status` is how the ask ended, and `reason` why the problem did not pass.

    `largest_request` is in prompt tokens. It and `usage` are None for another agent. Every request
    was made between `started` and `ended`. `transcript` is emptied once it is saved as a file.

    Each of `checkpoints` is a result of its own, and `code` the folder with what the agent left.
    """

    id: str
    difficulty: str
    outcome: ProblemOutcome
    status: str
    reason: str = ""
    failed_tests: tuple[str, ...] = ()
    tests_passed: int = 0
    tests_total: int = 0
    attempts: int = 0
    rejected_calls: int = 0
    usage: Tally | None = Field(default_factory=Tally)
    largest_request: int | None = 0
    seconds: float = 0
    started: datetime | None = None
    ended: datetime | None = None
    checkpoints: tuple["ProblemResult", ...] = ()
    code: Path | None = None
    notices: tuple[str, ...] = ()
    transcript: str = ""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def is_scored(self) -> bool:
        return self.outcome in ("passed", "failed")

    def cost_since(self, moment: datetime | None) -> float:
        """The known cost, without that of checkpoints which were finished before `moment`."""
        if self.checkpoints:
            return sum(checkpoint.cost_since(moment) for checkpoint in self.checkpoints)
        is_earlier = moment and self.started and self.started < moment
        return 0 if is_earlier or not self.usage else self.usage.cost or 0
