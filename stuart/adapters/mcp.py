"""Stuart's tools as an MCP server on stdio."""

from contextlib import closing
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from stuart.adapters.mcp_calls import Calls
from stuart.function_tool import ToolInfo
from stuart.project import Project

INSTRUCTIONS = """\
This project's code is kept as records, named like shop.cart:Cart.total. Its files are rendered \
from them: change code with these tools, never by editing files.
1. Find the code with search, tree and refs. Read only what you need with show.
2. Add tests with put, then edit with patch, put, rename or move. Edits collect in one draft; diff \
shows it.
3. test runs the tests that the draft can affect. Repair what it reports.
4. commit runs the whole suite, and commits only if it is green. If it is red, the draft is kept.
Changing an existing test or installing a package needs a person's permission. verify judges files \
that were edited on disk."""
_REPEAT = "If the call times out, send it again unchanged: it picks up the work under way."
# Some clients give up on a call without cancelling it. Only these are safe to answer twice.
_SUITES = ("test", "commit", "verify")


class _Tools:
    def __init__(
        self, path: Path, allow_test_changes: bool, allow_install: bool, draft: str
    ) -> None:
        self.calls = Calls(lambda name, arguments: self.project.call(name, **arguments))
        self.project: Project = Project.open(
            path,
            on_event=self.calls.on_event,
            allow_test_changes=allow_test_changes,
            allow_install=allow_install,
            draft=draft,
        )
        # Asked now: later, the answer would wait for whatever call is running.
        is_confined = self.project.is_confined()
        self._listed = [_described(tool, is_confined) for tool in Project.tools().tools]

    async def list(self, context: object, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._listed)

    async def call(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # The protocol wants a number that only rises, and one call may run several suites.
        steps = count(1)

        async def report(message: str) -> None:
            await context.session.report_progress(next(steps), None, message)

        result, notices = await self.calls.answer(
            request.name, request.arguments or {}, report, may_share=request.name in _SUITES
        )
        # No structured content: a client would give its model the same thing twice.
        return types.CallToolResult(
            content=[_content(text) for text in (result.text, *notices)], is_error=not result.ok
        )


def _content(text: str) -> types.TextContent:
    return types.TextContent(text=text.encode(errors="backslashreplace").decode())


def _described(tool: ToolInfo, is_confined: bool) -> types.Tool:
    """Outside a closed sandbox, the project's code can do anything."""
    is_unbounded = tool.runs_code and not is_confined
    return types.Tool(
        name=tool.name,
        description=f"{tool.description} {_REPEAT}" if tool.runs_code else tool.description,
        input_schema=tool.parameters,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only and not is_unbounded,
            destructive_hint=tool.destructive or is_unbounded,
            idempotent_hint=tool.idempotent and not is_unbounded,
            open_world_hint=tool.open_world or is_unbounded,
        ),
    )


def serve(
    path: Path, *, allow_test_changes: bool = False, allow_install: bool = False, draft: str = ""
) -> None:
    """Serve the project at or above `path` until the client closes stdin."""
    tools = _Tools(path, allow_test_changes, allow_install, draft)
    server: Server[Any] = Server(
        "stuart",
        version=version("stuart"),
        instructions=INSTRUCTIONS,
        on_list_tools=tools.list,
        on_call_tool=tools.call,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    with tools.project, closing(tools.calls):
        anyio.run(run)
