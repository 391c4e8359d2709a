"""What an ask keeps in the state folder: its progress, a draft to go back to, a transcript."""

import json
from collections.abc import Iterable
from contextlib import suppress

from stuart.agent.events import Assumed, Remark, Replied, ToolUsed, TurnStarted
from stuart.agent.memory import PastAsk, recall, remember
from stuart.agent.options import AskOptions, AskResult, Status
from stuart.agent.state import AskState, saved_state
from stuart.agent.transcript import Transcript
from stuart.agent.views import Views
from stuart.debug import without_secrets
from stuart.errors import Refused, StuartError
from stuart.events import Emit, Event, Notice
from stuart.gate.verdict import Verdict
from stuart.index.lookup import locate
from stuart.layout import write_atomically
from stuart.markup import fenced
from stuart.records.changes import Change, unified_diff
from stuart.results import with_texts
from stuart.secret_shapes import MASK, without_known_shapes
from stuart.store.history import Entry
from stuart.wording import listed, on_draft
from stuart.workspace.draft import Draft, load_draft, save_draft, without_conflicts
from stuart.workspace.gate_results import awaiting_approval
from stuart.workspace.workspace import ConflictingDraft, StrandedDraft, Workspace

DRAFT_ADVICE = (
    "`stuart diff` shows the draft; `stuart ask --resume` goes on; `stuart discard` drops it."
)
HOW_TO_ANSWER = 'Answer with `stuart ask --continue "..."`.'
_MASKED = (
    f"A secret in the request was replaced with {MASK}, for the model too. "
    "Code can read one from a variable: see the pass_env setting."
)
_RETRY = "Nothing was changed; `stuart ask --resume` tries again."
_SUCCESSES = ("committed", "drafted", "planned", "answered")
_UNPLANNED = ("declined", "answered", "needs_answer")
_MOST_ASSUMPTIONS, _RECORDS_NAMED = 20, 4
_NOT_JUDGED = Verdict(whole=False)


def approval_advice(verdict: Verdict) -> str:
    return (
        f"The draft is green, but {awaiting_approval(verdict)}. "
        "To accept it, run `stuart ask --resume --allow-test-changes`."
    )


