"""Stuart's tools for LangChain."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from stuart.errors import StuartError
from stuart.extras import require
from stuart.function_tool import Tool, ToolInfo
from stuart.project import Project
from stuart.results import ToolResult
from stuart.wording import listed

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

    from stuart import Model

_OUTPUT_BYTES = 16_000


def tools(project: Project, *, model: "Model | None" = None) -> "list[BaseTool]":
    """Every tool, and `ask`. `ask` uses `model`, or else the one in the settings."""
    require("stuart.langchain", "langchain_core.tools", "langchain-core>=1")

    def call(name: str, arguments: Mapping[str, object]) -> ToolResult:
        return project.call(name, **arguments)

    context = _Context(project, model)
    # The `run` here also takes a time limit, and needs no sandbox.
    shared = (tool for tool in project.tools().tools if tool.name != "run")
    return [
        *(_adapted(tool, partial(call, tool.name)) for tool in shared),
        *(_adapted(tool.info, partial(tool.call, context)) for tool in (Tool(run), Tool(ask))),
    ]


@dataclass(frozen=True)
class _Context:
    project: Project
    model: "Model | None"


def run(
    context: _Context,
    command: Annotated[str, "A shell command, such as: python -m shop --help"],
    seconds: Annotated[int, "Its time limit, from 1 to 3600. Default 60."] = 60,
    keep: Annotated[bool, "Take the files that it writes into the draft. Default false."] = False,
) -> ToolResult:
    """Run a command on a copy of the draft, in the sandbox."""
    if not 1 <= seconds <= 3600:
        return ToolResult(False, "Give seconds from 1 to 3600.")
    words = ["sh", "-c", command]
    ran = context.project.run(words, timeout=seconds, output_limit=_OUTPUT_BYTES, keep=keep)
    ending = f"Stopped after {seconds} s." if ran.timed_out else f"Exit code {ran.exit_code}."
    for what, paths in (("Kept", ran.kept), ("Not kept", ran.dropped)):
        if paths:
            ending += f" {what}: {listed(paths)}."
    ok = ran.exit_code == 0 and not ran.timed_out
    return ToolResult(ok, f"{ending}\n{ran.output}", asdict(ran))


def ask(
    context: _Context, text: Annotated[str, "The change to make, described in full."]
) -> ToolResult:
    """Hand a whole task to Stuart, which plans it, writes tests and code, and commits if green."""
    result = context.project.ask(text, model=context.model)
    return ToolResult(result.ok, f"{result.status}: {result.text}", result.as_json())


def _adapted(tool: ToolInfo, call: Callable[[Mapping[str, object]], ToolResult]) -> "BaseTool":
    from langchain_core.tools import BaseTool, ToolException

    # LangChain does not check arguments against a JSON schema, so the tool must get all of them.
    # StructuredTool would keep `config` and `run_manager` for itself.
    class StuartTool(BaseTool):
        def _run(self, /, *unnamed: object, **arguments: object) -> tuple[str, dict[str, Any]]:
            try:
                result = call(arguments)
            except (StuartError, OSError) as error:
                raise ToolException(str(error)) from error
            if not result.ok:
                raise ToolException(result.text)
            return result.text, result.data

    return StuartTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.parameters,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={"read_only": tool.read_only, "destructive": tool.destructive},
    )
