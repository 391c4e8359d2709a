"""Every tool, by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from stuart.function_tool import Tool, ToolInfo
from stuart.results import Result, ToolResult
from stuart.tools import drafting, editing, reading, running
from stuart.tools.context import ToolContext

READING = tuple(
    Tool(function, read_only=True)
    for function in (reading.tree, reading.search, reading.show, reading.refs)
)
EDITING = (
    Tool(editing.put, destructive=True),
    Tool(editing.patch, destructive=True),
    # A name that is gone may then match another record, so these three are not idempotent.
    Tool(editing.remove, destructive=True),
    Tool(editing.rename, destructive=True),
    Tool(editing.move, destructive=True),
    Tool(editing.put_file, destructive=True, idempotent=True),
    Tool(editing.add_dependency, destructive=True, open_world=True),
    Tool(editing.remove_dependency, destructive=True, idempotent=True, open_world=True),
)
WHY = Tool(reading.why, read_only=True)
RUN = Tool(running.run, destructive=True, edits_with="keep", runs_code=True)
DRAFTING = (
    Tool(drafting.diff, read_only=True),
    Tool(drafting.test, read_only=True, runs_code=True),
    # Git's hooks run outside the sandbox.
    Tool(drafting.commit, destructive=True, idempotent=True, open_world=True, runs_code=True),
    Tool(drafting.discard, destructive=True, idempotent=True),
    # It may install what the base declares, into the cache.
    Tool(drafting.verify, read_only=True, open_world=True, runs_code=True),
)
TOOLS = {tool.name: tool for tool in (*READING, *EDITING, *DRAFTING, WHY, RUN)}


@dataclass(frozen=True, kw_only=True)
class ToolsResult(Result):
    tools: list[ToolInfo]


def describe_tools() -> ToolsResult:
    lines = (
        f"{name}({', '.join(tool.schema['properties'])})\n    {tool.description}"
        for name, tool in TOOLS.items()
    )
    return ToolsResult(tools=[tool.info for tool in TOOLS.values()], text="\n".join(lines))


def call(context: ToolContext, name: str, arguments: Mapping[str, object]) -> ToolResult:
    if name not in TOOLS:
        return ToolResult(False, f"There is no tool {name!r}. The tools are: {', '.join(TOOLS)}.")
    return TOOLS[name].call(context, arguments)
