"""How far an ask has come."""

from contextlib import suppress

from pydantic import BaseModel, Field, ValidationError

from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.issue_text import defused, issue_numbers, own_words
from stuart.agent.usage import Usage
from stuart.layout import Layout
from stuart.store.details import AskSummary, PlannedTask
from stuart.wording import title_of
from stuart.workspace.committing import Aim


class TaskState(BaseModel):
    """How far the current task has come.

    A chore's draft is green before any work, so `is_done_if_green` is set only once the new tests
    have failed or a coder has finished. `conflict` is the diff of code that gave way to a commit.
    """

    selection: CodeSelection | None = None
    is_tester_done: bool = False
    has_tests: bool = False
    is_done_if_green: bool = False
    lessons: list[str] = []
    conflict: str = ""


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
        return [PlannedTask(task.model_dump(mode="json", exclude_none=True)) for task in self.tasks]

    def summary(self) -> AskSummary:
        """What history keeps of the ask."""
        summary = AskSummary(
            plan=self.plan(),
            usage=self.usage.report(),
            attempts=self.attempts,
            rejected_calls=self.usage.rejected_calls,
            resumed=self.resumed,
            assumptions=self.assumptions,
        )
        if issue_numbers(self.text):
            # The issue may have dictated them to a model.
            summary["assumptions"] = list(map(defused, self.assumptions))
        # "No, the other way" and a pasted traceback make poor titles.
        elif self.is_follow_up or self.was_corrected or title_of(self.text).endswith((":", "...")):
            summary["title"] = title_of(self.tasks[0].title)
        return summary

    def take_over(self, stopped: "AskState") -> None:
        """Become one ask with the one whose draft this goes on from."""
        self.text = f"{stopped.text}\n\nThen: {self.text}"
        self.tasks, self.finished = stopped.tasks[: stopped.finished], stopped.finished
        self.checks = list(dict.fromkeys([*stopped.checks, *self.checks]))
        self.assumptions = [*stopped.assumptions, *self.assumptions]
        self.to_mend = [*stopped.to_mend, *self.to_mend]
        self.left_out, self.attempts = stopped.left_out, stopped.attempts
        self.usage.include(stopped.usage)


def saved_state(layout: Layout) -> AskState | None:
    with suppress(FileNotFoundError, ValidationError):
        return AskState.model_validate_json(layout.stopped_ask.read_bytes())
    return None