class Journal:
    """Starts a new ask or, with `options.resume`, loads the stopped one, and keeps it saved."""

    def __init__(self, workspace: Workspace, text: str, options: AskOptions, emit: Emit) -> None:
        layout = workspace.layout
        self._workspace, self._emit = workspace, emit
        self._state_path = layout.stopped_ask
        self._start_path = layout.draft_folder / "task-start.json"
        self._transcript = Transcript(layout.scratch("transcripts"))
        typed = text.encode(errors="replace").decode().strip()
        if (text := without_secrets(typed)) != typed:
            emit(Notice(_MASKED))
        if options.resume and options.follow_up:
            raise StuartError("Give --resume to go on as before, or --continue with new text.")
        state = self._resumed(text) if options.resume else self._new_state(text, options.follow_up)
        self.state = state
        given = (locate(workspace.tree, workspace.index, name).name for name in options.with_names)
        state.with_names = list(dict.fromkeys([*state.with_names, *given]))
        state.checks = list(dict.fromkeys([*state.checks, *options.checks]))
        state.refactor |= options.refactor
        state.thorough |= options.thorough

    def save(self) -> None:
        self.state.has_draft = self._workspace.has_draft
        # A model may quote a secret from the code. A check must resume as it was typed.
        saved = with_texts(self.state.model_dump(mode="json"), without_known_shapes)
        saved["checks"] = self.state.checks
        path = self._workspace.layout.beside_draft(self._state_path.name)
        write_atomically(path, json.dumps(saved).encode())

    def record(self, event: Event) -> None:
        self._transcript(event)
        self.note(event)

    def note(self, event: Event) -> None:
        """Keep an assumption, and save the state after a turn, reply or edit."""
        assumptions = self.state.assumptions
        if isinstance(event, Assumed) and len(assumptions) < _MOST_ASSUMPTIONS:
            text = " ".join(without_secrets(event.text)[:500].split())
            if text and text not in assumptions:
                assumptions.append(text)
        is_edit = isinstance(event, ToolUsed) and event.is_edit
        if is_edit or isinstance(event, TurnStarted | Replied | Assumed):
            self.save()

    def remember(self, status: str, said: str = "", commit: str | None = None) -> None:
        """Keep the ask for a follow-up."""
        state, workspace = self.state, self._workspace
        changes: Iterable[Entry | Change] = ()
        if commit:
            changes = workspace.store.commit(commit).changes
        elif status not in _UNPLANNED and (saved := workspace.saved_draft()):
            changes = saved.draft.changes()
        past_ask = PastAsk(
            text=state.text,
            status=status,
            said=without_secrets(said),
            tasks=state.tasks,
            changed=_names_changed(changes),
            assumptions=state.assumptions,
            commit=commit,
        )
        remember(workspace.layout, past_ask, goes_on=state.is_follow_up or state.resumed)

    def begin_task(self) -> None:
        save_draft(self._start_path, self._workspace.draft, self._workspace.base.head)

    def task_start(self) -> Draft:
        """The draft as it was when the current task began, perhaps in an earlier run."""
        workspace = self._workspace
        if saved := load_draft(self._start_path):
            return without_conflicts(saved.draft, workspace.committed)
        return Draft(workspace.committed, workspace.committed)

    def go_back_to(self, draft: Draft, speaker: str, what: str) -> None:
        """Drop the edits made since `draft`. Some may be a person's, so their diff is kept."""
        workspace = self._workspace
        if diff := unified_diff(draft.tree, workspace.tree):
            self.note_dropped(diff)
            workspace.keep(draft)
            self.save()
            self._emit(Remark(speaker, f"{what} was dropped. The transcript holds its diff."))

    def note_dropped(self, diff: str) -> None:
        self._transcript.write(f"Dropped:\n\n{fenced(diff, 'diff')}")

    def end(
        self,
        status: Status,
        text: str,
        exit_code: int = 1,
        *,
        diff: str = "",
        commit: str | None = None,
        verdict: Verdict = _NOT_JUDGED,
    ) -> AskResult:
        """The ask's result. `exit_code` is used only if `status` is not a success."""
        state, is_success = self.state, status in _SUCCESSES
        reason = "" if is_success else text
        self.save()
        self.remember(status, text if status == "answered" else reason, commit)
        is_unplanned = status in _UNPLANNED and not (state.tasks and state.has_draft)
        if is_unplanned and state.amends:
            write_atomically(self._state_path, state.amends.model_dump_json().encode())
        elif status == "committed" or is_unplanned:
            self._state_path.unlink()
            self._start_path.unlink(missing_ok=True)
        elif status in ("declined", "gave_up", "failed"):
            text += f" Nothing was committed. {DRAFT_ADVICE}" if state.has_draft else f" {_RETRY}"
        if status == "needs_answer":
            text += f"\n{HOW_TO_ANSWER}"
        elif status in ("committed", "drafted", "planned", "needs_approval"):
            text += "".join(f"\nAssumed: {assumption}" for assumption in state.assumptions)
        if status != "answered":
            text = on_draft(text, self._workspace.layout.draft_name)
        if not is_unplanned:
            with suppress(StrandedDraft):
                diff = diff or unified_diff(self._workspace.draft.base, self._workspace.tree)
        self._transcript.write(f"# Ended as {status}\n\n{fenced(text)}")
        return AskResult(
            status=status,
            text=without_secrets(text),
            exit_code=0 if is_success else exit_code,
            usage=state.usage.report(),
            plan=state.plan(),
            diff=diff,
            commit=commit,
            attempts=state.attempts,
            rejected_calls=state.usage.rejected_calls,
            transcript=str(self._transcript.path),
            reason=without_secrets(reason),
            untested=list(verdict.untested),
            survivors=list(verdict.strength.survivors),
            blind=list(verdict.blind),
            assumptions=list(state.assumptions),
        )

    def _new_state(self, text: str, follow_up: bool) -> AskState:
        workspace = self._workspace
        if not text:
            raise StuartError('The ask is empty. Say what you want: `stuart ask "add a discount"`.')
        state = AskState(text=text, is_follow_up=follow_up)
        if not follow_up:
            if workspace.draft.paths:
                is_an_asks = workspace.layout.stopped_ask.exists()
                rest = DRAFT_ADVICE if is_an_asks else "`stuart discard` drops it."
                raise Refused(
                    "There is uncommitted work. `stuart commit -m MESSAGE` commits it; "
                    f'`stuart ask --continue "..."` amends it; {rest}'
                )
            return state
        past_asks = recall(workspace.layout)
        if not (past_asks or workspace.draft.paths):
            raise StuartError("There is no earlier ask to follow. Leave out --continue.")
        last = next((past for past in reversed(past_asks) if past.status != "answered"), None)
        if last and last.status == "needs_answer":
            past_asks.remove(last)
            state.text = f"{last.text}\n\nQuestion: {last.said}\nAnswer: {text}"
        saved = saved_state(self._workspace.layout)
        state.amends = saved and (saved.amends or saved)
        told = [Views(workspace).earlier(past_asks), self._draft_retold(state.amends, past_asks)]
        state.earlier = "\n\n".join(filter(None, told))
        return state

    def _draft_retold(self, stopped: AskState | None, past_asks: list[PastAsk]) -> str:
        if not (names := [change.name for change in self._workspace.draft.changes()]):
            had_draft = past_asks and past_asks[-1].changed and not past_asks[-1].commit
            return "That draft has since been committed or dropped." if had_draft else ""
        left = stopped.tasks[stopped.finished :] if stopped and stopped.has_draft else []
        lines = [f"The draft, which this request amends, already changes {listed(names, 12)}."]
        lines += (
            f"Not finished, so plan it again if it is still wanted: {task.title}" for task in left
        )
        return "\n".join(lines)

    def _resumed(self, text: str) -> AskState:
        if (state := saved_state(self._workspace.layout)) is None:
            raise StuartError('There is no ask to resume. Start one: `stuart ask "..."`.')
        if text not in ("", state.text):
            raise StuartError(
                "--resume goes on with the earlier ask. For new text, give --continue."
            )
        try:
            if state.has_draft and not self._workspace.draft.paths:
                raise StuartError("That ask's draft has been committed or discarded. Ask again.")
        except ConflictingDraft:
            # The conflicts of a named draft go to its coder.
            if not self._workspace.layout.draft_name:
                raise
        state.resumed = True
        return state


def _names_changed(changes: Iterable[Entry | Change]) -> list[str]:
    """A module stands for its records if it is new or gone, or if many of them changed."""
    by_module: dict[str, list[str]] = {}
    for change in changes:
        by_module.setdefault(change.name.partition(":")[0], []).append(change.name)
    names = [
        name
        for module, own in by_module.items()
        for name in ([module] if module in own or len(own) > _RECORDS_NAMED else own)
    ]
    return [name for name in names if "@" not in name][:50]
