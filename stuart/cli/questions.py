"""The questions that are put to a person at a terminal."""

import sys
from collections.abc import Sequence

import typer

from stuart.cli.output import ProgressView, print_diff, say
from stuart.person import Person
from stuart.wording import listing

_ANSWERS: dict[str, bool | str] = {
    "": True,
    "y": True,
    "yes": True,
    "ok": True,
    "n": False,
    "no": False,
}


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
        return confirm(question, listing(names) if view.shown_diff else diff, default=False)

    def approve_diff(diff: str) -> bool:
        view.shown_diff = diff
        return confirm("Commit this?", diff, default=True)

    def approve_plan(plan: str) -> bool | str:
        view.close()
        say(plan)
        question = "Carry out this plan? [Y/n, or type a correction]"
        try:
            typed: str = typer.prompt(question, default="y", show_default=False, err=True).strip()
        except typer.Abort:
            raise KeyboardInterrupt from None
        return _ANSWERS.get(typed.lower(), typed)

    def approve_install(requirement: str) -> bool:
        return confirm(f"Install {requirement!r} into this project's environment?", default=False)

    def reopen_editor(error: str) -> bool:
        say(error)
        return confirm("Reopen the editor?", default=True)

    return Person(
        approve_tests=approve_tests,
        approve_install=approve_install,
        approve_plan=approve_plan,
        approve_diff=approve_diff,
        reopen_editor=reopen_editor,
        enter_request=lambda: typer.prompt("What should change?", prompt_suffix=" ", err=True),
        at_terminal=True,
    )
