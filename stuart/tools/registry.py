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
    Tool(editing.remove, destructive=True),
    Tool(editing.rename),
    Tool(editing.move),
    Tool(editing.put_file, destructive=True),
    Tool(editing.add_dependency),
    Tool(editing.remove_dependency),
)
WHY = Tool(reading.why, read_only=True)
RUN = Tool(running.run, edits_with="keep")
DRAFTING = (
    Tool(drafting.diff, read_only=True),
    Tool(drafting.test, read_only=True),
    Tool(drafting.commit),
    Tool(drafting.discard, destructive=True),
)
TOOLS = {tool.name: tool for tool in (*READING, *EDITING, *DRAFTING, RUN, WHY)}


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
