"""`stuart editable`, from opening the editor to applying the last save."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from stuart.editable.applying import UNCHANGED, EditableResult, EditOptions, apply_save, shows_draft
from stuart.editable.editor import Editor, editor_command, saves
from stuart.editable.session import Contents, EditorSession, choose
from stuart.errors import StuartError
from stuart.events import Event, Notice
from stuart.person import Person
from stuart.sync.drift import require_unedited
from stuart.workspace.workspace import Workspace


@dataclass(frozen=True)
class SaveHandled(Event):
    """The result of one save, while watching."""

    result: EditableResult


def round_trip(
    workspace: Workspace,
    names: Sequence[str],
    options: EditOptions,
    person: Person,
    *,
    watch: bool,
    resume: bool,
    quiet: bool,
) -> EditableResult:
    if not names and not resume:
        raise StuartError("Name what to open, as in `stuart editable shop.cart`, or give --resume.")
    command = editor_command(on_terminal=person.at_terminal)
    if not command and not watch and not resume:
        raise StuartError("No editor is set. Set $VISUAL or $EDITOR, or give --watch.")
    layout = workspace.layout
    session = EditorSession.resume(layout, names) if resume else _open_session(workspace, names)
    trip = _RoundTrip(workspace, session, options, person, command, quiet)
    try:
        return trip.watch() if watch else trip.edit()
    except KeyboardInterrupt:
        return trip.kept(replace(_refusal("Interrupted.", 130), status="interrupted"))


def _open_session(workspace: Workspace, names: Sequence[str]) -> EditorSession:
    """Write buffers for these names, from the committed state with the draft on top."""
    draft = workspace.draft
    choice = choose(draft.tree, workspace.index, names)
    require_unedited(workspace, choice.files)
    session = EditorSession.start(workspace.layout, choice)
    for path in choice.new:
        workspace.emit(Notice(f"{path} is new. It is made only if you write something in it."))
    if shows_draft(session, draft, []):
        workspace.emit(Notice("This shows uncommitted work, so your edit joins the whole draft."))
    return session


def _refusal(error: str, exit_code: int = 1) -> EditableResult:
    return EditableResult(ok=False, status="refused", text=error, exit_code=exit_code)


@dataclass
class _RoundTrip:
    workspace: Workspace
    session: EditorSession
    options: EditOptions
    person: Person
    command: list[str]
    quiet: bool

    def edit(self) -> EditableResult:
        while True:
            editor = self._start_editor()
            if editor and (code := editor.wait()):
                refusal = _refusal(f"The editor exited with {code}, so nothing was taken in.")
                return self._closed(refusal, self.session.first_contents)
            contents = self.session.contents()
            result = self._apply(contents)
            if result.ok and editor and editor.ended_at_once and not self.session.has_edits:
                advice = "If it is still open, give it its option to wait, or use --watch."
                text = f"{result.text}\nThe editor returned at once. {advice}"
                return self.kept(replace(result, text=text))
            if result.ok:
                return self._closed(result, contents)
            if not (editor and self.person.at_terminal):
                return self.kept(result)
            if not self.person.reopen_editor(result.error):
                return self.kept(replace(result, error="Not committed."))

    def watch(self) -> EditableResult:
        session, emit = self.session, self.workspace.emit
        emit(Notice(f"Watching {self._places}. Close the editor, or press Ctrl-C, to stop."))
        result, applied, commits = UNCHANGED, session.first_contents, []
        with suppress(KeyboardInterrupt):
            for contents in saves(session, session.contents(), self._start_editor()):
                result, applied = self._apply(contents), contents
                commits += [result.commit] if result.commit else []
                emit(SaveHandled(result))
        if result.ok:
            return self._closed(replace(result, commits=commits, text="Stopped watching."), applied)
        # The person has just been shown why. A program that reads only the result has not.
        error = result.error if self.quiet else "The last save was not committed."
        return self.kept(replace(result, commits=commits, error=error))

    def kept(self, result: EditableResult) -> EditableResult:
        """The result, with a note that the buffers stay."""
        note = f"Your text is kept in {self._places}. `stuart editable --resume` reopens it."
        text = f"{result.error or result.text}\n{note}"
        return replace(result, buffers=self.session.paths, text=text, error="")

    def _closed(self, result: EditableResult, applied: Contents) -> EditableResult:
        """Delete the buffers, unless they hold something that was not applied."""
        if self.session.contents() != applied:
            return self.kept(result)
        self.session.remove()
        return result

    def _apply(self, contents: Contents) -> EditableResult:
        try:
            return apply_save(self.workspace, self.session, contents, self.options)
        except StuartError as error:
            return _refusal(str(error), error.exit_code)

    @property
    def _places(self) -> str:
        return ", ".join(map(str, self.session.paths))

    def _start_editor(self) -> Editor | None:
        return Editor(self.command, self.session.paths, quiet=self.quiet) if self.command else None
