"""`ask`, `editable`, `chat`, `queue` and `explain`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import stuart
from stuart.cli.app import AllowInstall, AllowTestChanges, Invocation, command, option
from stuart.cli.completion import record_names
from stuart.cli.output import ProgressView, Report, print_diff, say
from stuart.errors import StuartError
from stuart.events import Event

_NAMES = typer.Argument(
    metavar="NAME...", help="Records, modules or files; or a new one.", autocompletion=record_names
)


def _model_option(help_: str, **more: Any) -> Any:
    return option(help_, rich_help_panel="Model and caps", **more)


Backend = Annotated[str | None, _model_option("Overrides the setting.")]
ModelName = Annotated[str | None, _model_option("Overrides the setting, for all roles.")]
ProfileFolder = Annotated[Path | None, _model_option("A folder of prompts and strategy.")]
RecordTo = Annotated[Path | None, _model_option("Save the model's replies here.")]
ReplayFrom = Annotated[Path | None, _model_option("Take the replies from this file.")]


@command('ask "add a percentage discount to the cart"')
def ask(
    invocation: Invocation,
    text: Annotated[str, typer.Argument(help="What you want.", show_default=False)] = "",
    file: Annotated[Path | None, option("Read the ask from this file.")] = None,
    issue: Annotated[int | None, option("Resolve this GitHub issue.", min=1, metavar="N")] = None,
    pr: Annotated[bool, option("Push the commit, and open a pull request.", "--pr")] = False,
    with_names: Annotated[
        list[str] | None,
        option("Start from this record.", "--with", metavar="NAME", autocompletion=record_names),
    ] = None,
    checks: Annotated[
        list[str] | None, option("Repair until this exits 0 too.", "--check", metavar="CMD")
    ] = None,
    iterations: Annotated[int | None, option("Attempts before the supervisor.", min=1)] = None,
    samples: Annotated[int | None, option("Candidates for each attempt.", min=1)] = None,
    refactor: Annotated[bool, option("Add a pass that tidies the code.", "--refactor")] = False,
    thorough: Annotated[
        bool, option("Have the tester close the gaps that mutants show.", "--thorough")
    ] = False,
    plan_only: Annotated[bool, option("Stop after the plan.", "--plan-only")] = False,
    no_commit: Annotated[bool, option("Leave the result in the draft.", "--no-commit")] = False,
    resume: Annotated[bool, option("Go on with the ask that stopped.", "--resume")] = False,
    continue_: Annotated[
        bool, option("Follow up on the last ask, or amend the draft.", "--continue")
    ] = False,
    interactive: Annotated[bool, option("Approve the plan and the diff.", "--interactive")] = False,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
    backend: Backend = None,
    model: ModelName = None,
    temperature: Annotated[
        float | None, _model_option("Overrides the setting, for all roles.")
    ] = None,
    max_steps: Annotated[int, _model_option("Cap on requests. Default 200.", min=1)] = 200,
    max_tokens: Annotated[int | None, _model_option("Cap on tokens.", min=1)] = None,
    max_cost: Annotated[float | None, _model_option("Cap on dollars.")] = None,
    profile: ProfileFolder = None,
    record: RecordTo = None,
    replay: ReplayFrom = None,
) -> Report:
    """Turn a request into tested, committed, rendered code."""
    from stuart.cli.ask_view import AskView, report_of

    invocation.view = view = AskView()
    arguments = {name: value for name, value in invocation.arguments.items() if value is not None}
    arguments["commit"] = not arguments.pop("no_commit")
    try:
        if interactive and not invocation.is_interactive:
            raise StuartError(
                "--interactive needs a terminal. Use --plan-only or --no-commit instead."
            )
        return report_of(invocation.project().ask(**arguments), view.shown_diff)
    except StuartError as error:
        report = Report(error=str(error), exit_code=error.exit_code)
    except KeyboardInterrupt as interruption:
        report = Report.interrupted(interruption)
    data = {"status": "failed", "text": report.error, "commit": None, "diff": ""}
    return replace(report, data=data | {"usage": view.usage})


@command("editable shop.cart:Cart.total")
def editable(
    invocation: Invocation,
    names: Annotated[list[str] | None, _NAMES] = None,
    message: Annotated[str, typer.Option("--message", "-m", help="The commit's message.")] = "",
    watch: Annotated[bool, typer.Option("--watch", help="Take in every save.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Reopen a kept buffer.")] = False,
    no_commit: Annotated[
        bool, typer.Option("--no-commit", help="Leave the edit in the draft.")
    ] = False,
    conflicts: Annotated[bool, option("Resolve the draft's conflicts.", "--conflicts")] = False,
    allow_test_changes: AllowTestChanges = False,
) -> Report:
    """Open code in `$VISUAL` or `$EDITOR`. On close, parse it back, gate it and commit it."""
    invocation.view = _WatchView()
    result = invocation.project(allow_test_changes).editable(
        names or (),
        message=message,
        watch=watch,
        resume=resume,
        commit=not no_commit,
        quiet=invocation.as_json,
        conflicts=conflicts,
    )
    return Report.of(result, "" if watch else result.diff)


@command("chat")
def chat(
    invocation: Invocation,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
    backend: Backend = None,
    model: ModelName = None,
    max_cost: Annotated[float | None, _model_option("Cap on dollars, for each message.")] = None,
) -> Report:
    """Ask, question and correct, in one conversation. Piped, each line is a message."""
    from stuart.cli.ask_view import AskView
    from stuart.cli.chat_view import converse

    invocation.view = view = AskView()
    project = invocation.project(allow_test_changes, allow_install)
    return converse(project.chat(backend=backend, model=model, max_cost=max_cost), view, invocation)


@command("queue backlog.md --jobs 8")
def queue(
    invocation: Invocation,
    file: Annotated[
        Path | None,
        typer.Argument(help="An ask on each line, or a Markdown list.", show_default=False),
    ] = None,
    jobs: Annotated[int | None, option("Asks at once. Default 4, or all a cluster can.")] = None,
    scheduler: Annotated[str | None, option("Run on this Dask cluster.", metavar="ADDRESS")] = None,
    resume: Annotated[bool, option("Go on with the queue that stopped.", "--resume")] = False,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
    backend: Backend = None,
    model: ModelName = None,
    max_tokens: Annotated[int | None, _model_option("Cap on tokens, for the whole queue.")] = None,
    max_cost: Annotated[float | None, _model_option("Cap on dollars, for the whole queue.")] = None,
    profile: ProfileFolder = None,
) -> Report:
    """Work on many asks side by side, and land each through the gate."""
    from stuart.cli.queue_view import QueueView

    invocation.view = QueueView()
    return Report.of(invocation.project().queue(**invocation.arguments))


@command('explain "how is tax added to a cart?"')
def explain(
    invocation: Invocation,
    question: Annotated[str, typer.Argument(help="What you want to know.")],
    continue_: Annotated[bool, option("Follow up on what was last asked.", "--continue")] = False,
    backend: Backend = None,
    model: ModelName = None,
    max_cost: Annotated[float | None, _model_option("Cap on dollars.")] = None,
    record: RecordTo = None,
    replay: ReplayFrom = None,
) -> Report:
    """Answer a question from the code, citing records. Nothing is changed."""
    from stuart.cli.ask_view import AskView

    invocation.view = view = AskView()
    result = invocation.project().explain(**invocation.arguments)
    view.close()
    say(result.usage.in_words(), colour="2")
    return Report.of(result)


class _WatchView(ProgressView):
    def __call__(self, event: Event) -> None:
        if isinstance(event, stuart.SaveHandled):
            print_diff(event.result.diff, sys.stderr)
            say(event.result.text)
        else:
            super().__call__(event)
