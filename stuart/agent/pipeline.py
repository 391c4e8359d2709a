"""An ask, from its text to one commit."""

from contextlib import suppress

from stuart.agent.events import PlanProgress
from stuart.agent.journal import KEPT, Journal
from stuart.agent.judging import judge
from stuart.agent.options import AskOptions, AskResult, Status
from stuart.agent.plan import Selection, Task
from stuart.agent.profile import Briefing, profile_for
from stuart.agent.roles import Roles
from stuart.agent.state import TaskState
from stuart.agent.task import GiveUp, Replan, TaskRun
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


def ask(
    workspace: Workspace,
    text: str,
    model: Model,
    events: EventBus,
    options: AskOptions,
    person: Person,
) -> AskResult:
    """Run the pipeline. A broken set-up raises StuartError; any other end is in the result.

    The agent reports to `events`. The transcript takes in all that anything else sends there too.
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
        raise KeyboardInterrupt(f"Interrupted. {KEPT}") from None


class _Ask:
    """The steps of one ask. A step that returns a result ends it."""

    def __init__(self, roles: Roles, journal: Journal, options: AskOptions) -> None:
        self._roles, self._journal, self._options = roles, journal, options
        self._workspace, self._person, self._emit = roles.workspace, roles.person, roles.emit
        self._state = journal.state

    def run(self) -> AskResult:
        self._journal.save()
        try:
            ended = None if self._state.tasks else self._plan()
            return ended or self._offer_plan() or self._work() or self._commit()
        except GiveUp as stop:
            return self._stop("gave_up", f"Gave up. {str(stop).rstrip('.')}.")
        except CapReached as cap:
            return self._stop("gave_up", f"Stopped at {cap}.")
        except (ModelError, Refused) as error:
            return self._stop("failed", str(error), error.exit_code)
        except KeyboardInterrupt:
            self._journal.save()
            raise

    def _plan(self, note: str = "") -> AskResult | None:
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
            return self._decline(f"Declined: {tasks}")
        state.tasks, state.current = [*finished, *tasks], TaskState()
        self._journal.save()
        return None

    def _offer_plan(self) -> AskResult | None:
        state = self._state
        listing = "\n".join(
            f"{number}. {task.title} ({task.kind})\n   {task.detail}".rstrip()
            for number, task in enumerate(state.tasks, 1)
        )
        if self._options.plan_only:
            text = f"{listing}\n`stuart ask --resume` carries out this plan."
            return self._journal.end("planned", text)
        must_ask = self._options.interactive and state.finished < len(state.tasks)
        if must_ask and not self._person.approve_plan(listing):
            return self._decline("The plan was not approved. Ask again, in other words.")
        return None

    def _work(self) -> AskResult | None:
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
                if ended := self._replan(str(replan)):
                    return ended
            else:
                state.finished, state.current = state.finished + 1, TaskState()
                self._journal.save()
        self._show_progress()
        if state.refactor:
            self._refactor()
        return None

    def _show_progress(self) -> None:
        state = self._state
        self._emit(PlanProgress(tuple(one.title for one in state.tasks), state.finished))

    def _replan(self, note: str) -> AskResult | None:
        """The failed task's work stays until there is a plan to take its place."""
        start = self._journal.task_start()
        if ended := self._plan(note):
            return ended
        self._journal.go_back_to(start, "planner", "The failed task's work")
        return self._offer_plan()

    def _add_repair_if_red(self) -> None:
        """A finished draft can have turned red while the ask was stopped."""
        state, workspace = self._state, self._workspace
        if not judge(workspace, self._emit, whole=True, checks=state.checks).ok:
            changed = self._roles.views.changed_since(workspace.committed)
            self._journal.begin_task()
            state.tasks.append(_REPAIR)
            state.current = TaskState(selection=Selection(tuple(changed)), is_done_if_green=True)

    def _refactor(self) -> None:
        workspace, state = self._workspace, self._state
        green, is_better = workspace.draft, False
        approved = set(workspace.gate.test_changes(committing.candidate_of(green)))
        names = self._roles.views.changed_since(green.base)
        try:
            with suppress(CapReached):
                if self._roles.write_code(Briefing(state.text), names, role="refactorer"):
                    verdict = judge(workspace, self._emit, whole=True, checks=state.checks)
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
            return end("drafted", f"The draft is green, and not committed. {KEPT}")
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

    def _decline(self, text: str) -> AskResult:
        if self._workspace.has_draft:
            return self._stop("declined", text)
        return self._journal.end("declined", text)

    def _stop(self, status: Status, text: str, exit_code: int | None = None) -> AskResult:
        if self._workspace.has_draft:
            way_on = f"Nothing was committed. {KEPT}"
        else:
            way_on = "Nothing was changed; `stuart ask --resume` tries again."
        return self._journal.end(status, text, exit_code, advice=way_on)
