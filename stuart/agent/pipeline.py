"""An ask, from its text to one commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from stuart.agent.after_the_plan import add_repair_if_red, add_task_for_gaps, refactor
from stuart.agent.conflicts import redo_conflicts
from stuart.agent.decisions import NoPlan
from stuart.agent.events import PlanProgress, Replied
from stuart.agent.explaining import answer
from stuart.agent.issue_text import commit_message
from stuart.agent.journal import DRAFT_ADVICE, Journal, approval_advice
from stuart.agent.judging import judge_with_strength
from stuart.agent.options import AskOptions, AskResult
from stuart.agent.planning import Planning, Unplanned, reads_as_question
from stuart.agent.preflight import name_unknown_prices, require_an_environment
from stuart.agent.profile import Briefing, profile_for
from stuart.agent.roles import Roles
from stuart.agent.side_by_side import run_side_by_side
from stuart.agent.state import TaskState
from stuart.agent.stepwise.switch import StepwiseSwitch
from stuart.agent.stepwise.task import StepwiseTask
from stuart.agent.stops import CannotSee, GiveUp, Replan, Unfinished
from stuart.agent.task import TaskRun
from stuart.agent.usage import CapReached, Meter
from stuart.agent.views import Views
from stuart.agent.waves import next_wave
from stuart.errors import ModelError, Refused, StuartError
from stuart.events import Event, EventBus
from stuart.gate.digest import digest
from stuart.llm.messages import Model, NoTools
from stuart.person import Person
from stuart.records.changes import unified_diff
from stuart.store.details import Details
from stuart.store.history import Origin
from stuart.sync.drift import Outdated
from stuart.wording import listed
from stuart.workspace import committing
from stuart.workspace.disk import start_from_disk, take_in_saved_files
from stuart.workspace.workspace import ConflictingDraft, Workspace

# How often a commit is tried again, because a person has saved or committed meanwhile.
_COMMIT_RETRIES = 3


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
        with workspace.drafting():
            start_from_disk(workspace)
            with _begun(workspace, text, model, events, options, person) as running:
                return running.run(running.commit)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Interrupted. {DRAFT_ADVICE}") from None


def prepare(
    workspace: Workspace,
    text: str,
    model: Model,
    events: EventBus,
    options: AskOptions,
    person: Person,
    *,
    runs_whole_suite: bool,
) -> AskResult:
    """Run an ask on a pinned draft, and leave it `drafted` for whoever lands it."""
    with (
        workspace.drafting(),
        _begun(workspace, text, model, events, options, person, runs_whole_suite) as running,
    ):
        return running.run(running.hand_over)


@contextmanager
def _begun(
    workspace: Workspace,
    text: str,
    model: Model,
    events: EventBus,
    options: AskOptions,
    person: Person,
    runs_whole_suite: bool = True,
) -> Iterator["_Ask"]:
    journal, settings = Journal(workspace, text, options, events), workspace.settings
    caps = (options.max_steps, settings.max_tokens, settings.max_cost)
    meter, profile = Meter(model, *caps, journal.state.usage), profile_for(options)
    roles = Roles(workspace, meter, profile, person, Views(workspace), events, runs_whole_suite)
    if not options.resume:
        roles.require_room(journal.state.text)
    running = _Ask(roles, journal, options)
    with events.subscribed(running.watch_branch), events.subscribed(journal.record):
        yield running


class _Ask:
    """The steps of one ask: plan, do each task, refactor if asked to, and commit."""

    def __init__(self, roles: Roles, journal: Journal, options: AskOptions) -> None:
        self._roles, self._journal, self._options = roles, journal, options
        self._workspace, self._person, self._emit = roles.workspace, roles.person, roles.emit
        self._state, self._switch = journal.state, StepwiseSwitch(roles, journal)
        self._planning = Planning(roles, journal, self._switch, asks_person=options.interactive)
        left, self._head = self._state.left_branch, self._workspace.base.head
        self._branch = self._workspace.branch() if left is None else left

    def watch_branch(self, event: Event) -> None:
        """Stop before a reply is acted on, so that the draft stays that of the first branch."""
        if isinstance(event, Replied):
            self._workspace.require_branch(self._branch)

    def run(self, finish: Callable[[], AskResult]) -> AskResult:
        end = self._journal.end
        self._journal.save()
        try:
            self._workspace.require_branch(self._branch)
            with self._caught_up():
                self._get_a_plan()
                if self._options.plan_only:
                    advice = "`stuart ask --resume` carries out this plan."
                    return end("planned", f"{self._planning.text()}\n{advice}")
                self._planning.get_approved()
                self._do_tasks()
                if self._state.refactor:
                    refactor(self._roles, self._journal)
                if self._state.thorough:
                    self._close_gaps()
            return finish()
        except Unplanned as stop:
            return end(stop.ending.status, stop.ending.text)
        except CannotSee as stop:
            text = digest(replace(stop.verdict, untested=(), removed=()))
            return end("failed", text, StuartError.exit_code, verdict=stop.verdict)
        except GiveUp as stop:
            return end("gave_up", f"Gave up. {str(stop).rstrip('.')}.")
        except CapReached as cap:
            return end("gave_up", f"Stopped at {cap}.")
        except (ModelError, Refused) as error:
            has_left = self._workspace.branch() != self._branch
            self._state.left_branch = self._branch if has_left else None
            return end("failed", str(error), error.exit_code)
        except KeyboardInterrupt:
            self._journal.save()
            self._journal.remember("interrupted")
            raise

    @contextmanager
    def _caught_up(self) -> Iterator[None]:
        """Bring a named draft to the newest state, and keep it there while the roles work."""
        with self._workspace.pinned():
            if self._workspace.layout.draft_name and self._state.tasks:
                redo_conflicts(self._roles, self._journal)
            self._head = self._workspace.base.head
            yield

    def _get_a_plan(self) -> None:
        """A question needs no test to run, so for what reads as one that check comes second."""
        roles, state = self._roles, self._state
        is_checked_later = not state.tasks and reads_as_question(state.text)
        if not (self._options.plan_only or is_checked_later):
            require_an_environment(roles, state)
        name_unknown_prices(roles, state)
        try:
            if not state.tasks:
                self._planning.plan()
        except Unplanned as stop:
            if stop.ending.status != "answered":
                raise
            briefing = Briefing(state.text, earlier=state.earlier)
            text, _ = answer(roles, briefing, tuple(state.with_names))
            raise Unplanned(NoPlan("answered", text)) from None
        if is_checked_later and not self._options.plan_only:
            require_an_environment(roles, state)

    def _do_tasks(self) -> None:
        state = self._state
        replans_left = self._roles.profile.strategy.replans
        if state.finished == len(state.tasks):
            add_repair_if_red(self._roles, self._journal)
        while state.finished < len(state.tasks):
            self._show_progress()
            if self._did_a_wave():
                continue
            try:
                self._do_task()
            except Replan as replan:
                if not replans_left:
                    raise GiveUp(f"No plan worked. {replan}") from None
                replans_left -= 1
                self._planning.replan(str(replan))
            else:
                state.finished, state.current = state.finished + 1, TaskState()
                self._journal.save()
        self._show_progress()

    def _did_a_wave(self) -> bool:
        state = self._state
        if not self._options.side_by_side or len(wave := next_wave(state)) < 2:
            return False
        if self._switch.applies_to_task():
            return False
        run_side_by_side(self._roles, self._journal, wave)
        if state.finished == len(state.tasks):
            add_repair_if_red(self._roles, self._journal)
        return True

    def _do_task(self) -> None:
        roles, journal = self._roles, self._journal
        if not (was_stepwise := self._switch.applies_to_task()):
            try:
                return TaskRun(roles, journal).run()
            except (Unfinished, NoTools) as trouble:
                self._switch.fall_back(trouble)
        with self._switch.trying():
            return StepwiseTask(roles, journal).run(may_be_done=was_stepwise)

    def _show_progress(self) -> None:
        state = self._state
        self._emit(PlanProgress(tuple(task.title for task in state.tasks), state.finished))

    def _close_gaps(self) -> None:
        """Send the survivors and the untested changes back to the tester, once."""
        workspace, state, green = self._workspace, self._state, self._workspace.draft
        verdict = judge_with_strength(self._roles, state.aim)
        state.thorough = False
        if not add_task_for_gaps(self._journal, verdict):
            return
        try:
            self._do_tasks()
        except (GiveUp, CapReached):
            # A new test that fails may have found a fault, so only an idle tester is passed over.
            if green.tree.differences(workspace.tree):
                raise
            del state.tasks[state.finished :]

    def hand_over(self) -> AskResult:
        self._require_a_change()
        return self._journal.end("drafted", "The draft is ready to land.")

    def commit(self) -> AskResult:
        """Commit, on top of whatever has been saved or committed meanwhile."""
        self._follow_others()
        for _ in range(_COMMIT_RETRIES):
            try:
                return self._commit()
            except (Outdated, ConflictingDraft, GiveUp):
                if not self._follow_others():
                    raise
        return self._commit()

    def _follow_others(self) -> bool:
        workspace = self._workspace
        workspace.require_branch(self._branch)
        take_in_saved_files(workspace, is_under_way=True)
        if has_moved := workspace.base.head != self._head:
            # A merge may be red, and then the coder gets a task to mend it.
            with self._caught_up():
                self._do_tasks()
        return has_moved

    def _require_a_change(self) -> None:
        if not self._workspace.draft.paths:
            raise GiveUp("The tasks ended without changing anything")

    def _commit(self) -> AskResult:
        workspace, state, draft = self._workspace, self._state, self._workspace.draft
        end = self._journal.end
        self._require_a_change()
        diff = unified_diff(draft.base, draft.tree)
        options = self._options
        if not options.commit or (options.interactive and not self._person.approve_diff(diff)):
            verdict = judge_with_strength(self._roles, state.aim)
            text = f"The draft is green, and not committed: {digest(verdict)}"
            return end("drafted", "\n".join([text, *state.left_out, DRAFT_ADVICE]), verdict=verdict)
        git_head = workspace.repository and workspace.repository.resolve("HEAD")
        attempt = committing.commit(
            workspace,
            commit_message(state.text),
            approve=self._person.approve_tests,
            origin=Origin.ASK,
            details=Details(ask=state.summary()),
            aim=state.aim,
        )
        verdict = attempt.verdict
        if attempt.needs_approval:
            return end("needs_approval", approval_advice(verdict), verdict=verdict)
        if verdict.unseen:
            raise CannotSee(verdict)
        if attempt.commit is None:
            raise GiveUp(digest(verdict, limit=300))
        head, *notes = digest(verdict, is_committed=True).split("\n")
        repository = workspace.repository
        if repository and (head_now := repository.resolve("HEAD")) not in (None, git_head):
            head += f". In git it is {str(head_now)[:7]}"
        if edited := attempt.commit.details.own_edits:
            notes.append(f"Your own edits to {listed(edited)} are in this git commit too.")
        text = "\n".join([f"Committed {attempt.commit.id}: {head}.", *notes, *state.left_out])
        return end("committed", text, diff=attempt.diff, commit=attempt.commit.id, verdict=verdict)
