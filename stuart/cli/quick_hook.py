"""`stuart hook run AGENT` without Typer, whose import would be most of an idle turn's cost."""

import sys

from stuart.adapters.hooks.clients import CLIENTS
from stuart.adapters.hooks.turns import answer


def run(agent: str) -> int | None:
    """The exit code, or None to leave the command to Typer."""
    if agent not in CLIENTS or sys.stdin is None or sys.stdin.isatty():
        return None
    given = answer(".", agent, sys.stdin.buffer.read())
    if given.notice:
        print(given.for_client)
    if given.refusal:
        print(given.refusal, file=sys.stderr)
    return given.exit_code
