"""What each agent's maker calls the start and the end of a turn, and where it reads its hooks."""

from collections import namedtuple

# `ticks` is how many of the client's units of time make a second.
Client = namedtuple("Client", "settings start stop ticks allows_comments next_step")

CLIENTS = {
    "claude": Client(
        settings=".claude/settings.json",
        start="UserPromptSubmit",
        stop="Stop",
        ticks=1,
        allows_comments=False,
        next_step="Start Claude Code in that project's folder; `/hooks` lists them.",
    ),
    "codex": Client(
        settings=".codex/hooks.json",
        start="UserPromptSubmit",
        stop="Stop",
        ticks=1,
        allows_comments=False,
        next_step="Codex runs them once you trust the project, and then both hooks in `/hooks`.",
    ),
    "gemini": Client(
        settings=".gemini/settings.json",
        start="BeforeAgent",
        stop="AfterAgent",
        ticks=1000,
        allows_comments=True,
        next_step="Start Gemini CLI in that project's folder, and trust the folder.",
    ),
}
