"""The commands that serve Stuart to another agent, or to an editor."""

import signal

from stuart.cli.app import AllowInstall, AllowTestChanges, Invocation, command
from stuart.cli.output import Report, say


@command("mcp -C path/to/project")
def mcp(
    invocation: Invocation,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
) -> Report:
    """Serve the tools to another agent, over MCP on stdin and stdout."""
    project = invocation.project(allow_test_changes, allow_install)
    if invocation.is_interactive:
        say("Waiting for an MCP client on stdin. Ctrl-C stops the server.")
    # A KeyboardInterrupt would wait for the thread that reads stdin. A kill loses nothing.
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        project.mcp()
    finally:
        signal.signal(signal.SIGINT, previous)
    return Report(None)


@command("acp")
def acp(
    invocation: Invocation,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
) -> Report:
    """Serve `chat` to an editor, over the Agent Client Protocol on stdin and stdout."""
    if invocation.is_interactive:
        say("Waiting for an editor on stdin. Ctrl-C stops the server.")
    invocation.project(allow_test_changes, allow_install).acp()
    return Report(None)
