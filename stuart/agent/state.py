"""How far an ask has come. It is saved at every step, so that `--resume` repeats nothing."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from stuart.agent.plan import Selection, Task
from stuart.agent.usage import Usage
from stuart.errors import StuartError
from stuart.layout import write_atomically
from stuart.store.details import PlannedTask


class TaskState(BaseModel):
    """The task in hand.

    A green draft shows that it is done only once its new tests have failed or a coder has
    finished: a chore's draft is green before anyone has begun.
    """

    selection: Selection | None = None
    has_tests: bool = False
    is_done_if_green: bool = False
    lessons: list[str] = []


class AskState(BaseModel):
    text: str
    with_names: list[str] = []
    checks: list[str] = []
    refactor: bool = False
    tasks: list[Task] = []
    finished: int = 0
    current: TaskState = Field(default_factory=TaskState)
    has_draft: bool = False
    attempts: int = 0
    resumed: bool = False
    usage: Usage = Field(default_factory=Usage)

    @classmethod
    def load(cls, path: Path) -> "AskState":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            raise StuartError('There is no ask to resume. Start one: `stuart ask "..."`.') from None

    def plan(self) -> list[PlannedTask]:
        return [PlannedTask(task.model_dump()) for task in self.tasks]

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())
