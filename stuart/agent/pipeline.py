"""An ask, from its text to one commit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from pydantic import ValidationError

from stuart.agent.events import PlanProgress, Remark, Replied, ToolUsed
from stuart.agent.judging import judge
from stuart.agent.options import AskResult, Options, Person, Status
from stuart.agent.plan import Selection, Task
from stuart.agent.profile import Briefing, Profile, Strategy
from stuart.agent.roles import Crew
from stuart.agent.state import AskState, TaskState
from stuart.agent.task import GiveUp, Replan, TaskRun
from stuart.agent.transcript import Transcript
from stuart.agent.usage import CapReached, Meter
from stuart.agent.views import Views
from stuart.errors import ModelError, Refused, StuartError
from stuart.events import Event
from stuart.gate.digest import digest, headline
from stuart.gate.verdict import Trial
from stuart.index.lookup import locate
from stuart.llm.messages import Model, tokens_in
from stuart.records.changes import unified_diff
from stuart.store.history import Origin
from stuart.workspace import committing
from stuart.workspace.workspace import StrandedDraft, Workspace

_KEPT = "`stuart diff` shows the draft; `stuart ask --resume` goes on; `stuart discard` drops it."
_REPAIR = Task(
    title="Make the tests pass",
    detail="The work for the request is in place, but the failures below remain. Fix the code.",
    kind="chore",
)


def ask(
    workspace: Workspace,
    text: str,
    model: Model,
    options: Options | None = None,
    person: Person | None = None,
) -> AskResult:
    """Run the pipeline. A broken set-up raises StuartError; any other end is in the result."""
    with workspace.writing():
        return _Ask(workspace, text, model, options or Options(), person or Person()).run()


class _Ask:
    def __init__(
        self, workspace: Workspace, text: str, model: Model, options: Options, person: Person
    ) -> None:
        settings, layout = workspace.settings, workspace.layout
        self._workspace, self._options, self._person = workspace, options, person
        self._state_path = layout.scratch("ask.json")
        secrets = (settings.api_key, os.environ.get("OPENAI_API_KEY"))
        self._transcript = Transcript(layout.scratch("transcripts"), secrets)
        self._state = self._resumed(text) if options.resume else self._begun(text)
        self._state.checks += (one for one in options.checks if one not in self._state.checks)
        self._state.refactor |= options.refactor
        caps = (options.max_steps, settings.max_tokens, settings.max_cost)
        meter = Meter(model, *caps, self._state.usage)
        self._crew = Crew(workspace, meter, _profile(options), person, Views(workspace))

    def run(self) -> AskResult:
        with self._recording():
            try:
                return self._plan() or self._work() or self._commit()
            except GiveUp as stop:
                return self._end("gave_up", f"Gave up. {str(stop).rstrip('.')}. {self._way_on()}")
            except CapReached as cap:
                return self._end("gave_up", f"Stopped at {cap}. {self._way_on()}")
            except (ModelError, Refused) as error:
                return self._end("failed", f"{error} {self._way_on()}", error.exit_code)

    def _begun(self, text: str) -> AskState:
        workspace = self._workspace
        text = self._transcript.redacted(text.encode(errors="replace").decode().strip())
        if not text:
            raise StuartError('The ask is empty. Say what you want: `stuart ask "add a discount"`.')
        if tokens_in(text) > (most := workspace.settings.context_tokens // 2):
            raise StuartError(
                f"The ask is over {most:,} tokens, half of context_tokens. Split it, "
                "or raise that with `stuart config context_tokens N`."
            )
        if workspace.draft.paths:
            raise Refused(f"There is uncommitted work. `stuart commit` commits it; {_KEPT}")
        names = [
            locate(workspace.tree, workspace.index, one).name for one in self._options.with_names
        ]
        return AskState(text=text, with_names=names)

    def _resumed(self, text: str) -> AskState:
        state = AskState.load(self._state_path)
        if text.strip() not in ("", state.text):
            raise StuartError("--resume goes on with the earlier ask. Leave out the new text.")
        if state.has_draft and not self._workspace.draft.paths:
            raise StuartError("That ask's draft has been committed or discarded. Ask again.")
        state.resumed = True
        return state

    @contextmanager
    def _recording(self) -> Iterator[None]:
        outer = self._workspace.emit

        def emit(event: Event) -> None:
            self._transcript(event)
            if isinstance(event, Replied) or (isinstance(event, ToolUsed) and event.is_edit):
                self._save()
            outer(event)

        self._workspace.emit = emit
        self._save()
        try:
            yield
        except KeyboardInterrupt:
            self._save()
            raise
        finally:
            self._workspace.emit = outer

    def _save(self) -> None:
        self._state.has_draft = self._workspace.has_draft
        self._state.save(self._state_path)

    @cached_property
    def _check_output(self) -> str:
        """What the `--check` commands say before any work is done."""
        workspace = self._workspace
        for command in self._state.checks:
            result = workspace.gate.bench.run(workspace.tree, ["sh", "-c", command])
            if result.exit_code:
                return f"$ {command}\n{result.output[-2000:]}"
        return ""

    def _plan(self, note: str = "") -> AskResult | None:
        """Plan what is left to do. A result means that the ask ends here."""
        state = self._state
        if state.tasks and not note:
            return None
        finished = state.tasks[: state.finished]
        titles = tuple(task.title for task in finished)
        briefing = Briefing(state.text, finished=titles, checks=tuple(state.checks), note=note)
        tasks = self._crew.plan(briefing)
        if tasks is None:
            raise GiveUp(
                "The planner gave no usable plan. The model may be too weak for tool calls"
            )
        if isinstance(tasks, str):
            return self._end("declined", f"Declined: {tasks}")
        state.tasks, state.current = [*finished, *tasks], TaskState()
        self._save()
        listing = "\n".join(
            f"{number}. {task.title} ({task.kind})\n   {task.detail}".rstrip()
            for number, task in enumerate(state.tasks, 1)
        )
        if self._options.plan_only:
            return self._end("planned", f"{listing}\n`stuart ask --resume` carries out this plan.")
        if not self._person.approve_plan(listing):
            return self._end("declined", "The plan was not approved. Ask again, in other words.")
        return None

    def _work(self) -> AskResult | None:
        state, workspace = self._state, self._workspace
        replans = self._crew.profile.strategy.replans
        # A broken environment should stop the ask now, before it has cost much.
        workspace.gate.judge(Trial(workspace.committed, workspace.committed), whole=True)
        while state.finished < len(state.tasks) or self._needs_repair():
            workspace.emit(PlanProgress(tuple(task.title for task in state.tasks), state.finished))
            task, start = state.tasks[state.finished], workspace.draft
            is_last = state.finished == len(state.tasks) - 1
            try:
                TaskRun(self._crew, state, task, self._save, is_last, self._check_output).run()
            except Replan as replan:
                if (replans := replans - 1) < 0:
                    raise GiveUp(f"No plan worked. {replan}") from None
                workspace.keep(start)
                if ended := self._plan(str(replan)):
                    return ended
                continue
            state.finished, state.current = state.finished + 1, TaskState()
            self._save()
            if is_last:
                break
        workspace.emit(PlanProgress(tuple(task.title for task in state.tasks), state.finished))
        if state.refactor:
            self._refactor()
        return None

    def _needs_repair(self) -> bool:
        """A finished draft can have turned red while the ask was stopped. If so, add a task."""
        if judge(self._workspace, whole=True, checks=self._state.checks).ok:
            return False
        self._state.tasks.append(_REPAIR)
        self._state.current = TaskState(selection=Selection(), was_coded=True)
        return True

    def _refactor(self) -> None:
        workspace, state = self._workspace, self._state
        green, is_better = workspace.draft, False
        approved = set(workspace.gate.test_changes(committing.trial_of(green)))
        names = self._crew.views.changed_since(green.base)
        try:
            with suppress(CapReached):
                if self._crew.write_code(Briefing(state.text), names, role="refactorer"):
                    verdict = judge(workspace, whole=True, checks=state.checks)
                    is_better = verdict.ok and approved.issuperset(verdict.test_changes)
        finally:
            if not is_better:
                workspace.keep(green)
                workspace.emit(Remark("refactorer", "The refactoring was dropped."))
        state.refactor = False

    def _commit(self) -> AskResult:
        workspace, state, draft = self._workspace, self._state, self._workspace.draft
        if not draft.paths:
            raise GiveUp("The tasks ended without changing anything")
        diff = unified_diff(draft.base, draft.tree)
        if not (self._options.commit and self._person.approve_diff(diff)):
            return self._end("drafted", f"The draft is green, and not committed. {_KEPT}")
        story = {
            "plan": [task.model_dump() for task in state.tasks],
            "usage": state.usage.as_json(),
            "attempts": state.attempts,
            "rejected_calls": state.usage.rejected_calls,
            "resumed": state.resumed,
        }
        outcome = committing.commit(
            workspace,
            state.text,
            approve=self._person.approve_tests,
            origin=Origin.ASK,
            details={"ask": story},
            commands=state.checks,
        )
        if outcome.needs_approval:
            command = "stuart ask --resume --allow-test-changes"
            changed = ", ".join(outcome.verdict.test_changes)
            text = f"The draft is green, but changes existing tests ({changed})."
            return self._end("needs_approval", f"{text} To accept it, run `{command}`.")
        if outcome.commit is None:
            raise GiveUp(digest(outcome.verdict, limit=300))
        text = f"Committed {outcome.commit.id}: {headline(outcome.verdict)}."
        return self._end("committed", text, diff=outcome.diff, commit=outcome.commit.id)

    def _way_on(self) -> str:
        if self._workspace.has_draft:
            return f"Nothing was committed. {_KEPT}"
        return "Nothing was changed; `stuart ask --resume` tries again."

    def _end(
        self,
        status: Status,
        text: str,
        exit_code: int | None = None,
        *,
        diff: str = "",
        commit: str | None = None,
    ) -> AskResult:
        state = self._state
        self._save()
        if status == "committed" or (status == "declined" and not state.has_draft):
            self._state_path.unlink()
        with suppress(StrandedDraft):
            diff = diff or unified_diff(self._workspace.draft.base, self._workspace.tree)
        self._transcript.write(f"# Ended as {status}\n\n{text}")
        return AskResult(
            status,
            self._transcript.redacted(text),
            exit_code or int(status not in ("committed", "drafted", "planned")),
            state.usage.as_json(),
            [task.model_dump() for task in state.tasks],
            diff,
            commit,
            state.attempts,
            state.usage.rejected_calls,
            str(self._transcript.path),
        )


def _profile(options: Options) -> Profile:
    profile = Profile(options.profile)
    if options.profile:
        profile.check()
    given = {"iterations": options.iterations, "samples": options.samples}
    overrides = {name: value for name, value in given.items() if value is not None}
    try:
        profile.strategy = Strategy.model_validate(profile.strategy.model_dump() | overrides)
    except ValidationError as error:
        problem = error.errors()[0]
        raise StuartError(f"{problem['loc'][0]} is wrong: {problem['msg']}.") from None
    return profile
