"""An ask, from its text to one commit."""

from contextlib import suppress

from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.events import PlanProgress
from stuart.agent.journal import DRAFT_ADVICE, Journal, TaskState
from stuart.agent.options import AskOptions, AskResult
from stuart.agent.profile import Briefing, profile_for
from stuart.agent.roles import Roles
from stuart.agent.task import GiveUp, Replan, TaskRun, judge
from stuart.agent.usage import CapReached, Meter
from stuart.agent.views import Views
from stuart.errors import ModelError, Refused
from stuart.events import EventBus
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Candidate
from stuart.llm.messages import Model
from stuart.person import Person
from stuart.records.changes import unified_diff
from stuart.store.details import AskSummary, Details
from stuart.store.history import Origin
from stuart.workspace import committing
from stuart.workspace.workspace import Workspace

_REPAIR = Task(
    title="Make the tests pass",
    detail="The work for the request is in place, but the failures below remain. Fix the code.",
    kind="chore",
)


class _Declined(Exception):
    """The planner turned the request down, or the person did not approve the plan."""


def ask(
    workspace: Workspace,
    text: str,
    model: Model,
    events: EventBus,
    options: AskOptions,
    person: Person,
) -> AskResult:
    """Run the pipeline. A broken set-up raises StuartError; any other end is in the result.

    Progress goes to `events`. The transcript records every event there, the gate's included.
    """
    try:
        with workspace.writing():
            journal, settings = Journal(workspace, text, options, events), workspace.settings
            caps = (options.max_steps, settings.max_tokens, settings.max_cost)
            meter = Meter(model, *caps, journal.state.usage)
            roles = Roles(workspace, meter, profile_for(options), person, Views(workspace), events)
            with events.subscribed(journal.record):
                return _Ask(roles, journal, options).run()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Interrupted. {DRAFT_ADVICE}") from None


