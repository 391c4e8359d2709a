"""From a request to a plan that may be carried out, or to the reason why there is none."""

import re
from dataclasses import replace

from stuart.agent.decisions import NoPlan, Task
from stuart.agent.journal import Journal
from stuart.agent.profile import Briefing
from stuart.agent.roles import Roles
from stuart.agent.state import TaskState
from stuart.agent.stepwise.switch import StepwiseSwitch, whole_ask
from stuart.agent.stops import Unfinished
from stuart.agent.waves import in_waves
from stuart.debug import without_secrets
from stuart.llm.messages import NoTools

_QUESTION = re.compile(
    r"\s*(?:(?:how|what|why|where|which|who|explain|describe|tell me)\b"
    r"|(?:when|is|are|does|did|do)\b[^\n]*\?\s*\Z)",
    re.IGNORECASE,
)


class Unplanned(Exception):
    """The ask ends with no plan, or with one that the person turned down."""

    def __init__(self, ending: NoPlan) -> None:
        self.ending = ending


def reads_as_question(text: str) -> bool:
    """A guess, for where the planner has not been asked."""
    return bool(_QUESTION.match(text))


class Planning:
    def __init__(
        self, roles: Roles, journal: Journal, switch: StepwiseSwitch, *, asks_person: bool
    ) -> None:
        self._roles, self._journal, self._state = roles, journal, journal.state
        self._switch, self._asks_person = switch, asks_person

    def plan(self, note: str = "", correction: str = "") -> None:
        """Plan what is left to do."""
        state = self._state
        titles = tuple(task.title for task in state.tasks[: state.finished])
        briefing = Briefing(state.text, finished=titles, checks=tuple(state.checks), note=note)
        tasks = self._tasks(replace(briefing, earlier=state.earlier, correction=correction))
        if isinstance(tasks, NoPlan):
            raise Unplanned(tasks)
        stopped, state.amends = state.amends, None
        if stopped and stopped.has_draft and self._roles.workspace.draft.paths:
            state.take_over(stopped)
        state.tasks, state.current = in_waves(state.tasks[: state.finished], tasks), TaskState()
        self._journal.save()

    def _tasks(self, briefing: Briefing) -> list[Task] | NoPlan:
        if not self._switch.skips_planner():
            try:
                if (planned := self._roles.plan(briefing)) is None:
                    raise Unfinished("The planner gave no usable plan")
                return planned
            except (Unfinished, NoTools) as trouble:
                self._switch.fall_back(trouble, "planner")
        text = self._state.text
        return NoPlan("answered") if reads_as_question(text) else [whole_ask(text)]

    def text(self) -> str:
        return "\n".join(
            f"{number}. {task.title} ({task.kind})\n   {task.detail}".rstrip()
            for number, task in enumerate(self._state.tasks, 1)
        )

    def get_approved(self) -> None:
        """A person's correction becomes part of the request, and the plan is made again."""
        state = self._state
        while self._asks_person and state.finished < len(state.tasks):
            answer = self._roles.person.approve_plan(self.text())
            if not answer:
                raise Unplanned(
                    NoPlan("declined", "The plan was not approved. Ask again, in other words.")
                )
            if not isinstance(answer, str):
                return
            state.text += f"\n\n{without_secrets(answer)}"
            state.assumptions, state.was_corrected = [], True
            self.plan(correction=f"{self.text()}\n\nThe user: {without_secrets(answer)}")

    def replan(self, note: str) -> None:
        """Plan again. The failed task's work is dropped only once there is a new plan."""
        start = self._journal.task_start()
        self.plan(note)
        self._journal.go_back_to(start, "planner", "The failed task's work")
        self.get_approved()
