"""What an ask keeps in the state folder: its progress, its task's start, and a transcript."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stuart.agent.events import Remark, Replied, ToolUsed, TurnStarted
from stuart.agent.options import AskResult, Options, Status
from stuart.agent.state import AskState
from stuart.agent.transcript import Transcript
from stuart.errors import Refused, StuartError
from stuart.events import Event
from stuart.index.lookup import locate
from stuart.llm.messages import tokens_in
from stuart.markup import fenced
from stuart.records.changes import unified_diff
from stuart.workspace.draft import Draft
from stuart.workspace.draft_file import load_draft, save_draft
from stuart.workspace.workspace import StrandedDraft, Workspace

KEPT = "`stuart diff` shows the draft; `stuart ask --resume` goes on; `stuart discard` drops it."


class Journal:
    """Opens a new ask, or with `options.resume` the one that stopped."""

    def __init__(self, workspace: Workspace, text: str, options: Options) -> None:
        layout = workspace.layout
        self._workspace = workspace
        self._state_path = layout.scratch("ask.json")
        self._start_path = layout.scratch("task-start.json")
        secrets = (workspace.settings.api_key, os.environ.get("OPENAI_API_KEY"))
        self._transcript = Transcript(layout.scratch("transcripts"), secrets)
        text = self._transcript.redacted(text.encode(errors="replace").decode().strip())
        self.state = state = self._resumed(text) if options.resume else self._begun(text)
        given = (locate(workspace.tree, workspace.index, one).name for one in options.with_names)
        state.with_names = list(dict.fromkeys([*state.with_names, *given]))
        state.checks = list(dict.fromkeys([*state.checks, *options.checks]))
        state.refactor |= options.refactor

    def save(self) -> None:
        self.state.has_draft = self._workspace.has_draft
        self.state.save(self._state_path)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Transcribe the workspace's events, and save at each that a kill must not undo."""
        outer = self._workspace.emit

        def emit(event: Event) -> None:
            self._transcript(event)
            is_edit = isinstance(event, ToolUsed) and event.is_edit
            if is_edit or isinstance(event, TurnStarted | Replied):
                self.save()
            outer(event)

        self.save()
        self._workspace.emit = emit
        try:
            yield
        except KeyboardInterrupt:
            self.save()
            raise
        finally:
            self._workspace.emit = outer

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
            workspace.emit(Remark(speaker, f"{what} was dropped. The transcript holds its diff."))

    def end(
        self,
        status: Status,
        text: str,
        exit_code: int | None = None,
        *,
        diff: str = "",
        commit: str | None = None,
    ) -> AskResult:
        state = self.state
        self.save()
        if status == "committed" or (status == "declined" and not state.has_draft):
            self._state_path.unlink()
            self._start_path.unlink(missing_ok=True)
        with suppress(StrandedDraft):
            diff = diff or unified_diff(self._workspace.draft.base, self._workspace.tree)
        self._transcript.write(f"# Ended as {status}\n\n{fenced(text)}")
        return AskResult(
            status,
            self._transcript.redacted(text),
            exit_code or (0 if status in ("committed", "drafted", "planned") else 1),
            state.usage.as_json(),
            [task.model_dump() for task in state.tasks],
            diff,
            commit,
            state.attempts,
            state.usage.rejected_calls,
            str(self._transcript.path),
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
