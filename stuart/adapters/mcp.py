"""Stuart's tools as an MCP server on stdio."""

from collections.abc import Mapping
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from anyio import from_thread, to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from stuart.errors import StuartError
from stuart.events import Event, Notice, Progress, SuiteRan
from stuart.project import Project
from stuart.results import ToolResult

INSTRUCTIONS = """\
This project's code is kept as records, named like shop.cart:Cart.total. Its files are rendered \
from them: change code with these tools, never by editing files.
1. Find the code with search, tree and refs. Read only what you need with show.
2. Add tests with put, then edit with patch, put, rename or move. Edits collect in one draft; diff \
shows it.
3. test runs the tests that the draft can affect. Repair what it reports.
4. commit runs the whole suite, and commits only if it is green. If it is red, the draft is kept.
Changing an existing test or installing a package needs a person's permission."""


class _CallEvents:
    """The events of one call: progress goes to the client at once, notices with the result."""

    def __init__(self, context: ServerRequestContext[Any]) -> None:
        self._session = context.session
        # The protocol wants a number that only rises, and one call may run several suites.
        self._steps = count(1)
        self.notices: list[str] = []

    def receive(self, event: Event) -> None:
        match event:
            case Notice(text):
                self.notices.append(text)
            case Progress(label, done, total):
                self._report(f"{label}: {done} of {total}")
            case SuiteRan(scope, passed, failed):
                self._report(f"{scope} tests: {passed} passed, {failed} failed")

    def _report(self, message: str) -> None:
        # Ends a cancelled call as Ctrl-C would: the draft is kept and nothing is committed.
        from_thread.check_cancelled()
        from_thread.run(self._session.report_progress, next(self._steps), None, message)


class _Tools:
    def __init__(self, path: Path, allow_test_changes: bool, allow_install: bool) -> None:
        self._current: _CallEvents | None = None
        # Fair, so that calls sent together are applied in the order in which they were sent.
        self._turn = anyio.Lock()
        self.project = Project.open(
            path,
            on_event=self._on_event,
            allow_test_changes=allow_test_changes,
            allow_install=allow_install,
        )

    async def call(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async with self._turn:
            call = self._current = _CallEvents(context)
            try:
                result = await to_thread.run_sync(self._run, request.name, request.arguments or {})
            finally:
                self._current = None
        # No structured content: a client would give its model the same thing twice.
        return types.CallToolResult(
            content=[_content(text) for text in (result.text, *call.notices)],
            is_error=not result.ok,
        )

    def _run(self, name: str, arguments: Mapping[str, object]) -> ToolResult:
        try:
            return self.project.call(name, **arguments)
        except (StuartError, OSError) as error:
            return ToolResult(False, str(error))

    def _on_event(self, event: Event) -> None:
        if self._current:
            self._current.receive(event)


def _content(text: str) -> types.TextContent:
    return types.TextContent(text=text.encode(errors="backslashreplace").decode())


async def _list_tools(context: object, request: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.parameters,
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.read_only, destructive_hint=tool.destructive
                ),
            )
            for tool in Project.tools().tools
        ]
    )


def serve(path: Path, *, allow_test_changes: bool = False, allow_install: bool = False) -> None:
    """Serve the project at or above `path` until the client closes stdin."""
    tools = _Tools(path, allow_test_changes, allow_install)
    server: Server[Any] = Server(
        "stuart",
        version=version("stuart"),
        instructions=INSTRUCTIONS,
        on_list_tools=_list_tools,
        on_call_tool=tools.call,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    with tools.project:
        anyio.run(run)
