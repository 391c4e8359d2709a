"""What an ask keeps in the state folder: its progress, its task's start, and a transcript."""

from contextlib import suppress

from stuart.agent.events import Remark, Replied, ToolUsed, TurnStarted
from stuart.agent.options import AskOptions, AskResult, Status
from stuart.agent.state import AskState
from stuart.agent.transcript import Transcript
from stuart.debug import keep_secret, without_secrets
from stuart.errors import Refused, StuartError
from stuart.events import Emit, Event
from stuart.index.lookup import locate
from stuart.llm.messages import tokens_in
from stuart.markup import fenced
from stuart.records.changes import unified_diff
from stuart.workspace.draft import Draft, load_draft, save_draft
from stuart.workspace.workspace import StrandedDraft, Workspace

KEPT = "`stuart diff` shows the draft; `stuart ask --resume` goes on; `stuart discard` drops it."
_SUCCESSES = ("committed", "drafted", "planned")


class Journal:
    """Opens a new ask, or with `options.resume` the one that stopped."""

    def __init__(self, workspace: Workspace, text: str, options: AskOptions, emit: Emit) -> None:
        layout = workspace.layout
        self._workspace, self._emit = workspace, emit
        self._state_path = layout.scratch("ask.json")
        self._start_path = layout.scratch("task-start.json")
        keep_secret(workspace.settings.api_key)
        self._transcript = Transcript(layout.scratch("transcripts"))
        text = without_secrets(text.encode(errors="replace").decode().strip())
        self.state = state = self._resumed(text) if options.resume else self._begun(text)
        given = (locate(workspace.tree, workspace.index, one).name for one in options.with_names)
        state.with_names = list(dict.fromkeys([*state.with_names, *given]))
        state.checks = list(dict.fromkeys([*state.checks, *options.checks]))
        state.refactor |= options.refactor

    def save(self) -> None:
        self.state.has_draft = self._workspace.has_draft
        self.state.save(self._state_path)

    def record(self, event: Event) -> None:
        """Transcribe an event, and save the ask's state if a kill must not undo that event."""
        self._transcript(event)
        is_edit = isinstance(event, ToolUsed) and event.is_edit
        if is_edit or isinstance(event, TurnStarted | Replied):
            self.save()

    def begin_task(self) -> None:
        save_draft(self._start_path, self._workspace.draft, self._workspace.store.head())

    def task_start(self) -> Draft:
        """The draft as the task in hand found it, perhaps in an earlier run."""
        workspace = self._workspace
        if saved := load_draft(self._start_path):
            return workspace.rebased(saved.draft)
        return Draft(workspace.committed, workspace.committed)

    def go_back_to(self, draft: Draft, speaker: str, what: str) -> None:
        """Drop the edits made since `draft`. A person's may be among them, so they are noted."""
        workspace = self._workspace
        if diff := unified_diff(draft.tree, workspace.tree):
            self._transcript.write(f"Dropped:\n\n{fenced(diff, 'diff')}")
            workspace.keep(draft)
            self.save()
            self._emit(Remark(speaker, f"{what} was dropped. The transcript holds its diff."))

    def end(
        self,
        status: Status,
        text: str,
        exit_code: int | None = None,
        *,
        diff: str = "",
        commit: str | None = None,
        advice: str = "",
    ) -> AskResult:
        state, reason, text = self.state, text, f"{text} {advice}" if advice else text
        self.save()
        if status == "committed" or (status == "declined" and not state.has_draft):
            self._state_path.unlink()
            self._start_path.unlink(missing_ok=True)
        with suppress(StrandedDraft):
            diff = diff or unified_diff(self._workspace.draft.base, self._workspace.tree)
        self._transcript.write(f"# Ended as {status}\n\n{fenced(text)}")
        return AskResult(
            status,
            without_secrets(text),
            exit_code or (0 if status in _SUCCESSES else 1),
            state.usage.report(),
            state.plan(),
            diff,
            commit,
            state.attempts,
            state.usage.rejected_calls,
            str(self._transcript.path),
            "" if status in _SUCCESSES else without_secrets(reason),
        )

    def _begun(self, text: str) -> AskState:
        if not text:
            raise StuartError('The ask is empty. Say what you want: `stuart ask "add a discount"`.')
        if tokens_in(text) > (most := self._workspace.settings.context_tokens // 2):
            raise StuartError(
                f"The ask is over {most:,} tokens, half of context_tokens. Split it, "
                "or raise that with `stuart config context_tokens N`."
            )
        if self._workspace.draft.paths:
            raise Refused(f"There is uncommitted work. `stuart commit` commits it; {KEPT}")
        return AskState(text=text)

    def _resumed(self, text: str) -> AskState:
        state = AskState.load(self._state_path)
        if text not in ("", state.text):
            raise StuartError("--resume goes on with the earlier ask. Leave out the new text.")
        if state.has_draft and not self._workspace.draft.paths:
            raise StuartError("That ask's draft has been committed or discarded. Ask again.")
        state.resumed = True
        return state
