"""The command that serves Stuart's tools to another agent."""

import signal

from stuart.cli.app import AGENTS, AllowInstall, AllowTestChanges, Invocation, command
from stuart.cli.output import Report, say
from stuart.layout import Layout


@command(AGENTS, "mcp -C path/to/project")
def mcp(
    invocation: Invocation,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
) -> Report:
    """Serve the tools to another agent, over MCP on stdin and stdout."""
    from stuart.extras import require

    # The module is new in mcp 2, so an older release counts as missing.
    require("`stuart mcp`", "mcp.server.mcpserver", "mcp>=2.4")
    from stuart.mcp import serve

    root = Layout.find(invocation.directory).root
    if invocation.is_interactive:
        say("Waiting for an MCP client on stdin. Ctrl-C stops the server.")
    # A KeyboardInterrupt would wait for the thread that reads stdin. A kill loses nothing.
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        serve(root, allow_test_changes=allow_test_changes, allow_install=allow_install)
    finally:
        signal.signal(signal.SIGINT, previous)
    return Report(None)
