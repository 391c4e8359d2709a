"""The library's one object, with a method for each command.

Each method imports what it needs when it is called, because imports are most of a quick command.
"""

from stuart.extras import require
from stuart.project.adopting import AdoptingCommands
from stuart.project.changing import ChangingCommands
from stuart.project.draft import DraftCommands
from stuart.project.lab import LabCommands
from stuart.project.setup import SetupCommands
from stuart.project.team import TeamCommands


class Project(
    ChangingCommands, DraftCommands, TeamCommands, AdoptingCommands, SetupCommands, LabCommands
):
    """The Stuart project at or above a path. It is looked for when a method first needs it.

    It prints nothing: progress goes to `on_event`, and questions to `person`. The two permissions
    answer a question with yes beforehand. It keeps its test worker warm until it is closed. Calls
    from several threads run one at a time.
    """

    def mcp(self) -> None:
        """Serve the tools over MCP on stdin and stdout, until the client closes stdin."""
        # The module is new in mcp 2, so an older release counts as missing.
        require("`stuart mcp`", "mcp.server.mcpserver", "mcp>=2.4")
        from stuart.adapters.mcp import serve

        tests, install = self._allow_test_changes, self._allow_install
        serve(self.root, allow_test_changes=tests, allow_install=install)
