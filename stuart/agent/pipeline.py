"""An ask, from its text to one commit."""

from contextlib import suppress
from dataclasses import replace
from typing import get_args

from stuart.agent.aims import tests_to_mend
from stuart.agent.decisions import CodeSelection, Task
from stuart.agent.events import PlanProgress
from stuart.agent.journal import DRAFT_ADVICE, Journal, TaskState
from stuart.agent.options import AskOptions, AskResult
from stuart.agent.profile import Briefing, profile_for
from stuart.agent.roles import Roles
from stuart.agent.stepwise.switch import Switch, whole_ask
from stuart.agent.stepwise.task import StepwiseTask
from stuart.agent.task import CannotSee, GiveUp, Replan, TaskRun, Unfinished, judge
from stuart.agent.usage import CapReached, Meter
from stuart.agent.views import Views
from stuart.errors import ModelError, Refused, StuartError
from stuart.events import EventBus, Notice
from stuart.gate.digest import digest
from stuart.gate.pytest.outcomes import family_of
from stuart.gate.verdict import Verdict
from stuart.llm.messages import Model, NoTools, tokens_in
from stuart.person import Person
from stuart.records.changes import unified_diff
from stuart.settings import Role
from stuart.store.details import AskSummary, Details
from stuart.store.history import Origin
from stuart.workspace import committing
from stuart.workspace.workspace import Workspace

_LIKELY_HITS, _GAPS_SHOWN = 10, 12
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
            if not options.resume:
                _require_room(journal.state.text, roles)
            with events.subscribed(journal.record):
                return _Ask(roles, journal, options).run()
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Interrupted. {DRAFT_ADVICE}") from None


