"""The Typer application, and what all of its commands share."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from stuart.cli.output import ProgressView, Report, print_diff
from stuart.layout import Layout

if TYPE_CHECKING:
    from stuart.tools.context import ToolContext
    from stuart.workspace.workspace import Workspace

CHANGE = "Change code"
READ = "Read"
DRAFT = "The draft"
TEAM = "History and teamwork"
SET_UP = "Set up"
AGENTS = "Other agents and experiments"

Command = TypeVar("Command", bound=Callable[..., Report])
Directory = Annotated[
    Path | None, typer.Option("-C", metavar="DIR", help="Run as if started in this folder.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
AllowTestChanges = Annotated[
    bool, typer.Option("--allow-test-changes", help="Accept changes to existing tests.")
]
AllowInstall = Annotated[
    bool, typer.Option("--allow-install", help="Let add_dependency install packages.")
]

app = typer.Typer(
    help="Code as small records: changed through tools, gated by tests, rendered for review.",
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


@dataclass
class Invocation:
    """One command's surroundings."""

    as_json: bool = False
    directory: Path = field(default_factory=Path)
    view: ProgressView = field(default_factory=ProgressView)
    _opened: list["Workspace"] = field(default_factory=list)

    @property
    def is_interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    def path(self, given: Path) -> Path:
        """A path from the command line: like git's, it is relative to `-C`."""
        return self.directory / given

    def workspace(
        self, flags: Mapping[str, object] | None = None, *, follow_git: bool = True
    ) -> "Workspace":
        from stuart.sync.refresh import refresh
        from stuart.workspace.workspace import Workspace

        workspace = Workspace(Layout.find(self.directory), self.view, flags)
        self._opened.append(workspace)
        refresh(workspace, follow_git=follow_git)
        return workspace

    def tools(self) -> "ToolContext":
        """For a person, who gets long results whole."""
        from stuart.tools.context import ToolContext

        return ToolContext(self.workspace(), page_chars=sys.maxsize)

    def confirm(self, question: str, *, default: bool = False) -> bool:
        """Ask on a terminal. Anywhere else the answer is no."""
        self.view.close()
        return self.is_interactive and typer.confirm(question, default=default, err=True)

    def approve_tests(self, names: Sequence[str], diff: str) -> bool:
        if self.is_interactive:
            self.view.close()
            print_diff(diff, sys.stderr)
        return self.confirm(f"Accept these changes to existing tests ({len(names)})?")

    def approve_install(self, requirement: str) -> bool:
        return self.confirm(f"Install {requirement!r} into this project's environment?")

    def close(self) -> None:
        self.view.close()
        for workspace in self._opened:
            workspace.close()


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stuart {version('stuart')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    directory: Directory = None,
    as_json: AsJson = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    context.obj.directory = directory or Path()


def command(panel: str, example: str, **options: Any) -> Callable[[Command], Command]:
    """Register a function that takes an Invocation first and returns a Report.

    It gains `--json` and `-C`. `example` is the command line after `stuart`.
    """

    def register(function: Command) -> Command:
        def run(
            context: typer.Context, *, as_json: AsJson = False, at: Directory = None, **given: Any
        ) -> Report:
            invocation = context.obj
            invocation.as_json = as_json or context.find_root().params["as_json"]
            invocation.directory /= at or ""
            return function(invocation, **given)

        context, *shared, _ = inspect.signature(run).parameters.values()
        _, *own = inspect.signature(function).parameters.values()
        parameters = [context, *own, *shared]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(
            function.__name__.rstrip("_"),
            help=inspect.getdoc(function),
            epilog=f"Example: `stuart {example}`",
            rich_help_panel=panel,
            **options,
        )(run)
        return function

    return register
