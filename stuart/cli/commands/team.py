"""Commands about what has been committed, and about branches."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stuart.cli.app import AllowInstall, AllowTestChanges, Invocation, command
from stuart.cli.commands.reading import NAME
from stuart.cli.output import Report
from stuart.errors import StuartError
from stuart.project import Project
from stuart.results import Result


@command("check")
def check(invocation: Invocation) -> Result:
    """Exit 0 only if the database is sound and the files equal it. Runs no project code."""
    return invocation.project().check()


@command("log shop.cart:Cart.total")
def log(
    invocation: Invocation,
    name: Annotated[str, NAME] = "",
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest commits.")] = None,
) -> Result:
    """Show the history of the project, or of a record across its renames."""
    return invocation.project().log(name, limit=limit)


@command("revert 3fa9c1")
def revert(
    invocation: Invocation,
    commit_id: Annotated[str, typer.Argument(metavar="ID", help="From `stuart log`.")],
) -> Report:
    """Undo a commit, through the gate."""
    result = invocation.project().revert(commit_id)
    return Report.of(result, result.diff)


@command("forget < token.txt")
def forget(invocation: Invocation) -> Result:
    """Remove the secret on stdin from history, transcripts and the database's bytes.

    It is refused while the tree holds the secret, and says what git's history still holds.
    """
    if invocation.is_interactive:
        secret = typer.prompt("The secret (not shown)", hide_input=True, err=True)
    else:
        secret = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape") if sys.stdin else ""
    return invocation.project().forget(secret)


@command("dump stuart.db")
def dump(invocation: Invocation, database: Path) -> Report:
    """Print a database as text. `git diff` calls this."""
    try:
        text = Project.dump(database)
    except StuartError as error:
        # A failure here would stop the whole of `git diff`.
        text = str(error)
    return Report({"text": text}, text)


@command("review --base origin/main --html review.html")
def review(
    invocation: Invocation,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Default: the main branch.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write one HTML page here.")] = None,
) -> Result:
    """Summarise this branch by record, as Markdown for a pull request."""
    return invocation.project().review(base, html=html)


@command("action verify --output report")
def action(
    invocation: Invocation,
    command: str,
    output: Annotated[Path, typer.Option()],
    base: str = "",
    name: str = "stuart",
    allow_test_changes: AllowTestChanges = False,
    allow_install: AllowInstall = False,
) -> Result:
    """Do a job of the GitHub Action. `action.yml` calls this."""
    return invocation.project().action(**invocation.arguments)


@command("stats --chart stats.svg")
def stats(
    invocation: Invocation,
    chart: Annotated[Path | None, typer.Option(help="Also draw an SVG chart here.")] = None,
) -> Result:
    """Show from history whether the code is rotting: size, duplicates, dead code, effort."""
    return invocation.project().stats(chart=chart)


@command("merge")
def merge(invocation: Invocation) -> Result:
    """Finish a git merge, rebase or cherry-pick that stopped on `stuart.db`.

    It merges by record, keeps both histories, and gates the result.
    """
    return invocation.project().merge()
