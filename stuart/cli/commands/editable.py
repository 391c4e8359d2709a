"""The command that opens records in a person's editor."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from stuart.cli.app import CHANGE, AllowTestChanges, Invocation, command
from stuart.cli.completion import record_names
from stuart.cli.output import Report, print_diff, say
from stuart.errors import StuartError

if TYPE_CHECKING:
    from stuart.editable.editor import Editor
    from stuart.editable.session import Session
    from stuart.editable.taking import Options
    from stuart.workspace.workspace import Workspace

_NAMES = typer.Argument(
    metavar="NAME...", help="Records, modules or files; or a new one.", autocompletion=record_names
)


@command(CHANGE, "editable shop.cart:Cart.total")
def editable(
    invocation: Invocation,
    names: Annotated[list[str] | None, _NAMES] = None,
    message: Annotated[str, typer.Option("--message", "-m", help="The commit's message.")] = "",
    watch: Annotated[bool, typer.Option("--watch", help="Take in every save.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Reopen a kept buffer.")] = False,
    no_commit: Annotated[
        bool, typer.Option("--no-commit", help="Leave the edit in the draft.")
    ] = False,
    allow_test_changes: AllowTestChanges = False,
) -> Report:
    """Open code in `$VISUAL` or `$EDITOR`. On close, parse it back, gate it and commit it."""
    from stuart.editable.editor import editor_command
    from stuart.editable.session import Session
    from stuart.editable.taking import Options, open_session
    from stuart.workspace.committing import always, never

    if not names and not resume:
        raise StuartError("Name what to open, as in `stuart editable shop.cart`, or give --resume.")
    workspace = invocation.workspace()
    editor = editor_command(on_terminal=invocation.is_interactive)
    if not editor and not watch and not resume:
        raise StuartError("No editor is set. Set $VISUAL or $EDITOR, or give --watch.")
    if resume:
        session = Session.resume(workspace.layout, names or [])
    else:
        session = open_session(workspace, names or [])
    # While watching, the terminal may be the editor's, so nothing is asked.
    approve = always if allow_test_changes else never if watch else invocation.approve_tests
    options = Options(message, not no_commit, approve)
    editing = _Editing(invocation, workspace, session, options, editor)
    try:
        return editing.watch() if watch else editing.edit()
    except (KeyboardInterrupt, typer.Abort):
        return editing.kept(Report({"status": "interrupted"}, error="Interrupted.", exit_code=130))


@dataclass
class _Editing:
    invocation: Invocation
    workspace: "Workspace"
    session: "Session"
    options: "Options"
    editor: list[str]

    def edit(self) -> Report:
        while True:
            editor = self._start_editor()
            if editor and (code := editor.wait()):
                error = f"The editor exited with {code}, so nothing was taken in."
                report = Report({"status": "refused"}, error=error, exit_code=1)
                return self._closed(report, self.session.first_contents)
            contents = self.session.contents()
            report = self._take(contents)
            if not report.error:
                if editor and editor.ended_at_once and not self.session.has_edits:
                    advice = "If it is still open, give it its option to wait, or use --watch."
                    text = f"{report.text}\nThe editor returned at once. {advice}"
                    return self.kept(replace(report, text=text))
                return self._closed(report, contents)
            if not (editor and self.invocation.is_interactive):
                return self.kept(report)
            say(report.error)
            if not self.invocation.confirm("Reopen the editor?", default=True):
                return self.kept(replace(report, error="Not committed."))

    def watch(self) -> Report:
        from stuart.editable.editor import saves

        session = self.session
        say(f"Watching {self._places}. Close the editor, or press Ctrl-C, to stop.")
        report, last = Report({"status": "unchanged"}), session.first_contents
        commits: list[str] = []
        with suppress(KeyboardInterrupt):
            for contents in saves(session, session.contents(), self._start_editor()):
                report, last = self._take(contents), contents
                if made := (report.data or {}).get("commit"):
                    commits.append(made)
                print_diff(report.diff, sys.stderr)
                say(report.error or report.text)
        data = (report.data or {}) | {"commits": commits}
        if report.error:
            error = report.error if self.invocation.as_json else "The last save was not committed."
            return self.kept(Report(data, error=error, exit_code=report.exit_code))
        return self._closed(Report(data, "Stopped watching."), last)

    def kept(self, report: Report) -> Report:
        note = f"Your text is kept in {self._places}. `stuart editable --resume` reopens it."
        data = (report.data or {}) | {"ok": not report.error}
        report = replace(report, data=data | {"buffers": list(map(str, self.session.paths))})
        if report.error:
            return replace(report, error=f"{report.error}\n{note}")
        return replace(report, text=f"{report.text}\n{note}")

    def _closed(self, report: Report, taken: Sequence[bytes | None]) -> Report:
        """The buffers go, unless they hold something that was not taken in."""
        if self.session.contents() != taken:
            return self.kept(report)
        self.session.remove()
        return replace(report, data=(report.data or {}) | {"ok": not report.error, "buffers": []})

    def _take(self, contents: Sequence[bytes | None]) -> Report:
        from stuart.editable.taking import take
        from stuart.tools.drafting import outcome_result

        try:
            taken = take(self.workspace, self.session, contents, self.options)
        except StuartError as error:
            return Report({"status": "refused"}, error=str(error), exit_code=error.exit_code)
        if taken.outcome:
            report = Report.of(outcome_result(taken.outcome))
        elif taken.status == "drafted":
            report = Report(
                text="Your edit is in the draft. `stuart commit -m MESSAGE` commits it."
            )
        else:
            report = Report(text="Nothing changed.")
        data = (report.data or {}) | {"status": taken.status, "diff": taken.diff}
        return replace(report, data=data, diff=taken.diff)

    @property
    def _places(self) -> str:
        return ", ".join(map(str, self.session.paths))

    def _start_editor(self) -> "Editor | None":
        from stuart.editable.editor import Editor

        quiet = self.invocation.as_json
        return Editor(self.editor, self.session.paths, quiet=quiet) if self.editor else None
