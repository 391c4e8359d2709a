"""One run of the command line, from arguments to exit code."""

import os
import sys
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

import typer

from stuart.cli.app import Invocation, app
from stuart.cli.completion import after_colon_in_bash
from stuart.cli.output import INTERRUPTED, Report, print_report
from stuart.errors import StuartError
from stuart.wording import on_draft

# Each registers its commands when it is imported.
for _module in ("changing", "reading", "draft", "team", "setup", "hook", "mcp", "lab"):
    import_module(f"stuart.cli.commands.{_module}")


def run(arguments: list[str]) -> int:
    before_separator = arguments[: arguments.index("--")] if "--" in arguments else arguments
    invocation = Invocation(as_json="--json" in before_separator)
    try:
        report = _report(invocation, arguments or ["--help"])
    finally:
        invocation.close()
    report = replace(report, error=on_draft(report.error, invocation.draft))
    try:
        print_report(report, invocation.as_json)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return report.exit_code


@cache
def _parser(first_word: str) -> Callable[..., Any]:
    """For one command alone if the word names it: building them all is much of a quick command."""
    narrowed = copy(app)
    named = [command for command in app.registered_commands if command.name == first_word]
    narrowed.registered_commands = named or app.registered_commands
    return typer.main.get_command(narrowed)


def _report(invocation: Invocation, arguments: list[str]) -> Report:
    if (names := after_colon_in_bash()) is not None:
        return Report(text="\n".join(names))
    try:
        parser = _parser(arguments[0])
        result = parser(arguments, prog_name="stuart", standalone_mode=False, obj=invocation)
    except StuartError as error:
        return Report(error=str(error), exit_code=error.exit_code)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        usage = f"See `{context.command_path if context else 'stuart'} --help`."
        problem = error.format_message()
        if "extra argument" in problem:
            usage = f"Put quotes around an argument that has spaces. {usage}"
        stop = "" if problem.endswith((".", "?")) else "."
        return Report(error=f"{problem}{stop} {usage}", exit_code=2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        advice = "Put that right, then run the command again."
        return Report(error=f"{place}{error.strerror or error}. {advice}", exit_code=2)
    except typer.Abort:
        result = INTERRUPTED
    if result == INTERRUPTED:
        return Report.interrupted()
    return result if isinstance(result, Report) else Report(None, exit_code=result or 0)