class _Ask:
    """The steps of one ask: plan, do each task, refactor if asked to, and commit."""

    def __init__(self, roles: Roles, journal: Journal, options: AskOptions) -> None:
        self._roles, self._journal, self._options = roles, journal, options
        self._workspace, self._person, self._emit = roles.workspace, roles.person, roles.emit
        self._state = journal.state

    def run(self) -> AskResult:
        end = self._journal.end
        self._journal.save()
        try:
            if not self._state.tasks:
                self._plan()
            if self._options.plan_only:
                advice = "`stuart ask --resume` carries out this plan."
                return end("planned", f"{self._plan_text()}\n{advice}")
            self._get_plan_approved()
            self._do_tasks()
            return self._commit()
        except _Declined as refusal:
            return end("declined", str(refusal))
        except GiveUp as stop:
            return end("gave_up", f"Gave up. {str(stop).rstrip('.')}.")
        except CapReached as cap:
            return end("gave_up", f"Stopped at {cap}.")
        except (ModelError, Refused) as error:
            return end("failed", str(error), error.exit_code)
        except KeyboardInterrupt:
            self._journal.save()
            raise

    def _plan(self, note: str = "") -> None:
        """Plan what is left to do."""
        state = self._state
        finished = state.tasks[: state.finished]
        titles = tuple(task.title for task in finished)
        briefing = Briefing(state.text, finished=titles, checks=tuple(state.checks), note=note)
        tasks = self._roles.plan(briefing)
        if tasks is None:
            raise GiveUp(
                "The planner gave no usable plan. The model may be too weak for tool calls"
            )
        if isinstance(tasks, str):
            raise _Declined(f"Declined: {tasks}")
        state.tasks, state.current = [*finished, *tasks], TaskState()
        self._journal.save()

    def _plan_text(self) -> str:
        return "\n".join(
            f"{number}. {task.title} ({task.kind})\n   {task.detail}".rstrip()
            for number, task in enumerate(self._state.tasks, 1)
        )

    def _get_plan_approved(self) -> None:
        must_ask = self._options.interactive and self._state.finished < len(self._state.tasks)
        if must_ask and not self._person.approve_plan(self._plan_text()):
            raise _Declined("The plan was not approved. Ask again, in other words.")

    def _do_tasks(self) -> None:
        state, workspace = self._state, self._workspace
        replans_left = self._roles.profile.strategy.replans
        # A broken environment should stop the ask now, before it has cost much.
        workspace.gate.judge(Candidate(workspace.committed, workspace.committed), whole=True)
        if state.finished == len(state.tasks):
            self._add_repair_if_red()
        while state.finished < len(state.tasks):
            self._show_progress()
            try:
                TaskRun(self._roles, self._journal).run()
            except Replan as replan:
                if not replans_left:
                    raise GiveUp(f"No plan worked. {replan}") from None
                replans_left -= 1
                self._replan(str(replan))
            else:
                state.finished, state.current = state.finished + 1, TaskState()
                self._journal.save()
        self._show_progress()
        if state.refactor:
            self._refactor()

    def _show_progress(self) -> None:
        state = self._state
        self._emit(PlanProgress(tuple(task.title for task in state.tasks), state.finished))

    def _replan(self, note: str) -> None:
        """Plan again. The failed task's work is dropped only once there is a new plan."""
        start = self._journal.task_start()
        self._plan(note)
        self._journal.go_back_to(start, "planner", "The failed task's work")
        self._get_plan_approved()

    def _add_repair_if_red(self) -> None:
        """Add a task to fix a finished draft that turned red while the ask was stopped."""
        state, workspace = self._state, self._workspace
        if not judge(self._roles, state.checks, whole=True).ok:
            changed = self._roles.views.changed_since(workspace.committed)
            self._journal.begin_task()
            state.tasks.append(_REPAIR)
            state.current = TaskState(
                selection=CodeSelection(tuple(changed)), is_done_if_green=True
            )

    def _refactor(self) -> None:
        workspace, state = self._workspace, self._state
        green, is_better = workspace.draft, False
        approved = set(workspace.gate.test_changes(committing.candidate_of(green)))
        names = self._roles.views.changed_since(green.base)
        try:
            with suppress(CapReached):
                if self._roles.write_code(Briefing(state.text), names, role="refactorer"):
                    verdict = judge(self._roles, state.checks, whole=True)
                    is_better = verdict.ok and approved.issuperset(verdict.test_changes)
        finally:
            if not is_better:
                self._journal.go_back_to(green, "refactorer", "The refactoring")
        state.refactor = False

    def _commit(self) -> AskResult:
        workspace, state, draft = self._workspace, self._state, self._workspace.draft
        end = self._journal.end
        if not draft.paths:
            raise GiveUp("The tasks ended without changing anything")
        diff = unified_diff(draft.base, draft.tree)
        options = self._options
        if not options.commit or (options.interactive and not self._person.approve_diff(diff)):
            return end("drafted", f"The draft is green, and not committed. {DRAFT_ADVICE}")
        summary = AskSummary(
            plan=state.plan(),
            usage=state.usage.report(),
            attempts=state.attempts,
            rejected_calls=state.usage.rejected_calls,
            resumed=state.resumed,
        )
        attempt = committing.commit(
            workspace,
            state.text,
            approve=self._person.approve_tests,
            origin=Origin.ASK,
            details=Details(ask=summary),
            commands=state.checks,
        )
        if attempt.needs_approval:
            command = "stuart ask --resume --allow-test-changes"
            changed = ", ".join(attempt.verdict.test_changes)
            text = f"The draft is green, but changes existing tests ({changed})."
            return end("needs_approval", f"{text} To accept it, run `{command}`.")
        if attempt.commit is None:
            raise GiveUp(digest(attempt.verdict, limit=300))
        text = f"Committed {attempt.commit.id}: {headline(attempt.verdict)}."
        return end("committed", text, diff=attempt.diff, commit=attempt.commit.id)
