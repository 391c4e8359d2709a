"""Commands that edit, test and commit the draft."""

import json
import sys
from typing import Annotated

import typer

from stuart.cli.app import AllowInstall, AllowTestChanges, Invocation, command, option
from stuart.cli.output import Report
from stuart.errors import StuartError
from stuart.project import Project
from stuart.results import Result


@command("status")
def status(invocation: Invocation) -> Result:
    """Show the draft, and any change made on disk outside Stuart."""
    return invocation.project().status()


@command("diff")
def diff(
    invocation: Invocation,
    commit: Annotated[str, typer.Argument(help="A commit's id.", show_default=False)] = "",
) -> Report:
    """Show the draft as a diff, or else a commit."""
    result = invocation.project().diff(commit)
    return Report(result.as_json(), diff=result.diff)


@command("test --all")
def test(
    invocation: Invocation,
    whole: Annotated[bool, typer.Option("--all", help="Run the whole suite too.")] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Accept the tests that are blind or failing today.")
    ] = False,
) -> Report:
    """Run the checks, and the tests that the draft can affect."""
    return invocation.report_on_stdout(invocation.project().test(all=whole, accept=accept))


@command('commit -m "Round totals to cents"')
def commit(
    invocation: Invocation,
    message: Annotated[str, typer.Option("--message", "-m", help="What changed, and why.")],
    allow_test_changes: AllowTestChanges = False,
    from_disk: Annotated[bool, option("Take in the edits on disk too.", "--from-disk")] = False,
) -> Result:
    """Gate the draft. If green, commit, render and git-commit it; if red, keep it."""
    return invocation.project(allow_test_changes).commit(message, from_disk=from_disk)


@command("verify --base origin/main")
def verify(
    invocation: Invocation,
    base: Annotated[str, option("The git commit to compare with.", metavar="REF")] = "HEAD",
    allow_test_changes: AllowTestChanges = False,
) -> Result:
    """Gate the files on disk, in any git repository. Changes nothing."""
    return invocation.project().verify(base=base, allow_test_changes=allow_test_changes)


@command("discard")
def discard(invocation: Invocation) -> Result:
    """Drop the draft. Its diff stays in `.stuart/discarded.diff`."""
    return invocation.project().discard()


@command("run python -m shop --help", context_settings={"allow_interspersed_args": False})
def run(
    invocation: Invocation,
    words: Annotated[list[str], typer.Argument(metavar="CMD...", help="A command.")],
    keep: Annotated[
        bool, option("Take the files that it writes into the draft.", "--keep")
    ] = False,
) -> Report:
    """Run a command on the draft, in the sandbox, and exit as it does."""
    result = invocation.project().run(words, capture=invocation.as_json, keep=keep)
    data = {"exit_code": result.exit_code, "output": result.output}
    data |= {"kept": list(result.kept), "dropped": list(result.dropped)}
    error = f"{words[0]} failed." if result.exit_code and invocation.as_json else ""
    return Report(data, error=error, exit_code=result.exit_code)


@command("tools")
def tools(invocation: Invocation) -> Result:
    """List the tools through which code is read and changed."""
    return Project.tools()


@command("""call patch '{"name": "shop.cart:total", "old": "+", "new": "-"}'""")
def call(
    invocation: Invocation,
    tool: Annotated[str, typer.Argument(help="One of `stuart tools`.")],
    arguments: Annotated[
        str | None, typer.Argument(metavar="JSON", help="Read from stdin if left out.")
    ] = None,
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
) -> Report:
    """Call one tool. Edits go to the draft."""
    given = _arguments(invocation, tool, arguments)
    result = invocation.project(allow_test_changes, allow_install).call(tool, **given)
    if result.ok:
        return Report(vars(result), result.text)
    return Report(vars(result), error=result.text, exit_code=1)


def _arguments(invocation: Invocation, tool: str, given: str | None) -> dict[str, object]:
    if tool not in Project.tool_names():
        raise StuartError(f"There is no tool {tool!r}. `stuart tools` lists them.")
    reads_stdin = given is None and not invocation.is_interactive
    text = sys.stdin.buffer.read() if reads_stdin else given or ""
    try:
        arguments = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise StuartError(f"The arguments are not JSON: {error}. Give one object.") from None
    if not isinstance(arguments, dict):
        raise StuartError('The arguments must be one JSON object, such as {"name": "shop.cart"}.')
    return arguments


@command("drafts")
def drafts(invocation: Invocation) -> Result:
    """List the named drafts. Any command works on one with `--draft NAME`."""
    return invocation.project().drafts()
