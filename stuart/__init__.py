"""Stuart: code as small records, changed through tools, gated by tests."""

from importlib import import_module

from stuart.errors import StuartError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from stuart.agent.options import AskResult
    from stuart.events import Event, Notice, Progress, SuiteRan
    from stuart.execution.sandbox.output import CommandResult
    from stuart.llm.messages import Call, Model, Reply, Request, Said, ToolSpec
    from stuart.project import Project
    from stuart.tools.tool import ToolResult

__all__ = [
    "AskResult",
    "Call",
    "CommandResult",
    "Event",
    "Model",
    "Notice",
    "Progress",
    "Project",
    "Reply",
    "Request",
    "Said",
    "StuartError",
    "SuiteRan",
    "ToolResult",
    "ToolSpec",
]

_HOMES = {
    "AskResult": "stuart.agent.options",
    "CommandResult": "stuart.execution.sandbox.output",
    "Project": "stuart.project",
    "ToolResult": "stuart.tools.tool",
    **dict.fromkeys(("Event", "Notice", "Progress", "SuiteRan"), "stuart.events"),
    **dict.fromkeys(
        ("Call", "Model", "Reply", "Request", "Said", "ToolSpec"), "stuart.llm.messages"
    ),
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `import stuart` costs almost nothing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'stuart' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
