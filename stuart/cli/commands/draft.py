"""Commands that edit, test and commit the draft."""

import json
import sys
from dataclasses import replace
from typing import Annotated

import typer

from stuart.cli.app import DRAFT, AllowInstall, AllowTestChanges, Invocation, command
from stuart.cli.output import Report, listing
from stuart.errors import StuartError


@command(DRAFT, "status")
def status(invocation: Invocation) -> Report:
    """Show the draft, and any change made on disk outside Stuart."""
    from stuart.store.history import Entry
    from stuart.sync.drift import drift, ways_forward
    from stuart.sync.publish import unfinished_merge
    from stuart.workspace.workspace import StrandedDraft

    workspace, lines, stranded = invocation.workspace(), [], ""
    try:
        changes = workspace.draft.changes()
    except StrandedDraft as error:
        saved, stranded = workspace.saved_draft(), str(error)
        changes = saved.draft.changes() if saved else []
    outside = drift(workspace)
    drafted, drifted = ([Entry.of(one) for one in found] for found in (changes, outside))
    if drafted:
        lines += ["In the draft:", *(f"  {entry}" for entry in drafted)]
        lines.append(
            stranded or "`stuart commit -m MESSAGE` commits it; `stuart discard` drops it."
        )
    if advice := unfinished_merge(workspace):
        # Conflict markers would read as a list of removed records.
        lines.append(advice)
    elif drifted:
        lines += ["Changed on disk:", listing(drifted), ways_forward(workspace, outside)]
    data = {
        "draft": [entry._asdict() for entry in drafted],
        "drift": [entry._asdict() for entry in drifted],
        "stranded": bool(stranded),
    }
    return Report(data, "\n".join(lines) or "No draft, and the files equal the database.")


@command(DRAFT, "diff")
def diff(invocation: Invocation) -> Report:
    """Show the draft as a diff."""
    from stuart.tools import drafting

    data = drafting.diff(invocation.tools()).data
    return Report(data, diff=data["diff"])


@command(DRAFT, "test --all")
def test(
    invocation: Invocation,
    whole: Annotated[bool, typer.Option("--all", help="Run the whole suite too.")] = False,
) -> Report:
    """Run the checks, and the tests that the draft can affect."""
    from stuart.sync.drift import mention_untested_drift
    from stuart.tools import drafting

    context = invocation.tools()
    result = drafting.test(context, whole)
    mention_untested_drift(context.workspace)
    if result.ok or invocation.as_json:
        return Report.of(result)
    return Report(text=result.text, exit_code=1)


@command(DRAFT, 'commit -m "Round totals to cents"')
def commit(
    invocation: Invocation,
    message: Annotated[str, typer.Option("--message", "-m", help="What changed, and why.")],
    allow_test_changes: AllowTestChanges = False,
) -> Report:
    """Gate the draft. If green, commit, render and git-commit it; if red, keep it."""
    from stuart.tools.drafting import outcome_result
    from stuart.workspace import committing

    approve = committing.always if allow_test_changes else invocation.approve_tests
    outcome = committing.commit(invocation.workspace(), message, approve=approve)
    return Report.of(outcome_result(outcome))


@command(DRAFT, "discard")
def discard(invocation: Invocation) -> Report:
    """Drop the draft. Its diff stays in `.stuart/discarded.diff`."""
    from stuart.tools import drafting

    return Report.of(drafting.discard(invocation.tools()))


@command(DRAFT, "run python -m shop --help", context_settings={"allow_interspersed_args": False})
def run(
    invocation: Invocation,
    words: Annotated[list[str], typer.Argument(metavar="CMD...", help="A command.")],
) -> Report:
    """Run a command on the draft, in the sandbox, and exit as it does."""
    workspace = invocation.workspace()
    result = workspace.executor.run(workspace.tree, words, capture=invocation.as_json)
    data = {"exit_code": result.exit_code, "output": result.output}
    error = f"{words[0]} failed." if result.exit_code and invocation.as_json else ""
    return Report(data, error=error, exit_code=result.exit_code)


@command(DRAFT, "tools")
def tools(invocation: Invocation) -> Report:
    """List the tools through which code is read and changed."""
    from stuart.tools.registry import TOOLS

    described = [
        {"name": name, "description": tool.description, "parameters": tool.schema}
        for name, tool in TOOLS.items()
    ]
    lines = (
        f"{name}({', '.join(tool.schema['properties'])})\n    {tool.description}"
        for name, tool in TOOLS.items()
    )
    return Report({"tools": described}, "\n".join(lines))


@command(DRAFT, """call patch '{"name": "shop.cart:total", "old": "+", "new": "-"}'""")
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
    from stuart.tools import registry
    from stuart.tools.context import ToolContext

    given = _arguments(invocation, tool, arguments)
    context = ToolContext(
        invocation.workspace(),
        allow_test_changes,
        lambda requirement: allow_install or invocation.approve_install(requirement),
    )
    result = registry.call(context, tool, given)
    return replace(Report.of(result), data=vars(result))


def _arguments(invocation: Invocation, tool: str, given: str | None) -> dict[str, object]:
    from stuart.tools.registry import TOOLS

    if tool not in TOOLS:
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
