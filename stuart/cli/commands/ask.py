"""`stuart ask`."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stuart.cli.app import CHANGE, AllowInstall, AllowTestChanges, Invocation, command
from stuart.cli.asking import for_all_roles, option, report_of
from stuart.cli.completion import record_names
from stuart.cli.output import Report, print_diff
from stuart.errors import StuartError
from stuart.layout import read_text

if TYPE_CHECKING:
    from stuart.agent.options import Person
    from stuart.llm.messages import Model
    from stuart.workspace.workspace import Workspace


def _model_option(help_: str, **more: Any) -> Any:
    return option(help_, rich_help_panel="Model and caps", **more)


@command(CHANGE, 'ask "add a percentage discount to the cart"')
def ask(
    invocation: Invocation,
    text: Annotated[str, typer.Argument(help="What you want.", show_default=False)] = "",
    file: Annotated[Path | None, option("Read the ask from this file.")] = None,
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
    plan_only: Annotated[bool, option("Stop after the plan.", "--plan-only")] = False,
    no_commit: Annotated[bool, option("Leave the result in the draft.", "--no-commit")] = False,
    resume: Annotated[bool, option("Go on with the ask that stopped.", "--resume")] = False,
    interactive: Annotated[bool, option("Approve the plan and the diff.", "--interactive")] = False,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
    backend: Annotated[str | None, _model_option("Overrides the setting.")] = None,
    model: Annotated[str | None, _model_option("Overrides the setting, for all roles.")] = None,
    temperature: Annotated[float | None, _model_option("The same.")] = None,
    max_steps: Annotated[int, _model_option("Cap on requests. Default 200.", min=1)] = 200,
    max_tokens: Annotated[int | None, _model_option("Cap on tokens.", min=1)] = None,
    max_cost: Annotated[float | None, _model_option("Cap on dollars.")] = None,
    profile: Annotated[Path | None, _model_option("A folder of prompts and strategy.")] = None,
    record: Annotated[Path | None, _model_option("Save the model's replies here.")] = None,
    replay: Annotated[Path | None, _model_option("Take the replies from this file.")] = None,
) -> Report:
    """Turn a request into tested, committed, rendered code."""
    from stuart.agent import pipeline
    from stuart.agent.journal import KEPT
    from stuart.agent.options import Options
    from stuart.cli.ask_view import AskView

    invocation.view = view = AskView()
    flags = {"backend": backend, "max_tokens": max_tokens, "max_cost": max_cost}
    options = Options(
        with_names or (),
        checks or (),
        iterations,
        samples,
        max_steps,
        refactor,
        plan_only,
        commit=not no_commit,
        resume=resume,
        profile=profile and invocation.path(profile),
    )
    try:
        workspace = invocation.workspace(flags | for_all_roles(model, temperature))
        person = _person(invocation, interactive, allow_test_changes, allow_install)
        answerer = _model(invocation, workspace, record, replay, resume)
        text = _text(invocation, text, file, resume)
        try:
            return report_of(pipeline.ask(workspace, text, answerer, options, person))
        except (KeyboardInterrupt, typer.Abort):
            return _failure(f"Interrupted. {KEPT}", 128 + signal.SIGINT, view.usage)
    except StuartError as error:
        return _failure(str(error), error.exit_code, view.usage)


def _text(invocation: Invocation, text: str, file: Path | None, resume: bool) -> str:
    if file:
        return f"{text}\n\n{read_text(invocation.path(file))}".strip()
    if text or resume or not invocation.is_interactive:
        return text
    return str(typer.prompt("What should change?", prompt_suffix=" ", err=True))


def _model(
    invocation: Invocation,
    workspace: "Workspace",
    record: Path | None,
    replay: Path | None,
    resume: bool,
) -> "Model":
    from stuart.llm.connect import connect
    from stuart.llm.on_demand import OnDemand
    from stuart.llm.replay import Recorder, Replay

    def make() -> "Model":
        # The workspace's callback is looked up late: during an ask it also writes the transcript.
        model = (
            Replay(invocation.path(replay))
            if replay
            else connect(workspace.settings, lambda event: workspace.emit(event))
        )
        return Recorder(model, invocation.path(record), append=resume) if record else model

    return OnDemand(make) if resume else make()


def _person(invocation: Invocation, interactive: bool, tests: bool, installs: bool) -> "Person":
    from stuart.agent.options import Person

    if interactive and not invocation.is_interactive:
        raise StuartError("--interactive needs a terminal. Use --plan-only or --no-commit instead.")

    def approves(text: str, question: str) -> bool:
        if not interactive:
            return True
        invocation.view.close()
        print_diff(text, sys.stderr)
        return invocation.confirm(question, default=True)

    return Person(
        lambda names, diff: tests or invocation.approve_tests(names, diff),
        lambda requirement: installs or invocation.approve_install(requirement),
        lambda plan: approves(plan, "Carry out this plan?"),
        lambda diff: approves(diff, "Commit this?"),
    )


def _failure(text: str, exit_code: int, usage: dict[str, Any]) -> Report:
    data = {"status": "failed", "text": text, "commit": None, "diff": "", "usage": usage}
    return Report(data, error=text, exit_code=exit_code)
