"""The library's one object, with a method for each command.

Each method imports what it needs when it is called, because imports are most of a quick command.
"""

from __future__ import annotations

import stuart
from stuart.extras import require
from stuart.project.action import ActionCommands
from stuart.project.adopting import AdoptingCommands
from stuart.project.changing import ChangingCommands
from stuart.project.draft import DraftCommands
from stuart.project.lab import LabCommands
from stuart.project.queue import QueueCommands
from stuart.project.setup import SetupCommands
from stuart.project.team import TeamCommands


class Project(
    ChangingCommands,
    DraftCommands,
    QueueCommands,
    ActionCommands,
    TeamCommands,
    AdoptingCommands,
    SetupCommands,
    LabCommands,
):
    """The Stuart project at or above a path. It is looked for when a method first needs it.

    It prints nothing: progress goes to `on_event`, and questions to `person`. The two permissions
    answer a question with yes beforehand. It keeps its test worker warm until it is closed. Calls
    from several threads run one at a time. It works on the `draft` of that name, if one is given.
    """

    def chat(
        self,
        *,
        backend: str | None = None,
        model: stuart.Model | str | None = None,
        max_cost: float | None = None,
    ) -> stuart.Chat:
        """Begin a conversation, whose `send` takes each message."""
        from stuart.project.chat import Chat

        self._layout()
        return Chat(self, {"backend": backend, "model": model, "max_cost": max_cost})

    def acp(self) -> None:
        """Serve `chat` over the Agent Client Protocol on stdin and stdout, from the main thread.

        Each session's project is the one at the folder that the editor gives.
        """
        from stuart.adapters.acp.server import serve

        tests, install = self._allow_test_changes, self._allow_install
        serve(allow_test_changes=tests, allow_install=install, draft=self._draft)

    def hook(self, action: str, agent: str, *, event: str | bytes = b"") -> stuart.HookResult:
        """`install`, `remove` or `run` the hook of `claude`, `codex`, `gemini` or `git`.

        `event` is the JSON that an agent gives its hook. Any git repository will do.
        """
        from stuart.adapters.hooks import command

        command.require_known(action, agent)
        if action == "run":
            return command.run(self, self._start, agent, event)
        layout = self._layout_if_any()
        project = layout.root if layout else None
        return command.set_up(self._start, project, agent, is_wanted=action == "install")

    def mcp(self) -> None:
        """Serve the tools over MCP on stdin and stdout, until the client closes stdin."""
        # The module is new in mcp 2, so an older release counts as missing.
        require("`stuart mcp`", "mcp.server.mcpserver", "mcp>=2.4")
        from stuart.adapters.mcp import serve

        tests, install = self._allow_test_changes, self._allow_install
        serve(self.root, allow_test_changes=tests, allow_install=install, draft=self._draft)
