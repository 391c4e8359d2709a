"""Commands about what has been committed."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stuart.cli.app import TEAM, Invocation, command
from stuart.cli.commands.reading import NAME
from stuart.cli.output import Report, listing
from stuart.wording import counted

if TYPE_CHECKING:
    from stuart.store.history import Commit


@command(TEAM, "check")
def check(invocation: Invocation) -> Report:
    """Exit 0 only if the database is sound and the files equal it. Runs no project code."""
    from stuart.store.history import Entry
    from stuart.sync.drift import drift, ways_forward

    workspace = invocation.workspace(follow_git=False)
    workspace.store.verify()
    changes = drift(workspace)
    drifted = [Entry.of(change) for change in changes]
    files = len(workspace.committed.stamps)
    data = {"ok": not drifted, "files": files, "drift": [entry._asdict() for entry in drifted]}
    if not drifted:
        return Report(data, f"The database is sound and equals the tree: {counted(files, 'file')}.")
    error = f"The files differ from the database. {ways_forward(workspace, changes)}"
    return Report(data, listing(drifted), error=error, exit_code=1)


@command(TEAM, "log shop.cart:Cart.total")
def log(
    invocation: Invocation,
    name: Annotated[str, NAME] = "",
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest commits.")] = None,
) -> Report:
    """Show the history of the project, or of a record across its renames."""
    from stuart.workspace.log import history_of

    commits = history_of(invocation.workspace(), name)[:limit]
    text = "\n\n".join(map(_described, commits)) or "Nothing has been committed yet."
    return Report({"commits": [commit.as_json() for commit in commits]}, text)


@command(TEAM, "revert 3fa9c1")
def revert(
    invocation: Invocation,
    commit_id: Annotated[str, typer.Argument(metavar="ID", help="From `stuart log`.")],
) -> Report:
    """Undo a commit, through the gate."""
    from stuart.tools.drafting import outcome_result
    from stuart.workspace.reverting import revert

    outcome = revert(invocation.workspace(), commit_id)
    return replace(Report.of(outcome_result(outcome)), diff=outcome.diff if outcome.commit else "")


@command(TEAM, "dump stuart.db", hidden=True)
def dump(invocation: Invocation, database: Path) -> Report:
    """Print a database as text. `git diff` calls this."""
    from stuart.errors import StuartError
    from stuart.store.dump import as_text
    from stuart.store.store import Store

    try:
        text = "".join(as_text(Store(invocation.path(database))))
    except StuartError as error:
        # A failure here would stop the whole of `git diff`.
        text = str(error)
    return Report({"text": text}, text)


def _described(commit: "Commit") -> str:
    tests = commit.details.get("tests", {}).get("summary", "untested")
    lines = [f"{commit.id}  {commit.created}  {commit.kind}, {tests}", commit.message]
    if changed := commit.details.get("test_changes"):
        lines.append(f"  ! a person allowed changes to existing tests: {', '.join(changed)}")
    return "\n".join([*lines, listing(commit.changes)]).rstrip()
