"""How far an ask has come."""

from pydantic import BaseModel, Field

from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.issue_text import own_words
from stuart.agent.usage import Usage
from stuart.store.details import PlannedTask
from stuart.workspace.committing import Aim


class TaskState(BaseModel):
    """How far the current task has come.

    A chore's draft is green before any work, so `is_done_if_green` is set only once the new tests
    have failed or a coder has finished.
    """

    selection: CodeSelection | None = None
    has_tests: bool = False
    is_done_if_green: bool = False
    lessons: list[str] = []


class AskState(BaseModel):
    """It is saved at every step, so that `--resume` repeats nothing.

    A follow-up holds the stopped ask that it `amends` until it has a plan, as it may be a question.
    """

    text: str
    with_names: list[str] = []
    checks: list[str] = []
    to_mend: list[str] = []
    doubted: list[str] = []
    refactor: bool = False
    thorough: bool = False
    stepwise: bool = False
    left_out: list[str] = []
    tasks: list[Task] = []
    finished: int = 0
    current: TaskState = Field(default_factory=TaskState)
    has_draft: bool = False
    attempts: int = 0
    resumed: bool = False
    usage: Usage = Field(default_factory=Usage)
    assumptions: list[str] = []
    is_follow_up: bool = False
    was_corrected: bool = False
    left_branch: str | None = None
    earlier: str = ""
    amends: "AskState | None" = None

    @property
    def aim(self) -> Aim:
        return Aim(own_words(self.text), tuple(self.checks), frozenset(self.to_mend))

    def plan(self) -> list[PlannedTask]:
        return [PlannedTask(task.model_dump()) for task in self.tasks]

    def take_over(self, stopped: "AskState") -> None:
        """Become one ask with the one whose draft this goes on from."""
        self.text = f"{stopped.text}\n\nThen: {self.text}"
        self.tasks, self.finished = stopped.tasks[: stopped.finished], stopped.finished
        self.checks = list(dict.fromkeys([*stopped.checks, *self.checks]))
        self.assumptions = [*stopped.assumptions, *self.assumptions]
        self.to_mend = [*stopped.to_mend, *self.to_mend]
        self.left_out, self.attempts = stopped.left_out, stopped.attempts
        self.usage.include(stopped.usage)
