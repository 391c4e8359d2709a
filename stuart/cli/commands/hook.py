"""The command that puts the gate into another agent, or into git."""

import sys
from typing import Annotated, Literal

import typer

from stuart.cli.app import Invocation, command
from stuart.results import Result


@command("hook install claude")
def hook(
    invocation: Invocation,
    action: Annotated[
        Literal["install", "remove", "run"], typer.Argument(help="`run` is what the hook calls.")
    ],
    agent: Annotated[
        Literal["claude", "codex", "gemini", "git"], typer.Argument(help="Whose hook it is.")
    ],
) -> Result:
    """Verify an agent's work when it stops, or a commit before git makes it.

    A person who has read a commit's changes to existing tests allows them with
    `git -c stuart.allowTestChanges commit`.
    """
    has_event = action == "run" and agent != "git" and sys.stdin and not invocation.is_interactive
    event = sys.stdin.buffer.read() if has_event else b""
    return invocation.project().hook(action, agent, event=event)
