"""The questions that are put to a person at a terminal."""

import sys
from collections.abc import Sequence

import typer

from stuart.cli.output import ProgressView, print_diff, say
from stuart.person import Person


def person_at_terminal(view: ProgressView) -> Person:
    def confirm(question: str, shown: str = "", *, default: bool) -> bool:
        view.close()
        print_diff(shown, sys.stderr)
        try:
            return typer.confirm(question, default=default, err=True)
        except typer.Abort:
            raise KeyboardInterrupt from None

    def approve_tests(names: Sequence[str], diff: str) -> bool:
        question = f"Accept these changes to existing tests ({len(names)})?"
        return confirm(question, diff, default=False)

    def approve_install(requirement: str) -> bool:
        return confirm(f"Install {requirement!r} into this project's environment?", default=False)

    def reopen_editor(error: str) -> bool:
        say(error)
        return confirm("Reopen the editor?", default=True)

    return Person(
        approve_tests=approve_tests,
        approve_install=approve_install,
        approve_plan=lambda plan: confirm("Carry out this plan?", plan, default=True),
        approve_diff=lambda diff: confirm("Commit this?", diff, default=True),
        reopen_editor=reopen_editor,
        enter_request=lambda: typer.prompt("What should change?", prompt_suffix=" ", err=True),
        at_terminal=True,
    )
