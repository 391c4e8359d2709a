"""What the commands that run asks share."""

from typing import TYPE_CHECKING, Any

import typer

from stuart.cli.output import Report

if TYPE_CHECKING:
    from stuart.agent.options import AskResult


def option(help_: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help_, show_default=False, **more)


def for_all_roles(model: str | None, temperature: float | None) -> dict[str, object]:
    from stuart.settings import KEYS

    given = {"model": model, "temperature": temperature}
    return {key: given[name] for key in KEYS for name in given if key.rpartition(".")[2] == name}


def report_of(result: "AskResult") -> Report:
    from stuart.cli.ask_view import usage_line

    spent = usage_line(result.usage) if result.usage["requests"] else ""
    data = dict(vars(result))
    if result.exit_code == 0:
        return Report(data, f"{result.text}\n{spent}", result.diff)
    diff = result.diff if result.status == "needs_approval" else ""
    return Report(data, spent, diff, result.text, result.exit_code)
