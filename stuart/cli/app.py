"""The Typer application, and what all of its commands share."""

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from stuart.cli.help_pages import SUMMARIES, CommandPage, FrontPage
from stuart.cli.output import ProgressView, Report
from stuart.cli.questions import person_at_terminal
from stuart.person import Person
from stuart.project import Project
from stuart.results import Result

Command = TypeVar("Command", bound=Callable[..., Report | Result])
Directory = Annotated[
    Path | None, typer.Option("-C", metavar="DIR", help="Run as if started in this folder.")
]
DraftName = Annotated[
    str,
    typer.Option("--draft", metavar="NAME", help="Work on this named draft.", show_default=False),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", help="Show and time each command, git call and request.")
]
AllowTestChanges = Annotated[
    bool, typer.Option("--allow-test-changes", help="Accept changes to existing tests.")
]
AllowInstall = Annotated[
    bool, typer.Option("--allow-install", help="Let add_dependency install packages.")
]

app = typer.Typer(
    cls=FrontPage,
    help="A coding agent that keeps code as records and gates every commit with tests.",
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


@dataclass
class Invocation:
    """One command's surroundings. `arguments` are its own, with paths made relative to `-C`."""

    as_json: bool = False
    directory: Path = field(default_factory=Path)
    draft: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    view: ProgressView = field(default_factory=ProgressView)
    _closing: ExitStack = field(default_factory=ExitStack)

    @property
    def is_interactive(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    def project(self, allow_test_changes: bool = False, allow_install: bool = False) -> Project:
        """The project here, which draws on the view and is closed with the invocation."""
        project = Project(
            self.directory,
            on_event=self.view,
            person=person_at_terminal(self.view) if self.is_interactive else Person(),
            allow_test_changes=allow_test_changes,
            allow_install=allow_install,
            draft=self.draft,
        )
        return self._closing.enter_context(project)

    def report_on_stdout(self, result: Result) -> Report:
        """For a command whose failures are the output that was asked for."""
        if self.as_json:
            return Report.of(result)
        return Report(text=result.text, exit_code=result.exit_code)

    def be_verbose(self) -> None:
        from stuart.cli.verbose import showing_debug_log

        self._closing.enter_context(showing_debug_log())

    def close(self) -> None:
        self.view.close()
        self._closing.close()


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stuart {version('stuart')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    directory: Directory = None,
    draft: DraftName = "",
    as_json: AsJson = False,
    verbose: Verbose = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    context.obj.directory, context.obj.draft = directory or Path(), draft


def option(help_: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help_, show_default=False, **more)


def command(example: str, **options: Any) -> Callable[[Command], Command]:
    """Register a function that takes an Invocation first and returns what to print.

    It gains `--json`, `--verbose`, `-C` and `--draft`. `example` is what follows `stuart`.
    A command with no summary in `help_pages` is for programs, and hidden.
    """

    def register(function: Command) -> Command:
        def run(
            context: typer.Context,
            *,
            as_json: AsJson = False,
            verbose: Verbose = False,
            at: Directory = None,
            draft_name: DraftName = "",
            **given: Any,
        ) -> Report:
            invocation = context.obj
            invocation.as_json = as_json or context.find_root().params["as_json"]
            invocation.directory /= at or ""
            invocation.draft = draft_name or invocation.draft
            if verbose or context.find_root().params["verbose"]:
                invocation.be_verbose()
            invocation.arguments = {
                name: invocation.directory / value if isinstance(value, Path) else value
                for name, value in given.items()
            }
            try:
                result = function(invocation, **invocation.arguments)
            except KeyboardInterrupt as interruption:
                return Report.interrupted(interruption)
            return result if isinstance(result, Report) else Report.of(result)

        # Typer reads the options from the signature: the function's own, then the shared ones.
        context, *shared, _ = inspect.signature(run).parameters.values()
        _, *own = inspect.signature(function).parameters.values()
        parameters = [context, *own, *shared]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        name = function.__name__.rstrip("_")
        app.command(
            name,
            cls=CommandPage,
            help=inspect.getdoc(function),
            epilog=f"Example: `stuart {example}`",
            short_help=SUMMARIES.get(name),
            hidden=name not in SUMMARIES,
            **options,
        )(run)
        return function

    return register
