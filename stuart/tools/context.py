"""What a caller of tools may see and do. No tool can widen it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from stuart.edit.edit import Edit
from stuart.errors import Refused
from stuart.index.lookup import MAX_NAME, locate
from stuart.person import never
from stuart.records.tree import Target
from stuart.workspace.workspace import Workspace


class Visibility(Enum):
    """How much of a file may be shown."""

    ALL = auto()
    SIGNATURES = auto()
    NAMES = auto()


@dataclass(frozen=True)
class ToolContext:
    """The first argument of every tool.

    `visibility` says how much of a path may be shown. `check_edit` may refuse an edit before it is
    applied. A text longer than `page_chars` is shown in parts.
    """

    workspace: Workspace
    allow_test_changes: bool = False
    allow_install: Callable[[str], bool] = never
    visibility: Callable[[str], Visibility] = lambda path: Visibility.ALL
    check_edit: Callable[[Edit], None] = lambda edit: None
    page_chars: int = 24_000

    def locate(self, name: str) -> Target:
        return locate(self.workspace.tree, self.workspace.index, name)

    def locate_to_read(self, name: str) -> tuple[Target, bool]:
        """What the project lacks may be installed. Also says whether it is."""
        try:
            return self.locate(name), False
        except Refused:
            from stuart.tools.installed import Installed

            is_ambiguous = self.workspace.index.named(self.workspace.tree, name[:MAX_NAME])
            if is_ambiguous or not (found := Installed(self.workspace).find(name[:MAX_NAME])):
                raise
            return found, True