def _require_room(text: str, roles: Roles) -> None:
    if tokens_in(text) > (most := roles.room("planner").cap // 2):
        raise StuartError(
            f"The ask is over {most:,} tokens, half of context_tokens. Split it, "
            "or raise that with `stuart config context_tokens N`."
        )


class _Ask:
    """The steps of one ask: plan, do each task, refactor if asked to, and commit."""

    def __init__(self, roles: Roles, journal: Journal, options: AskOptions) -> None:
        self._roles, self._journal, self._options = roles, journal, options
        self._workspace, self._person, self._emit = roles.workspace, roles.person, roles.emit
        self._state, self._switch = journal.state, Switch(roles, journal)

    def run(self) -> AskResult:
        end = self._journal.end
        self._journal.save()
        try:
            if not self._options.plan_only:
                self._require_an_environment()
            if self._needs_a_model():
                self._name_unknown_prices()
            if not self._state.tasks:
                self._plan()
            if self._options.plan_only:
                advice = "`stuart ask --resume` carries out this plan."
                return end("planned", f"{self._plan_text()}\n{advice}")
            self._get_plan_approved()
            self._do_tasks()
            if self._state.refactor:
                self._refactor()
            if self._state.thorough:
                self._close_gaps()
            return self._commit()
        except _Declined as refusal:
            return end("declined", str(refusal))
        except CannotSee as stop:
            text = digest(replace(stop.verdict, untested=(), removed=()))
            return end("failed", text, StuartError.exit_code, verdict=stop.verdict)
        except GiveUp as stop:
            return end("gave_up", f"Gave up. {str(stop).rstrip('.')}.")
        except CapReached as cap:
            return end("gave_up", f"Stopped at {cap}.")
        except (ModelError, Refused) as error:
            return end("failed", str(error), error.exit_code)
        except KeyboardInterrupt:
            self._journal.save()
            raise

    def _require_an_environment(self) -> None:
        """Stop before any request if the gate could not see the code that the ask is about."""
        workspace, state = self._workspace, self._state
        tree = workspace.committed
        hits = workspace.index.search(tree, state.text[:1000], _LIKELY_HITS)
        given = [target.path for target in self._roles.views.locate_all(state.with_names)]
        code = [hit.path for hit in hits if not self._roles.views.is_test(hit.path)]
        verdict = workspace.gate.before_a_change(tree, given or code[:1])
        failing = [
            *verdict.failed,
            *verdict.known_failures,
            *(entry.test for entry in verdict.blind),
        ]
        state.to_mend = state.to_mend or tests_to_mend(state.text, failing)
        is_blind = any(family_of(entry.test) not in state.to_mend for entry in verdict.unseen)
        # A stopped ask's draft may already bring what is missing.
        if is_blind and not workspace.draft.paths:
            raise CannotSee(verdict)

    def _needs_a_model(self) -> bool:
        """As far as is known: a resumed ask may have only its gate and its commit left."""
        state = self._state
        return not state.tasks or state.finished + state.current.is_done_if_green < len(state.tasks)

    def _name_unknown_prices(self) -> None:
        models = (self._roles.traits(role) for role in get_args(Role) if role != "meta")
        if names := list(dict.fromkeys(model.name for model in models if model.lacks_price)):
            most = self._workspace.settings.max_tokens
            self._emit(
                Notice(
                    f"No price is known for {', '.join(names)}. Unless the server gives one, "
                    f"--max-cost cannot stop this ask; --max-tokens ({most:,}) does."
                )
            )

    def _plan(self, note: str = "") -> None:
        """Plan what is left to do."""
        state = self._state
        finished = state.tasks[: state.finished]
        titles = tuple(task.title for task in finished)
        briefing = Briefing(state.text, finished=titles, checks=tuple(state.checks), note=note)
        tasks: list[Task] | str = [whole_ask(state.text)]
        if not self._switch.skips_planner():
            try:
                if (planned := self._roles.plan(briefing)) is None:
                    raise Unfinished("The planner gave no usable plan")
                tasks = planned
            except (Unfinished, NoTools) as trouble:
                self._switch.turn(trouble, "planner")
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
        state = self._state
        replans_left = self._roles.profile.strategy.replans
        if state.finished == len(state.tasks):
            self._add_repair_if_red()
        while state.finished < len(state.tasks):
            self._show_progress()
            try:
                self._do_task()
            except Replan as replan:
                if not replans_left:
                    raise GiveUp(f"No plan worked. {replan}") from None
                replans_left -= 1
                self._replan(str(replan))
            else:
                state.finished, state.current = state.finished + 1, TaskState()
                self._journal.save()
        self._show_progress()

    def _do_task(self) -> None:
        roles, journal = self._roles, self._journal
        if not (was_stepwise := self._switch.applies_to_task()):
            try:
                return TaskRun(roles, journal).run()
            except (Unfinished, NoTools) as trouble:
                self._switch.turn(trouble)
        with self._switch.trying():
            return StepwiseTask(roles, journal).run(may_be_done=was_stepwise)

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
        if not judge(self._roles, state.aim, whole=True).ok:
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
            with suppress(CapReached, NoTools):
                if self._roles.write_code(Briefing(state.text), names, role="refactorer"):
                    verdict = judge(self._roles, state.aim, whole=True)
                    is_better = verdict.ok and approved.issuperset(verdict.test_changes)
        finally:
            if not is_better:
                self._journal.go_back_to(green, "refactorer", "The refactoring")
        state.refactor = False

    def _close_gaps(self) -> None:
        """Send the survivors and the untested changes back to the tester, once."""
        workspace, state, green = self._workspace, self._state, self._workspace.draft
        verdict = self._with_strength(judge(self._roles, state.aim, whole=True))
        survivors, state.thorough = verdict.strength.survivors[:_GAPS_SHOWN], False
        gaps = [f"- No test runs {name}." for name in verdict.untested[:_GAPS_SHOWN]]
        gaps += [
            f"- The tests pass with this mistake in {one.name}: {one.mutation}" for one in survivors
        ]
        if not gaps:
            return
        names = dict.fromkeys([*verdict.untested[:_GAPS_SHOWN], *(one.name for one in survivors)])
        detail = "\n".join(["Add tests of the requested behaviour that close these gaps.", *gaps])
        self._journal.begin_task()
        state.tasks.append(Task(title="Strengthen the tests", detail=detail, kind="test"))
        state.current = TaskState(selection=CodeSelection(tuple(names)))
        try:
            self._do_tasks()
        except (GiveUp, CapReached):
            # A new test that fails may have found a fault, so only an idle tester is passed over.
            if green.tree.differences(workspace.tree):
                raise
            del state.tasks[state.finished :]

    def _with_strength(self, verdict: Verdict) -> Verdict:
        candidate = committing.candidate_of(self._workspace.draft)
        return replace(verdict, strength=self._workspace.gate.strength(candidate, verdict))

    def _commit(self) -> AskResult:
        workspace, state, draft = self._workspace, self._state, self._workspace.draft
        end = self._journal.end
        if not draft.paths:
            raise GiveUp("The tasks ended without changing anything")
        diff = unified_diff(draft.base, draft.tree)
        options = self._options
        if not options.commit or (options.interactive and not self._person.approve_diff(diff)):
            verdict = self._with_strength(judge(self._roles, state.aim, whole=True))
            text = f"The draft is green, and not committed: {digest(verdict)}"
            return end("drafted", "\n".join([text, *state.left_out, DRAFT_ADVICE]), verdict=verdict)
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
            aim=state.aim,
        )
        verdict = attempt.verdict
        if attempt.needs_approval:
            command = "stuart ask --resume --allow-test-changes"
            text = f"The draft is green, but {committing.awaiting_approval(verdict)}."
            return end("needs_approval", f"{text} To accept it, run `{command}`.", verdict=verdict)
        if verdict.unseen:
            raise CannotSee(verdict)
        if attempt.commit is None:
            raise GiveUp(digest(verdict, limit=300))
        head, *notes = digest(verdict, is_committed=True).split("\n")
        text = "\n".join([f"Committed {attempt.commit.id}: {head}.", *notes, *state.left_out])
        return end("committed", text, diff=attempt.diff, commit=attempt.commit.id, verdict=verdict)
